"""SHAPE and DMS reactivity files."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from rfold_fast.alphabet import as_rna
from rfold_fast.errors import InputError
from rfold_fast.io.text import COMMENT_MARKS, Line, Source, label, numbered, quoted, read_blocks
from rfold_fast.structure import NO_REACTIVITY

_NO_DATA = frozenset(("na", "nan", "n/a", "#n/a", "null", "none", "-", "-inf"))
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_POSITION = re.compile(r"([0-9]{1,9})(?:\.0*)?")
_SEPARATORS = re.compile(r"[\s;]+")
_PLAIN_ROWS = re.compile(r"(?:[0-9]+[ \t]+[-0-9.ena]+\n)+")
_PROFILE_COLUMNS = ("Nucleotide", "Sequence", "Norm_profile")
_LARGEST = 1e30
_LAYOUTS = "position and value; position, base and value; or position, value, error and base"


def read_reactivities(source: Source, sequence: str) -> NDArray[np.float32]:
    """One reactivity for each base of `sequence`, NaN where the file has none.

    Rows hold a 1-based position and a value; the base between them; or, as in ShapeMapper's
    `.map`, the value's error and the base after them. Bases are checked against `sequence`.
    """
    return parse_reactivities("".join(read_blocks(source)), label(source), sequence)


def parse_reactivities(text: str, where: str, sequence: str) -> NDArray[np.float32]:
    if (plain := _plain_values(text, len(sequence))) is not None:
        return plain
    rows = _rows(numbered([text]))
    only_positions = all(cells == [str(i)] for i, (_, cells) in enumerate(rows, 1))
    if only_positions:
        raise InputError(f"{where} holds no reactivities: expected rows of {_LAYOUTS}")
    if len(rows) == len(sequence) and all(len(cells) == 1 for _, cells in rows):
        rows = [(number, [str(i), *cells]) for i, (number, cells) in enumerate(rows, 1)]
    width = max(len(cells) for _, cells in rows)
    values = np.full(len(sequence), np.nan, dtype=np.float32)
    seen: dict[int, int] = {}
    for number, cells in rows:
        try:
            position, value = _entry(cells, width, sequence)
            if seen.setdefault(position, number) != number:
                raise InputError(f"line {seen[position]} has position {position} already")
        except InputError as error:
            raise InputError(f"{where}, line {number}: {error}") from None
        values[position - 1] = value
    return values


def _plain_values(text: str, length: int) -> NDArray[np.float32] | None:
    """The usual file, with a position and a value for every base, read in bulk; else None."""
    if text.count("\n") != length or not _PLAIN_ROWS.fullmatch(text):
        return None
    try:
        positions, values = np.array(text.split(), np.float64).reshape(-1, 2).T
    except ValueError:
        return None
    if (positions != np.arange(1, length + 1)).any() or (values > _LARGEST).any():
        return None
    return np.where(values > NO_REACTIVITY, values, np.nan).astype(np.float32)


def _rows(lines: Iterable[Line]) -> list[tuple[int, list[str]]]:
    """The cells of each row, without comments and the titles above the first row."""
    rows: list[tuple[int, list[str]]] = []
    chosen: list[int] = []
    for number, line in lines:
        cells = _cells(line)
        if not cells or (line.startswith(COMMENT_MARKS) and cells[0].lower() not in _NO_DATA):
            continue
        if rows or _NUMBER.fullmatch(cells[0]) or cells[0].lower() in _NO_DATA:
            if chosen:
                cells = [cells[column] for column in chosen if column < len(cells)]
            rows.append((number, cells))
        elif set(_PROFILE_COLUMNS) <= set(cells):
            chosen = [cells.index(title) for title in _PROFILE_COLUMNS]
    return rows


def _cells(line: str) -> list[str]:
    line = line.replace('"', "").replace("−", "-")
    cells = _SEPARATORS.split(line)
    # Where something else parts the cells, a comma inside one is a decimal comma.
    if len(cells) == 1 or cells[0].endswith(","):
        cells = line.replace(",", " ").split()
    return [cell.replace(",", ".") for cell in cells if cell]


def _entry(cells: list[str], width: int, sequence: str) -> tuple[int, float]:
    """A row's position and value. `width` is that of the file's longest row."""
    bases = [cell for cell in cells[1:] if len(cell) == 1 and cell.isalpha()]
    values = [cell for cell in cells[1:] if cell not in bases]
    found = _POSITION.fullmatch(cells[0])
    if width == 1:
        raise InputError(f"expected {_LAYOUTS}; or {len(sequence)} values, one for each base")
    if found is None or len(bases) > 1 or len(values) > 1 + len(bases):
        raise InputError(f"expected {_LAYOUTS}, not {quoted(' '.join(cells))}")
    position = int(found[1])
    if not 1 <= position <= len(sequence):
        raise InputError(f"position {position} is not among the bases, 1 to {len(sequence)}")
    ours = sequence[position - 1]
    letters = {as_rna(letter) for letter in (*bases, ours)}
    if len(letters) > 1 and letters <= set("ACGU"):
        raise InputError(f"base {position} is {bases[0]} here, but {ours} in the sequence")
    if not values or values[0].lower() in _NO_DATA:
        return position, math.nan
    if width == 4 and len(cells) == 3:
        raise InputError("a column is missing; write NA where there is no value")
    if not _NUMBER.fullmatch(values[0]) or (value := float(values[0])) > _LARGEST:
        raise InputError(f"{quoted(values[0])} is not a reactivity")
    return position, value if value > NO_REACTIVITY else math.nan
