"""A trained network as a model that `fold` can use."""

from __future__ import annotations

import os
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rfold_fast.alphabet import check_bases
from rfold_fast.brackets import Pair
from rfold_fast.errors import InputError
from rfold_fast.models.base import FoldOptions
from rfold_fast.models.rfold.batching import CpuRunner, GpuRunner
from rfold_fast.models.rfold.decoders import DECODERS, RowCol
from rfold_fast.models.rfold.network import MAX_LENGTH, pad_batch
from rfold_fast.models.rfold.storage import Trained, load_trained
from rfold_fast.resources import memory_limit
from rfold_fast.structure import Record, Structure
from rfold_fast.torch_runtime import (
    computing_in,
    fast_dtype,
    plain_cuda_errors,
    torch_device,
    torch_threads,
)

_PRECISIONS = {"bf16": torch.bfloat16, "fp32": torch.float32}
_ENSEMBLE_OPTIONS = ("max_span", "accessibility", "samples")
_ENSEMBLE_EVIDENCE = ("constraint", "shape", "dms")


def load_predictor(path: Path, device: str = "cpu", precision: str | None = None) -> Predictor:
    """`precision` is bf16 or fp32, and is by default that of RFOLD_FAST_PRECISION.

    With neither, the authors' checkpoints run in fp32, to give their own answers, and other weights
    in whichever is faster.
    """
    place, trained = torch_device(device), load_trained(Path(path))
    precision = precision or os.environ.get("RFOLD_FAST_PRECISION")
    if precision and precision not in _PRECISIONS:
        raise InputError(f"the precision must be bf16 or fp32, not '{precision}'")
    usual = torch.float32 if trained.decoder == "release" else fast_dtype(place)
    with plain_cuda_errors("loading"):
        trained.network.to(place)
        return Predictor(trained, _PRECISIONS[precision] if precision else usual)


class Predictor:
    """Safe to share among threads."""

    def __init__(self, trained: Trained, dtype: torch.dtype) -> None:
        self.network, self.dtype = trained.network.frozen(dtype), dtype
        self.decoder, self.threshold = DECODERS[trained.decoder], trained.threshold
        self.device = str(self.network.device)
        self._trained = replace(trained, network=self.network)
        self._runner = (CpuRunner if self.device == "cpu" else GpuRunner)(self.network, dtype)
        self._memory = memory_limit()

    def __reduce__(self) -> tuple[Callable[[bytes], Predictor], tuple[bytes]]:
        # As bytes, or multiprocessing would move each tensor to a shared-memory file of its own.
        return _unpickled, (pickle.dumps((self._trained, self.dtype)),)

    def pairs(self, sequences: Sequence[str]) -> list[list[Pair]]:
        """Plain pairs, which unlike a `Structure` can hold what RFold-E and RFold-S predict."""
        found = dict(self.pairs_by_threshold(sequences, (self.threshold,)))
        return [found[index][0] for index in range(len(sequences))]

    def pairs_by_threshold(
        self, sequences: Sequence[str], thresholds: tuple[float, ...]
    ) -> Iterator[tuple[int, tuple[list[Pair], ...]]]:
        """Each sequence's place and its pairs, in no order."""
        done = self._runner.run(self._decode, sequences, self._memory, thresholds=thresholds)
        for places, decoded in done:
            yield from zip(
                places, zip(*map(self.decoder.pairs, decoded), strict=True), strict=False
            )

    def fold_batch(
        self, records: Sequence[Record], options: FoldOptions
    ) -> list[Structure | InputError]:
        options.check()
        self._check_options(options)
        results: dict[int, Structure | InputError] = {}
        for index, record in enumerate(records):
            try:
                self._check(record, options)
            except InputError as error:
                results[index] = error
        accepted = [index for index in range(len(records)) if index not in results]
        done = self._runner.run(
            self._fold,
            [records[index].sequence for index in accepted],
            options.max_memory or self._memory,
            threshold=self.threshold if options.threshold is None else options.threshold,
            every_pair=bool(options.probabilities),
        )
        with torch_threads(options.threads):
            for places, outputs in done:
                rows = zip(*(output.numpy() for output in outputs), strict=True)
                for place, row in zip(places, rows, strict=False):
                    results[accepted[place]] = _structure(records[accepted[place]], options, *row)
        return [results[index] for index in range(len(records))]

    @torch.no_grad()
    def _scores(self, bases: Tensor, *prior: Tensor) -> Tensor:
        with computing_in(self.dtype, bases.device):
            scores: Tensor = self.network(bases, *prior)
        return scores

    def _decode(self, bases: Tensor, *prior: Tensor, thresholds: Sequence[float]) -> list[Tensor]:
        return self.decoder.decode(self._scores(bases, *prior), bases, thresholds)

    def _fold(
        self, bases: Tensor, *prior: Tensor, threshold: float, every_pair: bool
    ) -> list[Tensor]:
        """The arrays that `_structure` takes."""
        assert isinstance(self.decoder, RowCol)
        ranked = self.decoder.ranked(self._scores(bases, *prior), bases)
        partners = self.decoder.choose(ranked, bases, threshold)
        if not self.decoder.calibrated:
            return [partners]
        ranked.diagonal(dim1=1, dim2=2).zero_()
        # A cell averages its row's softmax and its column's, so a base's sum can pass 1.
        excess = ranked.sum(2).clamp_(min=1)
        ranked /= torch.maximum(excess[:, :, None], excess[:, None])
        unpaired = (1 - ranked.sum(2)).clamp_(min=0)
        paired = ranked.gather(2, partners.clamp(min=0).long()[..., None])[..., 0]
        chosen = torch.where(partners < 0, unpaired, paired)
        return [partners, unpaired, chosen, *([ranked] if every_pair else [])]

    @torch.no_grad()
    def stage_seconds(self, sequence: str, options: FoldOptions) -> dict[str, float]:
        self._check(Record("", sequence), options)
        device = self.network.device

        def now() -> float:
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            return time.perf_counter()

        with torch_threads(options.threads):
            laps = [now()]
            bases = pad_batch([sequence]).to(device)
            maps = self.network.inputs(bases)
            laps.append(now())
            with computing_in(self.dtype, device):
                scores = self.network.score_maps(maps)
            laps.append(now())
            self.decoder.decode(scores, bases, [self.threshold])
            laps.append(now())
        seconds = (end - start for start, end in pairwise(laps))
        return dict(zip(("input", "network", "decode"), seconds, strict=True))

    def _check_options(self, options: FoldOptions) -> None:
        for name in _ENSEMBLE_OPTIONS:
            if getattr(options, name):
                raise InputError(f"only the ensemble model supports {name.replace('_', ' ')}")
        if not isinstance(self.decoder, RowCol):
            raise InputError(
                "these weights are for an ablation whose pairs need not form a structure; "
                "measure it with `rfold-fast train rfold --test`"
            )
        if options.probabilities and not self.decoder.calibrated:
            raise InputError(
                "weights trained by the paper's recipe give no probabilities; "
                "the ensemble, refined and rfold models do"
            )

    def _check(self, record: Record, options: FoldOptions) -> None:
        for name in _ENSEMBLE_EVIDENCE:
            if getattr(record, name) is not None:
                raise InputError(f"only the ensemble model can use {name} data")
        check_bases(record.sequence)
        length = len(record.sequence)
        if length > MAX_LENGTH:
            raise InputError(
                f"{length:,} nt is past this model's limit of {MAX_LENGTH:,} nt; "
                "the ensemble model folds longer sequences"
            )
        needed, allowed = self._runner.bytes_for(length), options.max_memory or self._memory
        if needed > allowed and self.device == "cpu":
            raise InputError(
                f"{length:,} nt needs about {needed / 1e6:,.0f} MB with this model, and the limit "
                f"is {allowed / 1e6:,.0f} MB; the ensemble model needs far less"
            )


def _unpickled(pickled: bytes) -> Predictor:
    return Predictor(*pickle.loads(pickled))


def _structure(
    record: Record,
    options: FoldOptions,
    partners: NDArray[np.int32],
    unpaired: NDArray[np.float32] | None = None,
    chosen: NDArray[np.float32] | None = None,
    probabilities: NDArray[np.float32] | None = None,
) -> Structure:
    """The arrays are padded. `chosen` is the probability of each base's predicted state."""
    length = len(record.sequence)
    # The decoder's pairs are always valid, and checking them would take longer than a GPU's fold.
    structure = Structure.__new__(Structure)
    structure.name, structure.sequence = record.name, record.sequence
    structure._partners = partners[:length].copy()
    if options.pseudoknots is False:
        structure = structure.nested()
    if unpaired is not None and chosen is not None:
        structure.unpaired, chosen = unpaired[:length].copy(), chosen[:length]
        if options.pseudoknots is False:
            chosen = np.where(structure.partners < 0, unpaired[:length], chosen)
        structure.confidence = float(chosen.sum()) / length if length else 1.0
    if probabilities is not None:
        structure.probabilities = probabilities[:length, :length].copy()
    return structure
