"""`rfold-fast merge`."""

from pathlib import Path
from typing import Annotated

import typer

from rfold_fast.cli.options import Threads
from rfold_fast.cli.scan_report import progress_bar, report


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the shards wrote.")],
    threads: Threads = None,
) -> None:
    """Write a scan's files once all of its shards are done."""
    from rfold_fast.scanning import merge_scan

    with progress_bar("merging") as progress:
        run = merge_scan(folder, threads=threads, progress=progress)
    report(run, folder)
