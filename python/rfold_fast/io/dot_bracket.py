"""Dot-bracket files, with RNAfold's output and bpRNA's `.st` among them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rfold_fast.alphabet import CODES, INVALID
from rfold_fast.io.parsing import BadRecord, Parsed, build, labelled_name, without_energy
from rfold_fast.io.text import COMMENT_MARKS, numbered

_STRUCTURE_START = re.compile(r"[A-Za-z]*[.()\[\]{}<>]|[-,_:~|]{2}")
_WRAPPED_STRUCTURE = re.compile(r">[.()\[\]{}<>][-.,_:~()\[\]{}<>A-Za-z]*(?:\s.*)?|>")
_ENERGY_AFTER = re.compile(r"[(\[{] ?[-+]?\d| [-+]?\d| [(\[{]?[A-Za-z]{1,12} ?=")
_OF_THE_ENSEMBLE = re.compile(r"\S+\s+[\[{]\s*-?\d")
_LOOP_TYPES = re.compile("[SHIBMXE]+")
_NUMBER = re.compile(r"[-+]?[0-9][0-9.]*")


@dataclass
class _Entry:
    """A sequence and its structures, each as the pieces that wrapping has cut it into."""

    line: int
    name: str = ""
    has_header: bool = False
    sequence: list[str] = field(default_factory=list)
    sequence_line: int = 0
    length: int = 0
    structures: list[tuple[int, list[str]]] = field(default_factory=list)
    symbols: int = 0
    """The length of the last structure."""
    open_brackets: int = 0
    finished: bool = False
    """Only annotation can follow, until the next header."""

    def missing_symbols(self) -> int:
        return max(0, self.length - self.symbols) if self.structures else 0

    def add_sequence(self, number: int, letters: str) -> _Entry:
        self.sequence_line = self.sequence_line or number
        self.sequence.append(letters)
        self.length += len(letters)
        return self

    def add_structure(self, number: int, line: str) -> None:
        if not self.missing_symbols():
            if self.structures and _OF_THE_ENSEMBLE.match(line):
                return
            self.structures.append((number, []))
            self.symbols = 0
        piece = _symbols(line, self.missing_symbols())
        self.structures[-1][1].append(piece)
        self.symbols += len(piece)
        if not self.has_header:
            self.open_brackets += sum(map(piece.count, "([{<")) - sum(map(piece.count, ")]}>"))

    def goes_on(self) -> bool:
        """Whether more sequence after a structure is the next block of this same record."""
        return self.has_header or self.open_brackets > 0

    def results(self) -> Iterator[Parsed]:
        if not self.structures and (self.sequence or self.has_header):
            yield BadRecord(self.line, self.name, "there is no structure")
        sequence = "".join(self.sequence)
        for number, pieces in self.structures:
            yield build(
                self.name, sequence, "".join(pieces), (self.sequence_line or number, number)
            )


def read_dot_bracket(blocks: Iterable[str]) -> Iterator[Parsed]:
    entry = _Entry(1)
    for number, line in numbered(blocks):
        following = _take(entry, number, line)
        if following is not None:
            yield from entry.results()
            entry = following
    yield from entry.results()


def _take(entry: _Entry, number: int, line: str) -> _Entry | None:
    """Add a line to `entry`, or give the new entry that the line starts."""
    if line[0] == ">" and not (entry.missing_symbols() and _WRAPPED_STRUCTURE.fullmatch(line)):
        return _after_header(entry, number, line[1:].strip())
    if ":" in line and (name := labelled_name(line)) is not None:
        return None if entry.has_header and not entry.sequence else _Entry(number, name, True)
    if entry.finished or line.startswith(COMMENT_MARKS):
        return None
    letters = _letters(line)
    if _is_structure(entry, line, letters):
        entry.add_structure(number, line)
    elif not entry.structures:
        if letters or entry.sequence:
            entry.add_sequence(number, letters or line)
        elif not entry.has_header and not entry.name:
            entry.name = line
    elif len(line) == entry.length and _LOOP_TYPES.fullmatch(line):
        entry.finished = True
    elif letters and entry.goes_on():
        entry.add_sequence(number, letters)
    elif letters:
        return _Entry(number).add_sequence(number, letters)
    elif not entry.has_header and " " not in line:
        return _Entry(number, line)
    return None


def _is_structure(entry: _Entry, line: str, letters: str) -> bool:
    """Letters can be brackets too, but a run of them never has the variety of a sequence."""
    if letters and (not entry.sequence or len(set(letters.upper())) > 2):
        return False
    if entry.missing_symbols():
        return True
    return bool(_STRUCTURE_START.match(line)) and bool(entry.sequence or line[0] in ".([{<")


def _after_header(entry: _Entry, number: int, title: str) -> _Entry | None:
    if title == "structure" and entry.sequence and not entry.structures:
        return None  # CONTRAfold puts this header between the sequence and its structure.
    return _Entry(number, without_energy(title), has_header=True)


def _letters(line: str) -> str:
    """The sequence on a line, stray characters included; nothing for a structure or prose."""
    if not line.isalpha():
        if line[0] in ".(" and not line[-1].isalpha():
            return ""
        line = "".join(word for word in line.split() if not _NUMBER.fullmatch(word))
    if INVALID not in line.encode().translate(CODES):
        return line
    is_mostly_bases = sum(map(line.upper().count, "ACGUTN")) > 0.75 * len(line)
    return line if is_mostly_bases and not any(map(line.count, "()[]{}<>")) else ""


def _symbols(line: str, expected: int) -> str:
    """A structure line without its spaces, and without the energy or title after it."""
    words = line.split()
    if len(words[0]) == expected:
        return words[0]
    return _ENERGY_AFTER.split(" ".join(words), maxsplit=1)[0].replace(" ", "")
