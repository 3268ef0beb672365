"""The ways to turn (B, L) encoded bases into the U-Net's (B, C, L, L) channels-last input."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rfold_fast.alphabet import BASES, OTHER

POSITIONS = 3000
_HIDDEN = 128
_PAIR_STRENGTHS = {"GC": 3.0, "AU": 2.0, "GU": 0.8}
# A pair further along a run than this weighs less than fp32 resolves.
_RUN_STEPS = 6


class Seq2map(nn.Module):
    """The paper's input: one channel of gated attention between the bases."""

    channels = 1

    def __init__(self) -> None:
        super().__init__()
        self.bases = nn.Embedding(len(BASES), _HIDDEN)
        self.positions = nn.Embedding(POSITIONS, _HIDDEN)
        self.norm = nn.LayerNorm(_HIDDEN)
        self.linear = nn.Linear(_HIDDEN, _HIDDEN)
        # These start the map near 1. Small scales would bury it under the first norm's epsilon.
        self.scale = nn.Parameter(torch.empty(2, _HIDDEN).normal_(1.5, 0.3))
        self.offset = nn.Parameter(torch.zeros(2, _HIDDEN))
        nn.init.normal_(self.linear.weight, std=_HIDDEN**-0.5)
        # Positions that training never reaches then add no noise.
        nn.init.zeros_(self.positions.weight)

    def attention(self, bases: Tensor) -> Tensor:
        """ReLU(q kᵀ / L)², before the gate. Padding and ambiguous bases read as A."""
        size = bases.shape[1]
        # As a product, since a look-up's gradient is slow to gather into four rows on a GPU.
        looked_up = _one_hot(torch.where(bases < OTHER, bases, 0)) @ self.bases.weight
        embedded = looked_up * math.sqrt(_HIDDEN) + self.positions.weight[:size]
        hidden = F.silu(self.linear(self.norm(embedded)))
        query, key = hidden * self.scale[:, None, None] + self.offset[:, None, None]
        return F.relu((query / size) @ key.mT).square()

    def forward(self, bases: Tensor) -> Tensor:
        return stack_channels(F.silu(self.attention(bases))[..., None])


class OuterConcatenation(nn.Module):
    """RFold-SS: the one-hot codes of a cell's two bases."""

    channels = 8

    def forward(self, bases: Tensor) -> Tensor:
        codes = _one_hot(bases)
        return stack_channels(*torch.broadcast_tensors(codes[:, :, None], codes[:, None]))


class UFoldFeatures(nn.Module):
    """RFold-U: a cell's pair type, and the strength of the run of possible pairs through it."""

    channels = 17

    def forward(self, bases: Tensor) -> Tensor:
        types = pair_types(bases)
        strengths = torch.zeros_like(types[..., 0])
        for pair, strength in _PAIR_STRENGTHS.items():
            a, b = map(BASES.index, pair)
            strengths += strength * (types[..., 4 * a + b] + types[..., 4 * b + a])
        size = bases.shape[1]
        padded = F.pad(strengths, (_RUN_STEPS,) * 4)
        runs = strengths.clone()
        for direction in (1, -1):
            unbroken = strengths > 0
            for step in range(1, _RUN_STEPS + 1):
                row, column = _RUN_STEPS + direction * step, _RUN_STEPS - direction * step
                along = padded[:, row : row + size, column : column + size]
                unbroken &= along > 0
                runs += math.exp(-step * step / 2) * along * unbroken
        return stack_channels(types, runs[..., None])


def pair_types(bases: Tensor) -> Tensor:
    """(B, L, L, 16): the outer products of the one-hot bases."""
    codes = _one_hot(bases)
    return (codes[:, :, None, :, None] * codes[:, None, :, None, :]).flatten(3)


def stack_channels(*parts: Tensor) -> Tensor:
    """(B, L, L, C) parts as one channels-last (B, C, L, L) map."""
    return torch.cat(parts, 3).permute(0, 3, 1, 2)


def _one_hot(bases: Tensor) -> Tensor:
    return (bases[..., None] == torch.arange(len(BASES), device=bases.device)).float()
