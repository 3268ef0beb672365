"""Runs of different lengths, laid end to end in one array."""

from __future__ import annotations

from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]


def ranks(counts: Integers, firsts: Integers | int = 0) -> NDArray[np.intp]:
    """For each count, so many numbers from its first on, joined."""
    return np.arange(counts.sum()) + np.repeat(firsts + counts - np.cumsum(counts), counts)


def owners(counts: Integers) -> NDArray[np.intp]:
    """Each item's run."""
    return np.repeat(np.arange(len(counts)), counts)


def slices(counts: Integers) -> list[slice]:
    """Where each run lies."""
    return list(starmap(slice, pairwise(accumulate(counts.tolist(), initial=0))))


def count_marked(marks: NDArray[np.bool_], starts: Integers, ends: Integers) -> NDArray[np.intp]:
    """How many of `marks` are set from each start up to its end."""
    positions = marks.nonzero()[0]
    return positions.searchsorted(ends) - positions.searchsorted(starts)
