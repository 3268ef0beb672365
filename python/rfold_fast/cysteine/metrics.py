"""How good cross-validated probabilities are."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping

import numpy as np

from rfold_fast.cysteine.chains import Chains
from rfold_fast.cysteine.numerics import Array, logit, sigmoid

_RARE = 1 / 7
# Free cysteines that hold a metal are the usual false calls.
_MOTIFS = {
    "cxxc": "C..C",
    "zinc_finger": "C.{2,4}C.{12}H.{3,5}[HC]|C..C....H....C|C..C.{9,39}C.{1,3}H.{2,3}[CH]..C",
    "iron_sulphur": "C..C..C...C|C...C..C|C....C..C.{25,35}C",
}


def measure(
    probabilities: Array, bonded: Array, owner: Array, motifs: Mapping[str, Array], share: float
) -> dict[str, float]:
    """`share` is the bonded share that the probabilities are calibrated for."""
    calls = probabilities >= 0.5
    wrong_chains = len(np.unique(owner[calls != bonded]))
    rare_calls = probabilities >= sigmoid(np.array(logit(share) - logit(_RARE)))
    found, false = _mean(rare_calls[bonded]), _mean(rare_calls[~bonded])
    bins = np.minimum(probabilities * 10, 9).astype(int)
    covariance = _mean(calls & bonded) - _mean(calls) * _mean(bonded)
    return {
        "accuracy": _mean(calls == bonded),
        "sensitivity": _mean(calls[bonded]),
        "specificity": _mean(~calls[~bonded]),
        "mcc": _ratio(covariance, calls.std() * bonded.std()),
        "chains_right": 1 - wrong_chains / len(np.unique(owner)),
        "calibration_error": np.abs(np.bincount(bins, probabilities - bonded)).sum() / len(bins),
        **{
            f"{name}_specificity": _mean(~calls[inside & ~bonded])
            for name, inside in motifs.items()
        },
        "precision_1_in_7_no_prior": _rare_precision(_mean(calls[bonded]), _mean(calls[~bonded])),
        "precision_1_in_7": _rare_precision(found, false),
        "sensitivity_1_in_7": found,
    }


def report(
    probabilities: Mapping[str, Array], chains: Chains, bonded: Array, folds: Array
) -> Iterator[str]:
    """A table: each measure over all the cysteines, and its standard deviation among the folds."""
    motifs = {name: _inside(pattern, chains) for name, pattern in _MOTIFS.items()}
    groups = [np.ones_like(bonded), *(folds[chains.owner] == fold for fold in np.unique(folds))]

    def over(rows: Array, values: Array) -> dict[str, float]:
        inside = {name: mask[rows] for name, mask in motifs.items()}
        return measure(values[rows], bonded[rows], chains.owner[rows], inside, bonded.mean())

    yield "model\tmeasure\tvalue\tfold_sd"
    for model, values in probabilities.items():
        overall, *by_fold = (over(rows, values) for rows in groups)
        for name, value in overall.items():
            known = [fold[name] for fold in by_fold if not math.isnan(fold[name])]
            spread = np.std(known, ddof=1) if len(known) > 1 else math.nan
            yield f"{model}\t{name}\t{value:.4f}\t{spread:.4f}"


def _inside(pattern: str, chains: Chains) -> Array:
    """Whether each cysteine lies within a match."""
    covered = np.zeros(len(chains.residues), dtype=bool)
    for start, protein in zip(chains.starts, chains.proteins, strict=True):
        for found in re.finditer(f"(?=({pattern}))", protein.sequence):
            covered[start + found.start(1) : start + found.end(1)] = True
    return covered[chains.sites]


def _rare_precision(found: float, false: float) -> float:
    return _ratio(_RARE * found, _RARE * found + (1 - _RARE) * false)


def _mean(values: Array) -> float:
    return _ratio(values.sum(), len(values))


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
