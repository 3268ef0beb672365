"""Stockholm alignments: the consensus structure, projected on each sequence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rfold_fast.brackets import parse_dot_bracket
from rfold_fast.errors import InputError
from rfold_fast.io.parsing import BadRecord, Parsed, build
from rfold_fast.io.text import numbered, quoted

_GAPS = "-._~"
_WITHOUT_GAPS = str.maketrans("", "", _GAPS)
_IS_BASE = bytes(chr(byte) not in _GAPS for byte in range(256))


@dataclass
class _Row:
    """A row of the alignment, joined across interleaved blocks."""

    line: int
    pieces: list[str] = field(default_factory=list)

    def text(self) -> str:
        return "".join(self.pieces)


@dataclass
class _Alignment:
    facts: dict[str, str] = field(default_factory=dict)
    sequences: dict[str, _Row] = field(default_factory=dict)
    structures: dict[str | None, _Row] = field(default_factory=dict)
    """By sequence name; the consensus is under None."""

    def add(self, number: int, line: str) -> None:
        match line.split():
            case ["#=GF", key, value, *_]:
                self.facts.setdefault(key, value)
            case ["#=GC", "SS_cons", *pieces]:
                self.structures.setdefault(None, _Row(number)).pieces += pieces
            case ["#=GR", name, "SS", *pieces]:
                self.structures.setdefault(name, _Row(number)).pieces += pieces
            case [name, *pieces] if not name.startswith("#"):
                self.sequences.setdefault(name, _Row(number)).pieces += pieces

    def results(self) -> Iterator[Parsed]:
        family = self.facts.get("AC") or self.facts.get("ID")
        consensus = self.structures.get(None)
        shared = _partners(consensus) if consensus else None
        for name, row in self.sequences.items():
            structure = consensus or self.structures.get(name)
            if structure is None:
                yield BadRecord(row.line, name, "the alignment has no '#=GC SS_cons' line")
                continue
            partners = _partners(structure) if shared is None else shared
            aligned = row.text()
            if isinstance(partners, InputError):
                yield BadRecord(structure.line, name, str(partners))
            elif len(aligned) != len(partners):
                problem = f"{quoted(aligned)} has {len(aligned)} columns, the structure "
                yield BadRecord(row.line, name, f"{problem}{len(partners)}")
            else:
                yield build(
                    name,
                    aligned.translate(_WITHOUT_GAPS),
                    _projected(partners, aligned),
                    (row.line, structure.line),
                    family=family,
                    source="rfam" if consensus else None,
                )


def read_stockholm(blocks: Iterable[str]) -> Iterator[Parsed]:
    alignment = _Alignment()
    for number, line in numbered(blocks):
        if line == "//" or line.startswith("# STOCKHOLM"):
            # Text above the first line of an alignment is a title.
            if line == "//" or alignment.structures:
                yield from alignment.results()
            alignment = _Alignment()
        else:
            alignment.add(number, line)
    yield from alignment.results()


def _partners(structure: _Row) -> NDArray[np.int32] | InputError:
    try:
        return parse_dot_bracket(structure.text())
    except InputError as error:
        return error


def _projected(partners: NDArray[np.int32], aligned: str) -> NDArray[np.int32]:
    """The pairs of columns that both hold a base, numbered without the gaps."""
    is_base = np.frombuffer(aligned.encode("ascii", "replace").translate(_IS_BASE), dtype=bool)
    position = np.where(is_base, np.cumsum(is_base, dtype=np.int32) - 1, -1)
    return np.asarray(np.where(partners < 0, -1, position[partners])[is_base])
