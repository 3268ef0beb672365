"""Options that the commands that fold or write structures share."""

import re
from pathlib import Path
from typing import Annotated

import typer

_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]+)?) *(?:([KMGT])I?)?(B?)")


def _parse_size(text: str) -> int:
    found = _SIZE.fullmatch(text.strip().upper())
    size = int(float(found[1]) * 1024 ** " KMGT".index(found[2] or " ")) if found else 0
    # A small bare number could be meant as megabytes or as gigabytes.
    if not found or size < (1 if found[2] or found[3] else 1 << 20):
        raise typer.BadParameter("give a size with its unit, such as 500M or 4G")
    return size


def _check_probability(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise typer.BadParameter("give a probability, from 0 to 1")
    return value


Destination = Annotated[
    str | None,
    typer.Option(
        "-o",
        "--output",
        metavar="FILE|FOLDER/",
        help="Write here instead of standard output. A folder gets a file for each record.",
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        callback=_check_probability,
        metavar="P",
        help="Keep only pairs more probable than this. By default, the model's own choice.",
    ),
]
MinProbability = Annotated[
    float,
    typer.Option(
        callback=_check_probability,
        metavar="P",
        help="Leave less probable pairs out of the pair probabilities.",
    ),
]
Pseudoknots = Annotated[
    bool | None,
    typer.Option(
        "--pseudoknots/--nested",
        show_default=False,
        help="Keep or remove crossing pairs. By default only the ensemble model removes them.",
    ),
]
MaxSpan = Annotated[
    int | None,
    typer.Option(min=4, metavar="N", help="Pair only bases at most N apart."),
]
MaxMemory = Annotated[
    int | None,
    typer.Option(
        parser=_parse_size,
        metavar="SIZE",
        help="Memory for all threads together, such as 4G. By default, from the job's limit.",
    ),
]
Energy = Annotated[
    bool,
    typer.Option(
        "--energy",
        help="Add the Turner free energy of the nested pairs, which is not a minimum. "
        "Needs the vienna extra.",
    ),
]
Shape = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE|FOLDER",
        help="Normalised SHAPE reactivities. With several records, files match by name.",
    ),
]
Dms = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE|FOLDER", help="The same for DMS; only A and C count."),
]
