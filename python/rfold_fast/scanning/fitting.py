"""Fits the z-score regression to an ensemble model. This refits the shipped one:

    python -m rfold_fast.scanning.fitting python/rfold_fast/weights/zscore.safetensors

Given its dinucleotide counts and ends, a stretch of a first-order Markov chain is a uniform draw
from its own shuffles. So nothing is shuffled here: each window of many random chains is one noisy
observation, and maximum likelihood finds the mean and spread as functions of the composition.
"""

from __future__ import annotations

import logging
import math
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

from rfold_fast import _scan
from rfold_fast.io import output
from rfold_fast.models.ensemble import Ensemble, Piece
from rfold_fast.resources import thread_count
from rfold_fast.scanning import background
from rfold_fast.scanning.background import Floats, Regression
from rfold_fast.scanning.settings import SHORTEST_WINDOW, Settings
from rfold_fast.weights import read_weights, shipped_path

Shape = tuple[int, int]
"""A window's size and the largest span."""

_LONGEST_SHIPPED_WINDOW = 400
_REFIT_GROUPS = 250
_CHAINS_IN_GROUP, _SHORT_CHAINS = 64, 24
_WINDOWS_IN_CHAIN = 9
_BATCH = 512


class Observations(NamedTuple):
    features: Floats
    log_z: Floats
    units: Floats
    """Of the mean and of the spread."""


@lru_cache(maxsize=4)
def regression_for(model: Ensemble, window: int, span: int, threads: int) -> Regression:
    """The shipped regression, refitted if it is for other weights or shorter windows."""
    shipped = Regression.from_weights(read_weights(shipped_path(background.KIND), background.KIND))
    if shipped.ensemble == background.fingerprint(model) and window <= shipped.longest_window:
        return shipped
    logging.getLogger("rfold_fast").warning(
        "fitting the z-score regression to these weights and this window first"
    )

    def shape(random: Generator) -> Shape:
        # A sequence shorter than the window is a window of its own size.
        return window if random.random() < 0.6 else _size_up_to(window, random), span

    observations = _observe(model, shape, _REFIT_GROUPS, threads)
    layers = _train(observations, shipped.layers, epochs=20, rate=2e-3)
    return Regression(layers, background.fingerprint(model), window)


def fit_regression(model: Ensemble, groups: int = 2500, threads: int | None = None) -> Regression:
    """For every span, and windows up to a few hundred bases; best for the default settings."""

    def shape(random: Generator) -> Shape:
        kind, window = random.random(), _size_up_to(_LONGEST_SHIPPED_WINDOW, random)
        if kind < 0.3:
            return Settings.window, Settings.span
        return window, window if kind < 0.6 else _size_up_to(window, random)

    observations = _observe(model, shape, groups, thread_count(threads))
    layers = _train(observations, None, epochs=35, rate=5e-3)
    return Regression(layers, background.fingerprint(model), _LONGEST_SHIPPED_WINDOW)


def markov_chains(
    transitions: NDArray[np.float64], length: int, random: Generator
) -> NDArray[np.uint8]:
    """A row of codes for each 4×4 table of the weights of a base given the one before."""
    limits = np.cumsum(transitions / transitions.sum(axis=2, keepdims=True), axis=2)[..., :3]
    rows = np.arange(len(transitions))
    draws = random.random((length + 1, len(rows), 1))
    chains = np.zeros((length + 2, len(rows)), np.uint8)
    for position, draw in enumerate(draws):
        chains[position + 1] = (draw > limits[rows, chains[position]]).sum(axis=1)
    return chains[2:].T.copy()


def _size_up_to(longest: int, random: Generator) -> int:
    return round(SHORTEST_WINDOW * math.pow(longest / SHORTEST_WINDOW, random.random()))


def _random_transitions(count: int, random: Generator) -> NDArray[np.float64]:
    """From even to far more skewed than any genome."""
    strong = random.beta(2.2, 2.2, (count, 1))
    shares = np.where([False, True, True, False], strong, 1 - strong)
    skews = random.normal(size=(count, 4)) * random.choice([0.1, 0.3, 0.6, 1.2], (count, 1))
    habits = random.normal(size=(count, 4, 4)) * random.choice([0.1, 0.3, 0.6, 1.0], (count, 1, 1))
    habits[:, 1, 2] -= random.choice([0, 0, 1, 2], count)  # Vertebrates avoid CpG.
    return np.asarray(shares[:, None] * np.exp(skews[:, None] + habits))


def _observe(
    model: Ensemble, shape: Callable[[Generator], Shape], groups: int, threads: int
) -> Observations:
    def observe_group(seed: int) -> Observations:
        random = default_rng(seed)
        return _observe_chains(model, *shape(random), random)

    with ThreadPoolExecutor(threads) as pool:
        observed = list(pool.map(observe_group, range(groups)))
    every = Observations(*map(np.concatenate, zip(*observed, strict=True)))
    # Windows somewhat past the bounds of the fit steady it at those bounds.
    near = every.features[:, _scan.ENTROPY] > background.LEAST_ENTROPY - 0.2
    return Observations(*(column[near] for column in every))


def _observe_chains(model: Ensemble, window: int, span: int, random: Generator) -> Observations:
    """Overlapping windows within chains, and short sequences that are one window each."""
    bodies = markov_chains(_random_transitions(_CHAINS_IN_GROUP, random), 3 * window, random)
    flanks = markov_chains(_random_transitions(2 * _CHAINS_IN_GROUP, random), _scan.FLANK, random)
    flanked = np.hstack([flanks[::2], bodies, flanks[1::2]])[_SHORT_CHAINS:]
    offsets = np.linspace(0, 2 * window, _WINDOWS_IN_CHAIN).astype(np.int32) + _scan.FLANK
    sequences = [(codes, offsets) for codes in flanked]
    sequences += [(codes, offsets[:1] * 0) for codes in bodies[:_SHORT_CHAINS].reshape(-1, window)]
    features = [_scan.describe_windows(*each, window, span) for each in sequences]
    pieces = (Piece(*each, window) for each in sequences)
    log_z = [each.window_log_z for each in model.profiles(pieces, min(span, window))]
    observed = np.concatenate(log_z, dtype=np.float32)
    units = np.array([background.mean_unit(window), background.spread_unit(window)], np.float32)
    return Observations(np.concatenate(features), observed, np.tile(units, (len(observed), 1)))


def _train(
    observations: Observations, start: tuple[Floats, ...] | None, epochs: int, rate: float
) -> tuple[Floats, ...]:
    """Adam, on standardised features; the standardisation ends up inside the first layer."""
    from threadpoolctl import threadpool_limits

    random = default_rng(0)
    features, log_z, units = observations
    centre, scale = features.mean(axis=0), features.std(axis=0) + 0.01
    features = (features - centre) / scale
    to_raw = np.diag(np.append(1 / scale, np.float64(1)))
    to_raw[-1, :-1] = -centre / scale
    # The sums of several BLAS threads could differ from machine to machine.
    with threadpool_limits(1):
        layers = [layer.copy() for layer in start] if start else _random_layers(random)
        if start:
            layers[0] = np.linalg.solve(to_raw, layers[0]).astype(np.float32)
        moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
        steps = epochs * len(log_z) // _BATCH
        for step in range(steps):
            rows = random.integers(len(log_z), size=_BATCH)
            pace = rate * min((step + 1) / 200, 1 - step / steps)
            gradients = _gradients(layers, Observations(features[rows], log_z[rows], units[rows]))
            for layer, (mean, square), gradient in zip(layers, moments, gradients, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 - square)
                layer -= pace * mean / (np.sqrt(square) + 1e-8)
        return (to_raw @ layers[0]).astype(np.float32), *layers[1:]


def _random_layers(random: Generator) -> list[Floats]:
    sizes = (_scan.FEATURES, _scan.HIDDEN, _scan.HIDDEN, 2)
    return [
        random.standard_normal((inputs + 1, outputs), np.float32) * (0.5 / inputs**0.5)
        for inputs, outputs in pairwise(sizes)
    ]


def _gradients(layers: list[Floats], batch: Observations) -> list[Floats]:
    """Of the mean negative log-likelihood of a normal distribution."""
    inputs, slopes = [batch.features], []
    for layer in layers[:-1]:
        sums = inputs[-1] @ layer[:-1] + layer[-1]
        root = np.sqrt(sums * sums + 1)
        inputs.append((sums + root) / 2)
        slopes.append(inputs[-1] / root)
    outputs = inputs[-1] @ layers[-1][:-1] + layers[-1][-1]
    spread = np.exp(outputs[:, 1]) * batch.units[:, 1] + background.LEAST_SPREAD / 10
    # Only the first steps reach the bounds.
    z = ((outputs[:, 0] * batch.units[:, 0] - batch.log_z) / spread).clip(-10, 10)
    error = np.stack([z * batch.units[:, 0] / spread, 1 - z * z], axis=1) / len(z)
    gradients = []
    for layer in reversed(layers):
        gradients.append(np.vstack([inputs.pop().T @ error, error.sum(axis=0)]))
        if slopes:
            error = error @ layer[:-1].T * slopes.pop()
    return gradients[::-1]


if __name__ == "__main__":
    from rfold_fast.scanning.models import load_models

    with output(sys.argv[1], "wb") as file:
        fitted = fit_regression(load_models("ensemble", "cpu").ensemble)
        command = "python -m rfold_fast.scanning.fitting zscore.safetensors"
        file.write(fitted.to_weights(command).to_bytes())
