"""The operators on NumPy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rfold_fast.errors import InputError
from rfold_fast.ops import calls
from rfold_fast.ops.batches import as_bases, as_partners
from rfold_fast.ops.calls import Settings
from rfold_fast.resources import thread_count

Array = NDArray[Any]
_DTYPES = {np.dtype(np.float32): calls.FLOAT32, np.dtype(np.float64): calls.FLOAT64}


def argmax(scores: Array, sequences: Any, settings: Settings) -> Array:
    scores = _readable(scores)
    partners = np.empty(scores.shape[:-1], np.int32)
    _run(calls.ARGMAX, settings, scores, as_bases(sequences), 0, 0, partners)
    return partners


def softmax(scores: Array, sequences: Any, settings: Settings) -> Array:
    wide = _readable(scores)
    out = np.empty(wide.shape, wide.dtype)
    _run(calls.SOFTMAX, settings, wide, as_bases(sequences), 0, _norms(wide, settings), out)
    return out.astype(scores.dtype, copy=False)


def cross_entropy(
    scores: Array, sequences: Any, partners: Any, settings: Settings
) -> tuple[Array, Array]:
    """Each base's loss, and the bases."""
    scores, bases, partners = _readable(scores), as_bases(sequences), as_partners(partners)
    batch, size = calls.count_matrices(scores.shape), scores.shape[-1]
    width = calls.check_rows("partners", partners.shape, batch, size)
    targets = np.full((batch, size), -1, np.int32)
    targets[:, :width] = partners
    losses = np.empty(scores.shape[:-1], scores.dtype)
    _run(calls.CROSS_ENTROPY, settings, scores, bases, targets, _norms(scores, settings), losses)
    return losses, bases


def _readable(scores: Array) -> Array:
    """`scores` itself if the kernels can read it where it lies, or else a copy."""
    calls.count_matrices(scores.shape)
    if scores.dtype in _DTYPES:
        in_place = scores.strides[-1] == scores.itemsize and scores.flags.aligned
        return scores if in_place else scores.copy()
    if scores.dtype.kind != "f" or scores.itemsize > 8:
        raise InputError(f"scores must be float16, float32 or float64, not {scores.dtype}")
    return scores.astype(np.float64 if scores.itemsize == 8 else np.float32, order="C")


def _norms(scores: Array, settings: Settings) -> Array:
    return np.empty(calls.norms_shape(scores.shape, settings[0]), scores.dtype)


def _run(
    operation: int,
    settings: Settings,
    scores: Array,
    bases: Array,
    targets: Array | int,
    norms: Array | int,
    out: Array,
) -> None:
    shape, strides, step = scores.shape, scores.strides, scores.itemsize
    batch = shape[0] if len(shape) == 3 else 1
    width = calls.check_rows("sequences", bases.shape, batch, shape[-1])
    layout = _DTYPES[scores.dtype], batch, shape[-1], width, strides[0] // step, strides[-2] // step
    buffers = scores, bases, targets, 0, norms, out
    calls.run_on_cpu(operation, settings, layout, buffers, thread_count)
