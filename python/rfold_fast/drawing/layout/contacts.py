"""Which parts of a drawing are near each other, and how their distances follow its shape."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rfold_fast.drawing.layout.tree import (
    CLEARANCE,
    HALF_PAIR,
    Floats,
    Indices,
    Points,
    Pose,
    Shape,
    Tree,
)
from rfold_fast.ragged import ranks

Entries = list[tuple[Indices, Indices, Floats]]
"""Rows, columns and values that add up to a sparse matrix."""


class Contacts(NamedTuple):
    a: Indices
    b: Indices
    room: Floats
    """The space between discs a and b, less the clearance."""
    centres: Points
    """Those of all discs."""


class Discs:
    """A cover of the drawing: a disc for each loop, then one for each pair that lies on no loop."""

    def __init__(self, tree: Tree) -> None:
        size = tree.size[tree.helix]
        off_loops = (size == 1) | ((tree.rank > 0) & (tree.rank < size - 1))
        self.tree, self.helix, self.offset = tree, tree.helix[off_loops], tree.offset[off_loops]
        self.node = np.concatenate([np.arange(tree.nodes), self.helix])

    def contacts(self, pose: Pose, reach: float) -> Contacts:
        """The discs with less than `reach` of room between them, but for those that are joined."""
        pairs = pose.start[self.helix] + pose.direction[self.helix] * self.offset
        centres = np.concatenate([pose.centre, pairs])
        radii = np.concatenate([pose.radius, np.full(len(pairs), HALF_PAIR)]) + CLEARANCE / 2
        a, b = _overlapping(centres, radii + reach / 2)
        # Disc a of a loop is node a, and it comes before the discs of the loop's children.
        apart = (self.node[a] != self.node[b]) & (a != self.tree.parent[self.node[b]])
        a, b = a[apart], b[apart]
        return Contacts(a, b, np.abs(centres[a] - centres[b]) - radii[a] - radii[b], centres)

    def slopes(self, shape: Shape, pose: Pose, contacts: Contacts) -> Entries:
        """The derivatives of each contact's room by each apothem, then by each angle."""
        tree, (a, b, _, centres) = self.tree, contacts
        across = np.exp(-1j * np.angle(centres[a] - centres[b]))
        # Only the helices on the way from one disc to the other move the two apart.
        way = (tree.lineage[self.node[a]] - tree.lineage[self.node[b]]).tocoo()
        row, helix, parent = way.row, way.col, tree.parent[way.col]
        slide = way.data * (across[row] * pose.direction[helix]).real
        turn = way.data * (across[row] * (centres[a[row]] - pose.centre[parent])).imag
        entries = [(row, helix, slide), (row, parent, slide), (row, tree.nodes + helix, turn)]
        # A loop's disc also swells with its own apothem, and a pair's does not slide with it.
        for disc, sign in (a, 1), (b, -1):
            node = self.node[disc]
            swell = shape.apothem[node] / pose.radius[node]
            slide = sign * (across * pose.direction[node]).real
            entries.append((np.arange(len(a)), node, -np.where(disc < tree.nodes, swell, slide)))
        return entries


def _overlapping(centres: Points, radii: Floats) -> tuple[Indices, Indices]:
    """The discs a < b that overlap, by a sweep along the drawing's longer side."""
    x, y = sorted([centres.real, centres.imag], key=np.ptp, reverse=True)
    order = np.argsort(x - radii)
    x, y, radii = x[order], y[order], radii[order]
    counts = np.searchsorted(x - radii, x + radii) - np.arange(len(x)) - 1
    a = np.repeat(np.arange(len(x)), counts)
    b = a + 1 + ranks(counts)
    near = (x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2 < (radii[a] + radii[b]) ** 2
    a, b = order[a[near]], order[b[near]]
    return np.minimum(a, b), np.maximum(a, b)
