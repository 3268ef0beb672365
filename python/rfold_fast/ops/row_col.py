"""The public operators: they check the options, and hand on to NumPy's or torch's side."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rfold_fast.errors import InputError
from rfold_fast.ops import arrays
from rfold_fast.ops.batches import PADDING
from rfold_fast.ops.calls import MASK_ORDERS, MASKINGS, PAIR_TYPES, choose, make_settings

if TYPE_CHECKING:
    from torch import Tensor

Scores = TypeVar("Scores", NDArray[Any], "Tensor")
Sequences = str | Sequence[str | ArrayLike] | ArrayLike
Symmetrize = Literal["product", "mean", "none"]

_REDUCTIONS = {"none": 0, "sum": 1, "mean": 2}


def row_col_argmax(
    scores: Scores,
    sequences: Sequences,
    *,
    threshold: float = 0.0,
    mask: Literal["before", "after"] = "before",
    symmetrize: Symmetrize = "product",
    min_loop: int = 3,
    pair_types: Iterable[str] = PAIR_TYPES,
) -> Scores:
    """Each base's partner or -1, as int32: two bases pair if each is the other's best.

    The result is always a valid structure, but not the matching of greatest total score. Ties go
    to the lowest index, and NaN never wins.

    Args:
        scores: (L, L) or (B, L, L) floats, as a NumPy array or a torch tensor.
        sequences: A string or encoded bases for each matrix. The rest of a matrix is padding.
        threshold: A pair's symmetrised score must be above this.
        mask: "before" finds the best among allowed cells, as in the paper. "after" finds it among
            all cells, padding too, and then drops forbidden pairs, as the released network does.
        symmetrize: "product" is `H * H.T`, and "mean" is `(H + H.T) / 2`. With "none", both cells
            of a pair must be the best of their row and of their column.
        min_loop: The fewest bases between two partners.
        pair_types: The bases that may pair, in either order.
    """
    masking = choose("mask", mask, MASK_ORDERS)
    settings = make_settings(symmetrize, masking, min_loop, pair_types, threshold)
    partners: Scores = _backend(scores).argmax(scores, sequences, settings)
    return partners


def row_col_softmax(
    scores: Scores,
    sequences: Sequences,
    *,
    masked: Literal["zero", "exclude", "keep"] = "zero",
    symmetrize: Symmetrize = "product",
    min_loop: int = 3,
    pair_types: Iterable[str] = PAIR_TYPES,
) -> Scores:
    """The mean of the softmaxes of the rows and of the columns, in the shape and type of `scores`.

    Args:
        masked: What becomes of forbidden cells. "zero" gives them the score 0, as in the paper.
            "exclude" leaves them out, and keeps the diagonal, which stands for "unpaired". Both
            leave padding out. "keep" masks nothing, not even padding, as the released network does.

    The other arguments are those of `row_col_argmax`.
    """
    settings = make_settings(symmetrize, choose("masked", masked, MASKINGS), min_loop, pair_types)
    probabilities: Scores = _backend(scores).softmax(scores, sequences, settings)
    return probabilities


def row_col_cross_entropy(
    scores: Scores,
    sequences: Sequences,
    partners: Sequence[ArrayLike] | ArrayLike,
    *,
    reduction: Literal["mean", "sum", "none"] = "mean",
    symmetrize: Symmetrize = "product",
    min_loop: int = 3,
    pair_types: Iterable[str] = PAIR_TYPES,
) -> Scores:
    """The cross-entropy of each base's softmax over its allowed partners and "unpaired".

    This is the loss for `row_col_softmax(masked="exclude")`, whose matrix it never builds.

    Args:
        partners: Each base's true partner, or -1. A pair that is not allowed counts as unpaired.
        reduction: "mean" over all bases of the batch, "sum", or "none" for each base's own loss,
            which is 0 on padding.

    The other arguments are those of `row_col_argmax`.
    """
    choose("reduction", reduction, _REDUCTIONS)
    settings = make_settings(symmetrize, MASKINGS["exclude"], min_loop, pair_types)
    losses, bases = _backend(scores).cross_entropy(scores, sequences, partners, settings)
    loss: Scores = losses if reduction == "none" else losses.sum()
    if reduction == "mean":
        loss = loss / (bases < PADDING).sum(dtype=losses.dtype).clip(min=1)
    return loss


def _backend(scores: object) -> ModuleType:
    if isinstance(scores, np.ndarray):
        return arrays
    if "torch" in sys.modules and isinstance(scores, sys.modules["torch"].Tensor):
        import rfold_fast.ops.tensors as tensors

        return tensors
    raise InputError(f"scores must be a NumPy array or a torch tensor, not {type(scores).__name__}")
