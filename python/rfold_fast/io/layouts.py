"""A structure as text, in each format that can be written. Positions on disk count from 1."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from json.encoder import encode_basestring_ascii as _json_text
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _pairs
from rfold_fast._text import rows
from rfold_fast.errors import InputError
from rfold_fast.io.energy import turner_energy
from rfold_fast.io.tables import table_cell
from rfold_fast.io.text import quoted
from rfold_fast.structure import Structure

MIN_PROBABILITY = 0.001
_TEXT_FIELDS = ("family", "source")
_SCORES = ("confidence", "log_z")


@dataclass
class Layout:
    """One format, with the settings that decide what it shows."""

    format: str = "dbn"
    energy: bool = False
    min_probability: float = MIN_PROBABILITY
    columns: Sequence[str] = ()
    """What a table has beside its fixed columns; `header` chooses them."""

    def header(self, first: Structure) -> str:
        """The line above a table whose rows are like `first`; nothing for other formats."""
        if self.format == "tsv":
            scores = [key for key in _SCORES if getattr(first, key) is not None]
            self.columns = [*(scores or _TEXT_FIELDS), *["energy"] * self.energy]
            self.columns += ["samples"] * bool(first.samples)
            titles = ["sequence", "structure", *self.columns]
        elif self.format == "bases":
            self.columns = ["accessibility"] * (first.accessibility is not None)
            titles = ["position", "base", "partner", "unpaired", "paired", *self.columns]
        elif self.format == "pairs":
            titles = ["i", "j", "probability"]
        else:
            return ""
        return "\t".join(["name", *titles]) + "\n"

    def renderer(self) -> Callable[[Structure], str]:
        render: Callable[[Structure], str] = getattr(self, f"_{self.format}")
        return render

    def _dbn(self, structure: Structure) -> str:
        text = f">{structure.name}\n{structure.sequence}\n"
        for brackets in (structure.dot_bracket, *(structure.samples or ())):
            energy = f" ({turner_energy(structure.sequence, brackets):6.2f})" if self.energy else ""
            text += f"{brackets}{energy}\n"
        return text

    def _ct(self, structure: Structure) -> str:
        text, (number, before, after) = [], _numbers(len(structure))
        for each in _with_samples(structure):
            text.append(f"{len(each):5d}  {self._energy_title(each)}{each.name}\n")
            columns = number, _letters(each), before, after, each.partners + 1, number
            text.append(rows("%5d %c %5d %5d %5d %5d\n", *columns))
        return "".join(text)

    def _bpseq(self, structure: Structure) -> str:
        text = []
        for each in _with_samples(structure):
            text.append(f"#Name: {each.name}\n")
            text += [f"#{self._energy_title(each).rstrip()}\n"] * self.energy
            text.append(rows("%d %c %d\n", *_base_columns(each)))
        return "".join(text)

    def _energy_title(self, structure: Structure) -> str:
        if not self.energy:
            return ""
        return f"ENERGY = {turner_energy(structure.sequence, structure.dot_bracket):.2f}  "

    def _tsv(self, structure: Structure) -> str:
        text = f"{table_cell(structure.name)}\t{structure.sequence}\t{structure.dot_bracket}"
        for column in self.columns:
            if column == "energy":
                text += f"\t{turner_energy(structure.sequence, structure.dot_bracket):.2f}"
            elif (value := getattr(structure, column)) is None:
                text += "\t"
            elif column in _SCORES:
                text += f"\t{value:.4f}"
            else:
                text += "\t" + (" ".join(value) if column == "samples" else table_cell(value))
        return text + "\n"

    def _jsonl(self, structure: Structure) -> str:
        """Put together by hand, in a third of the time that `json.dumps` takes."""
        text = (
            f'{{"name": {_json_text(structure.name)}, "sequence": {_json_text(structure.sequence)}'
            f', "structure": "{structure.dot_bracket}"'
        )
        for key in _TEXT_FIELDS:
            if (value := getattr(structure, key)) is not None:
                text += f', "{key}": {_json_text(str(value))}'
        for key in _SCORES:
            if (value := getattr(structure, key)) is not None:
                text += f', "{key}": {value:.4f}' if isfinite(value) else f', "{key}": null'
        if structure.samples is not None:
            text += f', "samples": [{", ".join(map(_json_text, structure.samples))}]'
        if self.energy:
            text += f', "energy": {turner_energy(structure.sequence, structure.dot_bracket):.2f}'
        if structure.probabilities is not None:
            text += _json_list("probabilities", "[%d, %d, %.5g]", *self._likely(structure))
            if structure.unpaired is not None:
                text += _json_list("unpaired", "%.5g", _floats(structure, "unpaired"))
        if structure.accessibility is not None:
            text += _json_list("accessibility", "%.5g", _floats(structure, "accessibility"))
        return text + "}\n"

    def _pairs(self, structure: Structure) -> str:
        return rows(_name_cell(structure) + "\t%d\t%d\t%.5g\n", *self._likely(structure))

    def _bases(self, structure: Structure) -> str:
        unpaired = _floats(structure, "unpaired")
        values = [unpaired, 1 - unpaired, *(_floats(structure, key) for key in self.columns)]
        template = _name_cell(structure) + "\t%d\t%c\t%d" + "\t%.5g" * len(values) + "\n"
        return rows(template, *_base_columns(structure), *values)

    def _likely(self, structure: Structure) -> tuple[NDArray[Any], ...]:
        """The pairs of at least `min_probability`, in order. The matrix may be sparse."""
        matrix, least = _required(structure, "probabilities"), max(self.min_probability, 1e-30)
        if isinstance(matrix, np.ndarray):
            i, j, values = _pairs.likely(matrix, least)
            return i + 1, j + 1, values
        matrix = matrix.tocsr()
        matrix.sum_duplicates()  # This sorts the rows too.
        cells = (matrix.data >= least).nonzero()[0]
        i, j = matrix.indptr.searchsorted(cells, "right"), matrix.indices[cells] + 1
        upper = i < j
        return i[upper], j[upper], matrix.data[cells[upper]]


@lru_cache(maxsize=1)
def _numbers(length: int) -> tuple[NDArray[np.int32], ...]:
    """Each base's number, and those of its neighbours, which are 0 past the ends."""
    numbers = np.arange(length + 2, dtype=np.int32)
    numbers[-1] = 0
    return numbers[1:-1], numbers[:-2], numbers[2:]


def _letters(structure: Structure) -> bytes:
    return structure.sequence.encode("ascii", "replace")


def _base_columns(structure: Structure) -> tuple[NDArray[np.int32], bytes, NDArray[np.int32]]:
    return _numbers(len(structure))[0], _letters(structure), structure.partners + 1


def _name_cell(structure: Structure) -> str:
    return table_cell(structure.name).replace("%", "%%")


def _json_list(key: str, item: str, *columns: NDArray[Any]) -> str:
    return f', "{key}": [{rows(item + ", ", *columns)[:-2].replace("NA", "null")}]'


def _with_samples(structure: Structure) -> Iterator[Structure]:
    yield structure
    for number, brackets in enumerate(structure.samples or (), 1):
        yield Structure(structure.sequence, brackets, f"{structure.name} sample {number}")


def _required(structure: Structure, attribute: str) -> Any:
    if (value := getattr(structure, attribute)) is None:
        raise InputError(
            f"{quoted(structure.name)} has no probabilities to write; fold it with them"
        )
    return value


def _floats(structure: Structure, attribute: str) -> NDArray[np.float64]:
    return np.asarray(_required(structure, attribute), np.float64)
