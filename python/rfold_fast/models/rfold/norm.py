"""The norm and ReLU that follow every convolution, fused into one kernel on the CPU."""

from __future__ import annotations

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from rfold_fast import _unet

EPSILON = 1e-5


class NormRelu(nn.Module):
    """Normalises each channel of each sequence by itself, so a batch's company has no effect."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, maps: Tensor) -> Tensor:
        """Overwrites `maps` when no gradient is being recorded."""
        if not self._can_fuse(maps):
            normalised = F.instance_norm(maps, weight=self.weight, bias=self.bias, eps=EPSILON)
            return F.relu(normalised, inplace=True)
        maps = maps.contiguous(memory_format=torch.channels_last)
        if torch.is_grad_enabled():
            output: Tensor = _Fused.apply(maps, self.weight, self.bias)
            return output
        _run_forward(maps, maps, self.weight, self.bias)
        return maps

    def _can_fuse(self, maps: Tensor) -> bool:
        return (
            maps.is_cpu
            and maps.dtype in (torch.float32, torch.bfloat16)
            and self.weight.dtype == torch.float32
            and maps.shape[1] % _unet.CHANNEL_BLOCK == 0
            and not torch.compiler.is_compiling()
            and not torch.jit.is_tracing()  # type: ignore[attr-defined]
        )


def _pixels(maps: Tensor) -> NDArray[Any]:
    """A (B, H, W, C) view. NumPy has no bf16, so that travels as int16."""
    maps = maps.detach().permute(0, 2, 3, 1)
    return (maps.view(torch.int16) if maps.dtype == torch.bfloat16 else maps).numpy()


def _run_forward(maps: Tensor, output: Tensor, weight: Tensor, bias: Tensor) -> NDArray[Any]:
    return _unet.norm_relu(
        _pixels(maps),
        _pixels(output),
        weight.numpy(force=True),
        bias.numpy(force=True),
        EPSILON,
        torch.get_num_threads(),
    )


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        output = torch.empty_like(maps)
        ctx.statistics = _run_forward(maps, output, weight, bias)
        ctx.save_for_backward(maps, weight, bias)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        maps, weight, bias = ctx.saved_tensors
        output = torch.empty_like(maps)
        affine_gradients = _unet.norm_relu_backward(
            _pixels(maps),
            _pixels(gradient.contiguous(memory_format=torch.channels_last)),
            _pixels(output),
            weight.numpy(force=True),
            bias.numpy(force=True),
            ctx.statistics,
            torch.get_num_threads(),
        )
        return output, *torch.from_numpy(affine_gradients)
