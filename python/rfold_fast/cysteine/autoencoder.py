"""The paper's recurrent autoencoder, which turns each residue of a window into three symbols."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfold_fast.cysteine.chains import UNKNOWN
from rfold_fast.cysteine.numerics import Array, descend, sigmoid

HIDDEN = 3
BIN_EDGES = np.array([0.001, 0.01, *np.arange(1, 10) / 10])
BINS = len(BIN_EDGES) + 1

_MEMORY = 0.9
_EDGE_LOGITS = np.log(BIN_EDGES / (1 - BIN_EDGES))
_ONE_HOT = np.eye(UNKNOWN + 1, UNKNOWN)
_ENCODED_AT_ONCE = 512


class Autoencoder(NamedTuple):
    lateral: Array
    """From each input unit to its context unit."""
    recurrent: Array
    """From each context unit to itself."""
    from_input: Array
    from_context: Array
    bias: Array
    to_output: Array

    @classmethod
    def fit(cls, windows: NDArray[np.uint8], random: np.random.Generator) -> Autoencoder:
        shapes = [(UNKNOWN, HIDDEN), (UNKNOWN, HIDDEN), (HIDDEN,), (HIDDEN, UNKNOWN)]
        forward = [random.uniform(-1e-3, 1e-3, shape) for shape in shapes]
        network = cls(np.full(UNKNOWN, _MEMORY), np.full(UNKNOWN, _MEMORY), *forward)
        descend(
            network,
            lambda rows: network.loss_and_gradients(windows[rows])[1],
            examples=len(windows),
            steps=min(2000, 4 * len(windows)),
            batch=32,
            rate=0.02,
            random=random,
        )
        return network

    def encode(self, windows: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The (windows, steps, 3) bins of the hidden units."""
        symbols = np.zeros((*windows.shape, HIDDEN), dtype=np.uint8)
        for first in range(0, len(windows), _ENCODED_AT_ONCE):
            rows = slice(first, first + _ENCODED_AT_ONCE)
            drive = self._run(windows[rows])[2]
            bins = np.zeros(drive.shape, dtype=np.uint8)
            for edge in _EDGE_LOGITS:
                bins += drive >= edge
            symbols[rows] = bins.swapaxes(0, 1)
        return symbols

    def loss_and_gradients(self, windows: NDArray[np.uint8]) -> tuple[float, list[Array]]:
        """Half the squared error of a step, by back-propagation through time."""
        inputs, context, drive = self._run(windows)
        hidden = sigmoid(drive)
        targets = inputs.copy()
        for step in range(1, len(targets)):
            targets[step] = np.minimum(inputs[step] + _MEMORY * targets[step - 1], 1)
        error = hidden @ self.to_output - targets
        d_output = error / windows.size
        d_drive = d_output @ self.to_output.T * hidden * (1 - hidden)
        d_context = d_drive @ self.from_context.T
        for step in range(len(targets) - 2, -1, -1):
            d_context[step] += self.recurrent * d_context[step + 1]
        over_steps = ((0, 1), (0, 1))
        return float(np.vdot(error, d_output)) / 2, [
            np.einsum("twk,twk->k", inputs[:-1], d_context[1:]),
            np.einsum("twk,twk->k", context[:-1], d_context[1:]),
            np.tensordot(inputs, d_drive, over_steps),
            np.tensordot(context, d_drive, over_steps),
            d_drive.sum(axis=(0, 1)),
            np.tensordot(hidden, d_output, over_steps),
        ]

    def _run(self, windows: NDArray[np.uint8]) -> tuple[Array, Array, Array]:
        """The inputs, the context and the hidden units before their sigmoid, step-major."""
        inputs = np.take(_ONE_HOT, windows.T, axis=0)
        context = np.empty_like(inputs)
        context[0] = 0
        fed, recurrent = _ONE_HOT * self.lateral, np.tile(self.recurrent, (len(windows), 1))
        for step in range(1, len(inputs)):
            np.multiply(context[step - 1], recurrent, out=context[step])
            context[step] += np.take(fed, windows[:, step - 1], axis=0)
        direct = np.take(_ONE_HOT @ self.from_input + self.bias, windows.T, axis=0)
        return inputs, context, direct + context @ self.from_context
