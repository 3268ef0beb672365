"""How well predicted base pairs agree with known ones."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from rfold_fast.alphabet import as_rna
from rfold_fast.brackets import Pair
from rfold_fast.structure import Structure

Pairs = Structure | Iterable[Pair]
"""A structure, or any 0-based pairs, even ones that give a base two partners."""

_CANONICAL = frozenset(("AU", "UA", "GC", "CG", "GU", "UG"))
_SMALLEST_DISTANCE = 4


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
    return _score(_pair_set(predicted), _pair_set(reference))


def is_valid(sequence: str, pairs: Pairs) -> bool:
    """Only AU, GC and GU pairs, of bases at least 4 apart, and one partner a base."""
    return _is_valid(sequence, _pair_set(pairs))


@dataclass
class Evaluation:
    """Running means, so that any number of predictions take constant memory."""

    sequences: int = 0
    _long_range_sequences: int = 0
    _sums: list[float] = field(default_factory=lambda: [0.0] * 5)

    def add(self, predicted: Pairs, reference: Structure, *also: Evaluation) -> Score:
        """Count one prediction here, and in each of `also`, such as its family's."""
        found, known = _pair_set(predicted), _pair_set(reference)
        result = _score(found, known)
        far_found, far_known = (
            {(i, j) for i, j in pairs if 2 * (j - i) > len(reference)} for pairs in (found, known)
        )
        far_f1 = _score(far_found, far_known).f1 if far_known else 0.0
        values = (*result, far_f1, _is_valid(reference.sequence, found))
        for tally in (self, *also):
            tally.sequences += 1
            tally._long_range_sequences += bool(far_known)
            tally._sums = [total + value for total, value in zip(tally._sums, values, strict=True)]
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
        self._queues: defaultdict[tuple[str, str], deque[Structure]] = defaultdict(deque)
        for structure in structures:
            self.names.add(structure.name)
            for key in set(self._keys(structure)):
                self._queues[key].append(structure)

    def find(self, structure: Structure) -> Structure | None:
        queue = next(filter(None, map(self._queues.get, self._keys(structure))), None)
        if queue is None:
            return None
        return queue.popleft() if len(queue) > 1 else queue[0]

    @staticmethod
    def _keys(structure: Structure) -> list[tuple[str, str]]:
        bases = as_rna(structure.sequence)
        return [(bases, name) for name in (structure.name, structure.name.partition(" ")[0], "")]


def _pair_set(pairs: Pairs) -> set[Pair]:
    if isinstance(pairs, Structure):
        return set(pairs.pairs)
    return {(int(min(i, j)), int(max(i, j))) for i, j in pairs}


def _score(found: set[Pair], known: set[Pair]) -> Score:
    if not found or not known:
        return Score(*[float(found == known)] * 3)
    right = len(found & known)
    return Score(right / len(found), right / len(known), 2 * right / (len(found) + len(known)))


def _is_valid(sequence: str, pairs: Collection[Pair]) -> bool:
    bases = as_rna(sequence)
    return len(set().union(*pairs)) == 2 * len(pairs) and all(
        0 <= i <= j - _SMALLEST_DISTANCE and j < len(bases) and bases[i] + bases[j] in _CANONICAL
        for i, j in pairs
    )
