"""`rfold-fast fold`: its options."""

from __future__ import annotations

from typing import Annotated

import typer

from rfold_fast.cli.fold_job import FoldJob
from rfold_fast.cli.fold_options import (
    Destination,
    Dms,
    Energy,
    MaxMemory,
    MaxSpan,
    MinProbability,
    Pseudoknots,
    Shape,
    Threshold,
)
from rfold_fast.cli.options import Device, RnaModel, Seed, SkipInvalid, Threads
from rfold_fast.io.layouts import MIN_PROBABILITY


def command(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT",
            help="FASTA, FASTQ or plain files, or sequences. By default, standard input.",
        ),
    ] = None,
    output: Destination = None,
    format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="dbn, ct, bpseq, tsv or jsonl; or a table of probabilities: pairs or bases. "
            "By default, what the output's ending says, or dbn.",
        ),
    ] = None,
    model: RnaModel = "ensemble",
    constraint: Annotated[
        bool,
        typer.Option(
            "-C",
            "--constraint",
            help="Obey the line of . x | < > ( ) after each sequence, or one given as an "
            "argument of its own.",
        ),
    ] = False,
    shape: Shape = None,
    dms: Dms = None,
    threshold: Threshold = None,
    pseudoknots: Pseudoknots = None,
    max_span: MaxSpan = None,
    probabilities: Annotated[
        bool,
        typer.Option(
            "--probabilities", help="Write pair probabilities: as a table, or within jsonl."
        ),
    ] = False,
    min_probability: MinProbability = MIN_PROBABILITY,
    accessibility: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="U",
            help="Write the probability that the U bases from each position on are all unpaired.",
        ),
    ] = None,
    samples: Annotated[
        int,
        typer.Option(min=0, metavar="N", help="Also draw N structures from the ensemble."),
    ] = 0,
    seed: Seed = 0,
    energy: Energy = False,
    threads: Threads = None,
    max_memory: MaxMemory = None,
    device: Device = "cpu",
    skip_invalid: SkipInvalid = False,
) -> None:
    """Predict the secondary structure of RNA sequences."""
    FoldJob(**locals()).run()
