"""The model's log-weights: named tables on disk, one flat vector in the kernels."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _ensemble
from rfold_fast.errors import InputError

Scalar = TypeVar("Scalar", bound=np.generic)


def tables_of(flat: NDArray[Scalar]) -> dict[str, NDArray[Scalar]]:
    """Views of a flat vector; csrc/ensemble/parameters.h says what their axes are."""
    return {
        name: flat[offset : offset + prod(shape)].reshape(shape)
        for name, (offset, shape) in _ensemble.LAYOUT.items()
    }


def flatten(tables: Mapping[str, NDArray[Any]]) -> NDArray[np.float32]:
    flat = np.zeros(_ensemble.PARAMETERS, dtype=np.float32)
    for name, view in tables_of(flat).items():
        if name not in tables or tables[name].shape != view.shape:
            raise InputError(f"the ensemble weights have no table '{name}' of shape {view.shape}")
        view[...] = tables[name]
    if not np.isfinite(flat).all():
        raise InputError("the ensemble weights are not all finite")
    return flat
