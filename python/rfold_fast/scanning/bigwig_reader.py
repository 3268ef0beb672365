"""Reads what `BigWigWriter` wrote, in bins for a plot.

No library that reads bigWig has wheels for every Python and system that this package runs on.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from rfold_fast.errors import InputError
from rfold_fast.ragged import owners, ranks
from rfold_fast.scanning import bigwig
from rfold_fast.scanning.bigwig import Records

Summary = Literal["least", "mean"]
_SUMMARIES_IN_BIN = 16


@contextmanager
def open_bigwig(path: Path) -> Iterator[BigWigReader]:
    with path.open("rb") as file:
        try:
            yield BigWigReader(file)
        except (struct.error, isal_zlib.error, ValueError, KeyError, RecursionError) as error:  # type: ignore[misc]
            raise InputError(f"{path} is damaged: {error}") from error


class BigWigReader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        magic, _, zooms, names_offset, _, self._index_offset, *_ = self._unpack(bigwig.HEADER)
        self._zooms = [self._unpack(bigwig.ZOOM_HEADER) for _ in range(zooms)]
        file.seek(-4, os.SEEK_END)
        if not magic == int.from_bytes(file.read(), "little") == bigwig.MAGIC:
            raise ValueError("it is not a whole bigWig file")
        file.seek(names_offset)
        name = ("name", f"S{self._unpack(bigwig.NAME_TREE)[2]}")
        leaf, parent = [name, ("id", "<u4"), ("length", "<u4")], [name, ("offset", "<u8")]
        rows = [*self._leaves(file.tell(), leaf, parent, lambda items: items)]
        self._ids = {name.decode(): number for name, number, _ in rows}
        self.lengths: dict[str, int] = {name.decode(): length for name, _, length in rows}

    def binned(
        self, contig: str, edges: NDArray[np.int64], summary: Summary
    ) -> NDArray[np.float64]:
        """Between each two `edges`, or NaN for no value. Wide bins come from a zoom level."""
        count = len(edges) - 1
        least, totals, bases = np.full(count, np.nan), np.zeros(count), np.zeros(count)
        for found in self._summaries(self._ids[contig], edges):
            starts, ends = found["start"].astype(np.int64), found["end"].astype(np.int64)
            firsts = (edges.searchsorted(starts, "right") - 1).clip(0)
            reach = edges.searchsorted(ends).clip(max=count) - firsts
            rows, bins = owners(reach), ranks(reach, firsts)
            overlap = ends[rows].clip(max=edges[bins + 1]) - starts[rows].clip(edges[bins])
            share = overlap / (ends - starts)[rows]
            np.fmin.at(least, bins, found["least"][rows].astype(float))
            totals += np.bincount(bins, found["sum"][rows] * share, count)
            bases += np.bincount(bins, found["bases"][rows] * share, count)
        return least if summary == "least" else totals / np.where(bases > 0, bases, np.nan)

    def _summaries(self, contig: int, edges: NDArray[np.int64]) -> Iterator[Records]:
        start, end = contig << 32 | int(edges[0]), contig << 32 | int(edges[-1])

        def touching(items: Records) -> Records:
            firsts = items["first_contig"].astype(np.int64) << 32 | items["start"]
            lasts = items["last_contig"].astype(np.int64) << 32 | items["end"]
            return items.compress((firsts < end) & (lasts > start))

        widest = np.diff(edges).min() / _SUMMARIES_IN_BIN
        zooms = [index for bases, _, _, index in self._zooms if bases <= widest]
        root = (zooms[-1] if zooms else self._index_offset) + bigwig.BLOCK_TREE.size
        parent = [*bigwig.EXTENT, ("offset", "<u8")]
        for *_, offset, size in self._leaves(root, bigwig.BLOCK, parent, touching):
            self._file.seek(offset)
            block = isal_zlib.decompress(self._file.read(size))
            found = np.frombuffer(block, bigwig.SUMMARY) if zooms else _as_summaries(block)
            yield found[found["contig"] == contig]

    def _leaves(
        self, offset: int, leaf: Any, parent: Any, choose: Callable[[Records], Records]
    ) -> Iterator[tuple[Any, ...]]:
        self._file.seek(offset)
        is_leaf, count = self._unpack(bigwig.NODE)
        kind = np.dtype(leaf if is_leaf else parent)
        items = choose(np.frombuffer(self._file.read(count * kind.itemsize), kind, count))
        if is_leaf:
            yield from items.tolist()
        else:
            for child in items["offset"].tolist():
                yield from self._leaves(child, leaf, parent, choose)

    def _unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack(self._file.read(layout.size))


def _as_summaries(section: bytes) -> Records:
    """Each value of a section as a summary of itself."""
    contig, start, _, step, width, kind, count = bigwig.SECTION.unpack_from(section)
    found = np.zeros(count, bigwig.SUMMARY)
    if kind == bigwig.FIXED_STEP:
        found["start"] = start + step * np.arange(count)
        found["least"] = np.frombuffer(section, "<f4", count, bigwig.SECTION.size)
    else:
        items = np.frombuffer(section, bigwig.PLACED_VALUE, count, bigwig.SECTION.size)
        found["start"], found["least"] = items["start"], items["value"]
    found["contig"], found["end"], found["bases"] = contig, found["start"] + width, width
    found["sum"] = found["least"] * width
    return found
