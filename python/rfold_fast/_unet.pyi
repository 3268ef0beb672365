from typing import Any

import numpy as np
from numpy.typing import NDArray

CHANNEL_BLOCK: int

def has_bf16() -> bool: ...
def norm_relu(
    maps: NDArray[Any],
    output: NDArray[Any],
    weight: NDArray[np.float32],
    bias: NDArray[np.float32],
    epsilon: float,
    threads: int,
    /,
) -> NDArray[np.float32]:
    """Fill `output`, which may be `maps`, and return the statistics that the backward needs."""

def norm_relu_backward(
    maps: NDArray[Any],
    gradient: NDArray[Any],
    output: NDArray[Any],
    weight: NDArray[np.float32],
    bias: NDArray[np.float32],
    statistics: NDArray[np.float32],
    threads: int,
    /,
) -> NDArray[np.float32]:
    """Fill `output` with the gradient of `maps`, and return those of `weight` and `bias`."""
