"""What a scan finds. Positions are 0-based, half-open and on the plus strand's axis throughout."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfold_fast.ragged import Integers, slices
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


class Values(NamedTuple):
    """One strand's arrays of `Stretch`, joined over a batch's chunks."""

    strand: str
    paired: NDArray[np.float32]
    accessibility: NDArray[np.float32]
    log_z: NDArray[np.float32]
    zscores: NDArray[np.float32]
    pair_counts: Integers
    """By chunk."""
    pairs: NDArray[np.int32]
    pair_probabilities: NDArray[np.float32]


class Folded(NamedTuple):
    """One batch's results. The fields up to `window_counts` have an item for each chunk."""

    contigs: list[str]
    frontiers: list[int]
    """No later candidate of the contig starts before this."""
    starts: Integers
    base_counts: Integers
    window_sizes: Integers
    window_counts: Integers
    window_starts: NDArray[np.int32]
    repeats: NDArray[np.bool_]
    strands: list[Values]
    candidates: list[tuple[int, Candidate]]
    """Each with its chunk's number."""

    def stretches(self, hits: Mapping[int, Sequence[Hit]]) -> Iterator[list[Stretch]]:
        """Each chunk's, one for each strand. `hits` are by chunk."""
        places = zip(slices(self.base_counts), slices(self.window_counts), strict=True)
        pairs = [slices(values.pair_counts) for values in self.strands]
        for number, (bases, windows) in enumerate(places):
            yield [
                Stretch(
                    self.contigs[number],
                    values.strand,
                    int(self.starts[number]),
                    values.paired[bases],
                    values.accessibility[bases],
                    int(self.window_sizes[number]),
                    self.window_starts[windows],
                    values.log_z[windows],
                    values.zscores[windows],
                    self.repeats[windows],
                    values.pairs[own[number]],
                    values.pair_probabilities[own[number]],
                    tuple(hit for hit in hits.get(number, ()) if hit.strand == values.strand),
                )
                for values, own in zip(self.strands, pairs, strict=True)
            ]


def bins(starts: Integers, window: Any, step: int) -> tuple[Integers, Any]:
    """The starts and the width of the bins at the centres of windows of one size, or one each."""
    width = np.minimum(step, window)
    return starts + (window - width) // 2, width
