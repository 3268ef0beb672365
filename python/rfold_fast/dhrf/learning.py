"""Viterbi initialisation, then rounds of parameter and structure learning."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rfold_fast.dhrf.blankets import StateLearner
from rfold_fast.dhrf.inputs import Floats, Observations, normalised
from rfold_fast.dhrf.network import Network
from rfold_fast.dhrf.parameters import Parameters
from rfold_fast.errors import InputError

_SEGMENTATIONS = 4
_WARM_UP_ROUNDS = 20


@dataclass(frozen=True)
class Learner:
    observed: Observations
    sizes: Sequence[int]
    start: Floats
    transitions: Floats
    """With `start`, the chain to begin from. Its zeros stay zero."""
    final: NDArray[np.bool_]
    neighbours: int
    max_blanket: int
    smoothing: float
    threads: int

    def from_even_split(self) -> Parameters:
        """Cut each sequence into one equal part per state, then re-segment with Viterbi."""
        lengths = np.repeat(self.observed.lengths, self.observed.lengths)
        steps = np.arange(len(lengths)) - np.repeat(self.observed.starts, self.observed.lengths)
        path = steps * len(self.start) // lengths
        for _ in range(_SEGMENTATIONS):
            model = self._fit_path(path)
            scores, better = model.trellis(self.observed, self.threads).decode(self.threads)
            self._refuse_impossible(scores)
            if np.array_equal(path, better):
                break
            path = better
        return model

    def from_random(self, random: np.random.Generator) -> Parameters:
        """For chains that wander, where equal parts would make all the states alike."""
        networks = [
            [
                Network(variable, {(variable,): random.dirichlet(np.full(size, 2.0))})
                for variable, size in enumerate(self.sizes)
            ]
            for _ in self.start
        ]
        model = Parameters(self.start, self.transitions, self.final, networks)
        for _ in range(_WARM_UP_ROUNDS):
            _, posteriors, model = self._reestimate_chain(model)
            pairs = zip(self._by_state(posteriors), model.networks, strict=True)
            model = replace(model, networks=[state.refit(old) for state, old in pairs])
        return model

    def rounds(self, model: Parameters) -> Iterator[tuple[float, Parameters]]:
        """`model` and its successors without end, each with its log pseudo-likelihood."""
        while True:
            score, posteriors, successor = self._reestimate_chain(model)
            yield score, model
            # Blankets start afresh: as the states move apart, old links fade and new ones show.
            networks = [
                state.merge(state.by_chi_square(self.neighbours), self.max_blanket)
                for state in self._by_state(posteriors)
            ]
            model = replace(successor, networks=networks)

    def _by_state(self, weights: Floats) -> Iterator[StateLearner]:
        return (StateLearner(self.observed, self.sizes, w, self.smoothing) for w in weights.T)

    def _fit_path(self, path: NDArray[np.int64]) -> Parameters:
        states = len(self.start)
        moves = np.delete(path[:-1] * states + path[1:], self.observed.starts[1:] - 1)
        uses = np.bincount(moves, minlength=states**2).reshape(states, states)
        transitions = normalised((uses + 1.0) * (self.transitions > 0))
        networks = [
            state.by_chi_square(self.neighbours) for state in self._by_state(np.eye(states)[path])
        ]
        return Parameters(self.start, transitions, self.final, networks)

    def _reestimate_chain(self, model: Parameters) -> tuple[float, Floats, Parameters]:
        """The model's score and posteriors, and the model with Baum-Welch's chain."""
        scores, posteriors, uses = model.trellis(self.observed, self.threads).expect(self.threads)
        self._refuse_impossible(scores)
        starts = posteriors[self.observed.starts].sum(axis=0)
        start = normalised(starts + self.smoothing * (self.start > 0))
        transitions = normalised(uses + self.smoothing * (self.transitions > 0), model.transitions)
        return float(scores.sum()), posteriors, replace(model, start=start, transitions=transitions)

    def _refuse_impossible(self, scores: Floats) -> None:
        if np.isinf(scores).any():
            sequence = scores.argmin()
            raise InputError(
                f"sequence {sequence}, of length {self.observed.lengths[sequence]}, has no "
                "possible path from a start state to a final state"
            )
