"""A batch's chunks laid end to end, so that a thousand tiny contigs cost as few steps as one.

A *place* is an index into the strip, and a *position* is one into a contig.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _scan
from rfold_fast.alphabet import OTHER
from rfold_fast.models.ensemble import Piece
from rfold_fast.ragged import Integers, count_marked, owners, ranks, slices
from rfold_fast.scanning.plan import HIT_REACH, Batch
from rfold_fast.scanning.results import bins
from rfold_fast.scanning.settings import Settings

Codes = NDArray[np.uint8]
Mask = NDArray[np.bool_]

# Repeats and window features look no further than this, and take it for a sequence's end.
_SPACER = bytes([OTHER]) * max(_scan.LONGEST_UNIT, _scan.FLANK)
_COMPLEMENT = bytes([3, 2, 1, 0, OTHER]).ljust(256)
_APART = 2**33
"""Positions of different chunks, moved this far apart, can be searched as one sorted array."""


class Strand(NamedTuple):
    """The strip as read on one strand: first by chunk, then by window."""

    codes: Codes
    firsts: Integers
    lengths: Integers
    margins: Integers
    """The bases before and after the chunk's core."""
    is_gap: Mask
    sizes: Integers
    """Of the chunk's windows."""
    counts: Integers
    places: Integers
    scored: Mask
    repeats: Mask

    def mirrored(self) -> Strand:
        codes = np.frombuffer(self.codes[::-1].tobytes().translate(_COMPLEMENT), np.uint8)
        firsts = len(codes) - self.firsts - self.lengths
        places = len(codes) - self.places - self.sizes.repeat(self.counts)
        margins = self.margins[:, ::-1]
        moved: tuple[Any, ...] = self._replace(firsts=firsts, margins=margins, places=places)
        return Strand(codes, *(column[::-1] for column in moved[1:]))

    def pieces(self) -> list[tuple[int, slice, slice, Piece]]:
        """What is to be folded, each with its chunk's number, its places and its windows."""
        starts = (self.places - self.firsts.repeat(self.counts)).astype(np.int32)
        spans = map(slice, self.firsts.tolist(), (self.firsts + self.lengths).tolist())
        chunks = zip(spans, slices(self.counts), self.sizes.tolist(), self.is_gap, strict=True)
        margins = [(before, after) for before, after in self.margins.tolist()]
        return [
            (number, span, windows, Piece(self.codes[span], starts[windows], size, margins[number]))
            for number, (span, windows, size, is_gap) in enumerate(chunks)
            if not is_gap
        ]


class Strip:
    def __init__(self, batch: Batch, settings: Settings) -> None:
        self.chunks = chunks = batch.chunks
        codes = np.frombuffer(_SPACER.join(batch.codes), np.uint8)
        unknown = codes == OTHER
        table = np.array([(each.length, *each.core, *each.folded) for each in chunks])
        contig_lengths, core_starts, core_ends, origins, folded_ends = table.T
        lengths = folded_ends - origins
        self.firsts = firsts = np.cumsum(lengths + len(_SPACER)) - lengths - len(_SPACER)
        self.shifts = origins - firsts
        """By chunk, what turns a place into a position."""
        self._region_owners = owners(np.array([len(each.regions) for each in chunks]))
        self._regions = np.array([region for each in chunks for region in each.regions]).T

        sizes, step = np.minimum(settings.window, contig_lengths), settings.step
        counts, self.positions = _windows(core_starts, core_ends, contig_lengths - sizes, step)
        self.owner = owners(counts)
        """Each window's chunk."""
        size, places = sizes[self.owner], self.positions - self.shifts[self.owner]
        scored = self._touching(self.positions - HIT_REACH, size + 2 * HIT_REACH)
        scored &= count_marked(unknown, places, places + size) == 0
        in_repeats = count_marked(_scan.tandem_repeats(codes), places, places + size)
        repeats = in_repeats >= _scan.SHORTEST_REPEAT
        is_gap = count_marked(unknown, firsts, firsts + lengths) == lengths
        margins = np.column_stack([core_starts - origins, folded_ends - core_ends])
        self.plus = Strand(
            codes, firsts, lengths, margins, is_gap, sizes, counts, places, scored, repeats
        )
        self.shown = self._touching(*bins(self.positions, size, step))
        """The windows whose bins touch a region."""

        # The results have the bases from a core's first region to its last.
        owner = self._region_owners
        pieces = self._regions.clip(core_starts[owner], core_ends[owner])
        is_in_core = pieces[0] < pieces[1]
        owner, pieces = owner[is_in_core], pieces[:, is_in_core]
        self.starts, self.ends = core_ends.copy(), core_starts.copy()
        np.minimum.at(self.starts, owner, pieces[0])
        np.maximum.at(self.ends, owner, pieces[1])
        self.starts = np.minimum(self.starts, self.ends)
        self.kept = _mask(len(codes), self.starts - self.shifts, self.ends - self.shifts)
        self.hidden = unknown | ~_mask(len(codes), *(pieces - self.shifts[owner]))

    def strand(self, name: str) -> Strand:
        return self.plus if name == "+" else self.plus.mirrored()

    def _touching(self, starts: Integers, sizes: Integers) -> Mask:
        """For each window, whether its interval meets a region."""
        begins, ends = self._regions + self._region_owners * _APART
        starts = starts + self.owner * _APART
        return np.asarray(ends.searchsorted(starts, "right") < begins.searchsorted(starts + sizes))


def _windows(
    starts: Integers, ends: Integers, lasts: Integers, step: int
) -> tuple[Integers, Integers]:
    """How many start in each core, and where: at multiples of the step, and at a contig's last."""
    firsts = starts + -starts % step
    counts = np.maximum(-((firsts - np.minimum(ends, lasts + 1)) // step), 0)
    counts += (lasts % step > 0) & (starts <= lasts) & (lasts < ends)
    return counts, np.minimum(firsts.repeat(counts) + step * ranks(counts), lasts.repeat(counts))


def _mask(length: int, starts: Integers, ends: Integers) -> Mask:
    mask = np.zeros(length, bool)
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        mask[start:end] = True
    return mask
