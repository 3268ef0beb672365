"""A forward-backward over a chain's cysteines, which makes their calls agree.

A chain is of one hidden kind (mostly free, mixed or mostly bonded), and each kind reads the
cysteines' scores in its own way. The state also carries whether the bonded ones so far are odd in
number. Ending odd costs something but is allowed, since bonds between chains exist.
"""

from __future__ import annotations

import itertools

import numpy as np

from rfold_fast import _dhrf
from rfold_fast.cysteine.chains import Chains
from rfold_fast.cysteine.numerics import Array, log_sigmoid, minimise, sigmoid
from rfold_fast.dhrf.inputs import Floats

_KIND, _ODD, _BONDED = np.array(list(itertools.product(range(3), (0, 1), (0, 1)))).T
_START = (_ODD == _BONDED).astype(float)
_TRANSITIONS = ((_KIND[:, None] == _KIND) & (_ODD[:, None] ^ _BONDED == _ODD)).astype(float)
_IS_KIND = np.eye(3)[_KIND]

# One column a kind. The rows weigh what `Parity` stacks for a cysteine, then for a chain; the last
# is the logit of the weight of an odd ending.
_BY_CYSTEINE, _BY_CHAIN, _ODD_ENDING = slice(0, 4), slice(4, 8), 8
_FIRST_GUESS = np.array(
    [
        *([-4.0, 0, 4], [1, 1, 1], [0, 0, 0], [0, 0, 0]),
        *([0, -1, 0], [-1, 0, 1], [0, 0, 0], [0, 0, 0]),
        [-2, -2, -2],
    ]
)
_MOST_CYSTEINES = 30


class Parity:
    def __init__(self, logits: Floats, chains: Chains) -> None:
        self._chains = chains
        self._lasts = chains.firsts + chains.counts - 1
        mean = chains.mean_over_cysteines(logits)
        size = np.log(np.minimum(chains.counts, _MOST_CYSTEINES) / 4)
        self._by_chain = np.column_stack([np.ones_like(mean), mean, size, chains.counts % 2])
        ones, mean, size, _ = self._by_chain[chains.owner].T
        self._by_cysteine = np.column_stack([ones, logits - mean, mean, size])

    def probabilities(self, weights: Floats) -> Floats:
        """Each cysteine's posterior of being bonded."""
        _, posteriors = self._smooth(self._log_emissions(weights))
        bonded: Floats = posteriors[:, _BONDED == 1].sum(axis=1)
        return bonded.clip(max=1)

    def fit(self, bonded: Array) -> Floats:
        """The weights that make the chains' true labellings most probable."""

        def loss(flat: Floats) -> tuple[float, Floats]:
            value, gradient = self.loss_and_gradient(flat.reshape(_FIRST_GUESS.shape), bonded)
            drift = flat - _FIRST_GUESS.ravel()
            return value + drift @ drift / 4, gradient.ravel() + drift / 2

        return minimise(loss, _FIRST_GUESS.ravel()).reshape(_FIRST_GUESS.shape)

    def loss_and_gradient(self, weights: Floats, bonded: Array) -> tuple[float, Floats]:
        emissions = self._log_emissions(weights)
        all_scores, unlabelled = self._smooth(emissions)
        true_scores, labelled = self._smooth(
            np.where(bonded[:, None] == _BONDED, emissions, -np.inf)
        )
        excess = unlabelled - labelled
        d_logits = excess * (_BONDED - sigmoid(self._by_cysteine @ weights[_BY_CYSTEINE])[:, _KIND])
        d_ending = (excess[self._lasts] * _ODD).sum(axis=0) @ _IS_KIND
        gradient = [
            self._by_cysteine.T @ d_logits @ _IS_KIND,
            self._by_chain.T @ excess[self._chains.firsts] @ _IS_KIND,
            d_ending * sigmoid(-weights[_ODD_ENDING]),
        ]
        return float(all_scores.sum() - true_scores.sum()), np.vstack(gradient)

    def _log_emissions(self, weights: Floats) -> Floats:
        logits = self._by_cysteine @ weights[_BY_CYSTEINE]
        emissions = log_sigmoid(np.stack([-logits, logits], axis=2))[:, _KIND, _BONDED]
        kinds = self._by_chain @ weights[_BY_CHAIN]
        emissions[self._chains.firsts] += (kinds - kinds.max(axis=1, keepdims=True))[:, _KIND]
        emissions[self._lasts] += _ODD * log_sigmoid(weights[_ODD_ENDING])[_KIND]
        return emissions

    def _smooth(self, emissions: Floats) -> tuple[Floats, Floats]:
        codes, ends = np.arange(len(emissions), dtype=np.uint32), np.ones(len(_START))
        return _dhrf.Trellis(
            _START, _TRANSITIONS, ends, emissions, codes, self._chains.counts
        ).smooth(1)
