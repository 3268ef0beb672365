"""A structure as text, in each format that can be written. Positions on disk count from 1."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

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
        text, length = [], len(structure)
        padded = [str(number).rjust(5) for number in (*range(length + 1), 0)]
        for each in _with_samples(structure):
            text.append(f"{length:5d}  {self._energy_title(each)}{each.name}\n")
            text += [
                f"{padded[i]} {base} {padded[i - 1]} {padded[i + 1]} {padded[j]} {padded[i]}\n"
                for i, base, j in _rows(each)
            ]
        return "".join(text)

    def _bpseq(self, structure: Structure) -> str:
        text = []
        for each in _with_samples(structure):
            text.append(f"#Name: {each.name}\n")
            text += [f"#{self._energy_title(each).rstrip()}\n"] * self.energy
            text += [f"{i} {base} {j}\n" for i, base, j in _rows(each)]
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
        import json

        fields: dict[str, Any] = {
            "name": structure.name,
            "sequence": structure.sequence,
            "structure": structure.dot_bracket,
        }
        for key in (*_TEXT_FIELDS, *_SCORES, "samples"):
            if (value := getattr(structure, key)) is not None:
                fields[key] = round(float(value), 4) if key in _SCORES else value
        if self.energy:
            fields["energy"] = round(turner_energy(structure.sequence, structure.dot_bracket), 2)
        if structure.probabilities is not None:
            fields["probabilities"] = [(i, j, _short(p)) for i, j, p in self._likely(structure)]
        for key in ("unpaired", "accessibility"):
            values = getattr(structure, key)
            if values is not None and (key != "unpaired" or "probabilities" in fields):
                fields[key] = [_short(p) if p == p else None for p in values.tolist()]
        return json.dumps(fields) + "\n"

    def _pairs(self, structure: Structure) -> str:
        name = table_cell(structure.name)
        return "".join([f"{name}\t{i}\t{j}\t{p:.5g}\n" for i, j, p in self._likely(structure)])

    def _bases(self, structure: Structure) -> str:
        name, unpaired = table_cell(structure.name), _required(structure, "unpaired").tolist()
        rows = [
            f"{name}\t{i}\t{base}\t{j}\t{p:.5g}\t{1 - p:.5g}"
            for (i, base, j), p in zip(_rows(structure), unpaired, strict=True)
        ]
        if self.columns:
            values = _required(structure, "accessibility").tolist()
            rows = [
                f"{row}\t{p:.5g}" if p == p else f"{row}\tNA"
                for row, p in zip(rows, values, strict=True)
            ]
        return "\n".join([*rows, ""])

    def _likely(self, structure: Structure) -> Iterator[tuple[int, int, float]]:
        """The pairs of at least `min_probability`, in order. The matrix may be sparse."""
        matrix = _required(structure, "probabilities")
        i, j = (matrix >= max(self.min_probability, 1e-30)).nonzero()
        order = np.lexsort((j, i))
        order = order[i[order] < j[order]]
        i, j = i[order], j[order]
        values = matrix[i, j].tolist() if len(order) else []
        return zip((i + 1).tolist(), (j + 1).tolist(), values, strict=True)


def _rows(structure: Structure) -> Iterator[tuple[int, str, int]]:
    numbers = range(1, len(structure) + 1)
    return zip(numbers, structure.sequence, (structure.partners + 1).tolist(), strict=True)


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


def _short(probability: float) -> float:
    return float(f"{probability:.5g}")
