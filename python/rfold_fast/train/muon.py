"""Muon (Jordan et al. 2024): momentum whose every direction is given the same step size."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.95
# A quintic that pushes every singular value towards 1 in few iterations.
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_ADAM_STEP_RMS = 0.2


def orthogonalise(matrix: Tensor) -> Tensor:
    """A wide `matrix` with its singular values moved to about 1."""
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Muon(torch.optim.Optimizer):
    """For convolution kernels, which `torch.optim.Muon` refuses. `lr` is on Adam's scale."""

    def __init__(self, kernels: Iterable[Tensor], lr: float, decay: float, dtype: torch.dtype):
        super().__init__(kernels, {"lr": lr, "decay": decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                state = self.state[kernel]
                if not state:
                    state["momentum"] = torch.zeros_like(kernel)
                momentum = state["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM)
                # Kernels are stored channels-last, so this order needs no copy.
                ahead = kernel.grad.lerp_(momentum, _MOMENTUM).permute(0, 2, 3, 1)
                update = orthogonalise(ahead.flatten(1).to(self.dtype))
                size = group["lr"] * _ADAM_STEP_RMS * max(update.shape) ** 0.5
                kernel.mul_(1 - group["lr"] * group["decay"])
                kernel.permute(0, 2, 3, 1).add_(update.view(ahead.shape), alpha=-size)
