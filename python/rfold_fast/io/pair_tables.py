"""CT and BPSEQ: one row a base, with its partner's number."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rfold_fast.io.parsing import BadRecord, Parsed, build, labelled_name, without_energy
from rfold_fast.io.text import COMMENT_MARKS, Line, numbered, quoted

_GAP = r"[ \t\xa0]"
_NUMBER = "[0-9]{1,9}"
_BASE = rf"{_GAP}*{_NUMBER}{_GAP}+[^\s0-9]{_GAP}+"
CT_ROW = rf"{_BASE}{_NUMBER}{_GAP}+{_NUMBER}{_GAP}+{_NUMBER}(?:{_GAP}.*)?\n"
BPSEQ_ROW = rf"{_BASE}{_NUMBER}(?:{_GAP}.*)?\n"
_LENGTH_LINE = re.compile(rf"({_NUMBER})(?:\s+(.*))?")


def read_ct(blocks: Iterable[str]) -> Iterator[Parsed]:
    return (table.as_ct() for table in _tables(blocks, CT_ROW, partner_column=4))


def read_bpseq(blocks: Iterable[str]) -> Iterator[Parsed]:
    return (table.as_bpseq() for table in _tables(blocks, BPSEQ_ROW, partner_column=2))


@dataclass
class _Table:
    """One record's rows, by column, and the lines of text above them."""

    headers: list[Line]
    lines: list[int] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    bases: list[str] = field(default_factory=list)
    partners: list[int] = field(default_factory=list)
    broken_row: Line | None = None

    def add_rows(self, rows: str, first_line: int, partner_column: int) -> None:
        # NUL, which no input holds, marks the ends of rows: are they all as wide as the first?
        count, words = rows.count("\n"), rows.replace("\n", " \0 ").split()
        width = words.index("\0") + 1
        if words[width - 1 :: width] != ["\0"] * count:
            width = partner_column + 1
            words = [word for row in rows.split("\n") for word in row.split()[:width]]
        self.lines += range(first_line, first_line + count)
        self.numbers += map(int, words[::width])
        self.bases += words[1::width]
        self.partners += map(int, words[partner_column::width])

    def as_ct(self) -> Parsed:
        for number, line in reversed(self.headers):
            if found := _LENGTH_LINE.fullmatch(line):
                name = without_energy(found[2] or "") or self._name(skip=line)
                parsed = self._structure(name)
                if int(found[1]) == len(self.lines) or self.broken_row:
                    return parsed
                problem = f"the header gives {found[1]} bases, but {len(self.lines)} rows follow"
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
        if not self.lines:
            return BadRecord(self.headers[0][0], name, "no rows follow")
        pairs, length = [], len(self.lines)
        for i, (number, j) in enumerate(zip(self.numbers, self.partners, strict=True), 1):
            if number != i:
                return BadRecord(self.lines[i - 1], name, f"expected base {i}, not base {number}")
            if j == 0:
                continue
            if j > length or j == i or self.partners[j - 1] != i:
                return BadRecord(self.lines[i - 1], name, self._disagreement(i, j))
            if i < j:
                pairs.append((i - 1, j - 1))
        return build(name, "".join(self.bases), pairs, (self.lines[0], self.lines[0]))

    def _disagreement(self, i: int, j: int) -> str:
        if j == i:
            return f"base {i} pairs with itself"
        if j > len(self.lines):
            return f"base {i} pairs with {j}, but there are {len(self.lines)} bases"
        other = f"pairs with {self.partners[j - 1]}" if self.partners[j - 1] else "is unpaired"
        return f"base {i} pairs with {j}, but line {self.lines[j - 1]} says that base {j} {other}"


def _tables(blocks: Iterable[str], row: str, partner_column: int) -> Iterator[_Table]:
    """A record starts at each row numbered 1. Rows are taken a run at a time, for speed."""
    runs = re.compile(rf"^({row}(?:(?!{_GAP}*1{_GAP}){row})*)", re.MULTILINE)
    table: _Table | None = None
    headers: list[Line] = []
    line = 1
    for block in blocks:
        for index, text in enumerate(runs.split(block)):
            if index % 2 == 0:
                headers += numbered([text], line)
            else:
                first = text.split(None, 1)[0] == "1"
                if table and not (first and partner_column == 4):
                    _claim_broken_row(table, headers)
                if table is None or first:
                    yield from [table] if table else []
                    table = _Table(headers)
                table.add_rows(text, line, partner_column)
                headers = []
            line += text.count("\n")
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
            if line[1].split()[0] == str(len(table.lines) + 1):
                table.broken_row = table.broken_row or line
                after.remove(line)
            return
