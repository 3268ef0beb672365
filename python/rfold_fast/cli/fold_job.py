"""`rfold-fast fold`: its work. Nothing here imports Typer, so that a plain fold need not."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from rfold_fast.cli.inputs import Batch, checked_inputs, input_batches, runs
from rfold_fast.cli.probing import probing_files, with_reactivities
from rfold_fast.cli.rejections import rejections
from rfold_fast.errors import InputError
from rfold_fast.folding import fold_many
from rfold_fast.io.layouts import MIN_PROBABILITY, Layout
from rfold_fast.io.sequences import CONSTRAINT
from rfold_fast.io.text import COMMENT_MARKS, Source, read_lines
from rfold_fast.io.writing import (
    STRUCTURE_FORMATS,
    choose_format,
    format_by_ending,
    structure_writer,
)
from rfold_fast.models import DEFAULT_MODEL, load_model
from rfold_fast.models.base import FoldOptions
from rfold_fast.structure import Record

_FORMATS_WITH_ROOM = {
    "accessibility": ("bases", "jsonl"),
    "probabilities": ("pairs", "bases", "jsonl"),
    "samples": STRUCTURE_FORMATS,
    "energy": STRUCTURE_FORMATS,
}
_PLAIN_OPTIONS = ("--output", "--format", "--model", "--threads", "--max-span")
_PLAIN_NUMBERS = {"threads": range(1, 1000), "max_span": range(4, 10**9)}


class FoldJob(NamedTuple):
    """The arguments of the command, which documents them."""

    inputs: list[str] | None = None
    output: str | None = None
    format: str | None = None
    model: str = DEFAULT_MODEL
    constraint: bool = False
    shape: list[Path] | None = None
    dms: list[Path] | None = None
    threshold: float | None = None
    pseudoknots: bool | None = None
    max_span: int | None = None
    probabilities: bool = False
    min_probability: float = MIN_PROBABILITY
    accessibility: int | None = None
    samples: int = 0
    seed: int = 0
    energy: bool = False
    threads: int | None = None
    max_memory: int | None = None
    device: str = "cpu"
    skip_invalid: bool = False

    def run(self) -> None:
        sources, shared_constraint = _split_constraint(self.inputs or [], self.constraint)
        sources = checked_inputs(sources)
        layout = Layout(self._format(), self.energy, self.min_probability)
        options = {key: getattr(self, key) for key in FoldOptions._fields if key in self._fields}
        options["probabilities"] |= layout.format == "pairs"
        probing = probing_files(shape=self.shape, dms=self.dms)
        read: list[Source] = [*sources, *(self.inputs or ()), self.model]
        read += (path for files in probing for path in files.files.values())
        with (
            _rare_collections(),
            rejections(self.skip_invalid, *(files.excuse for files in probing)) as rejected,
            structure_writer(self.output, layout, read) as writer,
        ):
            model = load_model(self.model, self.device)
            batches = input_batches(sources, rejected.report, constraints=self.constraint)
            if self.constraint:
                batches = _constrained(batches, shared_constraint)
            if probing:
                batches = with_reactivities(batches, probing, rejected)
            for where, records in runs(batches):
                report = partial(rejected.report_record, where)
                writer.write(fold_many(records, model, on_error=report, **options))
            rejected.require_results(writer.count)

    def _format(self) -> str:
        """The format to write, which must have room for all that the options add."""
        chosen = choose_format(self.format, self.output)
        asked = {key: room for key, room in _FORMATS_WITH_ROOM.items() if getattr(self, key)}
        candidates = [chosen]
        is_free = self.format is None and format_by_ending(self.output) is None
        if is_free or chosen == "tsv":
            # The table of bases would drop the pairs that --probabilities asks for.
            candidates += ["pairs" if self.probabilities else "bases"] + ["jsonl"] * is_free
        for candidate in candidates:
            if all(candidate in room for room in asked.values()):
                return candidate
        option, room = next(item for item in asked.items() if chosen not in item[1])
        raise InputError(f"--{option} needs --format {' or '.join(room)}, not {chosen}")


def plain_job(arguments: list[str]) -> FoldJob | None:
    """The job for the commonest command lines, or None to leave the arguments to Typer.

    Importing Typer, and Pydantic with it, would double the time of a short run.
    """
    inputs: list[str] = []
    settings: dict[str, Any] = {}
    words = iter(arguments)
    for word in words:
        option = "--output" if word == "-o" else word
        key = option[2:].replace("-", "_")
        if word == "-" or not word.startswith("-"):
            inputs.append(word)
        elif option == "--skip-invalid":
            settings[key] = True
        elif option not in _PLAIN_OPTIONS or (value := next(words, "-")).startswith("-"):
            return None
        elif key not in _PLAIN_NUMBERS:
            settings[key] = value
        elif value.isdecimal() and len(value) < 10 and int(value) in _PLAIN_NUMBERS[key]:
            settings[key] = int(value)
        else:
            return None
    return FoldJob(inputs or None, **settings)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Records form no cycles, and searching them for cycles costs as much as reading them."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _split_constraint(arguments: list[str], allowed: bool) -> tuple[list[str], str | None]:
    """The inputs, and the constraint that stands alone among them: typed, or in a file."""
    found = {}
    for argument in arguments:
        if not os.path.lexists(argument):
            found[argument] = argument
        elif allowed and len(arguments) > 1 and Path(argument).is_file():
            lines = (line for _, line in read_lines(argument) if line[0] not in COMMENT_MARKS)
            first = next(lines, "")
            first = next(lines, "") if first.startswith(">") else first
            found[argument] = first + "".join(lines) if CONSTRAINT.fullmatch(first) else ""
    found = {argument: text for argument, text in found.items() if CONSTRAINT.fullmatch(text)}
    if len(found) > 1:
        raise InputError("give one constraint, or put each after its sequence in a file")
    if found and not allowed:
        raise InputError("a constraint needs -C")
    return [text for text in arguments if text not in found], next(iter(found.values()), None)


def _constrained(batches: Iterator[Batch], shared: str | None) -> Iterator[Batch]:
    any_record, any_constraint = False, False
    for where, records in batches:
        if shared:
            records = [Record(name, bases, own or shared) for name, bases, own, _, _ in records]
        any_record = any_record or bool(records)
        any_constraint = any_constraint or any(record.constraint for record in records)
        yield where, records
    if any_record and not any_constraint:
        raise InputError("-C was given, but no sequence is followed by a constraint")
