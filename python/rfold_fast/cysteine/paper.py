"""The RNN/D-HRF: one left-to-right model of the window for each class, and Bayes' rule."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfold_fast.cysteine.autoencoder import BINS, Autoencoder
from rfold_fast.cysteine.chains import UNKNOWN, Chains
from rfold_fast.cysteine.numerics import Array, log_sigmoid, logit, minimise, sigmoid
from rfold_fast.dhrf import DHRF
from rfold_fast.dhrf.inputs import Floats

REACH = 15

_DHRF = DHRF(3, BINS, "left-to-right", smoothing=1.0, n_iter=4, threads=1)
_HMM = DHRF(5, UNKNOWN + 1, "left-to-right", smoothing=1.0, n_iter=10, threads=1)


class ClassModels(NamedTuple):
    free: DHRF
    bonded: DHRF

    def log_ratios(self, symbols: Array) -> Floats:
        return self.bonded.score_sequences(symbols) - self.free.score_sequences(symbols)


class WindowModel(NamedTuple):
    autoencoder: Autoencoder
    classes: ClassModels
    calibration: Floats
    """The slope and intercept from log ratio to log-odds. A pseudo-likelihood is far too sure."""

    @classmethod
    def fit(
        cls, chains: Chains, bonded: Array, validation: Array, random: np.random.Generator
    ) -> WindowModel:
        windows = chains.windows(REACH)
        autoencoder = Autoencoder.fit(windows, random)
        symbols = autoencoder.encode(windows)
        classes = _best_round(_DHRF, symbols, bonded, validation)
        ratios = classes.log_ratios(symbols[validation])
        return cls(autoencoder, classes, _calibrate(ratios, bonded[validation]))

    def symbols(self, chains: Chains) -> NDArray[np.uint8]:
        return self.autoencoder.encode(chains.windows(REACH))

    def log_ratios(self, chains: Chains) -> Floats:
        return self.classes.log_ratios(self.symbols(chains))

    def probabilities(self, chains: Chains) -> Floats:
        return sigmoid(np.polyval(self.calibration, self.log_ratios(chains)))

    def held_out_log_ratios(self, chains: Chains, bonded: Array, parts: Array) -> Floats:
        """Each part's ratios from models that did not see it. This one held out part 0."""
        symbols = self.symbols(chains)
        ratios = self.classes.log_ratios(symbols)
        for part in range(1, parts.max() + 1):
            unseen = parts == part
            pair = (
                replace(m).fit(symbols[~unseen & (bonded == c)]) for c, m in enumerate(self.classes)
            )
            ratios[unseen] = ClassModels(*pair).log_ratios(symbols[unseen])
        return ratios


def hmm_log_odds(training: Chains, bonded: Array, validation: Array, chains: Chains) -> Floats:
    """The paper's baseline: Bayes' rule on two five-state HMMs of the residues themselves."""
    classes = _best_round(_HMM, training.windows(REACH)[..., None], bonded, validation)
    return classes.log_ratios(chains.windows(REACH)[..., None]) + logit(bonded.mean())


def _best_round(template: DHRF, symbols: Array, bonded: Array, validation: Array) -> ClassModels:
    """Training goes on raising the pseudo-likelihood after accuracy has begun to fall."""
    stages = [template.staged_fit(symbols[~validation & (bonded == label)]) for label in (0, 1)]

    def accuracy(classes: ClassModels) -> float:
        calls = classes.log_ratios(symbols[validation]) + logit(bonded.mean()) > 0
        return float(np.mean(calls == bonded[validation]))

    return max(map(ClassModels, *stages), key=accuracy)


def _calibrate(ratios: Floats, bonded: Array) -> Floats:
    design = np.column_stack([ratios, np.ones_like(ratios)])

    def loss(line: Floats) -> tuple[float, Floats]:
        logits = design @ line
        fit = log_sigmoid(np.where(bonded, logits, -logits)).sum()
        return line @ line / 2 - fit, line + (sigmoid(logits) - bonded) @ design

    return minimise(loss, np.zeros(2))
