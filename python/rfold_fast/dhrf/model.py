"""The `DHRF` estimator, with the interface of hmmlearn."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rfold_fast import _dhrf
from rfold_fast.dhrf.blankets import MAX_CELLS
from rfold_fast.dhrf.inputs import Floats, Observations, distributions, normalised
from rfold_fast.dhrf.learning import Learner
from rfold_fast.dhrf.network import Network
from rfold_fast.dhrf.parameters import Parameters
from rfold_fast.errors import InputError, RfoldError
from rfold_fast.io import output_path
from rfold_fast.resources import thread_count
from rfold_fast.weights import Weights, read_weights

_KIND = "dhrf"
_LEAST_VALUES = {
    "n_components": 1,
    "n_neighbors": 0,
    "max_blanket": 0,
    "smoothing": 0,
    "n_iter": 0,
    "n_init": 1,
}
_SAVED_SETTINGS = (*_LEAST_VALUES, "topology", "tol", "random_state")


@dataclass(eq=False)
class DHRF:
    """A dynamic hybrid random field over any number of discrete variables.

    `X` is (steps, variables) with the sequences end to end and `lengths` to part them, or
    (sequences, steps, variables). Scores are natural logarithms of the pseudo-likelihood, which
    for one variable is the likelihood of a hidden Markov model.
    """

    n_components: int = 1
    n_symbols: int | Sequence[int] | None = None
    """The size of every alphabet, or of each. By default, as large as `fit` finds them."""
    topology: Literal["ergodic", "left-to-right"] = "ergodic"
    startprob: ArrayLike | None = field(default=None, repr=False)
    transmat: ArrayLike | None = field(default=None, repr=False)
    """With `startprob`, a chain to start from in place of `topology`. Zeros stay zero."""
    final_states: Sequence[int] | None = None
    """By default the last state of a left-to-right chain, and every state otherwise."""
    n_neighbors: int = 2
    """How many other variables chi-square offers each variable."""
    max_blanket: int = 5
    """The most other variables that merging may offer it."""
    smoothing: float = 0.1
    """Added to every count."""
    n_iter: int = 30
    tol: float = 1e-2
    n_init: int = 4
    """Starts to try unless left-to-right: the even split, then random ones."""
    random_state: int | None = 0
    threads: int | None = None
    history_: list[float] = field(default_factory=list, init=False, repr=False)
    """The score of the training data before the first round and after each."""
    _parameters: Parameters | None = field(default=None, init=False, repr=False)

    @classmethod
    def from_networks(
        cls,
        startprob: ArrayLike,
        transmat: ArrayLike,
        networks: Sequence[Sequence[Network]],
        final_states: Sequence[int] | None = None,
    ) -> DHRF:
        """A model with known parameters: `networks[state][variable]`."""
        start = distributions(startprob, "startprob")
        transitions = distributions(transmat, "transmat")
        final = _final_mask(final_states, len(networks))
        return cls.from_parameters(Parameters(start, transitions, final, networks))

    @classmethod
    def from_hmm(
        cls,
        startprob: ArrayLike,
        transmat: ArrayLike,
        emissionprob: ArrayLike,
        final_states: Sequence[int] | None = None,
    ) -> DHRF:
        """The one-variable model that equals a discrete hidden Markov model."""
        rows = np.atleast_2d(distributions(emissionprob, "emissionprob"))
        networks = [[Network(0, {(0,): row})] for row in rows]
        return cls.from_networks(startprob, transmat, networks, final_states)

    @classmethod
    def from_parameters(cls, parameters: Parameters) -> DHRF:
        model = cls(
            len(parameters.start),
            parameters.sizes,
            startprob=parameters.start,
            transmat=parameters.transitions,
            final_states=np.flatnonzero(parameters.final).tolist(),
        )
        model._parameters = parameters
        return model

    @property
    def parameters_(self) -> Parameters:
        if self._parameters is None:
            raise RfoldError("this DHRF has no parameters: call fit, load or DHRF.from_hmm")
        return self._parameters

    @property
    def startprob_(self) -> Floats:
        return self.parameters_.start

    @property
    def transmat_(self) -> Floats:
        return self.parameters_.transitions

    @property
    def networks_(self) -> Sequence[Sequence[Network]]:
        """By state, then variable."""
        return self.parameters_.networks

    @property
    def blankets_(self) -> list[list[tuple[int, ...]]]:
        """The Markov blankets by state, then variable."""
        return [[network.blanket for network in state] for state in self.networks_]

    def fit(self, X: ArrayLike, lengths: ArrayLike | None = None) -> DHRF:
        """Learn the chain, the blankets and the tables, and keep the best round of all."""
        learner = self._learner(X, lengths)
        random = np.random.default_rng(self.random_state)
        starts = [learner.from_even_split()]
        if self.topology == "ergodic" and self.n_components > 1:
            starts += [learner.from_random(random) for _ in range(self.n_init - 1)]
        runs = (self._converge(learner.rounds(start)) for start in starts)
        self.history_, self._parameters = max(runs, key=lambda run: max(run[0]))
        return self

    def staged_fit(self, X: ArrayLike, lengths: ArrayLike | None = None) -> Iterator[DHRF]:
        """The model after Viterbi initialisation and after each of `n_iter` rounds.

        Use it to stop on a validation score. Each stage's own `n_iter` is the rounds it has had.
        """
        learner = self._learner(X, lengths)
        rounds = islice(learner.rounds(learner.from_even_split()), self.n_iter + 1)
        for done, (_, parameters) in enumerate(rounds):
            stage = replace(self, n_iter=done)
            stage._parameters = parameters
            yield stage

    def score(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """The sum of the sequences' scores; -inf if one is impossible."""
        return float(self.score_sequences(X, lengths).sum())

    def score_sequences(self, X: ArrayLike, lengths: ArrayLike | None = None) -> Floats:
        """Each sequence's score."""
        return self._trellis(X, lengths).score(thread_count(self.threads))

    def score_samples(self, X: ArrayLike, lengths: ArrayLike | None = None) -> tuple[float, Floats]:
        """`score` and `predict_proba` from one pass."""
        scores, posteriors = self._trellis(X, lengths).smooth(thread_count(self.threads))
        return float(scores.sum()), posteriors

    def predict_proba(self, X: ArrayLike, lengths: ArrayLike | None = None) -> Floats:
        """The (steps, states) posteriors; 0 throughout an impossible sequence."""
        return self.score_samples(X, lengths)[1]

    def decode(
        self, X: ArrayLike, lengths: ArrayLike | None = None
    ) -> tuple[float, NDArray[np.int64]]:
        """The Viterbi paths' total score and their states; -1 throughout an impossible sequence."""
        scores, path = self._trellis(X, lengths).decode(thread_count(self.threads))
        return float(scores.sum()), path

    def predict(self, X: ArrayLike, lengths: ArrayLike | None = None) -> NDArray[np.int64]:
        return self.decode(X, lengths)[1]

    def save(self, path: str | PathLike[str]) -> None:
        settings = {name: np.array(getattr(self, name)).item() for name in _SAVED_SETTINGS}
        weights = Weights(_KIND, self.parameters_.to_tensors(), settings, "rfold_fast.DHRF.save")
        with output_path(path) as draft:
            draft.write_bytes(weights.to_bytes())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> DHRF:
        weights = read_weights(Path(path), _KIND)
        try:
            model = cls.from_parameters(Parameters.from_tensors(weights.tensors))
            vars(model).update({name: weights.settings[name] for name in _SAVED_SETTINGS})
        except (LookupError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error}") from error
        return model

    def _trellis(self, X: ArrayLike, lengths: ArrayLike | None) -> _dhrf.Trellis:
        return self.parameters_.trellis(Observations.of(X, lengths), thread_count(self.threads))

    def _converge(
        self, rounds: Iterator[tuple[float, Parameters]]
    ) -> tuple[list[float], Parameters]:
        history: list[float] = []
        for score, parameters in islice(rounds, self.n_iter + 1):
            # Unlike the likelihood, the pseudo-likelihood can fall.
            if score >= max(history, default=-math.inf):
                best = parameters
            history.append(score)
            if len(history) > 1 and abs(score - history[-2]) < self.tol:
                break
        return history, best

    def _learner(self, X: ArrayLike, lengths: ArrayLike | None) -> Learner:
        for name, least in _LEAST_VALUES.items():
            if not getattr(self, name) >= least:
                raise InputError(f"{name} must be at least {least}, not {getattr(self, name)}")
        observed = Observations.of(X, lengths)
        return Learner(
            observed,
            self._alphabets(observed),
            *self._initial_chain(),
            self.n_neighbors,
            self.max_blanket,
            self.smoothing,
            thread_count(self.threads),
        )

    def _alphabets(self, observed: Observations) -> list[int]:
        found = [max(int(largest), 0) + 1 for largest in observed.symbols.max(axis=0)]
        given = np.array(found if self.n_symbols is None else self.n_symbols)
        sizes: list[int] = given.tolist() if given.ndim else [int(given)] * len(found)
        observed.check_width(sizes)
        if max(sizes) > MAX_CELLS:
            raise InputError(f"an alphabet may have {MAX_CELLS:,} symbols, not {max(sizes):,}")
        observed.check_range(sizes)
        return sizes

    def _initial_chain(self) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        states, final = self.n_components, self.final_states
        if self.topology == "ergodic":
            start, allowed = np.ones(states), np.ones((states, states))
        elif self.topology == "left-to-right":
            start, allowed = np.eye(states)[0], np.eye(states) + np.eye(states, k=1)
            final = [states - 1] if final is None else final
        else:
            raise InputError(f"topology is 'ergodic' or 'left-to-right', not {self.topology!r}")
        startprob = normalised(start) if self.startprob is None else self.startprob
        transmat = normalised(allowed) if self.transmat is None else self.transmat
        return (
            distributions(startprob, "startprob", (states,)),
            distributions(transmat, "transmat", (states, states)),
            _final_mask(final, states),
        )


def _final_mask(final_states: Sequence[int] | None, states: int) -> NDArray[np.bool_]:
    chosen = set(range(states) if final_states is None else final_states)
    if not chosen <= set(range(states)):
        raise InputError(f"final_states must be among 0 to {states - 1}, not {final_states}")
    return np.isin(np.arange(states), list(chosen))
