"""`rfold-fast convert`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated

import typer

from rfold_fast.cli.fold_options import Destination, Energy
from rfold_fast.cli.options import SkipInvalid
from rfold_fast.cli.rejections import Rejections, rejections
from rfold_fast.errors import InputError
from rfold_fast.io.text import quoted
from rfold_fast.structure import Structure


def command(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT",
            help="Dot-bracket, CT, BPSEQ, Stockholm, .st, RNAfold's output or tables; "
            "a folder of them; or - for standard input.",
        ),
    ],
    output: Destination = None,
    format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="dbn, ct, bpseq, tsv or jsonl. By default, what the output's ending says, or dbn.",
        ),
    ] = None,
    nested: Annotated[
        bool, typer.Option("--nested", help="Keep the largest set of pairs that do not cross.")
    ] = False,
    energy: Energy = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Write structures in another format."""
    from rfold_fast.io.layouts import Layout
    from rfold_fast.io.structures import read_structures, structure_files
    from rfold_fast.io.writing import STRUCTURE_FORMATS, choose_format, structure_writer

    layout = Layout(choose_format(format, output), energy)
    if layout.format not in STRUCTURE_FORMATS:
        raise InputError(f"'{layout.format}' holds probabilities, which only `fold` gives")
    files = [file for source in inputs for file in structure_files(source)]
    with rejections(skip_invalid) as rejected, structure_writer(output, layout, files) as writer:
        structures: Iterable[Structure] = chain.from_iterable(
            read_structures(source, on_error=rejected.report) for source in inputs
        )
        if nested:
            structures = map(Structure.nested, structures)
        if energy or layout.format not in ("ct", "bpseq"):
            structures = _with_brackets(structures, rejected)
        writer.write(structures)
        rejected.require_results(writer.count)


def _with_brackets(structures: Iterable[Structure], rejected: Rejections) -> Iterator[Structure]:
    """A table of partners can hold more crossing pairs than there are kinds of bracket."""
    for structure in structures:
        try:
            _ = structure.dot_bracket
        except InputError as error:
            rejected.report(f"{quoted(structure.name)}: {error}")
        else:
            yield structure
