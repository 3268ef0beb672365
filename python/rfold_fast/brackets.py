"""Between pair tables and dot-bracket text, crossing pairs included."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _pairs
from rfold_fast.errors import InputError

Pair = tuple[int, int]
Partners = NDArray[np.int32]
"""Each base's partner, or -1."""


def parse_dot_bracket(text: str) -> Partners:
    found = _pairs.parse(text.encode("ascii", "replace"))
    if not isinstance(found, int):
        return found
    symbol, problem = text[found], "is not a dot or a bracket"
    if symbol in _pairs.OPENERS:
        problem = "is never closed"
    elif symbol in _pairs.CLOSERS:
        problem = "closes no bracket"
    raise InputError(f"{symbol!r} at position {found + 1} {problem}")


def format_dot_bracket(partners: Partners) -> str:
    """`()` for the largest nested set of pairs, the next kind for what is left, and so on."""
    if (text := _pairs.format(partners)) is None:
        raise InputError(
            f"the pairs cross too much for {len(_pairs.OPENERS)} kinds of bracket; "
            "write CT or BPSEQ instead"
        )
    return text


def partners_of(pairs: Iterable[Pair], length: int) -> Partners:
    partners = [-1] * length
    for i, j in pairs:
        if i == j or not (0 <= i < length and 0 <= j < length):
            raise InputError(f"({i}, {j}) is not a pair of two of {length} bases (0-based)")
        if partners[i] not in (-1, j) or partners[j] not in (-1, i):
            raise InputError(f"the pair ({i}, {j}) gives a base a second partner (0-based)")
        partners[i], partners[j] = j, i
    return np.array(partners, dtype=np.int32)


def pairs_of(partners: Partners) -> list[Pair]:
    """Every (i, j) with i < j, sorted."""
    return list(zip(*_pairs.listed(partners).T.tolist(), strict=True))


def largest_nested(pairs: Sequence[Pair]) -> list[Pair]:
    """The largest subset in which no two cross, sorted."""
    return pairs_of(_pairs.nested(partners_of(pairs, 1 + max(map(max, pairs), default=0))))
