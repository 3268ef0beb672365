"""FASTA, FASTQ, GenBank and bare sequences.

A block of clean records is split and checked with a few bulk string operations. Any other block
goes line by line, which gives the same records and can say what is wrong and where.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat
from string import ascii_letters

from rfold_fast.alphabet import CODES, INVALID, check_bases
from rfold_fast.errors import InputError
from rfold_fast.io.text import (
    COMMENT_MARKS,
    OnError,
    Source,
    label,
    numbered,
    quoted,
    read_blocks,
    record_error,
    reject,
)
from rfold_fast.structure import Record

CONSTRAINT = re.compile(r"[.x|<>()]+")

_BASES = bytes(byte for byte in range(128) if CODES[byte] != INVALID)
_NOT_A_RESIDUE = re.compile("[^A-Za-z]")
_STRUCTURE_LINE = re.compile(r"[.x]*[(|<\[{]|x*\.[.x]*$")
_FIRST_MARK = re.compile(r"^[^\S\n]*([^\s;#])", re.MULTILINE)
_BETWEEN_ENDS = re.compile(r"\s*5['′’][-–\s]*([A-Za-z](?:.*[A-Za-z])?)[-–\s]*3['′’]\s*", re.DOTALL)  # noqa: RUF001
_POSITION = re.compile("[0-9]{1,12}")


def read_sequences(
    source: Source, *, protein: bool = False, constraints: bool = False, on_error: OnError = None
) -> Iterator[Record]:
    """The records of a file, or of standard input for `-`, read lazily.

    A name is the whole header line; a record without one is `seq1`, `seq2`, ... by its place.
    Letters stay as written. With `constraints`, a line of `. x | < > ( )` may follow a sequence.
    A bad record raises `InputError`, or goes to `on_error` and is left out.
    """
    parser = SequenceParser(label(source), protein, constraints, on_error)
    return chain.from_iterable(parser.batches(read_blocks(source)))


def clean_records(
    names: Iterable[str], sequences: list[str], protein: bool = False
) -> Iterator[Record] | None:
    """Made in bulk; None unless every sequence is plain letters."""
    text = "".join(sequences)
    letters = ascii_letters.encode() if protein else _BASES
    if not all(sequences) or text.encode().translate(None, letters):
        return None
    if protein and "ORIGIN" in text:
        return None
    fields = zip(names, sequences, *map(repeat, Record._field_defaults.values()), strict=False)
    return map(tuple.__new__, repeat(Record), fields)


def without_numbers(line: str) -> str:
    """A sequence line without its spaces, its position numbers, and a 5′- and -3′ around it."""
    if line.isalpha():
        return line
    return "".join(word for word in _without_ends(line).split() if not word.isdigit())


def _without_ends(line: str) -> str:
    return labelled[1] if (labelled := _BETWEEN_ENDS.fullmatch(line)) else line


@dataclass
class _Entry:
    """A record as it stands in the file, not yet checked."""

    line: int
    name: str = ""
    has_header: bool = True
    letters: list[str] = field(default_factory=list)
    constraint: list[str] = field(default_factory=list)
    problem: str = ""
    in_annotation: bool = False
    """Between a GenBank record's LOCUS and ORIGIN."""
    last_position: int | None = None
    """The number that the file gives the last base so far."""


@dataclass
class SequenceParser:
    """Turns the text of one input into records."""

    where: str
    protein: bool = False
    constraints: bool = False
    on_error: OnError = None
    records_seen: int = 0
    _line: int = 1
    _open: _Entry | None = None
    _ready: list[Record] = field(default_factory=list)
    _fastq_lines: list[str] = field(default_factory=list)

    def batches(self, blocks: Iterable[str]) -> Iterator[list[Record]]:
        """The records that each block of whole lines completes, even if they are none."""
        mark = None
        try:
            for block in blocks:
                mark = mark or _FIRST_MARK.search(block)
                if mark and mark[1] == "@":
                    self._take_fastq(block)
                else:
                    self._take_block(block)
                yield self._hand_over()
            self._take_fastq("")
            self._close()
        except InputError:
            yield self._hand_over()
            raise
        yield self._hand_over()

    def _hand_over(self) -> list[Record]:
        batch, self._ready = self._ready, []
        return batch

    def _take_block(self, block: str) -> None:
        first, last = block.find("\n>"), block.rfind("\n>")
        if first < last and not self.constraints:
            self._take_lines(block[: first + 1])
            self._close()
            middle = block[first + 2 : last]
            parts = list(map(str.partition, middle.split("\n>"), repeat("\n")))
            names = [part[0].strip() for part in parts]
            if all(names) and self._add_clean(names, [part[2].replace("\n", "") for part in parts]):
                self._line += middle.count("\n") + 1
                first = last
            self._take_lines(block[first + 1 :])
        elif self._open or self.constraints or not self._add_bare(block):
            self._take_lines(block)

    def _add_bare(self, block: str) -> bool:
        sequences = block.split("\n")[:-1]
        numbers = range(self.records_seen + 1, self.records_seen + len(sequences) + 1)
        added = self._add_clean((f"seq{number}" for number in numbers), sequences)
        self._line += added * len(sequences)
        return added

    def _add_clean(self, names: Iterable[str], sequences: list[str]) -> bool:
        """Add every record, or none if any needs a closer look."""
        if (records := clean_records(names, sequences, self.protein)) is None:
            return False
        self._ready += records
        self.records_seen += len(sequences)
        return True

    def _take_lines(self, block: str) -> None:
        for number, line in numbered([block], self._line):
            if not line.startswith(COMMENT_MARKS):
                self._take_line(number, line)
        self._line += block.count("\n")

    def _take_line(self, number: int, line: str) -> None:
        entry = self._open
        if line == "//":
            self._close()
        elif entry and self.constraints and line != ">" and CONSTRAINT.fullmatch(line):
            entry.constraint.append(line)
        elif line[0] == ">":
            self._start(_Entry(number, line[1:].strip()))
        elif line.startswith("LOCUS  "):
            self._start(_Entry(number, line.split()[1], in_annotation=True))
        elif line == "ORIGIN" or line.startswith("ORIGIN "):
            (entry or self._start(_Entry(number))).in_annotation = False
        elif entry and entry.in_annotation:
            return
        elif entry and _STRUCTURE_LINE.match(line):
            entry.problem = entry.problem or self._about_structure(number)
        elif entry and entry.has_header:
            entry.letters.append(without_numbers(line))
        elif len(cells := line.split("\t")) == 2 and not any(
            map(str.isdigit, map(str.strip, cells))
        ):
            self._take_row(number, *map(str.strip, cells))
        else:
            self._take_headless(number, line)

    def _take_row(self, number: int, name: str, letters: str) -> None:
        """A name and a sequence, as from a spreadsheet or from `seqkit fx2tab`."""
        if letters.lower() in ("seq", "sequence"):
            return
        entry = self._start(_Entry(number, name, False, [without_numbers(letters)]))
        joined = without_numbers(name).upper()
        if joined.isalpha() and (self.protein or not joined.strip("ACGUTN")):
            entry.problem = (
                f"{quoted(name)} could be a name or part of the sequence; "
                "put it on a '>' line of its own, or remove the tab"
            )
        if not self.constraints:
            self._close()

    def _take_headless(self, number: int, line: str) -> None:
        """A line is a sequence of its own, unless its position number continues the last one."""
        letters, words = without_numbers(line), _without_ends(line).split()
        start = None
        if _POSITION.fullmatch(words[0]):
            start = int(words[0])
        elif _POSITION.fullmatch(words[-1]):
            start = int(words[-1]) - len(letters) + 1
        entry = self._open
        if entry is None or start is None or entry.last_position != start - 1:
            entry = self._start(_Entry(number, has_header=False))
        entry.letters.append(letters)
        if start is not None:
            entry.last_position = start + len(letters) - 1
        elif _STRUCTURE_LINE.match(line):
            entry.problem = self._about_structure(number)
        elif len(words) > 1 and _starts_with_name(words, self.protein):
            entry.problem = f"{quoted(words[0])} looks like a name; put it on a '>' line of its own"
        if start is None and not self.constraints:
            self._close()

    def _about_structure(self, number: int) -> str:
        if not self.constraints:
            return f"line {number} is a structure, not a sequence; -C reads it as a constraint"
        return f"line {number} is not a constraint of . x | < > ( ) that follows a sequence"

    def _take_fastq(self, block: str) -> None:
        """An empty block ends the input."""
        lines = self._fastq_lines + block.split("\n")[:-1]
        done = self._add_clean_fastq(lines)
        while done < len(lines):
            line, end = lines[done].strip(), done + 1
            if line and not line.startswith(COMMENT_MARKS):
                entry, end = _fastq_entry(lines, done, self._line + done)
                if end > len(lines) and block:
                    break
                self._start(entry)
                self._close()
            done = end
        self._fastq_lines = lines[done:]
        self._line += done

    def _add_clean_fastq(self, lines: list[str]) -> int:
        """How many of the lines were plain four-line reads, now added."""
        end = len(lines) // 4 * 4
        headers, sequences, marks, qualities = (lines[offset:end:4] for offset in range(4))
        names = [header[1:].strip() for header in headers if header[:1] == "@"]
        plain = (
            len(names) == len(headers) == marks.count("+")
            and all(names)
            and list(map(len, sequences)) == list(map(len, map(str.strip, qualities)))
        )
        return end if plain and self._add_clean(names, sequences) else 0

    def _start(self, entry: _Entry) -> _Entry:
        self._close()
        self._open = entry
        return entry

    def _close(self) -> None:
        entry, self._open = self._open, None
        if entry is None:
            return
        self.records_seen += 1
        try:
            self._ready.append(self._check(entry))
        except InputError as error:
            placed = record_error(self.where, entry.line, self.records_seen, entry.name, error)
            reject(placed, self.on_error)

    def _check(self, entry: _Entry) -> Record:
        if entry.problem:
            raise InputError(entry.problem)
        sequence, constraint = "".join(entry.letters), "".join(entry.constraint)
        if not self.protein:
            check_bases(sequence)
        elif found := _NOT_A_RESIDUE.search(sequence := sequence.removesuffix("*")):
            hint = "; remove alignment gaps first" if found[0] in "-.~" else ""
            raise InputError(f"{found[0]!r} at position {found.end()} is not an amino acid{hint}")
        if not sequence:
            raise InputError("there is no sequence")
        if constraint and len(constraint) != len(sequence):
            raise InputError(
                f"the constraint has {len(constraint)} symbols for {len(sequence)} bases"
            )
        return Record(entry.name or f"seq{self.records_seen}", sequence, constraint or None)


def _starts_with_name(words: list[str], protein: bool) -> bool:
    """A sequence that is parted by spaces has no group longer than its first."""
    is_plain = not protein and not words[0].upper().strip("ACGUT")
    return len(words[0]) < len(words[1]) and not is_plain


def _fastq_entry(lines: list[str], start: int, number: int) -> tuple[_Entry, int]:
    """The read at `start`, and where it ends: past the lines if they do not hold all of it."""
    header = lines[start].strip()
    if header[0] != "@":
        return _Entry(number, problem="a FASTQ record must start with '@'"), start + 1
    entry = _Entry(number, header[1:].strip())
    missing = None  # Qualities still to come. They may start with '@' or '+', so they are counted.
    for index in range(start + 1, len(lines)):
        line = lines[index].strip()
        if missing is not None:
            missing -= len(line)
        elif line.startswith("+"):
            missing = sum(map(len, entry.letters))
        elif line.startswith("@"):
            entry.problem = "the '+' line and the qualities are missing"
            return entry, index
        elif not line.startswith(COMMENT_MARKS):
            entry.letters.append(without_numbers(line))
        if missing is None:
            continue
        # A read on one line has its qualities on one line.
        unwrapped = len(entry.letters) == 1 and 0 < missing < len(entry.letters[0])
        if missing <= 0 or unwrapped:
            entry.problem = "the qualities and the sequence differ in length" if missing else ""
            return entry, index + 1
    entry.problem = "the file ends inside this record"
    return entry, len(lines) + 1
