"""What log Z a window's dinucleotide shuffles have: by regression, or by folding them."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _scan
from rfold_fast.models.ensemble import Ensemble, Piece
from rfold_fast.models.ensemble.tables import flatten
from rfold_fast.scanning.settings import SHORTEST_WINDOW
from rfold_fast.weights import Weights

Floats = NDArray[np.float32]

KIND = "zscore"
LAYERS = ("first", "second", "last")
# Within these bounds, in bits, the regression has seen enough windows to be trusted.
LEAST_ENTROPY, MOST_DEPENDENCE = 0.9, 0.8
LEAST_SPREAD = 0.2
"""Shuffles that hardly differ must not make a trifle of log Z into a large z-score."""


class Regression(NamedTuple):
    """csrc/scan/regression.h defines the network, and composition.h its inputs."""

    layers: tuple[Floats, ...]
    ensemble: str
    """The `fingerprint` of the weights that it was fitted for."""
    longest_window: int

    @classmethod
    def from_weights(cls, weights: Weights) -> Regression:
        layers = tuple(weights.tensors[name] for name in LAYERS)
        return cls(layers, weights.settings["ensemble"], weights.settings["longest_window"])

    def to_weights(self, command: str) -> Weights:
        settings = {"ensemble": self.ensemble, "longest_window": self.longest_window}
        return Weights(KIND, dict(zip(LAYERS, self.layers, strict=True)), settings, command)

    def predict(self, features: Floats, window: int) -> tuple[Floats, Floats]:
        """The mean and the standard deviation; NaN for a window outside the fit."""
        outputs = _scan.regress(features, *self.layers)
        inside = (features[:, _scan.ENTROPY] >= LEAST_ENTROPY) & (window >= SHORTEST_WINDOW)
        outputs[~inside | (features[:, _scan.DEPENDENCE] > MOST_DEPENDENCE)] = np.nan
        mean, log_spread = outputs.T
        return mean * mean_unit(window), np.exp(log_spread) * spread_unit(window)


def mean_unit(window: int) -> float:
    """Brings the network's outputs near 1 for windows of any size, as `spread_unit` does."""
    return window / 12


def spread_unit(window: int) -> float:
    return float(window**0.5 / 5)


def fingerprint(model: Ensemble) -> str:
    """Of the tables alone, as the decoding settings do not change log Z."""
    return hashlib.sha256(flatten(model.weights.tensors).astype("<f4").tobytes()).hexdigest()


def shuffles_of(
    codes: NDArray[np.uint8], start: int, window: int, count: int, seed: int
) -> list[Piece]:
    """Shuffles of one window, each between the window's own flanks as in a scan."""
    left = min(start, _scan.FLANK)
    setting = codes[start - left : start + window + _scan.FLANK]
    inner = slice(left, left + window)
    # Seeded by the bases, so that the result does not depend on who computes it, or when.
    key = hashlib.blake2b(setting.tobytes(), digest_size=8, salt=seed.to_bytes(8, "little"))
    seed = int.from_bytes(key.digest(), "little")
    shuffled = np.tile(setting, (count, 1))
    shuffled[:, inner] = _scan.shuffles(setting[inner], count, seed)
    return [Piece(row, (left,), window, (0, len(row))) for row in shuffled]
