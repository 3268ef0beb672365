"""A first shape that is sure to have no overlap, at the price of large loops.

From the leaves inwards, each branch gets a wedge of its loop to itself, and stays ahead of the
line on which the loop's own helix starts, so that it cannot reach what is placed later. A loop
grows until its branches fit, which they must in the end, as their wedges narrow.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rfold_fast.drawing.layout.tree import (
    CLEARANCE,
    HALF_PAIR,
    Floats,
    Indices,
    Points,
    Shape,
    Tree,
)

_MARGIN = 0.55 * CLEARANCE
_GROWTH = 1.15


class _Branch(NamedTuple):
    """Discs that cover a helix and all beyond it. The helix starts at 0 and runs along +x."""

    centres: Points
    radii: Floats


def spread(tree: Tree) -> Shape:
    shape = Shape(np.zeros(tree.nodes), np.full(tree.nodes, np.pi))
    steps = np.split(tree.gaps.steps, np.flatnonzero(np.diff(tree.gaps.loop)) + 1)
    offsets = np.split(tree.offset, np.cumsum(tree.size[1:]))
    branches: dict[int, _Branch] = {}
    for node in reversed(range(tree.nodes)):
        children = [branches.pop(child) for child in tree.children[node]]
        behind = tree.length[node] if node else np.inf
        apothem = (max(steps[node].sum(), 4) / 2 + len(steps[node]) * HALF_PAIR) / np.pi
        while (angles := _fit(children, steps[node], apothem, behind)) is None:
            apothem *= _GROWTH
        shape.apothem[node], shape.angle[tree.children[node]] = apothem, angles

        centre = tree.length[node] + apothem
        centres = [offsets[node - 1], np.array([centre + 0j])]
        radii = [np.full(len(centres[0]), HALF_PAIR), np.hypot([apothem], HALF_PAIR)]
        for child, angle in zip(children, angles, strict=True):
            centres.append(centre - (child.centres + apothem) * np.exp(-1j * angle))
            radii.append(child.radii)
        branches[node] = _Branch(np.concatenate(centres), np.concatenate(radii))
    return shape


def _fit(children: list[_Branch], steps: Indices, apothem: float, behind: float) -> Floats | None:
    """The children's angles on a loop whose own helix is `behind` long, or None if it is full."""
    own = np.arcsin(min((HALF_PAIR + _MARGIN) / apothem, 1))
    left, right, lowest, highest = [own], [own], [0.0], [0.0]
    for child in children:
        centres, radii = child.centres + apothem, child.radii + _MARGIN
        distance, bearing = np.abs(centres), np.angle(centres)
        if (radii >= distance).any():
            return None
        width = np.arcsin(radii / distance)
        left.append((width + bearing).max())
        right.append((width - bearing).max())
        # The parent's circle bulges over the line by up to half a pair.
        room = apothem + behind - HALF_PAIR - _MARGIN - radii
        barred = np.arccos(np.clip(room / distance, -1, 1))
        lowest.append((barred + bearing).max())
        highest.append(2 * np.pi - (barred - bearing).max())

    backbone = steps / np.hypot(apothem, HALF_PAIR) + 2 * np.arctan2(HALF_PAIR, apothem)
    packed = np.cumsum(np.maximum(backbone, np.add(right, [*left[1:], own])))
    packed, total = packed[:-1], packed[-1]
    # Each child may turn on from its packed place, but no less than the child before it.
    least = np.maximum.accumulate([0, *(lowest[1:] - packed)])
    most = np.minimum.accumulate([2 * np.pi - total, *(highest[1:] - packed)[::-1]])[::-1]
    if total > 2 * np.pi or (least[1:] > most[:-1]).any():
        return None
    even = (2 * np.pi - total) * packed / total
    angles: Floats = packed + np.clip(even, least[1:], most[:-1])
    return angles
