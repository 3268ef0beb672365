"""Writes bigWig (Kent et al. 2010) from arrays.

The libraries take values one by one, which costs a good part of what folding them does, and on
one thread however many fold. Here a block of values is one array that is compressed as it is.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from rfold_fast.ragged import Integers, owners, ranks

Records = NDArray[np.void]

MAGIC, _NAME_TREE_MAGIC, _BLOCK_TREE_MAGIC = 0x888FFC26, 0x78CA8C91, 0x2468ACE0
VARIABLE_STEP, FIXED_STEP = 2, 3
HEADER = struct.Struct("<IHHQQQHHQQIQ")
ZOOM_HEADER = struct.Struct("<IIQQ")
_TOTALS = struct.Struct("<Qdddd")
SECTION = struct.Struct("<IIIIIBxH")
NAME_TREE = struct.Struct("<IIIIQ8x")
BLOCK_TREE = struct.Struct("<IIQIIIIQI4x")
NODE = struct.Struct("<?xH")
PLACED_VALUE = np.dtype([("start", "<u4"), ("value", "<f4")])
EXTENT = [("first_contig", "<u4"), ("start", "<u4"), ("last_contig", "<u4"), ("end", "<u4")]
BLOCK = np.dtype([*EXTENT, ("offset", "<u8"), ("size", "<u8")])
SUMMARY = np.dtype(
    [(name, "<u4") for name in ("contig", "start", "end", "bases")]
    + [(name, "<f4") for name in ("least", "most", "sum", "squares")]
)
_VALUES_IN_BLOCK, _SUMMARIES_IN_BLOCK, _ITEMS_IN_NODE = 4096, 512, 256
_VALUES_IN_FINEST_ZOOM, _ZOOM_FACTOR, _MOST_ZOOMS = 256, 4, 10
_AT_ONCE = 1 << 16
_LEVEL = 3
"""At levels 1 and 2, the bytes that ISA-L gives can vary between threads and between runs."""


class Track(NamedTuple):
    """Runs of finite values. The fields up to `widths` have an item for each run."""

    contigs: Sequence[str]
    counts: Integers
    widths: Integers
    """The bases that a value covers, from its start on."""
    starts: Integers
    values: NDArray[np.float32]


class Encoded(NamedTuple):
    """Blocks that can be written anywhere in a file."""

    data: bytes
    extents: Records
    """Their entries for the index, without the offsets."""
    largest: int
    summaries: bytes = b""


class BigWigWriter:
    """Values come in the order of `lengths`, and ascending within a contig.

    `scratch` holds the summaries for the zoom levels until `finish`, so memory stays small.
    """

    def __init__(
        self, file: IO[bytes], scratch: IO[bytes], lengths: Mapping[str, int], width: int
    ) -> None:
        self._file, self._scratch = file, scratch
        self._ids = {name: number for number, name in enumerate(lengths)}
        zooms = [width * _VALUES_IN_FINEST_ZOOM * _ZOOM_FACTOR**n for n in range(_MOST_ZOOMS)]
        longest = max(lengths.values())
        self._zooms = [zoom for zoom in zooms if zoom < longest]
        self._finest = zooms[0]
        self._blocks = bytearray()
        self._largest_block = SECTION.size
        self._totals_offset = HEADER.size + ZOOM_HEADER.size * len(self._zooms)
        file.write(bytes(self._totals_offset + _TOTALS.size))
        self._write_names(lengths)
        self._data_offset = file.tell()
        file.write(bytes(8))

    def encode(self, track: Track) -> Encoded:
        """The slow part, which changes nothing here, and so can run on any thread."""
        contigs = np.array([self._ids[name] for name in track.contigs])
        sections, extents = _sections(track, contigs)
        summaries = _summarised(track, contigs, self._finest).tobytes()
        return _compressed(sections, extents)._replace(summaries=summaries)

    def write(self, encoded: Encoded) -> None:
        sizes = encoded.extents["size"]
        encoded.extents["offset"] = sizes.cumsum() - sizes + np.uint64(self._file.tell())
        self._blocks += encoded.extents.tobytes()
        self._largest_block = max(self._largest_block, encoded.largest)
        self._file.write(encoded.data)
        self._scratch.write(encoded.summaries)

    def finish(self) -> None:
        file = self._file
        sections = len(self._blocks) // BLOCK.itemsize
        index_offset = self._write_index()
        zoom_headers = b"".join(map(self._write_zoom, self._zooms))
        file.write(struct.pack("<I", MAGIC))
        offsets = self._totals_offset + _TOTALS.size, self._data_offset, index_offset
        rest = 0, 0, 0, self._totals_offset, self._largest_block, 0
        file.seek(0)
        file.write(HEADER.pack(MAGIC, 4, len(self._zooms), *offsets, *rest))
        file.write(zoom_headers + _totals(self._summaries()))
        file.seek(self._data_offset)
        file.write(struct.pack("<Q", sections))

    def _summaries(self) -> Iterator[Records]:
        self._scratch.seek(0)
        while data := self._scratch.read(_AT_ONCE * SUMMARY.itemsize):
            yield np.frombuffer(data, SUMMARY)

    def _write_zoom(self, bases: int) -> bytes:
        """Returns the level's header."""
        file, offset, count = self._file, self._file.tell(), 0
        file.write(bytes(4))
        for fine in self._summaries():
            coarse = _coarsened(fine, bases)
            count += len(coarse)
            firsts = np.arange(0, len(coarse), _SUMMARIES_IN_BLOCK)
            first, last = coarse[firsts], coarse[np.append(firsts[1:], len(coarse)) - 1]
            blocks = [block.tobytes() for block in np.split(coarse, firsts[1:])]
            extents = first["contig"], first["start"], last["contig"], last["end"]
            self.write(_compressed(blocks, extents))
        header = ZOOM_HEADER.pack(bases, 0, offset, self._write_index())
        file.seek(offset)
        file.write(struct.pack("<I", count))
        file.seek(0, 2)
        return header

    def _write_index(self) -> int:
        """The R-tree of the blocks written since the last one. Returns its offset."""
        blocks, self._blocks = np.frombuffer(self._blocks, BLOCK), bytearray()
        offset = self._file.tell()
        extent = (*blocks[0].item()[:2], *blocks[-1].item()[2:4]) if len(blocks) else (0,) * 4
        header = _BLOCK_TREE_MAGIC, _ITEMS_IN_NODE, len(blocks), *extent, offset, 1
        self._file.write(BLOCK_TREE.pack(*header))

        def parents(firsts: Records, lasts: Records) -> Records:
            fields = [firsts["first_contig"], firsts["start"], lasts["last_contig"], lasts["end"]]
            return np.rec.fromarrays([*fields, firsts["offset"]], [*EXTENT, ("offset", "<u8")])

        _write_tree(self._file, blocks, parents, _ITEMS_IN_NODE)
        return offset

    def _write_names(self, lengths: Mapping[str, int]) -> None:
        """The B+ tree from names to their numbers and lengths."""
        rows = sorted((name.encode(), self._ids[name], size) for name, size in lengths.items())
        key_size, node_size = max(len(row[0]) for row in rows), min(len(rows), _ITEMS_IN_NODE)
        key = ("name", f"S{key_size}")
        header = _NAME_TREE_MAGIC, node_size, key_size, 8, len(rows)
        self._file.write(NAME_TREE.pack(*header))

        def parents(firsts: Records, lasts: Records) -> Records:
            return np.rec.fromarrays([firsts["name"], [0] * len(firsts)], [key, ("offset", "<u8")])

        leaves = np.array(rows, [key, ("id", "<u4"), ("length", "<u4")])
        _write_tree(self._file, leaves, parents, node_size)


def _sections(track: Track, contigs: Integers) -> tuple[list[bytes], Sequence[Integers]]:
    """The blocks of values, and their extents."""
    _, counts, widths, starts, values = track
    sections = -(-counts // _VALUES_IN_BLOCK)
    run, skipped = owners(sections), ranks(sections) * _VALUES_IN_BLOCK
    firsts = (counts.cumsum() - counts)[run] + skipped
    sizes = np.minimum(counts[run] - skipped, _VALUES_IN_BLOCK)
    begins, ends = starts[firsts], starts[firsts + sizes - 1] + widths[run]
    data, blocks = values.astype("<f4", copy=False).tobytes(), []
    table = np.array([contigs[run], begins, ends, widths[run], firsts, sizes]).T.tolist()
    for contig, begin, end, width, first, size in table:
        if end - begin == width * size:
            header = SECTION.pack(contig, begin, end, width, width, FIXED_STEP, size)
            blocks.append(header + data[4 * first : 4 * (first + size)])
        else:
            items = np.empty(size, PLACED_VALUE)
            items["start"], items["value"] = (each[first : first + size] for each in track[-2:])
            header = SECTION.pack(contig, begin, end, 0, width, VARIABLE_STEP, size)
            blocks.append(header + items.tobytes())
    return blocks, (contigs[run], begins, contigs[run], ends)


def _compressed(blocks: list[bytes], extents: Sequence[Integers]) -> Encoded:
    packed = [isal_zlib.compress(block, _LEVEL) for block in blocks]
    sizes = [len(block) for block in packed]
    entries = np.rec.fromarrays([*extents, sizes, sizes], BLOCK)
    return Encoded(b"".join(packed), entries, max(map(len, blocks), default=0))


def _summarised(track: Track, contigs: Integers, bases: int) -> Records:
    """A summary for each bin of so many bases, as far as it lies within one run."""
    _, counts, widths, starts, values = track
    if not len(values):
        return np.empty(0, SUMMARY)
    bins, run_ends = starts // bases, counts.cumsum()
    is_first = np.append(True, bins[1:] != bins[:-1])
    is_first[(run_ends - counts)[counts > 0]] = True
    firsts = is_first.nonzero()[0]
    ends, run = np.append(firsts[1:], len(values)), run_ends.searchsorted(firsts, "right")
    fields = [
        contigs[run],
        starts[firsts],
        starts[ends - 1] + widths[run],
        (ends - firsts) * widths[run],
        np.minimum.reduceat(values, firsts),
        np.maximum.reduceat(values, firsts),
        np.add.reduceat(values, firsts) * widths[run],
        np.add.reduceat(values * values, firsts) * widths[run],
    ]
    return np.rec.fromarrays(fields, SUMMARY)


def _write_tree(
    file: IO[bytes], leaves: Records, parents: Callable[[Records, Records], Records], size: int
) -> None:
    """Root first, in nodes of `size` items. `parents` gets each node's first and last item."""
    levels = [leaves]
    while (count := len(levels[0])) > size:
        firsts = np.arange(0, count, size)
        levels.insert(0, parents(levels[0][firsts], levels[0][(firsts + size).clip(0, count) - 1]))
    for items, children in zip(levels, [*levels[1:], None], strict=True):
        nodes = range(0, max(len(items), 1), size)
        if children is not None:
            below = file.tell() + len(nodes) * (NODE.size + size * items.itemsize)
            items["offset"] = below + np.arange(len(items)) * (NODE.size + size * children.itemsize)
        for first in nodes:
            node = items[first : first + size]
            file.write(NODE.pack(children is None, len(node)))
            file.write(node.tobytes().ljust(size * items.itemsize, b"\0"))


def _coarsened(fine: Records, bases: int) -> Records:
    bins = fine["contig"].astype(np.int64) << 32 | fine["start"] // bases
    firsts = np.diff(bins, prepend=-1).nonzero()[0]
    coarse: Records = fine[firsts]
    for combine, names in (
        (np.add, ("bases", "sum", "squares")),
        (np.minimum, ("least",)),
        (np.maximum, ("most", "end")),
    ):
        for name in names:
            coarse[name] = combine.reduceat(fine[name], firsts)
    return coarse


def _totals(summaries: Iterable[Records]) -> bytes:
    rows = [
        [each["least"].min(), each["most"].max()]
        + [each[name].sum(dtype=np.float64) for name in ("bases", "sum", "squares")]
        for each in summaries
    ]
    least, most, bases, total, squares = np.array(rows or [[0.0] * 5]).T
    return _TOTALS.pack(int(bases.sum()), least.min(), most.max(), total.sum(), squares.sum())
