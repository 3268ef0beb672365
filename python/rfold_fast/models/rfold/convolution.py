"""The U-Net's two convolutions: 3×3, and transposed 4×4 with stride 2."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from rfold_fast import _unet

_ONE, _TWO, _ZERO = [1, 1], [2, 2], [0, 0]


def convolve(maps: Tensor, kernel: Tensor, transposed: bool) -> Tensor:
    if transposed:
        return F.conv_transpose2d(maps, kernel, stride=2, padding=1)
    return F.conv2d(maps, kernel, padding=1)


def prepare(
    kernel: Tensor, transposed: bool, dtype: torch.dtype, side: int
) -> Callable[[Tensor], Tensor]:
    """`convolve` with a fixed kernel.

    oneDNN rearranges a plain kernel at every call, a third of the time on short sequences. These
    are the operators with which torch.compile avoids that. Any other `side` still works.
    """
    kernel = kernel.to(dtype, memory_format=torch.channels_last)
    if kernel.is_cuda and torch.backends.cudnn.is_available():
        # One group, no search (it gains nothing), repeatable, and no TF32 in place of fp32.
        rest = 1, False, True, False
        if transposed:
            return lambda maps: torch.cudnn_convolution_transpose(
                maps.to(dtype), kernel, _ONE, _ZERO, _TWO, _ONE, *rest
            )
        return lambda maps: torch.cudnn_convolution(maps.to(dtype), kernel, _ONE, _ONE, _ONE, *rest)
    if not (kernel.is_cpu and _unet.has_bf16() and torch.backends.mkldnn.is_available()):
        return lambda maps: convolve(maps.to(dtype), kernel, transposed)
    onednn = torch.ops.mkldnn
    if transposed:
        pack, run = (
            onednn._reorder_convolution_transpose_weight,
            onednn._convolution_transpose_pointwise.default,
        )
        # Padding, output padding, stride, dilation and groups.
        geometry: tuple[object, ...] = (_ONE, _ZERO, _TWO, _ONE, 1)
    else:
        pack, run = onednn._reorder_convolution_weight, onednn._convolution_pointwise.default
        geometry = (_ONE, _ONE, _ONE, 1)
    packed = pack(kernel, *geometry, [1, kernel.shape[0 if transposed else 1], side, side])
    return lambda maps: run(maps.to(dtype), packed, None, *geometry, "none", [], "")
