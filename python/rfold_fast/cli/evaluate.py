"""`rfold-fast evaluate`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from rfold_fast.cli.fold_options import MaxMemory, MaxSpan, Pseudoknots, Threshold
from rfold_fast.cli.options import Device, Json, Output, SkipInvalid, Threads
from rfold_fast.cli.rejections import Rejections, rejections
from rfold_fast.errors import InputError
from rfold_fast.evaluation import Evaluation, StructureIndex, Summary
from rfold_fast.io.destination import output as open_output
from rfold_fast.io.structures import read_structures, structure_files
from rfold_fast.io.tables import table_cell
from rfold_fast.io.text import quoted
from rfold_fast.structure import Record, Structure

_Comparison = tuple[Structure, Structure]
"""A prediction and its reference."""


def command(
    references: Annotated[
        list[str],
        typer.Argument(
            metavar="REFERENCE", help="Known structures: files of any format, or folders."
        ),
    ],
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|PATH", help="ensemble (the default), refined, rfold, or a weights file."
        ),
    ] = None,
    predictions: Annotated[
        str | None,
        typer.Option(metavar="FILE|FOLDER", help="Score these structures instead of a model's."),
    ] = None,
    as_json: Json = False,
    output: Output = None,
    per_sequence: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write each sequence's scores here.")
    ] = None,
    threshold: Threshold = None,
    pseudoknots: Pseudoknots = None,
    max_span: MaxSpan = None,
    threads: Threads = None,
    max_memory: MaxMemory = None,
    device: Device = "cpu",
    skip_invalid: SkipInvalid = False,
) -> None:
    """Score predictions against known structures, overall and by family."""
    options = {"threshold": threshold, "pseudoknots": pseudoknots, "max_span": max_span}
    if predictions is not None and any(value is not None for value in (model, *options.values())):
        raise InputError("--predictions takes the place of --model and its options; give one")
    if output and per_sequence and output.resolve() == per_sequence.resolve():
        raise InputError("-o and --per-sequence name the same file")
    sources = [*references, *filter(None, [predictions])]
    read = [model, *(file for source in sources for file in structure_files(source))]
    with rejections(skip_invalid) as rejected, ExitStack() as stack:
        report = stack.enter_context(open_output(output, inputs=read))
        rows = stack.enter_context(open_output(per_sequence, inputs=read)) if per_sequence else None
        known = chain.from_iterable(
            read_structures(source, on_error=rejected.report) for source in references
        )
        if predictions is None:
            comparisons = _folded(
                known,
                rejected,
                model="ensemble" if model is None else model,
                device=device,
                threads=threads,
                max_memory=max_memory,
                **options,
            )
        else:
            predicted = read_structures(predictions, on_error=rejected.report)
            comparisons = _matched(known, predicted, rejected)
        overall, families = _score(comparisons, rows)
        if not overall.sequences:
            raise InputError("there is no structure to score")
        report.write(
            _as_json(overall, families, rejected) if as_json else _as_table(overall, families)
        )


def _folded(
    references: Iterable[Structure], rejected: Rejections, **options: Any
) -> Iterator[_Comparison]:
    from rfold_fast.folding import fold_many

    # Each record is named by its place, which leads back to its reference.
    waiting: dict[str, Structure] = {}

    def records() -> Iterator[Record]:
        for number, reference in enumerate(references):
            waiting[str(number)] = reference
            yield Record(str(number), reference.sequence)

    def report(record: Record, error: InputError) -> None:
        rejected.report(f"{quoted(waiting.pop(record.name).name)}: {error}")

    for predicted in fold_many(records(), on_error=report, **options):
        yield predicted, waiting.pop(predicted.name)


def _matched(
    references: Iterable[Structure], predictions: Iterable[Structure], rejected: Rejections
) -> Iterator[_Comparison]:
    index = StructureIndex(predictions)
    for reference in references:
        if (predicted := index.find(reference)) is not None:
            yield predicted, reference
        elif reference.name in index.names:
            rejected.report(f"{quoted(reference.name)}: its prediction is of another sequence")
        else:
            rejected.report(f"{quoted(reference.name)}: there is no prediction for it")


def _score(
    comparisons: Iterable[_Comparison], rows: TextIO | None
) -> tuple[Summary, dict[str, Summary]]:
    overall = Evaluation()
    families: defaultdict[str, Evaluation] = defaultdict(Evaluation)
    if rows:
        rows.write("name\tfamily\tlength\tprecision\trecall\tf1\n")
    for predicted, reference in comparisons:
        family = [families[reference.family]] if reference.family else []
        score = overall.add(predicted, reference, *family)
        if rows:
            labels = map(table_cell, (reference.name, reference.family or "", str(len(reference))))
            print(*labels, *(f"{value:.4f}" for value in score), sep="\t", file=rows)
    return overall.summary(), {name: families[name].summary() for name in sorted(families)}


def _as_json(overall: Summary, families: dict[str, Summary], rejected: Rejections) -> str:
    import json

    by_family = {name: summary._asdict() for name, summary in families.items()}
    result = {**overall._asdict(), "left_out": rejected.count, "families": by_family}
    return json.dumps(result, indent=2) + "\n"


def _as_table(overall: Summary, families: dict[str, Summary]) -> str:
    """The overall line comes last, where a long list of families leaves it in sight."""
    rows = [["family", *Summary._fields]]
    for name, (sequences, *means) in (*families.items(), ("overall", overall)):
        rows.append([name, str(sequences), *("-" if x is None else f"{x:.3f}" for x in means)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) + "\n"
        for name, *cells in rows
    )
