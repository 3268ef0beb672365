"""Folds and scores chunks. This is all that threads, shards and cluster workers run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _scan
from rfold_fast.alphabet import BASES, OTHER
from rfold_fast.errors import InputError
from rfold_fast.models.ensemble import Ensemble, Piece, Profile
from rfold_fast.scanning.background import LEAST_SPREAD, Floats, Regression, shuffles_of
from rfold_fast.scanning.plan import HIT_REACH, Batch, Chunk
from rfold_fast.scanning.regions import Interval, clipped
from rfold_fast.scanning.results import Candidate, Folded, Stretch, bins
from rfold_fast.scanning.settings import Settings

Codes = NDArray[np.uint8]
Mask = NDArray[np.bool_]

_FALLBACK_SHUFFLES = 40
_SHUFFLES_AT_ONCE = 8192
_CONFIDENT = 0.5
_COMPLEMENT = bytes([3, 2, 1, 0, OTHER]).ljust(256)
_LETTERS = BASES.encode().ljust(256)
_PAST_EVERY_CONTIG = 2**32


class _Windows(NamedTuple):
    starts: NDArray[np.int32]
    """Within the folded bases, as read on the strand in hand."""
    size: int
    scored: Mask
    repeats: Mask

    def mirrored(self, length: int) -> _Windows:
        starts = length - self.size - self.starts[::-1]
        return _Windows(starts, self.size, self.scored[::-1], self.repeats[::-1])


class _Strand(NamedTuple):
    """A chunk as read on one strand."""

    codes: Codes
    windows: _Windows

    def is_gap(self) -> bool:
        return bool(self.codes.min() == OTHER)


@dataclass(frozen=True)
class Scanner:
    model: Ensemble
    regression: Regression | None
    """None if every window is to be shuffled."""
    settings: Settings

    def scan(self, batch: Batch, stop: Event | None = None) -> list[Folded]:
        """Asks for the whole batch's profiles at once, which is what fills a GPU."""
        settings, stop = self.settings, stop or Event()
        chunks = [
            (chunk, bases, _strands(chunk, bases, settings))
            for chunk, bases in zip(*batch, strict=True)
        ]
        pieces = (
            Piece(each.codes, each.windows.starts, each.windows.size)
            for _, _, strands in chunks
            for each in map(strands.__getitem__, settings.strands)
            if not each.is_gap()
        )
        profiles = self.model.profiles(
            _until(stop, pieces),
            settings.span,
            settings.accessibility,
            _CONFIDENT if settings.pairs else 1.0,
        )
        return [self._scan_chunk(*chunk, profiles, stop) for chunk in chunks]

    def _scan_chunk(
        self,
        chunk: Chunk,
        forward: bytes,
        strands: dict[str, _Strand],
        profiles: Iterator[Profile],
        stop: Event,
    ) -> Folded:
        codes, windows = strands["+"]
        unknown = codes == OTHER
        stretches, candidates = [], []
        for strand in self.settings.strands:
            try:
                profile, zscores = self._score(strands[strand], profiles, stop)
            except InputError as error:
                start, end = chunk.core
                raise InputError(f"{chunk.contig}:{start + 1}-{end}: {error}") from None
            if strand == "-":
                profile, zscores = _mirrored(profile), zscores[::-1]
            stretches.append(self._stretch(chunk, strand, unknown, windows, profile, zscores))
            stable = (zscores <= self.settings.cutoff) & ~windows.repeats
            if stable.any():
                found = windows.starts[stable], zscores[stable]
                candidates += _candidates(chunk, strand, forward, windows.size, *found)
        return Folded(stretches, candidates, _PAST_EVERY_CONTIG if chunk.is_last else chunk.core[1])

    def _score(
        self, strand: _Strand, profiles: Iterator[Profile], stop: Event
    ) -> tuple[Profile, Floats]:
        """The strand's profile, which is the next unless it is a gap, and its windows' z-scores."""
        codes, windows = strand
        if strand.is_gap():
            profile = _nothing(len(codes), len(windows.starts), self.settings)
        else:
            profile = next(profiles)
        mean, spread = self._background(codes, windows, stop)
        zscores = (mean - profile.window_log_z) / np.maximum(spread, LEAST_SPREAD)
        return profile, _rounded(zscores)

    def _background(self, codes: Codes, windows: _Windows, stop: Event) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of log Z over each scored window's shuffles."""
        starts, size, scored, repeats = windows
        span, seed = self.settings.span, self.settings.seed
        mean, spread = np.full((2, len(starts)), np.nan, np.float32)
        to_shuffle = scored
        if self.regression is not None and size > 1:
            features = _scan.describe_windows(codes, starts[scored], size, span)
            mean[scored], spread[scored] = self.regression.predict(features, size)
            # Shuffling costs hundreds of times more, which repeats are too common to be given.
            to_shuffle = scored & np.isnan(mean) & ~repeats
        count = self.settings.shuffles or _FALLBACK_SHUFFLES
        due, at_once = to_shuffle.nonzero()[0], -(-_SHUFFLES_AT_ONCE // count)
        for first in range(0, len(due), at_once):
            group = due[first : first + at_once]
            pieces = (
                piece
                for start in starts[group].tolist()
                for piece in shuffles_of(codes, start, size, count, seed)
            )
            profiles = self.model.profiles(_until(stop, pieces), min(span, size))
            log_z = np.reshape([each.window_log_z[0] for each in profiles], (-1, count))
            mean[group], spread[group] = log_z.mean(axis=1), log_z.std(axis=1, ddof=1)
        return mean, spread

    def _stretch(
        self,
        chunk: Chunk,
        strand: str,
        unknown: Mask,
        windows: _Windows,
        profile: Profile,
        zscores: Floats,
    ) -> Stretch:
        """What lies in the core and the regions, at its place in the contig."""
        origin = chunk.folded[0]
        pieces = [*clipped(chunk.regions, *chunk.core)]
        start, end = (pieces[0][0], pieces[-1][1]) if pieces else (chunk.core[0],) * 2
        kept = slice(start - origin, end - origin)
        hidden = np.ones_like(unknown)
        for first, last in pieces:
            hidden[first - origin : last - origin] = unknown[first - origin : last - origin]
        paired = _rounded(profile.paired[kept].clip(0, 1))
        paired[hidden[kept]] = np.nan
        accessibility = profile.accessibility[kept]
        if len(accessibility):
            accessibility = np.where(hidden[kept], np.nan, _to_three_digits(accessibility))
        pairs = profile.pairs[~hidden[profile.pairs["i"]]]
        starts = windows.starts + origin
        shown = _touching(chunk.regions, *bins(starts, windows.size, self.settings.step))
        return Stretch(
            chunk.contig,
            strand,
            start,
            paired,
            accessibility,
            windows.size,
            starts[shown],
            _rounded(profile.window_log_z[shown]),
            zscores[shown],
            windows.repeats[shown],
            np.array([pairs["i"], pairs["j"]], np.int32).T + origin,
            _rounded(pairs["probability"]),
        )


def _strands(chunk: Chunk, forward: bytes, settings: Settings) -> dict[str, _Strand]:
    codes = np.frombuffer(forward, np.uint8)
    windows = _windows(chunk, codes, codes == OTHER, settings)
    if settings.strand == "+":
        return {"+": _Strand(codes, windows)}
    reverse = np.frombuffer(forward.translate(_COMPLEMENT)[::-1], np.uint8)
    return {"+": _Strand(codes, windows), "-": _Strand(reverse, windows.mirrored(len(codes)))}


def _windows(chunk: Chunk, codes: Codes, unknown: Mask, settings: Settings) -> _Windows:
    """Those that start in the core: at multiples of the step, and one that ends with the contig."""
    (start, end), step = chunk.core, settings.step
    size = min(settings.window, chunk.length)
    last = chunk.length - size
    positions = np.arange(start + -start % step, min(end, last + 1), step)
    if last % step and start <= last < end:
        positions = np.append(positions, last)
    scored = _touching(chunk.regions, positions - HIT_REACH, size + 2 * HIT_REACH)
    starts = (positions - chunk.folded[0]).astype(np.int32)
    scored &= _counts(unknown, starts, size) == 0
    repeats = _counts(_scan.tandem_repeats(codes), starts, size) >= _scan.SHORTEST_REPEAT
    return _Windows(starts, size, scored, repeats)


def _counts(marks: Mask, starts: NDArray[np.int32], size: int) -> NDArray[np.intp]:
    positions = marks.nonzero()[0]
    return positions.searchsorted(starts + size) - positions.searchsorted(starts)


def _touching(regions: list[Interval], starts: NDArray[Any], size: int) -> Mask:
    begins, ends = np.array(regions).T
    return np.asarray(ends.searchsorted(starts, "right") < begins.searchsorted(starts + size))


def _candidates(
    chunk: Chunk, strand: str, forward: bytes, size: int, starts: NDArray[np.int32], zscores: Floats
) -> list[Candidate]:
    candidates, origin = [], chunk.folded[0]
    gaps = (np.diff(starts) >= size).nonzero()[0] + 1
    for run, scores in zip(np.split(starts, gaps), np.split(zscores, gaps), strict=True):
        start, end, best = (
            origin + int(at) for at in (run[0], run[-1] + size, run[scores.argmin()])
        )
        letters = forward[start - origin : end - origin].translate(_LETTERS).decode()
        is_wanted = any(clipped(chunk.regions, start, end))
        zscore = round(float(scores.min()), 3)
        candidates.append(
            Candidate(start, end, strand, zscore, best, best + size, letters, is_wanted)
        )
    return candidates


def _mirrored(profile: Profile) -> Profile:
    """A profile of the reverse complement, on the plus strand's axis."""
    pairs, last = profile.pairs.copy(), len(profile.paired) - 1
    pairs["i"], pairs["j"] = last - profile.pairs["j"], last - profile.pairs["i"]
    pairs = pairs[pairs["i"].argsort(kind="stable")]
    return Profile(
        profile.paired[::-1], profile.window_log_z[::-1], profile.accessibility[::-1], pairs
    )


def _nothing(length: int, windows: int, settings: Settings) -> Profile:
    """The profile of a gap in the assembly."""
    zeros = np.zeros(length, np.float32)
    pairs = np.zeros(0, [("i", np.int32), ("j", np.int32), ("probability", np.float32)])
    return Profile(zeros, np.zeros(windows), zeros if settings.accessibility else zeros[:0], pairs)


def _rounded(values: NDArray[Any]) -> Floats:
    """To three decimals, which halves the tracks' size. Adding zero leaves no -0."""
    return np.asarray(values.round(3) + 0, np.float32)


def _to_three_digits(values: Floats) -> Floats:
    """Keeps ten bits of the mantissa, as accessibilities span many orders of magnitude."""
    bits = values.clip(0, 1).view(np.uint32)
    return ((bits + 0x1000) & np.uint32(0xFFFFE000)).view(np.float32)


def _until(stop: Event, pieces: Iterable[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        if stop.is_set():
            raise CancelledError
        yield piece
