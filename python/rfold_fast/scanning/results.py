"""What a scan finds. Positions are 0-based, half-open and on the plus strand's axis throughout."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfold_fast.structure import Structure


class Hit(NamedTuple):
    """Overlapping windows of one strand, all more stable than the cut-off."""

    contig: str
    start: int
    end: int
    strand: str
    zscore: float
    """That of the best window."""
    best_start: int
    best_end: int
    mirrored: bool
    """Whether a stronger hit lies opposite, of which this one may be only the reflection."""
    structure: Structure
    """Sequence and pairs from 5′ to 3′, so on the minus strand its first base is at `end - 1`."""


class Stretch(NamedTuple):
    """Some thousands of bases of one strand. NaN marks what is unknown or outside the regions."""

    contig: str
    strand: str
    start: int
    paired: NDArray[np.float32]
    """From `start` on, each base's probability of being paired."""
    accessibility: NDArray[np.float32]
    """The probability that a base and those 3′ of it are all unpaired; empty unless asked for."""
    window: int
    """The size of the windows, which is less than the setting in a shorter contig."""
    window_starts: NDArray[np.int32]
    log_z: NDArray[np.float32]
    zscores: NDArray[np.float32]
    """Negative where a window is more stable than its shuffles."""
    repeats: NDArray[np.bool_]
    """The windows that hold a tandem repeat, and so cannot be hits."""
    pairs: NDArray[np.int32]
    """A row (i, j) with i < j for each pair that is likelier than not; empty unless asked for."""
    pair_probabilities: NDArray[np.float32]
    hits: tuple[Hit, ...] = ()
    """The strand's hits that are now known in full. They may begin in earlier stretches."""

    @property
    def end(self) -> int:
        return self.start + len(self.paired)


class Candidate(NamedTuple):
    """A hit as far as one chunk can see it."""

    start: int
    end: int
    strand: str
    zscore: float
    best_start: int
    best_end: int
    letters: str
    """Of the plus strand."""
    is_wanted: bool
    """Whether it touches a region that was asked for."""


class Folded(NamedTuple):
    """One chunk's results."""

    stretches: list[Stretch]
    """One for each strand."""
    candidates: list[Candidate]
    frontier: int
    """No later candidate of this contig starts before it."""


def bins(starts: NDArray[np.int32], window: int, step: int) -> tuple[NDArray[np.int32], int]:
    """The starts and the width of the bins at the windows' centres."""
    width = min(step, window)
    return starts + (window - width) // 2, width
