"""A nested structure as a tree of circles joined by straight helices.

Lengths are in backbone steps and points are complex numbers. Node 0 is the exterior loop, closed
by an imaginary pair just beyond the two ends; every other node is a helix with the loop that it
closes. Parents come before their children.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rfold_fast.brackets import Pair
from rfold_fast.ragged import ranks

Floats = NDArray[np.float64]
Points = NDArray[np.complex128]
Indices = NDArray[np.intp]

HALF_PAIR = 0.8
"""Half the distance between two paired bases."""
CLEARANCE = 0.8
"""No two bases come closer than this."""


class Shape(NamedTuple):
    """All that can vary in a drawing, with one value per node."""

    apothem: Floats
    """From the loop's centre to the middle of each pair on its circle."""
    angle: Floats
    """Where the helix leaves its parent's circle, clockwise from the parent's own helix."""


class Pose(NamedTuple):
    """Where a shape puts each node."""

    direction: Points
    start: Points
    centre: Points
    radius: Floats


class Gaps(NamedTuple):
    """The runs of backbone that go round a loop from one helix to the next."""

    loop: Indices
    before: Indices
    """The child at which the run starts, or 0 for the loop's own helix."""
    after: Indices
    """The child at which it ends, or 0 likewise."""
    first: Indices
    """The paired base at which it starts."""
    steps: Indices


class Tree:
    def __init__(self, pairs: Sequence[Pair], length: int) -> None:
        helices = [[-1, length, 1]]  # The outer pair, and the number of pairs.
        lineages: list[list[int]] = [[]]
        self.children: list[list[int]] = [[]]
        lineage: list[int] = []
        for i, j in pairs:
            first, last, size = helices[-1]
            if lineage and (i, j) == (first + size, last - size):
                helices[-1][2] += 1
                continue
            lineage = [node for node in lineage if helices[node][1] > j]
            self.children[lineage[-1] if lineage else 0].append(len(helices))
            lineage.append(len(helices))
            lineages.append(lineage)
            helices.append([i, j, 1])
            self.children.append([])

        self.bases, self.nodes = length, len(helices)
        self.first, self.last, self.size = np.array(helices, dtype=np.intp).T
        self.parent = np.array([line[-2] if len(line) > 1 else 0 for line in lineages])
        # A lone pair is given some length too, or the loops on its two sides would touch.
        self.length = np.maximum(self.size - 1.0, CLEARANCE)
        ends = np.cumsum([0, *map(len, lineages)])
        columns = np.array([node for line in lineages for node in line], dtype=np.intp)
        self.lineage = csr_array((np.ones(ends[-1]), columns, ends), shape=(self.nodes,) * 2)
        """Row n marks the helices on the way from the exterior loop to loop n."""
        self.gaps = self._find_gaps()

        # One entry per pair: its helix, its rank there, and its distance from the helix's start.
        self.helix = np.repeat(np.arange(1, self.nodes), self.size[1:])
        self.rank = ranks(self.size[1:])
        self.offset = np.where(self.size[self.helix] == 1, CLEARANCE / 2, self.rank)

    def _find_gaps(self) -> Gaps:
        rows = []
        for loop, children in enumerate(self.children):
            inward = self.size[loop] - 1
            starts = [self.first[loop] + inward, *self.last[children]]
            stops = [*self.first[children], self.last[loop] - inward]
            for before, after, start, stop in zip(
                [0, *children], [*children, 0], starts, stops, strict=True
            ):
                rows.append((loop, before, after, start, stop - start))
        return Gaps(*np.array(rows, dtype=np.intp).T)

    def pose(self, shape: Shape) -> Pose:
        direction = 1j * np.exp(1j * (self.lineage @ (np.pi - shape.angle)))
        inside = self.length + shape.apothem
        centre = self.lineage @ (direction * (shape.apothem[self.parent] + inside))
        radius = np.hypot(shape.apothem, HALF_PAIR)
        return Pose(direction, centre - direction * inside, centre, radius)

    def gap_angles(self, shape: Shape) -> tuple[Floats, Floats]:
        """The angle at which each gap starts, and the angle that it spans."""
        gaps = self.gaps
        half_helix = np.arctan2(HALF_PAIR, shape.apothem[gaps.loop])
        start = np.where(gaps.before, shape.angle[gaps.before], 0) + half_helix
        stop = np.where(gaps.after, shape.angle[gaps.after], 2 * np.pi) - half_helix
        return start, stop - start
