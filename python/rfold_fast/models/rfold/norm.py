"""The norm and ReLU that follow every convolution, fused on the CPU and on a GPU."""

from __future__ import annotations

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from rfold_fast import _unet, cuda
from rfold_fast.ops.tensor_kernels import place_of

EPSILON = 1e-5
_HAS_CUDA = cuda.is_built()


class NormRelu(nn.Module):
    """Normalises each channel of each sequence by itself, so a batch's company has no effect."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, maps: Tensor) -> Tensor:
        """May overwrite `maps` when no gradient is being recorded."""
        if not self._can_fuse(maps):
            normalised = F.instance_norm(maps, weight=self.weight, bias=self.bias, eps=EPSILON)
            return F.relu(normalised, inplace=True)
        maps = maps.contiguous(memory_format=torch.channels_last)
        if torch.is_grad_enabled():
            output: Tensor = _Fused.apply(maps, self.weight, self.bias)
            return output
        return _forward(maps, self.weight, self.bias, overwrite=True)[0]

    def _can_fuse(self, maps: Tensor) -> bool:
        return (
            (maps.is_cpu or (maps.is_cuda and _HAS_CUDA))
            and maps.dtype in (torch.float32, torch.bfloat16)
            and self.weight.device == maps.device
            and self.weight.dtype == torch.float32
            and maps.shape[1] == len(self.weight)
            and maps.shape[1] % _unet.CHANNEL_BLOCK == 0
            and not torch.compiler.is_compiling()
            and not torch.jit.is_tracing()  # type: ignore[attr-defined]
        )


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        output, statistics = _forward(maps, weight, bias, overwrite=False)
        ctx.save_for_backward(maps, weight, bias, statistics)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        maps, weight, bias, statistics = ctx.saved_tensors
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        output = torch.empty_like(maps)
        if _on_device(maps):
            by_image = torch.empty_like(statistics)
            _queue(maps, _aligned(gradient), output, weight, bias, statistics, by_image)
            return output, *by_image.sum(1)
        affine_gradients = _unet.norm_relu_backward(
            _pixels(maps),
            _pixels(gradient),
            _pixels(output),
            weight.numpy(force=True),
            bias.numpy(force=True),
            statistics.numpy(),
            torch.get_num_threads(),
        )
        return output, *torch.from_numpy(affine_gradients)


def _forward(maps: Tensor, weight: Tensor, bias: Tensor, overwrite: bool) -> tuple[Tensor, Tensor]:
    """The output, and the statistics that the backward pass needs."""
    if _on_device(maps):
        output, statistics = torch.empty_like(maps), weight.new_empty(2, *maps.shape[:2])
        _queue(maps, None, output, weight, bias, statistics, None)
        return output, statistics
    output = maps if overwrite else torch.empty_like(maps)
    affine = weight.numpy(force=True), bias.numpy(force=True)
    found = _unet.norm_relu(
        _pixels(maps), _pixels(output), *affine, EPSILON, torch.get_num_threads()
    )
    return output, torch.from_numpy(found)


def _on_device(maps: Tensor) -> bool:
    return maps.is_cuda


def _aligned(maps: Tensor) -> Tensor:
    return maps.clone() if maps.data_ptr() % 16 else maps


def _queue(maps: Tensor, *others: Tensor | None) -> None:
    """The tensors follow the fields of csrc/unet/cuda.h."""
    images, channels, height, width = maps.shape
    layout = images, height * width, channels, int(maps.dtype == torch.bfloat16)
    maps = _aligned(maps)
    buffers = tuple(0 if each is None else each.data_ptr() for each in (maps, *others))
    cuda.kernels().norm_relu(layout, EPSILON, buffers, place_of(maps))


def _pixels(maps: Tensor) -> NDArray[Any]:
    """A (B, H, W, C) view. NumPy has no bf16, so that travels as int16."""
    maps = maps.detach().permute(0, 2, 3, 1)
    return (maps.view(torch.int16) if maps.dtype == torch.bfloat16 else maps).numpy()
