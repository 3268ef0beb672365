"""From symmetric scores to pairs, each way with the loss that trains a network for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from rfold_fast import ops
from rfold_fast.brackets import Pair

_E2E_OFFSET = math.log(9)
_E2E_ITERATIONS = 100
_E2E_STEP, _E2E_MULTIPLIER_STEP, _E2E_DECAY = 0.01, 0.1, 0.99
_E2E_SPARSITY = 1.6
_PAIRED_CELL_WEIGHT = 300.0


@dataclass(frozen=True)
class RowCol:
    """Row-Col Softmax to train, and Row-Col Argmax to decode: always a valid structure."""

    masked: Literal["exclude", "zero", "keep"]
    """What the softmax does with forbidden cells."""
    threshold: float = 0.0
    thresholds: tuple[float, ...] = (0.0,)
    """Those that validation chooses from."""

    @property
    def calibrated(self) -> bool:
        """Whether a row of the softmax is a distribution over one base's states."""
        return self.masked == "exclude"

    def probabilities(self, scores: Tensor, bases: Tensor) -> Tensor:
        return ops.row_col_softmax(scores, bases, masked=self.masked, symmetrize="none")

    def loss(self, scores: Tensor, bases: Tensor, partners: Tensor) -> Tensor:
        if self.masked == "exclude":
            return ops.row_col_cross_entropy(scores, bases, partners, symmetrize="none")
        errors = self.probabilities(scores, bases) - _contacts(partners)
        real = bases != ops.PADDING
        cells = real[:, :, None] & real[:, None]
        return (errors.square() * cells).sum() / cells.sum()

    def ranked(self, scores: Tensor, bases: Tensor) -> Tensor:
        """What the argmax is taken of: in the paper, the scores themselves."""
        return scores if self.masked == "zero" else self.probabilities(scores, bases)

    def choose(self, ranked: Tensor, bases: Tensor, threshold: float) -> Tensor:
        """Each base's partner, or -1."""
        order: Literal["after", "before"] = "after" if self.masked == "keep" else "before"
        return ops.row_col_argmax(ranked, bases, threshold=threshold, symmetrize="none", mask=order)

    def decode(self, scores: Tensor, bases: Tensor, thresholds: Sequence[float]) -> list[Tensor]:
        ranked = self.ranked(scores, bases)
        return [self.choose(ranked, bases, threshold) for threshold in thresholds]

    @staticmethod
    def pairs(decoded: Tensor) -> list[list[Pair]]:
        return [[(i, j) for i, j in enumerate(row) if i < j] for row in decoded.tolist()]


@dataclass(frozen=True)
class CellWise:
    """RFold-S and, if `optimised`, RFold-E. Either can give a base two partners."""

    optimised: bool
    threshold: float = 0.5
    thresholds: tuple[float, ...] = (0.5,)

    def loss(self, scores: Tensor, bases: Tensor, partners: Tensor) -> Tensor:
        weight = scores.new_full((), _PAIRED_CELL_WEIGHT)
        return F.binary_cross_entropy_with_logits(scores, _contacts(partners), pos_weight=weight)

    def decode(self, scores: Tensor, bases: Tensor, thresholds: Sequence[float]) -> list[Tensor]:
        contacts = _optimise(scores, bases) if self.optimised else scores.sigmoid()
        real = (bases != ops.PADDING)[:, None]
        return [(contacts > threshold).triu(1) & real for threshold in thresholds]

    @staticmethod
    def pairs(decoded: Tensor) -> list[list[Pair]]:
        return [[(i, j) for i, j in cells.nonzero().tolist()] for cells in decoded]


DECODERS: dict[str, RowCol | CellWise] = {
    "rowcol": RowCol("exclude", 0.2, (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5)),
    "paper": RowCol("zero"),
    "release": RowCol("keep"),
    "e2efold": CellWise(optimised=True),
    "sigmoid": CellWise(optimised=False),
}


def allowed_cells(bases: Tensor) -> Tensor:
    """The paper's constraint mask: what a softmax of zeros leaves of each row, off the diagonal."""
    size = bases.shape[1]
    zeros = torch.zeros(len(bases), size, size, device=bases.device)
    allowed = ops.row_col_softmax(zeros, bases, masked="exclude") > 0
    allowed.diagonal(dim1=1, dim2=2).fill_(False)
    return allowed


def _contacts(partners: Tensor) -> Tensor:
    return (partners[..., None] == torch.arange(partners.shape[1], device=partners.device)).float()


def _optimise(scores: Tensor, bases: Tensor) -> Tensor:
    """Equations 3 to 5 of the paper, by E2Efold's proximal primal-dual steps."""
    allowed = allowed_cells(bases)
    gains = scores - _E2E_OFFSET
    root = scores.sigmoid() * (gains > 0)

    def contacts() -> Tensor:
        # The updates keep `root` symmetric, so its square needs no symmetrising.
        return root.square() * allowed

    excess = multipliers = F.relu(contacts().sum(2) - 1)
    for iteration in range(_E2E_ITERATIONS):
        decay = _E2E_DECAY**iteration
        penalty = multipliers * (excess > 0)
        gradient = root * allowed * (gains - penalty[:, :, None] - penalty[:, None])
        root = (root + _E2E_STEP * decay * (gradient - _E2E_SPARSITY)).clamp(0, 1)
        excess = F.relu(contacts().sum(2) - 1)
        multipliers = multipliers + _E2E_MULTIPLIER_STEP * decay * excess
    return contacts()
