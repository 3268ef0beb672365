"""The RFold network."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rfold_fast import ops
from rfold_fast.errors import InputError
from rfold_fast.models.rfold.inputs import POSITIONS, OuterConcatenation, Seq2map, UFoldFeatures
from rfold_fast.models.rfold.prior import EnsembleFeatures
from rfold_fast.models.rfold.unet import STRIDE, UNet

INPUTS = {
    "seq2map": Seq2map,
    "ufold": UFoldFeatures,
    "concat": OuterConcatenation,
    "ensemble": EnsembleFeatures,
}
MAX_LENGTH = POSITIONS // STRIDE * STRIDE
FULL_WIDTH = 32
_SMALLEST_SIZE = 80


def padded_size(length: int) -> int:
    return max(_SMALLEST_SIZE, -(-length // STRIDE) * STRIDE)


def pad_batch(sequences: Sequence[str | NDArray[np.uint8]]) -> Tensor:
    """Strings or encoded bases as the network's (B, L) input.

    The network sees the padding, so batch only sequences of one `padded_size`.
    """
    return torch.from_numpy(ops.encode_batch(sequences, padded_size(max(map(len, sequences)))))


class RFold(nn.Module):
    """Maps `pad_batch`'s bases to symmetric (B, L, L) fp32 pair scores.

    `width` is the first level's channel count, and `inputs` names one of `INPUTS`.
    """

    def __init__(self, width: int = FULL_WIDTH, inputs: str = "seq2map") -> None:
        super().__init__()
        if inputs not in INPUTS:
            raise InputError(f"inputs must be one of {', '.join(INPUTS)}, not '{inputs}'")
        self.width, self.input_kind = width, inputs
        self.inputs = INPUTS[inputs]()
        self.unet = UNet(self.inputs.channels, width)
        self.readout = nn.Linear(width, 1)
        if inputs == "ensemble":
            # Training then starts from the ensemble's own answers.
            nn.init.zeros_(self.readout.weight)
        # Around H = 1 the product H ⊙ Hᵀ is nearly linear; around 0 it has no gradient.
        nn.init.constant_(self.readout.bias, inputs != "ensemble")
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return self.readout.weight.device

    def frozen(self, dtype: torch.dtype) -> RFold:
        """A copy for prediction alone, on this device, under autocast to `dtype`."""
        frozen = copy.deepcopy(self).requires_grad_(False)
        frozen.unet.freeze(dtype, _SMALLEST_SIZE)
        return frozen

    def weakened(self, strength: float) -> RFold:
        """A copy whose correction to the ensemble is `strength` times this one's."""
        weakened = copy.deepcopy(self)
        with torch.no_grad():
            for weight in weakened.readout.parameters():
                weight.mul_(strength)
        return weakened

    def arguments(self, bases: Tensor) -> list[Tensor]:
        """For `forward`, with the CPU's share of the work done: the rest never waits for a GPU."""
        if isinstance(self.inputs, EnsembleFeatures):
            return [bases, self.inputs.probabilities(bases)]
        return [bases]

    def forward(self, bases: Tensor, *prior: Tensor) -> Tensor:
        with torch.autocast(bases.device.type, enabled=False):
            maps = self.inputs(bases, *prior)
        return self.score_maps(maps)

    def score_maps(self, maps: Tensor) -> Tensor:
        raw: Tensor = self.readout(self.unet(maps).permute(0, 2, 3, 1))[..., 0].float()
        if isinstance(self.inputs, EnsembleFeatures):
            return self.inputs.log_probabilities(maps) + (raw + raw.mT) / 2
        return raw * raw.mT
