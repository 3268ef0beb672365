"""Stem-and-loop coordinates in which nothing overlaps: those of csrc/layout, turned to the page."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _layout
from rfold_fast.brackets import Pair

Floats = NDArray[np.float64]
Points = NDArray[np.complex128]
Indices = NDArray[np.intp]

_LONGEST_STRAIGHT_TAIL = 8
_LONGEST_UPRIGHT = 200
_OUTLINE_POINTS = 1000


class Layout(NamedTuple):
    """Points as complex numbers, in backbone steps."""

    backbone: Points
    """A line through all bases, with further points where a stretched step follows its loop."""
    position: Floats
    """Each of those points' place in the sequence: whole at a base, fractional in between."""

    @property
    def bases(self) -> Points:
        return self.backbone[np.flatnonzero(self.position % 1 == 0)]


def lay_out(pairs: Sequence[Pair], length: int, like: Points | None = None) -> Layout:
    """Place the bases of a structure whose sorted pairs do not cross.

    A short RNA stands upright. A long one is turned to fill its page, or to match the bases `like`.
    """
    ends = np.fromiter(chain.from_iterable(pairs), np.int64)
    backbone, position, axis, _ = _layout.place(ends, length)
    layout = Layout(backbone, position)
    if pairs and pairs[0][1] == ends.max():
        layout = _straighten_tails(layout, pairs[0], axis)
    if length <= _LONGEST_UPRIGHT:
        turn = 1j / axis
    elif like is None:
        turn = _tightest_turn(layout.backbone)
    else:
        turn = np.exp(1j * np.angle(np.vdot(layout.bases, like - like.mean())))
    return layout._replace(backbone=layout.backbone * turn)


def _straighten_tails(layout: Layout, outermost: Pair, axis: complex) -> Layout:
    """Short tails on the only outer helix carry on its strands, if there is room behind it."""
    (i, j), bases = outermost, layout.bases
    before, after = np.arange(i), np.arange(j + 1, len(bases))
    if not 0 < max(len(before), len(after)) <= _LONGEST_STRAIGHT_TAIL:
        return layout
    splay = np.exp(0.3j) if len(before) and len(after) else 1
    head = bases[i] - axis / splay * (i - before)
    tail = bases[j] - axis * splay * (after - j)
    kept = (layout.position >= i) & (layout.position <= j)
    body = layout.backbone[kept]
    if np.abs(np.concatenate([head, tail])[:, None] - body[1:-1]).min(initial=np.inf) < 1.5:
        return layout
    position = np.concatenate([before, layout.position[kept], after], dtype=np.float64)
    return Layout(np.concatenate([head, body, tail]), position)


def _tightest_turn(points: Points) -> complex:
    """The rotation that fits the points on the smallest landscape page."""
    turns = np.exp(1j * np.radians(np.arange(-90, 90, 3)))
    turned = points[:: max(len(points) // _OUTLINE_POINTS, 1)] * turns[:, None]
    width, height = np.ptp(turned.real, axis=1), np.ptp(turned.imag, axis=1)
    return complex(turns[np.argmin(np.maximum(width, height) * height)])
