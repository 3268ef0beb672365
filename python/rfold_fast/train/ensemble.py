"""Fits the ensemble model to known structures.

The loss is log Z(rivals) - log Z(labels). The labels' sum allows pairs that a consensus may have
missed. The rivals' sum favours wrong structures, so the labels must win by a margin; that makes
the weights too sure of themselves, which a temperature undoes. docs/ensemble.md has the method.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _ensemble
from rfold_fast.alphabet import CODES, encode
from rfold_fast.errors import InputError
from rfold_fast.models.ensemble.evidence import MIN_SPAN, Evidence, can_pair, neutral_evidence
from rfold_fast.models.ensemble.tables import flatten, tables_of
from rfold_fast.structure import Structure
from rfold_fast.train.ensemble_terms import Floats, Term, terms, untrained
from rfold_fast.weights import Weights

_Batch = tuple[list[NDArray[np.uint8]], list[Evidence], list[float]]

LONGEST = 4000
"""Training keeps every matrix: about 450 MB a thread at this length."""

_BATCH = 16
_PASSES = 8
_LEAST_STEPS = 300
_RATE, _WARM_UP = 0.02, 30
_PRIOR_RECORDS = 3.0
"""Shrinks every term as much as this many records would, which steadies small training sets."""
_NEGLIGIBLE_PAIR = 1e-4

# Factors on a structure's weight, per pair, in the labels' sum and in the rivals'.
_MISSED, _MISSED_BY_RIVAL = 1e-4, 1.6
_EXTRA, _EXTRA_IN_CONSENSUS, _EXTRA_IN_INSERT, _EXTRA_IN_RIVAL = 0.02, 0.4, 0.8, 1.15
_SHORTEST_INSERT = 24
_TEMPERATURE = 1.25
_THRESHOLD = 0.3

_CONSENSUS_SOURCE = "rfam"
_CURATED_WEIGHT, _LARGEST_CURATED_FAMILY = 2.5, 300
# A consensus "family" this large is a whole database whose families are not named.
_UNNAMED_FAMILIES, _TYPICAL_FAMILY = 1000, 15


def default_steps(records: int) -> int:
    return max(_LEAST_STEPS, _PASSES * records // _BATCH)


def train_ensemble(
    structures: Sequence[Structure],
    *,
    steps: int | None = None,
    init: Weights | None = None,
    seed: int = 0,
    threads: int = 1,
    command: str = "",
    on_step: Callable[[float], None] | None = None,
) -> Weights:
    """Fit from scratch, or from `init`. The result does not depend on the number of threads."""
    if not any(structure.pairs for structure in structures):
        raise InputError("there are no base pairs to learn from")
    steps = steps or default_steps(len(structures))
    start = flatten(init.tensors) * np.float32(_TEMPERATURE) if init else untrained()
    optimiser = _Adam(terms(), start, _PRIOR_RECORDS / len(structures))
    draws = np.random.default_rng(seed).choice(
        len(structures), (steps, _BATCH), p=_shares(structures)
    )
    for step, (codes, evidence, factors) in enumerate(_batches(structures, draws, threads), 1):
        engine = _ensemble.Engine(optimiser.weights(), CODES)
        log_z, gradient = engine.counts(codes, evidence, factors, 0, _NEGLIGIBLE_PAIR, threads)
        optimiser.step(gradient, _RATE * min(step / _WARM_UP, 1, 1.5 * (1 - step / (steps + 1))))
        if on_step:
            on_step(float(log_z @ factors))
    tables = tables_of(optimiser.weights() / np.float32(_TEMPERATURE))
    return Weights("ensemble", tables, {"threshold": _THRESHOLD}, command)


def _batches(
    structures: Sequence[Structure], draws: NDArray[np.int64], threads: int
) -> Iterator[_Batch]:
    """Given threads, the next is made while the kernels work on this one."""

    def batch_of(indices: NDArray[np.int64]) -> _Batch:
        codes, evidence, factors = [], [], []
        for index in indices:
            bases, labels, rivals = _sums_of(structures[index])
            factor = 100 / max(len(bases), 60) / _BATCH
            codes += [bases, bases]
            evidence += [rivals, labels]
            factors += [factor, -factor]
        return codes, evidence, factors

    if threads == 1:
        yield from map(batch_of, draws)
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(batch_of, draws[0])
        for indices in draws[1:]:
            ready, coming = coming.result(), pool.submit(batch_of, indices)
            yield ready
        yield coming.result()


def _shares(structures: Sequence[Structure]) -> NDArray[np.float64]:
    """How often to draw each: less from large families, and less if long."""
    sizes = Counter(structure.family for structure in structures)

    def share(structure: Structure) -> float:
        size, weight = sizes[structure.family], 1.0
        if structure.source != _CONSENSUS_SOURCE:
            size, weight = min(size, _LARGEST_CURATED_FAMILY), _CURATED_WEIGHT
        elif size > _UNNAMED_FAMILIES:
            size = _TYPICAL_FAMILY
        return float(weight * (size * max(len(structure), 100)) ** -0.5)

    shares = np.array([share(structure) for structure in structures])
    return np.asarray(shares / shares.sum())


def _sums_of(structure: Structure) -> tuple[NDArray[np.uint8], Evidence, Evidence]:
    """The bases, and the evidence that makes the labels' sum and the rivals'."""
    codes, partners = encode(structure.sequence), structure.nested().partners
    offsets = partners - np.arange(len(codes))
    labelled = (partners >= 0) & can_pair(codes, codes[partners]) & (abs(offsets) >= MIN_SPAN)
    openers = labelled & (offsets > 0)

    paired = structure.partners >= 0
    gap = np.cumsum(paired)
    in_insert = ~paired & (np.bincount(gap)[gap] > _SHORTEST_INSERT)
    usual = _EXTRA_IN_CONSENSUS if structure.source == _CONSENSUS_SOURCE else _EXTRA
    extra = np.where(in_insert, _EXTRA_IN_INSERT, usual) * ~labelled

    def evidence_for(other_pair: NDArray[np.float64] | float, missed: float) -> Evidence:
        evidence = neutral_evidence(len(codes))
        evidence["opens"] = evidence["closes"] = np.sqrt(other_pair)
        evidence["partner"][openers] = partners[openers]
        for state in ("unpaired", "opens", "closes"):
            evidence[state][openers] *= missed
        return evidence

    return codes, evidence_for(extra, _MISSED), evidence_for(_EXTRA_IN_RIVAL, _MISSED_BY_RIVAL)


class _Adam:
    def __init__(self, parts: list[Term], start: Floats, shrinkage: float) -> None:
        self._parts, self._start, self._shrinkage = parts, start, shrinkage
        # Of each term: its values, and the running means of its gradient and that squared.
        self._states = [np.zeros((3, *term.gather(start).shape), np.float32) for term in parts]
        self._steps = 0

    def weights(self) -> Floats:
        flat = self._start.copy()
        for term, (values, _, _) in zip(self._parts, self._states, strict=True):
            term.spread(values, flat)
        return flat

    def step(self, flat_gradient: Floats, rate: float) -> None:
        self._steps += 1
        for term, (values, mean, square) in zip(self._parts, self._states, strict=True):
            gradient = term.gather(flat_gradient) + (term.shrinkage + self._shrinkage) * values
            mean += 0.1 * (gradient - mean)
            square += 0.005 * (gradient * gradient - square)
            values -= rate * term.pace * mean / (np.sqrt(square / (1 - 0.995**self._steps)) + 1e-3)
            term.bound(values, self._start)
