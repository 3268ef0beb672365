"""A trained model of any of the three kinds, and its weights file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from rfold_fast.cysteine.autoencoder import Autoencoder
from rfold_fast.cysteine.chains import Chains, Protein
from rfold_fast.cysteine.descriptors import describe, describe_profiles
from rfold_fast.cysteine.numerics import Array, logit
from rfold_fast.cysteine.paper import ClassModels, WindowModel
from rfold_fast.cysteine.parity import Parity
from rfold_fast.cysteine.perceptrons import Committee
from rfold_fast.dhrf import DHRF
from rfold_fast.dhrf.inputs import Floats
from rfold_fast.dhrf.parameters import Parameters
from rfold_fast.errors import InputError, require_extra
from rfold_fast.ragged import slices
from rfold_fast.resources import thread_count
from rfold_fast.weights import Weights

if TYPE_CHECKING:
    from rfold_fast.cysteine.esm import Embedder

KIND = "cysteine"
MODEL_NAMES = ("dhrf", "descriptors", "esm")
DEFAULT_MODEL = "descriptors"
DEFAULT_ESM = "facebook/esm2_t12_35M_UR50D"

BATCH_RESIDUES = 100_000


class Cysteine(NamedTuple):
    position: int
    """0-based."""
    probability: float
    bonded: bool


class Calls(NamedTuple):
    """The cysteines of some chains."""

    counts: Array
    """By chain."""
    positions: Array
    probabilities: Floats
    bonded: Array


@dataclass(frozen=True)
class Features:
    """The descriptors that no training changes."""

    pssm: bool = False
    embedder: Embedder | None = None

    @classmethod
    def of(cls, model: str, pssm: bool, esm: str | None, device: str) -> Features:
        if model == "dhrf" and pssm:
            raise InputError("the dhrf model reads the sequence alone; leave out the PSSMs")
        if model == "esm":
            for module in ("torch", "transformers"):
                require_extra(module, "esm", "the esm model")
            from rfold_fast.cysteine.esm import load_embedder

            return cls(pssm, load_embedder(esm or DEFAULT_ESM, device))
        if esm is not None:
            raise InputError(f"the {model} model uses no language model; choose the esm model")
        if device != "cpu":
            raise InputError(f"the {model} model runs on the CPU only; leave the device at cpu")
        return cls(pssm)

    def __call__(self, chains: Chains, threads: int | None) -> tuple[Array, Array]:
        """Those of each cysteine, and those of each chain."""
        blocks = [describe(chains)]
        if self.pssm:
            blocks.append(describe_profiles(chains))
        if self.embedder:
            blocks.append(self.embedder.describe(chains, threads))
        by_cysteine, by_chain = zip(*blocks, strict=True)
        return np.hstack(by_cysteine), np.hstack(by_chain)


class Stack(NamedTuple):
    """What `descriptors` and `esm` put on top of the paper's model."""

    committee: Committee
    parity: Floats

    def probabilities(
        self, chains: Chains, ratios: Floats, features: tuple[Array, Array]
    ) -> Floats:
        logits = self.committee.member_logits(*with_ratios(chains, ratios, features), chains.owner)
        return Parity(logits.mean(axis=1), chains).probabilities(self.parity)


def with_ratios(
    chains: Chains, ratios: Floats, features: tuple[Array, Array]
) -> tuple[Array, Array]:
    """The committee's input: the features, with the D-HRFs' log ratios and their chain means."""
    means = chains.mean_over_cysteines(ratios)
    return np.column_stack([ratios, features[0]]), np.column_stack([means, features[1]])


@dataclass(frozen=True)
class Predictor:
    """Safe to share among threads."""

    features: Features
    windows: WindowModel
    stack: Stack | None
    bonded_share: float
    """Of the cysteines that it was trained on."""

    def predict_many(
        self, proteins: Sequence[Protein], prior: float | None = None, threads: int | None = None
    ) -> list[list[Cysteine]]:
        """Each protein's cysteines. `prior` is the share of bonded ones to expect."""
        rows: list[list[Cysteine]] = []
        for counts, *columns in self.predict_batches(proteins, prior, threads):
            fields = zip(*(column.tolist() for column in columns), strict=True)
            # A third of the constructor's time, all of which holds the GIL.
            cysteines = list(map(tuple.__new__, repeat(Cysteine), fields))
            rows += map(cysteines.__getitem__, slices(counts))
        found = iter(rows)
        return [next(found) if "C" in protein.sequence else [] for protein in proteins]

    def predict_batches(
        self, proteins: Sequence[Protein], prior: float | None, threads: int | None
    ) -> Iterator[Calls]:
        """The same as arrays, for the proteins that have a cysteine."""
        shift = 0 if prior is None else logit(checked_prior(prior)) - logit(self.bonded_share)
        # The language model has threads of its own.
        workers = 1 if self.features.embedder else thread_count(threads)
        predict = partial(self._predict, odds=np.exp(shift), threads=threads)
        if len(batches := list(_batches(proteins))) <= 1:
            yield from map(predict, batches)
            return
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(workers) as pool:
            yield from pool.map(predict, batches)

    def probabilities(
        self,
        chains: Chains,
        features: tuple[Array, Array] | None = None,
        threads: int | None = None,
    ) -> Floats:
        if self.stack is None:
            return self.windows.probabilities(chains)
        features = features or self.features(chains, threads)
        return self.stack.probabilities(chains, self.windows.log_ratios(chains), features)

    def _predict(self, proteins: list[Protein], odds: float, threads: int | None) -> Calls:
        chains = Chains(proteins)
        shares = self.probabilities(chains, threads=threads)
        shares = shares * odds / (shares * odds + (1 - shares))
        return Calls(chains.counts, chains.positions, shares, shares >= 0.5)

    def to_weights(self, command: str) -> Weights:
        autoencoder, classes, calibration = self.windows
        groups = {"autoencoder": autoencoder._asdict()}
        groups |= {
            name: model.parameters_.to_tensors() for name, model in classes._asdict().items()
        }
        tensors = {"calibration": calibration}
        settings: dict[str, Any] = {
            "model": "dhrf",
            "pssm": self.features.pssm,
            "bonded_share": self.bonded_share,
        }
        if self.stack:
            settings["model"], tensors["parity"] = "descriptors", self.stack.parity
            groups["committee"] = self.stack.committee._asdict()
        if embedder := self.features.embedder:
            settings |= {
                "model": "esm",
                "esm": embedder.source,
                "esm_fingerprint": embedder.fingerprint,
            }
        for group, members in groups.items():
            tensors |= {f"{group}/{name}": tensor for name, tensor in members.items()}
        return Weights(KIND, tensors, settings, command)

    @classmethod
    def from_weights(cls, weights: Weights, esm: str | None, device: str) -> Predictor:
        settings, tensors = weights.settings, weights.tensors
        features = Features.of(
            settings["model"], settings["pssm"], esm or settings.get("esm"), device
        )
        if features.embedder and not np.isclose(
            features.embedder.fingerprint, settings["esm_fingerprint"], rtol=1e-4
        ):
            raise InputError(
                f"'{features.embedder.source}' is not the language model that these weights "
                f"were trained with, which is {settings['esm']}"
            )
        classes = [
            DHRF.from_parameters(Parameters.from_tensors(_group(tensors, name)))
            for name in ClassModels._fields
        ]
        for model in classes:
            model.threads = 1
        autoencoder = Autoencoder(**_group(tensors, "autoencoder"))
        windows = WindowModel(autoencoder, ClassModels(*classes), tensors["calibration"])
        stack = None
        if settings["model"] != "dhrf":
            stack = Stack(Committee(**_group(tensors, "committee")), tensors["parity"])
        return cls(features, windows, stack, settings["bonded_share"])


def checked_prior(prior: float) -> float:
    if not 0 < prior < 1:
        raise InputError(f"the prior is a share between 0 and 1, such as 0.14; not {prior}")
    return prior


def _group(tensors: Mapping[str, Array], group: str) -> dict[str, Array]:
    prefix = f"{group}/"
    return {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}


def _batches(proteins: Sequence[Protein]) -> Iterator[list[Protein]]:
    """The proteins that have a cysteine, in batches that fit the cache."""
    batch, residues = [], 0
    for protein in proteins:
        if "C" in protein.sequence:
            batch.append(protein)
            residues += len(protein.sequence)
        if residues >= BATCH_RESIDUES:
            yield batch
            batch, residues = [], 0
    if batch:
        yield batch
