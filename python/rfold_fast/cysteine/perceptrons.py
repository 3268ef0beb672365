"""A committee of small networks that scores each cysteine from its descriptors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rfold_fast.cysteine.chains import Chains
from rfold_fast.cysteine.numerics import Array, descend, sigmoid

_HIDDEN = 48
_EPOCHS = 20
_BATCH = 128
_DROPOUT = 0.2
_DECAY = 0.01


class Committee(NamedTuple):
    """Networks of one hidden layer side by side. Member k has not seen part k of the data."""

    low: Array
    high: Array
    """Descriptors are held to the range of training, so that titin is merely a long chain."""
    weights: Array
    """(descriptors, members × hidden)"""
    biases: Array
    output_weights: Array
    """(members, hidden)"""
    output_biases: Array

    @classmethod
    def fit(
        cls,
        descriptors: Array,
        chains: Chains,
        bonded: Array,
        parts: Array,
        random: np.random.Generator,
    ) -> Committee:
        low, high = np.quantile(descriptors, [0.001, 0.999], axis=0)
        inputs = np.clip(descriptors, low, high)
        centre, spread = inputs.mean(axis=0), np.where(high > low, inputs.std(axis=0), 1)
        inputs = ((inputs - centre) / spread).astype(np.float32)
        members = parts.max() + 1
        # A chain's cysteines are far from independent, so those of a rich chain weigh less.
        importance = chains.counts[chains.owner] ** -0.5
        importance = (parts[:, None] != np.arange(members)) * (importance / importance.mean())[
            :, None
        ]
        weights, biases, *output = _train(inputs, bonded, importance.astype(np.float32), random)
        weights = weights / spread[:, None]
        fitted = low, high, weights, biases - centre @ weights, *output
        return cls(*(array.astype(np.float32) for array in fitted))

    def member_logits(self, by_cysteine: Array, by_chain: Array, owner: Array) -> Array:
        """(cysteines, members). A chain's descriptors are multiplied once, not once a cysteine."""

        def drive(values: Array, rows: slice) -> Array:
            clipped = np.clip(values, self.low[rows], self.high[rows])
            return np.asarray(clipped @ self.weights[rows].astype(np.float64))

        split = by_cysteine.shape[1]
        hidden = drive(by_cysteine, slice(split))
        hidden += (drive(by_chain, slice(split, None)) + self.biases)[owner]
        return _outputs(np.maximum(hidden, 0, out=hidden), self.output_weights, self.output_biases)


def _outputs(hidden: Array, weights: Array, biases: Array) -> Array:
    return np.asarray(np.einsum("nmh,mh->nm", hidden.reshape(-1, *weights.shape), weights) + biases)


def _train(
    inputs: Array, bonded: Array, importance: Array, random: np.random.Generator
) -> list[Array]:
    members = importance.shape[1]
    parameters = weights, biases, output_weights, output_biases = [
        array.astype(np.float32)
        for array in (
            random.normal(0, 0.5 / inputs.shape[1] ** 0.5, (inputs.shape[1], members * _HIDDEN)),
            np.zeros(members * _HIDDEN),
            random.normal(0, _HIDDEN**-0.5, (members, _HIDDEN)),
            np.zeros(members),
        )
    ]

    def gradients(rows: Array) -> list[Array]:
        kept = random.random((len(rows), inputs.shape[1]), dtype=np.float32) >= _DROPOUT
        batch = inputs[rows] * kept / (1 - _DROPOUT)
        hidden = np.maximum(batch @ weights + biases, 0)
        errors = sigmoid(_outputs(hidden, output_weights, output_biases)) - bonded[rows, None]
        errors *= importance[rows] / len(rows)
        d_hidden = (errors[:, :, None] * output_weights).reshape(hidden.shape) * (hidden > 0)
        d_output = np.einsum("nm,nmh->mh", errors, hidden.reshape(-1, members, _HIDDEN))
        return [
            batch.T @ d_hidden + _DECAY * weights,
            d_hidden.sum(axis=0),
            d_output + _DECAY * output_weights,
            errors.sum(axis=0),
        ]

    steps = max(_EPOCHS * len(inputs) // _BATCH, 200)
    descend(
        parameters,
        gradients,
        examples=len(inputs),
        steps=steps,
        batch=_BATCH,
        rate=2e-3,
        random=random,
    )
    return parameters
