"""Fitting a predictor, and testing the whole recipe on folds that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress

import numpy as np

from rfold_fast.cysteine.chains import Chains
from rfold_fast.cysteine.dataset import Example
from rfold_fast.cysteine.numerics import Array, logit, sigmoid
from rfold_fast.cysteine.paper import WindowModel, hmm_log_odds
from rfold_fast.cysteine.parity import Parity
from rfold_fast.cysteine.perceptrons import Committee
from rfold_fast.cysteine.predictor import Features, Predictor, Stack, with_ratios
from rfold_fast.dhrf.inputs import Floats
from rfold_fast.errors import InputError
from rfold_fast.io.text import quoted

FOLDS = 10
_PARTS = 5
"""Each stage learns from scores that the stage below gave to a part it had not seen."""


@dataclass(frozen=True)
class Labelled:
    examples: Sequence[Example]
    chains: Chains
    bonded: Array
    features: tuple[Array, Array]

    @classmethod
    def of(cls, examples: Sequence[Example], features: Features, threads: int | None) -> Labelled:
        _check_enough(examples)
        chains = Chains([example.protein for example in examples])
        bonded = np.concatenate([example.bonded for example in examples])
        return cls(examples, chains, bonded, features(chains, threads))

    def subset(self, chosen: Array) -> Labelled:
        examples = list(compress(self.examples, chosen))
        rows = chosen[self.chains.owner]
        features = self.features[0][rows], self.features[1][chosen]
        return Labelled(
            examples, Chains([e.protein for e in examples]), self.bonded[rows], features
        )

    def folds(self, seed: int) -> Array:
        """Each chain's fold, from 0: the table's, or else ten of whole clusters."""
        if self.examples[0].fold is None:
            return _split(self.examples, FOLDS, np.random.default_rng(seed))
        names, folds = np.unique([str(e.fold) for e in self.examples], return_inverse=True)
        if len(names) < 2:
            raise InputError("cross-validation needs at least two values in the fold column")
        fold_of: dict[str, str | None] = {}
        for example in self.examples:
            if fold_of.setdefault(example.cluster, example.fold) != example.fold:
                raise InputError(f"chain {quoted(example.name)} has a relative in another fold")
        return folds


def train(data: Labelled, model: str, features: Features, seed: int) -> Predictor:
    _check_enough(data.examples)
    random = np.random.default_rng(seed)
    chains, bonded = data.chains, data.bonded
    parts = _split(data.examples, _PARTS, random)[chains.owner]
    windows = WindowModel.fit(chains, bonded, parts == 0, random)
    stack = None
    if model != "dhrf":
        ratios = windows.held_out_log_ratios(chains, bonded, parts)
        by_cysteine, by_chain = with_ratios(chains, ratios, data.features)
        descriptors = np.hstack([by_cysteine, by_chain[chains.owner]])
        committee = Committee.fit(descriptors, chains, bonded, parts, random)
        logits = committee.member_logits(by_cysteine, by_chain, chains.owner)
        stack = Stack(committee, Parity(logits[np.arange(len(parts)), parts], chains).fit(bonded))
    return Predictor(features, windows, stack, float(bonded.mean()))


def cross_validate(
    data: Labelled, folds: Array, model: str, features: Features, seed: int, threads: int
) -> dict[str, Floats]:
    """Every cysteine's probability from the other folds, by the model and by its baselines."""

    def run(fold: int) -> dict[str, Floats]:
        seen, unseen = data.subset(folds != fold), data.subset(folds == fold)
        predictor = train(seen, model, features, seed)
        found = {model: predictor.probabilities(unseen.chains, unseen.features)}
        if model == "dhrf":
            ratios = predictor.windows.log_ratios(unseen.chains)
            found["uncalibrated"] = sigmoid(ratios + logit(predictor.bonded_share))
            parts = _split(seen.examples, _PARTS, np.random.default_rng(seed))[seen.chains.owner]
            found["hmm"] = sigmoid(
                hmm_log_odds(seen.chains, seen.bonded, parts == 0, unseen.chains)
            )
        return found

    probabilities: dict[str, Floats] = {}
    with ThreadPoolExecutor(threads) as pool:
        for fold, found in enumerate(pool.map(run, range(folds.max() + 1))):
            for name, values in found.items():
                joined = probabilities.setdefault(name, np.empty(len(data.bonded)))
                joined[folds[data.chains.owner] == fold] = values
    return probabilities


def _split(examples: Sequence[Example], parts: int, random: np.random.Generator) -> Array:
    """Each chain's part. Clusters are dealt out in order of kind, so every part has both labels."""
    _, cluster = np.unique([example.cluster for example in examples], return_inverse=True)
    has_bonded = np.bincount(cluster, [any(example.bonded) for example in examples]) > 0
    has_free = np.bincount(cluster, [not all(example.bonded) for example in examples]) > 0
    order = np.lexsort((random.random(len(has_free)), has_bonded.astype(int) - has_free))
    return np.asarray(np.argsort(order)[cluster] % parts)


def _check_enough(examples: Sequence[Example]) -> None:
    for label, word in ((True, "bonded"), (False, "free")):
        clusters = {example.cluster for example in examples if label in example.bonded}
        if len(clusters) < FOLDS:
            raise InputError(
                f"training needs at least {FOLDS} unrelated chains with a {word} cysteine, "
                f"and has {len(clusters)}"
            )
