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
from rfold_fast.ragged import owners, ranks

Entries = list[tuple[Indices, Indices, Floats]]
"""Rows, columns and values that add up to a sparse matrix."""

_BAND = 12.0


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
    """The discs a < b that overlap, by a sweep along each horizontal band of the drawing."""
    lowest, highest = ((centres.imag + side) // _BAND for side in (-radii, radii))
    bands = (highest - lowest).astype(np.intp) + 1
    disc, is_lowest = owners(bands), ranks(bands) == 0
    # With the bands laid side by side, one sweep serves them all.
    width = np.ptp(centres.real) + 2 * radii.max() + 1
    left = (centres.real - radii)[disc] + ranks(bands, lowest.astype(np.intp)) * width
    order = np.argsort(left)
    disc, is_lowest, left = disc[order], is_lowest[order], left[order]
    later = np.arange(1, len(disc) + 1)
    counts = np.searchsorted(left, left + 2 * radii[disc]) - later
    a, b = owners(counts), ranks(counts, later)
    # Two discs are reported by the lowest band that they share.
    once = is_lowest[a] | is_lowest[b]
    a, b = disc[a[once]], disc[b[once]]
    near = np.abs(centres[a] - centres[b]) < radii[a] + radii[b]
    return np.minimum(a[near], b[near]), np.maximum(a[near], b[near])
