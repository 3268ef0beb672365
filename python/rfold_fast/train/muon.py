"""Muon (Jordan et al. 2024): momentum whose every direction is given the same step size."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import cycle

import torch
from torch import Tensor

from rfold_fast.models.rfold.graphs import Replayer

_MOMENTUM = 0.95
# A quintic that pushes every singular value towards 1 in few iterations.
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_ADAM_STEP_RMS = 0.2
_STREAMS = 6


def orthogonalise(matrix: Tensor) -> Tensor:
    """A wide `matrix` with its singular values moved to about 1."""
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Muon(torch.optim.Optimizer):
    """For convolution kernels, which `torch.optim.Muon` refuses. `lr` is on Adam's scale.

    On a GPU a step is replayed, so gradients and state must stay where the first step found them.
    """

    def __init__(self, kernels: Sequence[Tensor], lr: float, decay: float, dtype: torch.dtype):
        super().__init__(kernels, {"lr": lr, "decay": decay})
        self._dtype, device = dtype, kernels[0].device
        self._replay = Replayer(device)
        # One kernel's products fill little of a card.
        self._streams = [
            torch.cuda.Stream(device) for _ in range(_STREAMS * (device.type == "cuda"))
        ]

    def step(self) -> None:  # type: ignore[override]
        self._replay(self._update_all, [torch.tensor(self.param_groups[0]["lr"])])

    @torch.no_grad()
    def _update_all(self, rate: Tensor) -> None:
        (group,) = self.param_groups
        kept = 1 - rate * group["decay"]
        for stream in self._streams:
            stream.wait_stream(torch.cuda.current_stream(rate.device))
        for kernel, side in zip(group["params"], cycle(self._streams or [None]), strict=False):
            with torch.cuda.stream(side) if side else nullcontext():
                self._update(kernel, rate, kept)
        for stream in self._streams:
            torch.cuda.current_stream(rate.device).wait_stream(stream)

    def _update(self, kernel: Tensor, rate: Tensor, kept: Tensor) -> None:
        assert kernel.grad is not None
        state = self.state[kernel]
        if not state:
            state["momentum"] = torch.zeros_like(kernel)
        momentum = state["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM)
        # Kernels are stored channels-last, so this order needs no copy.
        ahead = kernel.grad.lerp_(momentum, _MOMENTUM).permute(0, 2, 3, 1)
        update = orthogonalise(ahead.flatten(1).to(self._dtype))
        size = _ADAM_STEP_RMS * max(update.shape) ** 0.5
        kernel.mul_(kept).permute(0, 2, 3, 1).addcmul_(update.view(ahead.shape), rate, value=-size)
