"""Sequences and partners of unequal lengths, as padded arrays."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rfold_fast.alphabet import encode
from rfold_fast.errors import InputError

PADDING = 5
"""The code of a position past the end of a sequence."""


def encode_batch(
    sequences: Iterable[str | ArrayLike], size: int | None = None
) -> NDArray[np.uint8]:
    """Strings or encoded bases as one (B, size) array, filled up with `PADDING`.

    By default `size` is the longest sequence's length.
    """
    rows = [as_bases(row) for row in ([sequences] if isinstance(sequences, str) else sequences)]
    return _stack("sequences", rows, np.uint8, PADDING, size)


def as_bases(sequences: Any) -> NDArray[np.uint8]:
    """One sequence as (n,) codes, or several as (B, n)."""
    if isinstance(sequences, str):
        return encode(sequences)
    if _is_batch(sequences):
        return encode_batch(sequences)
    codes = _integers("sequences", sequences, "strings or encoded bases")
    if codes.dtype != np.uint8:
        codes = np.where(codes < 0, PADDING, codes.astype(np.int64).clip(max=255))
    return np.array(codes, dtype=np.uint8, order="C")


def as_partners(partners: Any) -> NDArray[np.int32]:
    """One sequence's partners as (n,), or several sequences' as (B, n)."""
    if _is_batch(partners):
        return _stack("partners", [as_partners(row) for row in partners], np.int32, -1, None)
    return _integers("partners", partners, "integers").astype(np.int32, order="C")


def _is_batch(values: Any) -> bool:
    if isinstance(values, np.ndarray):
        return values.ndim == 1 and values.dtype.kind in "OUT"
    if not isinstance(values, Sequence) or isinstance(values, str):
        return False
    return len(values) > 0 and (isinstance(values[0], str) or np.ndim(values[0]) > 0)


def _integers(name: str, values: Any, expected: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in "iu" and array.size:
        raise InputError(f"{name} must be {expected}, not {array.dtype} values")
    return array


def _stack(
    name: str, rows: Sequence[NDArray[Any]], dtype: type, fill: int, size: int | None
) -> NDArray[Any]:
    if any(row.ndim != 1 and row.size for row in rows):
        raise InputError(f"{name} must be one row each")
    longest = max((row.size for row in rows), default=0)
    if size is not None and longest > size:
        raise InputError(f"{name} of length {longest} do not fit in {size} columns")
    stacked: NDArray[Any] = np.full((len(rows), longest if size is None else size), fill, dtype)
    for place, row in zip(stacked, rows, strict=True):
        place[: row.size] = row.ravel()
    return stacked
