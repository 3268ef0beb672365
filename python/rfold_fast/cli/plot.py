"""`rfold-fast plot`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a finished scan.")],
    picture: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="A .svg, .png or .pdf file.")
    ],
    region: Annotated[
        str | None,
        typer.Option(
            metavar="CHR[:START-END]",
            help="1-based. By default, the scan's first region or contig.",
        ),
    ] = None,
) -> None:
    """Draw a region of a scan: z-scores, pairing, hits and, up to 10 kb, arcs."""
    from rfold_fast.drawing.canvas import check_picture_path, save_figure
    from rfold_fast.scanning import plot_scan

    check_picture_path(picture)
    save_figure(plot_scan(folder, region), picture)
