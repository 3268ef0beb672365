"""CT and BPSEQ: one row a base, with its partner's number."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _pairs, _text
from rfold_fast.io.parsing import BadRecord, Parsed, build, labelled_name, without_energy
from rfold_fast.io.text import COMMENT_MARKS, Line, numbered, quoted

CT_PARTNER, BPSEQ_PARTNER = 4, 2
"""The partner's column, from 0."""
_LENGTH_LINE = re.compile(r"([0-9]{1,9})(?:\s+(.*))?")


def has_rows(text: str, partner_column: int) -> bool:
    return len(_text.pair_rows(text, partner_column)[0][1]) > 0


def read_ct(blocks: Iterable[str]) -> Iterator[Parsed]:
    return (table.as_ct() for table in _tables(blocks, CT_PARTNER))


def read_bpseq(blocks: Iterable[str]) -> Iterator[Parsed]:
    return (table.as_bpseq() for table in _tables(blocks, BPSEQ_PARTNER))


class _Run(NamedTuple):
    """Rows on consecutive lines, by column."""

    line: int
    numbers: NDArray[np.int32]
    bases: str
    partners: NDArray[np.int32]


@dataclass
class _Table:
    """One record's rows, and the lines of text above them."""

    headers: list[Line]
    runs: list[_Run] = field(default_factory=list)
    length: int = 0
    broken_row: Line | None = None

    def as_ct(self) -> Parsed:
        for number, line in reversed(self.headers):
            if found := _LENGTH_LINE.fullmatch(line):
                name = without_energy(found[2] or "") or self._name(skip=line)
                parsed = self._structure(name)
                if int(found[1]) == self.length or self.broken_row:
                    return parsed
                problem = f"the header gives {found[1]} bases, but {self.length} rows follow"
                return BadRecord(number, name, problem)
        return self.as_bpseq()

    def as_bpseq(self) -> Parsed:
        return self._structure(self._name())

    def _name(self, skip: str = "") -> str:
        lines = [line for _, line in self.headers if line != skip]
        if name := next(filter(None, map(labelled_name, lines)), None):
            return name
        titles = [without_energy(line.lstrip(">#;").strip()) for line in lines]
        marked = [title for line, title in zip(lines, titles, strict=True) if line[0] == ">"]
        words = [title for title in titles if " " not in title and any(map(str.isalnum, title))]
        return (marked or words or (titles if len(titles) == 1 else [""]))[-1]

    def _structure(self, name: str) -> Parsed:
        if self.broken_row:
            number, line = self.broken_row
            return BadRecord(number, name, f"{quoted(line)} is not a whole row")
        if not self.runs:
            return BadRecord(self.headers[0][0], name, "no rows follow")
        lines, numbers, bases, partners = zip(*self.runs, strict=True)
        found, partner = np.concatenate(numbers), np.concatenate(partners) - 1
        if len(wrong := (found != np.arange(1, self.length + 1)).nonzero()[0]):
            i = int(wrong[0])
            return BadRecord(self._line(i), name, f"expected base {i + 1}, not base {found[i]}")
        if (first := _pairs.disagreement(partner)) is not None:
            return BadRecord(self._line(first), name, self._disagreement(first, partner.tolist()))
        return build(name, "".join(bases), partner, (lines[0], lines[0]))

    def _line(self, row: int) -> int:
        return [run.line + k for run in self.runs for k in range(len(run.numbers))][row]

    def _disagreement(self, i: int, partners: list[int]) -> str:
        if (j := partners[i]) == i:
            return f"base {i + 1} pairs with itself"
        claim = f"base {i + 1} pairs with {j + 1}"
        if j >= self.length:
            return f"{claim}, but there are {self.length} bases"
        other = f"pairs with {partners[j] + 1}" if partners[j] >= 0 else "is unpaired"
        return f"{claim}, but line {self._line(j)} says that base {j + 1} {other}"


def _tables(blocks: Iterable[str], partner_column: int) -> Iterator[_Table]:
    """A record starts at each row numbered 1."""
    table: _Table | None = None
    headers: list[Line] = []
    line = 1
    for block in blocks:
        for above, numbers, bases, partners in _text.pair_rows(block, partner_column):
            headers += numbered([above], line)
            line += above.count("\n")
            if not bases:
                continue
            first = numbers[0] == 1
            if table and not (first and partner_column == CT_PARTNER):
                _claim_broken_row(table, headers)
            if table is None or first:
                yield from [table] if table else []
                table = _Table(headers)
            table.runs.append(_Run(line, numbers, bases, partners))
            table.length += len(bases)
            line += len(bases)
            headers = []
    if table:
        _claim_broken_row(table, headers)
        yield table
    # A header that nothing follows means that the file was cut short.
    if any(_LENGTH_LINE.fullmatch(text) or labelled_name(text) for _, text in headers):
        yield _Table(headers)


def _claim_broken_row(table: _Table, after: list[Line]) -> None:
    """Text that starts with the next base's number is a row gone wrong, and not a header."""
    for line in after:
        if not line[1].startswith(COMMENT_MARKS):
            if line[1].split()[0] == str(table.length + 1):
                table.broken_row = table.broken_row or line
                after.remove(line)
            return
