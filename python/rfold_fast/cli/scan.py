"""`rfold-fast scan`."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from rfold_fast.cli.options import Device, Seed, Threads
from rfold_fast.cli.scan_report import progress_bar, report
from rfold_fast.errors import InputError
from rfold_fast.scanning.settings import Settings


def command(
    genome: Annotated[
        str, typer.Argument(metavar="GENOME", help="FASTA, compressed or not; - is standard input.")
    ],
    folder: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="The folder for the results.")
    ],
    span: Annotated[int, typer.Option(help="How far a pair may reach.")] = Settings.span,
    window: Annotated[int, typer.Option(help="The bases in a scored window.")] = Settings.window,
    step: Annotated[int, typer.Option(help="The distance between windows.")] = Settings.step,
    strand: Annotated[str, typer.Option(metavar="both|+|-", help="What to read.")] = "both",
    region: Annotated[
        list[str] | None,
        typer.Option(metavar="CHR[:START-END]", help="Only this, 1-based. May be repeated."),
    ] = None,
    regions: Annotated[
        Path | None, typer.Option(metavar="BED", help="Only the regions of this file.")
    ] = None,
    cutoff: Annotated[
        float, typer.Option(metavar="Z", help="Windows at or below this z-score make the hits.")
    ] = Settings.cutoff,
    accessibility: Annotated[
        int | None,
        typer.Option(
            metavar="U", min=1, help="Also write how likely each U bases are to be all unpaired."
        ),
    ] = None,
    pairs: Annotated[
        bool, typer.Option("--pairs", help="Also write confident pairs, as IGV's .bp arcs.")
    ] = False,
    bedgraph: Annotated[
        bool, typer.Option("--bedgraph", help="Also write each track as bedGraph.")
    ] = False,
    windows: Annotated[
        bool, typer.Option("--windows", help="Also write a table of every window.")
    ] = False,
    shuffles: Annotated[
        int | None,
        typer.Option(metavar="N", help="Fold N real shuffles of each window, which is far slower."),
    ] = None,
    seed: Seed = 0,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME|PATH",
            help="An ensemble, to scan with; or refined or rfold, to refold the hits with.",
        ),
    ] = "ensemble",
    threads: Threads = None,
    device: Device = "cpu",
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Fold on the workers of this Dask cluster."),
    ] = None,
    shard: Annotated[
        str | None,
        typer.Option(metavar="I/N", help="Do share I of N, from 1; then run `rfold-fast merge`."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace a scan that DIR holds already.")
    ] = False,
) -> None:
    """Find stable structure in a genome, and write tracks for a genome browser.

    A scan that was stopped resumes when the same command is run again.
    """
    from rfold_fast.scanning import write_scan

    with progress_bar("scanning") as progress:
        run = write_scan(
            genome,
            folder,
            region=region,
            regions=regions,
            model=model,
            device=device,
            threads=threads,
            scheduler=scheduler,
            bedgraph=bedgraph,
            windows=windows,
            shard=None if shard is None else _parse_shard(shard),
            force=force,
            progress=progress,
            span=span,
            window=window,
            step=step,
            strand=strand,
            cutoff=cutoff,
            accessibility=accessibility or 0,
            pairs=pairs,
            shuffles=shuffles or 0,
            seed=seed,
        )
    if run is None:
        print(f"shard {shard} is done; after the last, run `rfold-fast merge`", file=sys.stderr)
    else:
        report(run, folder)


def _parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if found is None:
        raise InputError(f"--shard takes I/N, such as 3/20, not {text!r}")
    return int(found[1]), int(found[2])
