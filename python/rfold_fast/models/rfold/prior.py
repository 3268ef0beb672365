"""The `refined` model's input: the ensemble's pair probabilities."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor, nn

from rfold_fast import ops
from rfold_fast.alphabet import letters_of
from rfold_fast.models.base import FoldOptions
from rfold_fast.models.ensemble import Ensemble
from rfold_fast.models.rfold.inputs import pair_types, stack_channels
from rfold_fast.structure import Record
from rfold_fast.weights import read_weights, shipped_path

# Keeps the pairs that the ensemble rules out, such as a pseudoknot's, within the network's reach.
_FLOOR = 1e-4


class EnsembleFeatures(nn.Module):
    """A cell's pair type, p and log p, and its two bases' chances of being unpaired.

    The ensemble is saved with the network, which only knows that one's probabilities.
    """

    channels = 20

    def __init__(self) -> None:
        super().__init__()
        self.ensemble = Ensemble(read_weights(shipped_path("ensemble")))

    def forward(self, bases: Tensor, probabilities: Tensor | None = None) -> Tensor:
        if probabilities is None:
            probabilities = self.probabilities(bases).to(bases.device)
        log_p = (probabilities + _FLOOR).log()
        unpaired = probabilities.diagonal(dim1=1, dim2=2)[..., None].expand_as(log_p)
        planes = (unpaired, unpaired.mT, probabilities, 1 - log_p / math.log(_FLOOR))
        return stack_channels(pair_types(bases), torch.stack(planes, 3))

    @staticmethod
    def log_probabilities(maps: Tensor) -> Tensor:
        """What the network's output is added to. The diagonal stands for unpaired."""
        return (1 - maps[:, -1]) * math.log(_FLOOR)

    def probabilities(self, bases: Tensor) -> Tensor:
        """On the CPU, which folds one sequence sooner than a GPU, and a batch in a GPU's shadow."""
        count, size = bases.shape
        rows = (row[row != ops.PADDING] for row in bases.numpy(force=True))
        records = [Record("", letters_of(row)) for row in rows]
        options = FoldOptions(threads=torch.get_num_threads(), probabilities=True)
        maps = np.zeros((count, size, size), np.float32)
        for padded, fold in zip(maps, self.ensemble.fold_batch(records, options), strict=True):
            if isinstance(fold, Exception):
                raise fold
            assert fold.unpaired is not None
            cells = padded[: len(fold), : len(fold)]
            cells[:] = fold.probabilities
            np.fill_diagonal(cells, fold.unpaired)
        return torch.from_numpy(maps)
