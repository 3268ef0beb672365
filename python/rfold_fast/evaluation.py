"""How well predicted base pairs agree with known ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _pairs
from rfold_fast.alphabet import CODES, as_rna
from rfold_fast.brackets import Pair
from rfold_fast.structure import Structure

Pairs = Structure | Iterable[Pair]
"""A structure, or any 0-based pairs, even ones that give a base two partners."""


class Score(NamedTuple):
    precision: float
    recall: float
    f1: float


class Summary(NamedTuple):
    """Means over sequences."""

    sequences: int
    precision: float
    recall: float
    f1: float
    long_range_f1: float | None
    """Over the sequences whose reference has a long-range pair; None if there is none."""
    validity: float


def score(predicted: Pairs, reference: Pairs) -> Score:
    """Strict: a pair is right only if both bases are. Two empty structures agree fully."""
    return _score(*_pairs.agreement(_rows(predicted), _rows(reference), -1))


def is_valid(sequence: str, pairs: Pairs) -> bool:
    """Only AU, GC and GU pairs, of bases at least 4 apart, and one partner a base."""
    return _is_valid(sequence, _rows(pairs))


@dataclass
class Evaluation:
    """Running means, so that any number of predictions take constant memory."""

    sequences: int = 0
    _long_range_sequences: int = 0
    _sums: list[float] = field(default_factory=lambda: [0.0] * 5)

    def add(self, predicted: Pairs, reference: Structure, *also: Evaluation) -> Score:
        """Count one prediction here, and in each of `also`, such as its family's."""
        found, known = _rows(predicted), _rows(reference)
        result = _score(*_pairs.agreement(found, known, -1))
        far_found, far_known, far_right = _pairs.agreement(found, known, len(reference) / 2)
        far_f1 = 2 * far_right / (far_found + far_known) if far_known else 0.0
        values = (*result, far_f1, _is_valid(reference.sequence, found))
        for tally in (self, *also):
            tally.sequences += 1
            tally._long_range_sequences += bool(far_known)
            tally._sums = list(map(add, tally._sums, values))
        return result

    def summary(self) -> Summary:
        precision, recall, f1, _, validity = (x / max(self.sequences, 1) for x in self._sums)
        far = self._sums[3] / self._long_range_sequences if self._long_range_sequences else None
        return Summary(self.sequences, precision, recall, f1, far, validity)


def evaluate(predictions: Iterable[Pairs], references: Iterable[Structure]) -> Summary:
    """Score each prediction against the reference in the same place.

    A long-range pair joins bases more than half the sequence's length apart, as in the RFold paper.
    """
    evaluation = Evaluation()
    for predicted, reference in zip(predictions, references, strict=True):
        evaluation.add(predicted, reference)
    return evaluation.summary()


class StructureIndex:
    """Finds a structure's counterpart by sequence, as programs change names.

    Among equal sequences the name decides, then its first word, then the order.
    """

    def __init__(self, structures: Iterable[Structure]) -> None:
        self.names: set[str] = set()
        self._queues: defaultdict[tuple[str, str], list[Structure]] = defaultdict(list)
        for structure in structures:
            self.names.add(structure.name)
            for key in set(self._keys(structure)):
                self._queues[key].append(structure)
        for queue in self._queues.values():
            queue.reverse()

    def find(self, structure: Structure) -> Structure | None:
        queue = next(filter(None, map(self._queues.get, self._keys(structure))), None)
        if queue is None:
            return None
        return queue.pop() if len(queue) > 1 else queue[0]

    @staticmethod
    def _keys(structure: Structure) -> list[tuple[str, str]]:
        bases = as_rna(structure.sequence)
        return [(bases, name) for name in (structure.name, structure.name.partition(" ")[0], "")]


def _rows(pairs: Pairs) -> NDArray[np.int64]:
    """Sorted and distinct, with the lower position first."""
    if isinstance(pairs, Structure):
        return _pairs.listed(pairs.partners)
    # Without `int`, equal positions taken from a tensor would not be equal in a set.
    return np.array(sorted({(int(min(i, j)), int(max(i, j))) for i, j in pairs}), np.int64)


def _score(found: int, known: int, right: int) -> Score:
    if not found or not known:
        return Score(*[float(found == known)] * 3)
    return Score(right / found, right / known, 2 * right / (found + known))


def _is_valid(sequence: str, pairs: NDArray[np.int64]) -> bool:
    return _pairs.is_valid(sequence.encode("ascii", "replace").translate(CODES), pairs)
