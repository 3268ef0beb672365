"""Checks of the observations and probabilities that users pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rfold_fast.errors import InputError

Floats: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class Observations:
    symbols: NDArray[np.uint8 | np.int64]
    """(steps, variables): the sequences end to end."""
    lengths: NDArray[np.int64]

    @classmethod
    def of(cls, values: ArrayLike, lengths: ArrayLike | None) -> Observations:
        """From (steps,) or (steps, variables) with lengths, or (sequences, steps, variables)."""
        symbols = _whole_numbers(values, "X")
        if not 1 <= symbols.ndim <= 3 or symbols.size == 0:
            raise InputError(f"X must be (steps, variables) and not empty; it is {symbols.shape}")
        if lengths is None:
            lengths = (
                np.full(len(symbols), symbols.shape[1]) if symbols.ndim == 3 else [len(symbols)]
            )
        symbols = symbols.reshape(-1, symbols.shape[-1] if symbols.ndim > 1 else 1)
        counts = _whole_numbers(lengths, "lengths").astype(np.int64, copy=False).ravel()
        if counts.sum() != len(symbols):
            raise InputError(f"lengths add up to {counts.sum()}, but X has {len(symbols)} steps")
        if counts.min() < 1:
            raise InputError(f"lengths must be at least 1, not {counts.min()}")
        return cls(np.ascontiguousarray(symbols), counts)

    @property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.lengths) - self.lengths

    def check_width(self, sizes: Sequence[int]) -> None:
        if self.symbols.shape[1] != len(sizes):
            raise InputError(
                f"X has {self.symbols.shape[1]} columns, but the model has {len(sizes)} variables"
            )

    def check_range(self, sizes: Sequence[int]) -> None:
        outside = np.argwhere((self.symbols < 0) | (self.symbols >= np.array(sizes)))
        if len(outside):
            step, variable = outside[0]
            raise InputError(
                f"symbol {self.symbols[step, variable]} at step {step} is out of range: "
                f"variable {variable} takes 0 to {sizes[variable] - 1}"
            ) from None


def _whole_numbers(values: ArrayLike, name: str) -> NDArray[np.uint8 | np.int64]:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} is ragged: concatenate the sequences and pass lengths") from error
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind in "iub" or (
        array.dtype.kind == "f" and np.all((np.abs(array) < 2.0**62) & (array == np.floor(array)))
    ):
        return array.astype(np.int64, copy=False)
    raise InputError(f"{name} must hold whole numbers")


def distributions(values: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> Floats:
    """`values` as an array whose last axis holds probabilities."""
    array = np.asarray(values, dtype=np.float64, order="C")
    if shape is not None and array.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {array.shape}")
    if not (array.ndim and np.all(array >= 0) and np.all(np.abs(array.sum(axis=-1) - 1) < 1e-5)):
        raise InputError(f"{name} must hold probabilities that add up to 1 along the last axis")
    return array


def normalised(counts: Floats, otherwise: Floats | None = None) -> Floats:
    """Counts as shares along the last axis. Where there are none: `otherwise`, or equal shares."""
    totals = counts.sum(axis=-1, keepdims=True)
    shares = np.full_like(counts, 1 / counts.shape[-1]) if otherwise is None else otherwise.copy()
    np.divide(counts, totals, out=shares, where=totals > 0)
    return shares
