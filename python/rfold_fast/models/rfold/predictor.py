"""A trained network as a model that `fold` can use."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rfold_fast.alphabet import check_bases
from rfold_fast.brackets import Pair, largest_nested
from rfold_fast.errors import InputError
from rfold_fast.models.base import FoldOptions
from rfold_fast.models.rfold.decoders import DECODERS, RowCol
from rfold_fast.models.rfold.network import MAX_LENGTH, pad_batch, padded_size
from rfold_fast.models.rfold.runtime import (
    computing_in,
    fast_dtype,
    map_on_own_threads,
    torch_device,
    torch_threads,
)
from rfold_fast.models.rfold.storage import Trained, load_trained
from rfold_fast.resources import memory_limit
from rfold_fast.structure import Record, Structure

_PRECISIONS = {"bf16": torch.bfloat16, "fp32": torch.float32}
_GPU_BATCH_CELLS = 1 << 21
_LARGEST_ON_ONE_THREAD = 512
_ENSEMBLE_OPTIONS = ("max_span", "accessibility", "samples")
_ENSEMBLE_EVIDENCE = ("constraint", "shape", "dms")
# Measured peaks, rounded up: first-level maps alive at once, and the fp32 maps around the U-Net.
_LIVE_MAPS = 7
_OTHER_BYTES_PER_CELL = 100


def load_predictor(path: Path, device: str = "cpu", precision: str | None = None) -> Predictor:
    """`precision` is bf16 or fp32, and is by default that of RFOLD_FAST_PRECISION.

    With neither, the authors' checkpoints run in fp32, to give their own answers, and other weights
    in whichever is faster.
    """
    place, trained = torch_device(device), load_trained(Path(path))
    trained.network.to(place)
    precision = precision or os.environ.get("RFOLD_FAST_PRECISION")
    if not precision:
        return Predictor(
            trained, torch.float32 if trained.decoder == "release" else fast_dtype(place)
        )
    if precision not in _PRECISIONS:
        raise InputError(f"the precision must be bf16 or fp32, not '{precision}'")
    return Predictor(trained, _PRECISIONS[precision])


class Predictor:
    def __init__(self, trained: Trained, dtype: torch.dtype) -> None:
        self.network, self.dtype = trained.network.frozen(dtype), dtype
        self.decoder, self.threshold = DECODERS[trained.decoder], trained.threshold
        self._memory = memory_limit()

    def scored(
        self, sequences: Sequence[str], memory: int | None = None
    ) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """Batches, in no order: their places in `sequences`, their bases and their scores."""
        device = self.network.device
        by_size = defaultdict(list)
        for index, sequence in enumerate(sequences):
            by_size[padded_size(len(sequence))].append(index)

        def run(batch: list[int]) -> tuple[list[int], Tensor, Tensor]:
            bases = pad_batch([sequences[index] for index in batch]).to(device)
            with torch.no_grad(), computing_in(self.dtype, device):
                return batch, bases, self.network(bases)

        side_by_side = []
        for size, indices in by_size.items():
            # On a CPU a batch is little faster, and could change a sequence's last bits.
            count = max(1, _GPU_BATCH_CELLS // size**2) if device.type == "cuda" else 1
            batches = [indices[start : start + count] for start in range(0, len(indices), count)]
            if device.type == "cpu" and size <= _LARGEST_ON_ONE_THREAD:
                side_by_side += batches
            else:
                yield from map(run, batches)
        each = self._bytes_for(min(max(by_size, default=0), _LARGEST_ON_ONE_THREAD))
        yield from map_on_own_threads(run, side_by_side, (memory or self._memory) // each)

    def pairs(self, sequences: Sequence[str]) -> list[list[Pair]]:
        """Plain pairs, which unlike a `Structure` can hold what RFold-E and RFold-S predict."""
        found: dict[int, list[Pair]] = {}
        for indices, bases, scores in self.scored(sequences):
            pairs = self.decoder.pairs(scores, bases, self.threshold)
            found.update(zip(indices, pairs, strict=True))
        return [found[index] for index in range(len(sequences))]

    def fold_batch(
        self, records: Sequence[Record], options: FoldOptions
    ) -> list[Structure | InputError]:
        options.check()
        decoder = self._decoder_for(options)
        threshold = self.threshold if options.threshold is None else options.threshold
        results: dict[int, Structure | InputError] = {}
        for index, record in enumerate(records):
            try:
                self._check(record, options)
            except InputError as error:
                results[index] = error
        accepted = [index for index in range(len(records)) if index not in results]
        sequences = [records[index].sequence for index in accepted]
        with torch_threads(options.threads):
            for places, bases, scores in self.scored(sequences, options.max_memory):
                ranked = decoder.ranked(scores, bases)
                found = decoder.choose(ranked, bases, threshold)
                maps = ranked.cpu() if decoder.calibrated else None
                for row, index in enumerate(accepted[place] for place in places):
                    probabilities = None if maps is None else maps[row]
                    results[index] = _structure(records[index], found[row], probabilities, options)
        return [results[index] for index in range(len(records))]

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
            self.decoder.pairs(scores, bases, self.threshold)
            laps.append(now())
        seconds = (end - start for start, end in pairwise(laps))
        return dict(zip(("input", "network", "decode"), seconds, strict=True))

    def _decoder_for(self, options: FoldOptions) -> RowCol:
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
        return self.decoder

    def _bytes_for(self, length: int) -> int:
        per_cell = _LIVE_MAPS * self.network.width * self.dtype.itemsize + _OTHER_BYTES_PER_CELL
        return padded_size(length) ** 2 * per_cell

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
        needed, allowed = self._bytes_for(length), options.max_memory or self._memory
        if needed > allowed and self.network.device.type == "cpu":
            raise InputError(
                f"{length:,} nt needs about {needed / 1e6:,.0f} MB with this model, and the limit "
                f"is {allowed / 1e6:,.0f} MB; the ensemble model needs far less"
            )


def _structure(
    record: Record, pairs: list[Pair], softmax: Tensor | None, options: FoldOptions
) -> Structure:
    if options.pseudoknots is False:
        pairs = largest_nested(pairs)
    structure = Structure(record.sequence, pairs, record.name)
    length = len(structure)
    if softmax is None:
        return structure
    probabilities = softmax[:length, :length].numpy().copy()
    np.fill_diagonal(probabilities, 0)
    # A cell averages its row's softmax and its column's, so a base's sum can pass 1.
    excess = np.maximum(probabilities.sum(1), 1)
    probabilities /= np.maximum(excess, excess[:, None])
    unpaired = np.maximum(1 - probabilities.sum(1), 0)
    partners = structure.partners
    chosen = np.where(partners < 0, unpaired, probabilities[np.arange(length), partners])
    structure.confidence = float(chosen.mean()) if length else 1.0
    structure.unpaired = unpaired
    if options.probabilities:
        structure.probabilities = probabilities
    return structure
