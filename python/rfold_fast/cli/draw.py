"""`rfold-fast draw`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer
from numpy.typing import ArrayLike

from rfold_fast.cli.fold_options import Dms, MaxMemory, MaxSpan, Pseudoknots, Shape, Threshold
from rfold_fast.cli.inputs import checked_inputs, is_typed_sequence, structures_or_records
from rfold_fast.cli.options import Device, RnaModel, SkipInvalid, Threads
from rfold_fast.cli.probing import ProbingFiles, probing_files
from rfold_fast.cli.rejections import rejections
from rfold_fast.errors import InputError
from rfold_fast.evaluation import StructureIndex
from rfold_fast.folding import fold
from rfold_fast.io.destination import Inputs, names_folder, output_folder, output_path, safe_stem
from rfold_fast.io.structures import read_structures, structure_files
from rfold_fast.io.text import label
from rfold_fast.models import load_model
from rfold_fast.structure import Record, Structure

_LONGEST_TO_SEND = 3000
"""A longer record's probabilities would take too much memory while it waits for a process."""


def command(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT",
            help="Sequences to fold, or structure files or folders. By default, standard input.",
        ),
    ] = None,
    *,
    output: Annotated[
        str,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE|FOLDER/",
            help="A .svg, .png or .pdf. Several records go to FILE_NAME.svg or FOLDER/NAME.svg.",
        ),
    ],
    kind: Annotated[
        Literal["stems", "arcs", "dots"],
        typer.Option(help="Stems and loops, arcs over the sequence, or a dot plot."),
    ] = "stems",
    color: Annotated[
        Literal["reactivity", "confidence", "base", "plain"] | None,
        typer.Option(help="By default reactivity, else confidence, else plain."),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="FILE|FOLDER", help="Known structures to compare with."),
    ] = None,
    title: Annotated[str | None, typer.Option(help="By default, the record's name.")] = None,
    format: Annotated[
        Literal["svg", "png", "pdf"] | None,
        typer.Option("--format", help="Of the files in a folder. By default, svg."),
    ] = None,
    shape: Shape = None,
    dms: Dms = None,
    model: RnaModel = "ensemble",
    threshold: Threshold = None,
    pseudoknots: Pseudoknots = None,
    max_span: MaxSpan = None,
    threads: Threads = None,
    max_memory: MaxMemory = None,
    device: Device = "cpu",
    skip_invalid: SkipInvalid = False,
) -> None:
    """Draw structures, or sequences as they fold."""
    from rfold_fast.cli.processes import started

    ending = _format_for(output, format)
    if color and reference:
        raise InputError("with --reference, the colours show which pairs agree; drop --color")
    if color == "reactivity" and not (shape or dms):
        raise InputError("--color reactivity needs --shape or --dms")
    sources = inputs or checked_inputs(None)
    checked_inputs([source for source in sources if not os.path.isdir(source)] or ["-"])  # noqa: PTH112
    artist = _Artist(
        probing_files(shape=shape, dms=dms),
        StructureIndex(read_structures(reference)) if reference else None,
        style={"kind": kind, "color": color, "title": title},
        folding={
            "model": load_model(model, device),
            "threshold": threshold,
            "pseudoknots": pseudoknots,
            "max_span": max_span,
            "threads": threads,
            "max_memory": max_memory,
            "probabilities": kind == "dots" or (not reference and color in (None, "confidence")),
        },
    )
    files = [name for name in (*sources, reference) if name and not is_typed_sequence(name)]
    read = [model, *chain.from_iterable(map(structure_files, files))]
    read += (file for probing in artist.probing for file in probing.files.values())

    with rejections(skip_invalid, *(files.excuse for files in artist.probing)) as rejected:
        items = (
            (label(source) if source in files else "the command line", item)
            for source in sources
            for item in structures_or_records(source, rejected.report)
        )
        first, drawn = list(islice(items, 2)), 0
        is_only = len(first) + rejected.count == 1

        def jobs() -> Iterator[tuple[tuple[str, Record], Callable[[], bytes]]]:
            for where, item in chain(first, items):
                record = Record(item.name, item.sequence)
                try:
                    yield (where, record), artist.job(item, is_only, ending)
                except InputError as error:
                    rejected.report_record(where, record, error)

        pictures = started(jobs(), threads, lambda tag: len(tag[1].sequence) > _LONGEST_TO_SEND)
        with _drafts(output, ending, is_only, read) as draft, closing(pictures):
            for (where, record), job in pictures:
                try:
                    picture = job()
                except InputError as error:
                    rejected.report_record(where, record, error)
                else:
                    draft(record.name).write_bytes(picture)
                    drawn += 1
            if is_only and not drawn:
                raise InputError("there is nothing to draw")
            rejected.require_results(drawn)
            for probing in artist.probing:
                probing.check_all_used()


@dataclass
class _Artist:
    """What is done to each record."""

    probing: list[ProbingFiles]
    references: StructureIndex | None
    style: dict[str, Any]
    folding: dict[str, Any]

    def job(self, item: Structure | Record, is_only: bool, format: str) -> Callable[[], bytes]:
        """Folds now, and leaves the drawing to the result, which any process can call."""
        from rfold_fast.drawing.pictures import check_length

        check_length(item.sequence)
        record = Record(item.name, item.sequence)
        for probing in self.probing:
            record = probing.attach(record, is_only)
        if isinstance(item, Record):
            item = fold(**record._asdict(), **self.folding)
        if self.references is None:
            return partial(_picture, format, item, reactivity=_reactivity(record), **self.style)
        if (reference := self.references.find(item)) is None:
            raise InputError("no reference has this sequence")
        return partial(_picture, format, item, reference=reference, **self.style)


def _picture(format: str, structure: Structure, **style: Any) -> bytes:
    from rfold_fast.drawing.canvas import render
    from rfold_fast.drawing.pictures import draw

    return render(draw(structure, **style), format)


def _reactivity(record: Record) -> ArrayLike | None:
    """SHAPE, or else DMS at the bases that it probes."""
    if record.shape is not None or record.dms is None:
        return record.shape
    return np.where([base in "ACac" for base in record.sequence], record.dms, np.nan)


def _format_for(output: str, format: str | None) -> str:
    from rfold_fast.drawing.canvas import check_picture_path

    if names_folder(output):
        return format or "svg"
    ending = check_picture_path(output)
    if format not in (None, ending):
        raise InputError(f"--format {format} contradicts the name {output}")
    return ending


@contextmanager
def _drafts(
    output: str, format: str, is_only: bool, read: Inputs
) -> Iterator[Callable[[str], Path]]:
    """Gives the draft for the picture of a record of each name."""
    path = Path(output)
    if names_folder(output):
        with output_folder(path, inputs=read) as draft:
            yield lambda name: draft(name, f".{format}")
    elif is_only:
        with output_path(path, inputs=read) as only:
            yield lambda _: only
    else:
        with output_folder(path.parent, inputs=read) as draft:
            yield lambda name: draft(f"{path.stem}_{name}", path.suffix)
        pattern = path.with_stem(f"{safe_stem(path.stem)}_NAME")
        print(f"rfold-fast: each record has its own picture, as {pattern}", file=sys.stderr)
