"""Cuts a genome into chunks that are anchored to its contigs, and groups them into batches."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rfold_fast import _scan
from rfold_fast.io.text import Source
from rfold_fast.resources import memory_limit, thread_count
from rfold_fast.scanning.genome import Genome
from rfold_fast.scanning.regions import Interval, by_contig, clipped, parse_region, read_bed
from rfold_fast.scanning.settings import Settings

CHUNK = 24_000
"""The bases that one fold answers for. Longer chunks waste less on margins but need more memory."""
HIT_REACH = 1000
"""How far past a region windows are scored, so that hits at its edges are whole."""
GPU_CHUNKS = 96
"""In a batch for a GPU, where each chunk keeps only a part of one multiprocessor busy."""

# A border's effect on probabilities falls about fourfold with each span of margin; six spans
# leave more than 0.002 at a few borders of a bacterial genome.
_SPANS_OF_MARGIN = 8
_LEAST_MARGIN = 800
# Roughly what the kernel needs for each base and distance, without and with accessibility.
_BYTES_PER_CELL, _BYTES_PER_KEPT_CELL, _PADDING = 18, 64, 64
_BATCHES = 256
_LARGEST_BATCH = 10 * CHUNK


class Chunk(NamedTuple):
    contig: str
    length: int
    """The contig's."""
    core: Interval
    folded: Interval
    """The core and its margins."""
    regions: list[Interval]
    """What was asked for, as far as it lies within reach of the core."""
    is_last: bool
    """Of its contig, in this scan."""


class Batch(NamedTuple):
    """The unit of work of a thread or worker, and of what a resumed scan keeps."""

    chunks: list[Chunk]
    codes: list[bytes]


class Plan:
    def __init__(
        self,
        source: Source,
        settings: Settings,
        region: str | Iterable[str] | None = None,
        regions: Source | None = None,
        device: str = "cpu",
    ) -> None:
        typed = [region] if isinstance(region, str) else region or ()
        asked = [*map(parse_region, typed), *(read_bed(regions) if regions is not None else ())]
        self.genome = Genome(source, asked)
        lengths = self.genome.lengths
        self._is_whole = not asked
        self._regions = by_contig(asked, lengths) or {
            contig: [(0, length)] for contig, length in lengths.items()
        }
        chunks = [
            chunk
            for contig, intervals in self._regions.items()
            for chunk in _chunks(contig, lengths[contig], intervals, settings)
        ]
        enough = min(size_of(chunks) / _BATCHES, _LARGEST_BATCH)
        if device != "cpu":
            enough = GPU_CHUNKS * chunk_size(settings)
        self.batches = _grouped(chunks, 1 if settings.shuffles else enough)

    def read(self, indices: Sequence[int]) -> Iterator[Batch]:
        """The batches at ascending `indices`, with their bases."""
        batches = [self.batches[index] for index in indices]
        codes = self.genome.read(
            (chunk.contig, *chunk.folded) for each in batches for chunk in each
        )
        return (Batch(chunks, [*islice(codes, len(chunks))]) for chunks in batches)

    def first_regions(self) -> list[str]:
        """As people type them, and no more than a person would read."""
        texts = (
            f"{contig}:{start + 1}-{end}"
            for contig, intervals in self._regions.items()
            for start, end in intervals
        )
        return [*islice(texts, 100)]

    def checksum(self) -> str:
        """The genome's; with regions, that of the regions and of the bases folded for them."""
        if self._is_whole:
            return self.genome.checksum
        digest = hashlib.sha256(repr((self.genome.lengths, self._regions)).encode())
        for batch in self.read(range(len(self.batches))):
            digest.update(b"".join(batch.codes))
        return digest.hexdigest()


def size_of(chunks: Iterable[Chunk]) -> int:
    return sum(chunk.core[1] - chunk.core[0] for chunk in chunks)


def threads_for(settings: Settings, threads: int | None) -> int:
    """`threads`, or by default as many as there are cores and memory for."""
    if threads is not None:
        return thread_count(threads)
    cells = (chunk_size(settings) + 2 * _margin(settings)) * (settings.span + _PADDING)
    each = cells * (_BYTES_PER_KEPT_CELL if settings.accessibility else _BYTES_PER_CELL)
    return max(1, min(thread_count(), memory_limit() // 2 // each))


def chunk_size(settings: Settings) -> int:
    """Accessibility takes several times the memory a base."""
    return CHUNK // 3 if settings.accessibility else CHUNK


def _margin(settings: Settings) -> int:
    settled = max(_SPANS_OF_MARGIN * settings.span, _LEAST_MARGIN) + settings.accessibility
    return max(settled, settings.window + _scan.FLANK)


def _chunks(
    contig: str, length: int, regions: list[Interval], settings: Settings
) -> Iterator[Chunk]:
    size, margin, reach = chunk_size(settings), _margin(settings), HIT_REACH + settings.window
    touched = {
        number
        for start, end in regions
        for number in range(max(0, start - reach) // size, -(-min(end + reach, length) // size))
    }
    last = max(touched)
    for number in sorted(touched):
        start, end = number * size, min((number + 1) * size, length)
        folded = max(0, start - margin), min(end + margin, length)
        near = [*clipped(regions, start - reach, end + reach)]
        yield Chunk(contig, length, (start, end), folded, near, number == last)


def _grouped(chunks: list[Chunk], enough: float) -> list[list[Chunk]]:
    batches: list[list[Chunk]] = []
    size = enough
    for chunk in chunks:
        if size >= enough:
            batches.append([])
            size = 0
        batches[-1].append(chunk)
        size += size_of([chunk])
    return batches
