"""`write_structures`: to one file, or to a folder with a file for each record."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TextIO

from rfold_fast.errors import InputError, require_extra
from rfold_fast.io.destination import Inputs, names_folder, output, output_folder
from rfold_fast.io.layouts import MIN_PROBABILITY, Layout
from rfold_fast.io.text import Source, ending, one_line, stem
from rfold_fast.structure import Structure

STRUCTURE_FORMATS = ("dbn", "ct", "bpseq", "tsv", "jsonl")
FORMATS = (*STRUCTURE_FORMATS, "pairs", "bases")
_SUFFIXES = {"pairs": ".pairs.tsv", "bases": ".bases.tsv"}
_OTHER_SPELLINGS = dict.fromkeys(("db", "dot", "dot-bracket", "dotbracket", "vienna"), "dbn")
_NOT_WRITTEN = ("csv", "json", "pdf", "png", "st", "stk", "sto", "stockholm", "svg", "xlsx")


def write_structures(
    structures: Structure | Iterable[Structure],
    path: Source | None,
    format: str | None = None,
    *,
    energy: bool = False,
    min_probability: float = MIN_PROBABILITY,
) -> int:
    """Write structures, and return how many. An earlier file is replaced only on success.

    `format` is dbn, ct, bpseq, tsv, jsonl, pairs or bases; by default, what the ending of `path`
    says, or dbn. A folder, or a path that ends in `/`, gets one file a record; None or `-` is
    standard output. `energy` adds the Turner free energy of the nested pairs.
    """
    if isinstance(structures, Structure):
        structures = [structures]
    with structure_writer(
        path, Layout(choose_format(format, path), energy, min_probability)
    ) as out:
        out.write(_named(structure, number) for number, structure in enumerate(structures, 1))
    return out.count


def choose_format(format: str | None, path: Source | None) -> str:
    if format is None:
        format = format_by_ending(path) or "dbn"
    format = _OTHER_SPELLINGS.get(format.lower(), format.lower())
    if format not in FORMATS:
        raise InputError(f"cannot write '{format}'; the formats are {', '.join(FORMATS)}")
    return format


def format_by_ending(path: Source | None) -> str | None:
    """The format that a file's name asks for, if any, even one that cannot be written."""
    if path is None or names_folder(path):
        return None
    format = ending(path)
    if format == "tsv" and (table := ending(stem(path))) in _SUFFIXES:
        return table
    return format if format in (*FORMATS, *_OTHER_SPELLINGS, *_NOT_WRITTEN) else None


class StructureWriter:
    """Writes to an open file, or through `draft` to a file for each record."""

    def __init__(self, layout: Layout, target: TextIO | Callable[[str, str], Path]) -> None:
        self._layout, self._target = layout, target
        self.count = 0

    def write(self, structures: Iterable[Structure]) -> None:
        """Write them all, then flush."""
        layout, render = self._layout, self._layout.renderer()
        if callable(self._target):
            suffix = _SUFFIXES.get(layout.format, f".{layout.format}")
            for structure in structures:
                text = layout.header(structure) + render(structure)
                self._target(structure.name, suffix).write_text(text, "utf-8", "backslashreplace")
                self.count += 1
            return
        structures, write, count = iter(structures), self._target.write, self.count
        if not count and (first := next(structures, None)) is not None:
            write(layout.header(first))
            structures = chain([first], structures)
        if layout.format == "dbn" and not layout.energy:
            # Spelt out, as a call for each record shows beside a fold of 10 µs.
            for count, each in enumerate(structures, self.count + 1):  # noqa: B007
                if each.samples:
                    write(render(each))
                else:
                    write(f">{each.name}\n{each.sequence}\n{each.dot_bracket}\n")
        else:
            for count, each in enumerate(structures, self.count + 1):  # noqa: B007
                write(render(each))
        self.count = count
        self._target.flush()


@contextmanager
def structure_writer(
    path: Source | None, layout: Layout, inputs: Inputs = ()
) -> Iterator[StructureWriter]:
    if layout.energy:
        require_extra("RNA", "vienna", "the Turner free energy")
    if path is not None and os.fspath(path) != "-" and names_folder(path):
        with output_folder(path, inputs=inputs) as draft:
            yield StructureWriter(layout, draft)
    else:
        with output(path, inputs=inputs) as file:
            yield StructureWriter(layout, file)


def _named(structure: Structure, number: int) -> Structure:
    """With a name that takes exactly one line."""
    name = one_line(str(structure.name)) or f"seq{number}"
    if name != structure.name:
        structure = copy.copy(structure)
        structure.name = name
    return structure
