"""Options that several commands share."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from rfold_fast.resources import MOST_THREADS

Threads = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, max=MOST_THREADS, help="Threads to use. By default, every core allowed."
    ),
]
Device = Annotated[str, typer.Option(metavar="cpu|cuda", help="Where to compute.")]
RnaModel = Annotated[
    str, typer.Option(metavar="NAME|PATH", help="ensemble, refined, rfold, or a weights file.")
]
Output = Annotated[
    Path | None,
    typer.Option("-o", "--output", metavar="FILE", help="Write here instead of standard output."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Seed of the random numbers.")]
SkipInvalid = Annotated[
    bool, typer.Option("--skip-invalid", help="Exit with 0 even if some records were left out.")
]


def command_line(context: typer.Context) -> str:
    """The command as typed, for weights to record. Resuming does not make it another recipe."""
    return shlex.join(["rfold-fast", *(word for word in context.obj if word != "--resume")])
