"""RFold's U-Net."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rfold_fast.models.rfold.convolution import convolve, prepare
from rfold_fast.models.rfold.norm import NormRelu

LEVELS = 5
STRIDE = 2 ** (LEVELS - 1)
"""A map's side must be a multiple of this."""


class Unit(nn.Module):
    """A 3×3 convolution, a norm and a ReLU."""

    transposed = False
    prepared: Callable[[Tensor], Tensor] | None = None
    """For prediction: the convolution, with its kernel made ready once."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        # The norm would cancel a bias.
        self.conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.norm = NormRelu(outputs)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"prepared": None}

    def kernel(self) -> Tensor:
        return self.conv.weight

    def forward(self, maps: Tensor) -> Tensor:
        if self.prepared is not None:
            return self.norm.forward(self.prepared(maps))
        return self.norm.forward(convolve(maps, self.kernel(), self.transposed))


class UpUnit(Unit):
    """A nearest ×2 upsample and a `Unit`, as one transposed convolution: 4/9 of the work."""

    transposed = True

    def kernel(self) -> Tensor:
        # Neighbouring taps read the same small pixel, so the 4×4 kernel sums them.
        taps = F.pad(self.conv.weight.flip(2, 3).transpose(0, 1), (1, 1, 1, 1))
        rows = taps[:, :, 1:] + taps[:, :, :-1]
        return rows[..., 1:] + rows[..., :-1]


class UNet(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.width = width
        widths = [width << level for level in range(LEVELS)]
        self.down = nn.ModuleList(
            nn.Sequential(Unit(a, b), Unit(b, b)) for a, b in pairwise([inputs, *widths])
        )
        self.up = nn.ModuleList(UpUnit(2 * b, b) for b in widths[-2::-1])
        self.merge = nn.ModuleList(
            nn.Sequential(Unit(2 * b, b), Unit(b, b)) for b in widths[-2::-1]
        )

    def freeze(self, dtype: torch.dtype, side: int) -> None:
        """Ready the kernels for prediction alone, fastest on maps of this `side`."""
        for unit in self.modules():
            if isinstance(unit, Unit):
                level = (unit.conv.out_channels // self.width).bit_length() - 1 + unit.transposed
                unit.prepared = prepare(unit.kernel(), unit.transposed, dtype, side >> level)

    def forward(self, maps: Tensor) -> Tensor:
        skips = []
        for level, block in enumerate(self.down):
            maps = block(_max_pool(maps) if level else maps)
            skips.append(maps)
        skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            maps = merge(torch.cat([up(maps), skips.pop()], 1))
        return maps


def _max_pool(maps: Tensor) -> Tensor:
    if maps.requires_grad:
        return F.max_pool2d(maps, 2)
    # max_pool2d always records where each maximum was, which is most of its time.
    rows = torch.maximum(maps[:, :, ::2], maps[:, :, 1::2])
    return torch.maximum(rows[..., ::2], rows[..., 1::2])
