"""The two ways to train the U-Net: the paper's, and a much faster one."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from rfold_fast.brackets import Partners
from rfold_fast.models.rfold.network import RFold, padded_size
from rfold_fast.torch_runtime import fast_dtype
from rfold_fast.train.muon import Muon
from rfold_fast.train.rfold_data import Bases, mutate, short_first_batches

_WARM_UP_STEPS = 100
_WARM_UP_SHARE = 0.1
_DECAYING_SHARE = 0.7
_WEIGHT_DECAY = 0.1


class PaperRecipe:
    """Adam at a constant rate in fp32, one sequence a step."""

    decoder = "paper"
    learning_rate = 0.001
    epochs = 100

    def __init__(self, network: RFold, learning_rate: float) -> None:
        self.dtype = torch.float32
        self.optimisers = [torch.optim.Adam(network.parameters(), learning_rate, fused=True)]

    def batches(
        self, lengths: NDArray[np.int64], epoch: int, random: np.random.Generator, cells: int
    ) -> list[list[int]]:
        return [[index] for index in random.permutation(len(lengths)).tolist()]

    def augment(self, bases: Bases, partners: Partners, random: np.random.Generator) -> None:
        pass

    def update(self, steps: int, spent: float) -> None:
        self.optimisers[0].step()


class FastRecipe:
    """Muon on the convolutions, bf16, batches of mutated sequences, and a rate that ends at 0."""

    decoder = "rowcol"
    learning_rate = 0.002
    epochs = 10

    augment = staticmethod(mutate)

    def __init__(self, network: RFold, learning_rate: float) -> None:
        self.network, self.peak_rate = network, learning_rate
        self.dtype = fast_dtype(network.device)
        # The first convolution reads features of unlike scales, which Adam handles better.
        _, *kernels = (weight for weight in network.unet.parameters() if weight.dim() == 4)
        taken = set(kernels)
        others = [weight for weight in network.parameters() if weight not in taken]
        self.optimisers = [
            torch.optim.Adam(others, learning_rate, fused=True),
            Muon(kernels, learning_rate, _WEIGHT_DECAY, self.dtype),
        ]

    def batches(
        self, lengths: NDArray[np.int64], epoch: int, random: np.random.Generator, cells: int
    ) -> list[list[int]]:
        batches = short_first_batches(lengths, epoch, random, cells)
        if self.network.device.type == "cpu":
            return batches
        # Each shape costs a GPU a plan and a graph, so repeats fill up each size's last batch.
        counts = (max(1, cells // padded_size(int(lengths[batch[0]])) ** 2) for batch in batches)
        return [(batch * count)[:count] for batch, count in zip(batches, counts, strict=True)]

    def update(self, steps: int, spent: float) -> None:
        """`spent` is the share of the budget that is gone."""
        warm_up = max((steps + 1) / _WARM_UP_STEPS, spent / _WARM_UP_SHARE)
        rate = self.peak_rate * min(warm_up, 1, (1 - spent) / _DECAYING_SHARE)
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()


RECIPES: dict[str, type[FastRecipe | PaperRecipe]] = {"fast": FastRecipe, "paper": PaperRecipe}
