"""Allocates the outputs and starts the kernels, for torch tensors on the CPU or on CUDA."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor

from rfold_fast import cuda
from rfold_fast.errors import InputError
from rfold_fast.ops import calls
from rfold_fast.ops.calls import Settings

Place = tuple[int, int, Callable[[int], Tensor]]
"""Where a CUDA kernel is queued: a device, its current stream, and an allocator of bytes there."""

DTYPES = {
    torch.float32: calls.FLOAT32,
    torch.float64: calls.FLOAT64,
    torch.float16: calls.FLOAT16,
    torch.bfloat16: calls.BFLOAT16,
}


def argmax(scores: Tensor, bases: Tensor, settings: Settings) -> Tensor:
    partners = empty_partners(scores)
    _run(calls.ARGMAX, settings, _readable(scores), bases, partners)
    return partners


def forward(
    scores: Tensor, bases: Tensor, targets: Tensor | None, settings: Settings
) -> tuple[Tensor, Tensor]:
    """The softmax, or with `targets` its cross-entropy; and the norms that `backward` needs."""
    readable = _readable(scores)
    out, norms = empty_forward(readable, targets, settings[0])
    operation = calls.SOFTMAX if targets is None else calls.CROSS_ENTROPY
    _run(operation, settings, readable, bases, out, norms, targets)
    return _like(scores, out) if targets is None else out, norms


def backward(
    upstream: Tensor,
    norms: Tensor,
    scores: Tensor,
    bases: Tensor,
    targets: Tensor | None,
    settings: Settings,
) -> Tensor:
    readable = _readable(scores)
    gradient = torch.empty_like(readable, memory_format=torch.contiguous_format)
    if targets is None:
        operation, dtype = calls.SOFTMAX_BACKWARD, readable.dtype
    else:
        operation, dtype = calls.CROSS_ENTROPY_BACKWARD, norms.dtype
    # Autograd may hand on zeros that have no memory.
    if upstream.dtype != dtype or upstream.is_neg() or not upstream.data_ptr():
        upstream = upstream.clone().to(dtype)
    _run(operation, settings, readable, bases, gradient, norms, targets, upstream.contiguous())
    return _like(scores, gradient)


# Torch parses a plain tuple, given by keyword, in half the time.
def empty_partners(scores: Tensor) -> Tensor:
    return scores.new_empty(size=tuple(scores.shape)[:-1], dtype=torch.int32)


def empty_forward(scores: Tensor, targets: Tensor | None, symmetry: int) -> tuple[Tensor, Tensor]:
    shape = tuple(scores.shape)
    real = torch.float64 if scores.dtype == torch.float64 else torch.float32
    norms = scores.new_empty(size=calls.norms_shape(shape, symmetry), dtype=real)
    if targets is None:
        return torch.empty_like(scores, memory_format=torch.contiguous_format), norms
    return scores.new_empty(size=shape[:-1], dtype=real), norms


def _on_device(scores: Tensor) -> bool:
    if scores.is_cpu:
        return False
    if not scores.is_cuda:
        raise InputError(f"scores must be on the CPU or a CUDA device, not on '{scores.device}'")
    return True


def _readable(scores: Tensor) -> Tensor:
    """`scores` itself if the kernels can read it where it lies, or else a copy."""
    if _on_device(scores):
        if scores.dtype == torch.float64:
            raise InputError("scores on a CUDA device must be float32, bfloat16 or float16")
    elif scores.itemsize == 2:
        scores = scores.float()
    if scores.stride()[-1] == 1 and not scores.is_neg():
        return scores
    return scores.clone(memory_format=torch.contiguous_format)


def _like(scores: Tensor, result: Tensor) -> Tensor:
    return result if result.dtype == scores.dtype else result.to(scores.dtype)


def _run(
    operation: int,
    settings: Settings,
    scores: Tensor,
    bases: Tensor,
    out: Tensor,
    norms: Tensor | None = None,
    targets: Tensor | None = None,
    upstream: Tensor | None = None,
) -> None:
    shape, strides = scores.shape, scores.stride()
    batch = shape[0] if len(shape) == 3 else 1
    layout = DTYPES[scores.dtype], batch, shape[-1], bases.shape[-1], strides[0], strides[-2]
    buffers = (
        scores.data_ptr(),
        bases.data_ptr(),
        0 if targets is None else targets.data_ptr(),
        0 if upstream is None else upstream.data_ptr(),
        0 if norms is None else norms.data_ptr(),
        out.data_ptr(),
    )
    if _on_device(scores):
        cuda.kernels().row_col(operation, settings, layout, buffers, place_of(scores))
    else:
        calls.run_on_cpu(operation, settings, layout, buffers, torch.get_num_threads)


def place_of(tensor: Tensor) -> Place:
    index = tensor.get_device()
    # As Triton does: the public `current_stream` takes longer than a short sequence's kernel.
    return index, torch._C._cuda_getCurrentRawStream(index), _allocator(index)


@cache
def _allocator(index: int) -> Callable[[int], Tensor]:
    return partial(torch.empty, dtype=torch.uint8, device=torch.device("cuda", index))
