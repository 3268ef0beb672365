"""RFold's U-Net."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rfold_fast.models.rfold.norm import NormRelu

LEVELS = 5
STRIDE = 2 ** (LEVELS - 1)
"""A map's side must be a multiple of this."""


class Unit(nn.Module):
    """A 3×3 convolution, a norm and a ReLU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        # The norm would cancel a bias.
        self.conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.norm = NormRelu(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        return self.norm.forward(self.conv(maps))

    def freeze(self, dtype: torch.dtype) -> None:
        """Do once what each call would do to the kernel. It can then no longer be trained."""
        self.conv.to(dtype)


class UpUnit(Unit):
    """A nearest ×2 upsample and a `Unit`, as one transposed convolution: 4/9 of the work."""

    _frozen_kernel: Tensor | None = None

    def _kernel(self) -> Tensor:
        # Neighbouring taps read the same small pixel, so the 4×4 kernel sums them.
        taps = F.pad(self.conv.weight.flip(2, 3).transpose(0, 1), (1, 1, 1, 1))
        rows = taps[:, :, 1:] + taps[:, :, :-1]
        return rows[..., 1:] + rows[..., :-1]

    def forward(self, maps: Tensor) -> Tensor:
        kernel = self._kernel() if self._frozen_kernel is None else self._frozen_kernel
        return self.norm.forward(F.conv_transpose2d(maps, kernel, stride=2, padding=1))

    def freeze(self, dtype: torch.dtype) -> None:
        self._frozen_kernel = self._kernel().to(dtype, memory_format=torch.channels_last)


class UNet(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        widths = [width << level for level in range(LEVELS)]
        self.down = nn.ModuleList(
            nn.Sequential(Unit(a, b), Unit(b, b)) for a, b in pairwise([inputs, *widths])
        )
        self.up = nn.ModuleList(UpUnit(2 * b, b) for b in widths[-2::-1])
        self.merge = nn.ModuleList(
            nn.Sequential(Unit(2 * b, b), Unit(b, b)) for b in widths[-2::-1]
        )

    def forward(self, maps: Tensor) -> Tensor:
        skips = []
        for level, block in enumerate(self.down):
            maps = block(F.max_pool2d(maps, 2) if level else maps)
            skips.append(maps)
        skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            maps = merge(torch.cat([up(maps), skips.pop()], 1))
        return maps
