"""Regions as people type them and as BED files hold them."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from rfold_fast.errors import InputError
from rfold_fast.io.text import Source, label, quoted, read_lines

Interval = tuple[int, int]
"""0-based and half-open."""

_NUMBER = r"\s*(\d[\d,_]{0,19})\s*"
_TYPED = re.compile(rf"(.+):{_NUMBER}(?:(?:[-–]|\.\.){_NUMBER}|-)?", re.ASCII)
_BED_PREAMBLE = re.compile(r"#|(track|browser)( |$)|chr(om)?\s+(chrom)?start\s", re.IGNORECASE)
_BED_LINE = re.compile(r"(\S+)\s+([0-9]{1,19})\s+([0-9]{1,19})(?:\s|$)")


class Region(NamedTuple):
    contig: str
    start: int
    end: int | None
    """None is the contig's end."""
    text: str
    """What messages call it."""

    def resolve(self, lengths: Mapping[str, int]) -> tuple[str, Interval]:
        if self.text in lengths:  # A name such as HLA-A*01:01 only looks like a range.
            return self.text, (0, lengths[self.text])
        if self.contig not in lengths:
            names = [*islice(lengths, 5000)]
            known = ", ".join(map(quoted, get_close_matches(self.contig, names) or names[:3]))
            raise InputError(
                f"{self.text}: there is no contig {quoted(self.contig)}; the genome has {known}"
                + ", among others" * (len(lengths) > 3)
            )
        length = lengths[self.contig]
        end = length if self.end is None else self.end
        if self.start < 0:
            raise InputError(f"{self.text}: a region's positions count from 1")
        if end > length or self.start >= length:
            raise InputError(f"{self.text} is out of range: {self.contig} has {length:,} bases")
        if end <= self.start:
            raise InputError(f"{self.text} is empty: its end must come after its start")
        return self.contig, (self.start, end)


def parse_region(text: str) -> Region:
    """`contig`, `contig:start` or `contig:start-end`: 1-based and inclusive, as in samtools."""
    text = text.strip()
    found = _TYPED.fullmatch(text)
    if found is None:
        return Region(text, 0, None, text)
    start, end = (int(re.sub("[,_]", "", part)) if part else None for part in found.groups()[1:])
    return Region(found[1].rstrip(), (start or 0) - 1, end, text)


def read_bed(source: Source) -> list[Region]:
    regions = []
    for number, line in read_lines(source):
        where = f"{label(source)}, line {number}"
        if found := _BED_LINE.match(line):
            if not line.startswith("#"):
                regions.append(Region(found[1], int(found[2]), int(found[3]), where))
        elif not _BED_PREAMBLE.match(line):
            raise InputError(
                f"{where}: expected a contig, a start and an end between tabs, not {quoted(line)}"
            )
    if not regions:
        raise InputError(f"{label(source)} has no regions")
    return regions


def by_contig(regions: Iterable[Region], lengths: Mapping[str, int]) -> dict[str, list[Interval]]:
    """Merged and in order, with the contigs in the genome's order."""
    found: dict[str, list[Interval]] = {}
    for region in regions:
        contig, interval = region.resolve(lengths)
        found.setdefault(contig, []).append(interval)
    return {contig: merged(found[contig]) for contig in lengths if contig in found}


def merged(intervals: Iterable[Interval]) -> list[Interval]:
    result: list[Interval] = []
    for start, end in sorted(intervals):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def clipped(intervals: list[Interval], start: int, end: int) -> Iterator[Interval]:
    """The parts of merged intervals that lie between `start` and `end`."""
    for index in range(bisect_right(intervals, start, key=itemgetter(1)), len(intervals)):
        if intervals[index][0] >= end:
            return
        yield max(intervals[index][0], start), min(intervals[index][1], end)
