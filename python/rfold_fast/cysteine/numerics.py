"""What the small models here share: the logistic function and two optimisers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rfold_fast.dhrf.inputs import Floats

Array = NDArray[Any]


def sigmoid(logits: Array) -> Array:
    result: Array = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return result


def log_sigmoid(logits: Array) -> Array:
    result: Array = -np.logaddexp(0, -logits)
    return result


def logit(share: float) -> float:
    return float(np.log(share / (1 - share)))


def minimise(loss_and_gradient: Callable[[Floats], tuple[float, Floats]], start: Floats) -> Floats:
    from scipy.optimize import minimize

    options = {"maxiter": 200, "ftol": 1e-6}
    result: Floats = minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options
    ).x
    return result


def descend(
    parameters: Sequence[Array],
    gradients: Callable[[Array], Sequence[Array]],
    *,
    examples: int,
    steps: int,
    batch: int,
    rate: float,
    random: np.random.Generator,
) -> None:
    """Adam, in place, with a rate that falls to 0. `gradients` takes the rows of a batch."""
    means = [np.zeros_like(parameter) for parameter in parameters]
    squares = [np.zeros_like(parameter) for parameter in parameters]
    batch = min(batch, examples)
    waiting: Array = np.empty(0)
    for step in range(1, steps + 1):
        if len(waiting) < batch:
            waiting = random.permutation(examples)
        rows, waiting = waiting[:batch], waiting[batch:]
        size = rate * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for parameter, gradient, mean, square in zip(
            parameters, gradients(rows), means, squares, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            parameter -= size * mean / (np.sqrt(square) + 1e-8)
