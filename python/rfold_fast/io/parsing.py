"""What the readers of structure formats share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from rfold_fast.alphabet import check_bases
from rfold_fast.errors import InputError
from rfold_fast.io.text import Line
from rfold_fast.structure import Structure


class LineError(InputError):
    """A bad record. Readers yield it in the record's place, and `read_structures` adds the file."""

    def __init__(self, line: int, name: str, problem: object) -> None:
        super().__init__(str(problem))
        self.line, self.name = line, name


Parsed = Structure | LineError
Reader = Callable[[Iterator[Line]], Iterator[Parsed]]


def from_brackets(
    line: int, name: str, sequence: str, brackets: str, **details: Any
) -> Structure | LineError:
    try:
        if not sequence:
            raise InputError("there is no sequence")
        check_bases(sequence)
        return Structure(sequence, brackets, name, **details)
    except InputError as error:
        return LineError(line, name, error)
