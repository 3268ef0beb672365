"""Between pair tables and dot-bracket text, crossing pairs included."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from string import ascii_lowercase, ascii_uppercase

import numpy as np
from numpy.typing import NDArray

from rfold_fast.errors import InputError

Pair = tuple[int, int]

OPENERS = "([{<" + ascii_uppercase
CLOSERS = ")]}>" + ascii_lowercase
UNPAIRED = ".,_:-~"
_OPENER_OF = dict(zip(CLOSERS, OPENERS, strict=True))


def parse_dot_bracket(text: str) -> NDArray[np.int32]:
    """Each base's partner, or -1."""
    partners = [-1] * len(text)
    open_at: dict[str, list[int]] = {}
    for position, symbol in enumerate(text):
        if symbol in UNPAIRED:
            continue
        if symbol in _OPENER_OF:
            waiting = open_at.get(_OPENER_OF[symbol])
            if not waiting:
                raise InputError(f"{symbol!r} at position {position + 1} closes no bracket")
            partners[position] = waiting.pop()
            partners[partners[position]] = position
        elif symbol in OPENERS:
            open_at.setdefault(symbol, []).append(position)
        else:
            raise InputError(f"{symbol!r} at position {position + 1} is not a dot or a bracket")
    for symbol, waiting in open_at.items():
        if waiting:
            raise InputError(f"{symbol!r} at position {waiting[-1] + 1} is never closed")
    return np.array(partners, dtype=np.int32)


def _tangles(pairs: Sequence[Pair]) -> Iterator[list[Pair]]:
    """The sorted pairs in groups, such that pairs of different groups never cross."""
    waiting: list[tuple[int, list[Pair]]] = []  # open groups, each with its last position
    ends = sorted((position, pair) for pair in pairs for position in pair)
    for position, pair in ends:
        if position == pair[0]:
            waiting.append((pair[1], [pair]))
            continue
        end, group = waiting.pop()
        # Groups that opened within this pair and are still open cross it.
        while group[0][0] > pair[0]:
            outer_end, outer = waiting.pop()
            outer += group
            end, group = max(end, outer_end), outer
        if end == position:
            yield group
        else:
            waiting.append((end, group))


def largest_nested(pairs: Sequence[Pair]) -> list[Pair]:
    """The largest subset of sorted pairs in which no two cross."""
    kept: list[Pair] = []
    for tangle in _tangles(pairs):
        kept += _untangled(tangle) if len(tangle) > 1 else tangle
    return sorted(kept)


def _untangled(pairs: list[Pair]) -> list[Pair]:
    points = sorted(position for pair in pairs for position in pair)
    rank = {position: index for index, position in enumerate(points)}
    closes = {rank[i]: rank[j] for i, j in pairs}
    # most[a][b]: the most nested pairs among points a to b - 1. A closing point shares its row.
    most = [np.zeros(len(points) + 1, dtype=np.int32)] * (len(points) + 1)
    for a in reversed(range(len(points))):
        most[a] = most[a + 1]
        if (b := closes.get(a)) is not None:
            most[a] = most[a].copy()
            with_pair = most[a + 1][b] + 1 + most[b + 1][b + 1 :]
            np.maximum(most[a][b + 1 :], with_pair, out=most[a][b + 1 :])
    kept = []
    ranges = [(0, len(points))]
    while ranges:
        a, end = ranges.pop()
        while a < end:
            b = closes.get(a, end)
            if b < end and most[a][end] == most[a + 1][b] + 1 + most[b + 1][end]:
                kept.append((points[a], points[b]))
                ranges.append((b + 1, end))
                end = b
            a += 1
    return kept


def format_dot_bracket(pairs: Sequence[Pair], length: int) -> str:
    """`()` for the largest nested set of the sorted pairs, the next kind for what is left, etc."""
    symbols = ["."] * length
    for opener, closer in zip(OPENERS, CLOSERS, strict=True):
        layer = largest_nested(pairs)
        for i, j in layer:
            symbols[i], symbols[j] = opener, closer
        if len(layer) == len(pairs):
            return "".join(symbols)
        pairs = [pair for pair in pairs if symbols[pair[0]] == "."]
    raise InputError(
        f"the pairs cross too much for {len(OPENERS)} kinds of bracket; write CT or BPSEQ instead"
    )
