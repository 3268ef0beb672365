"""Folds and scores batches. This is all that threads, shards and cluster workers run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _scan
from rfold_fast.alphabet import letters_of
from rfold_fast.errors import InputError
from rfold_fast.models.ensemble import Ensemble, Piece, Profile
from rfold_fast.ragged import owners
from rfold_fast.scanning.background import LEAST_SPREAD, Floats, Regression, shuffles_of
from rfold_fast.scanning.plan import Batch
from rfold_fast.scanning.regions import clipped
from rfold_fast.scanning.results import Candidate, Folded, Values
from rfold_fast.scanning.settings import Settings
from rfold_fast.scanning.strip import Strand, Strip

_FALLBACK_SHUFFLES = 40
_SHUFFLES_AT_ONCE = 8192
_CONFIDENT = 0.5
_PAST_EVERY_CONTIG = 2**32


class _Tracks(NamedTuple):
    """One strand's results along a whole strip."""

    paired: Floats
    accessibility: Floats
    log_z: NDArray[np.float64]
    zscores: Floats
    pairs: NDArray[np.int64]
    probabilities: Floats

    def mirrored(self) -> _Tracks:
        pairs = len(self.paired) - 1 - self.pairs[:, ::-1]
        order = pairs[:, 0].argsort(kind="stable")
        along: list[Any] = [track[::-1] for track in self[:4]]
        return _Tracks._make([*along, pairs[order], self.probabilities[order]])


@dataclass(frozen=True)
class Scanner:
    model: Ensemble
    regression: Regression | None
    """None if every window is to be shuffled."""
    settings: Settings

    def scan(self, batch: Batch, stop: Event | None = None) -> Folded:
        """Asks for the whole batch's profiles at once, which is what fills a GPU."""
        settings, stop = self.settings, stop or Event()
        strip = Strip(batch, settings)
        strands = {name: strip.strand(name) for name in settings.strands}
        pieces = {name: strand.pieces() for name, strand in strands.items()}
        profiles = self.model.profiles(
            _until(stop, (piece for each in pieces.values() for *_, piece in each)),
            settings.span,
            settings.accessibility,
            _CONFIDENT if settings.pairs else 1.0,
        )

        def placed(name: str) -> Iterator[tuple[slice, slice, Profile]]:
            for number, span, windows, _ in pieces[name]:
                try:
                    yield span, windows, next(profiles)
                except InputError as error:
                    contig, _, (start, end), *_ = strip.chunks[number if name == "+" else ~number]
                    raise InputError(f"{contig}:{start + 1}-{end}: {error}") from None

        values = []
        candidates: list[tuple[int, Candidate]] = []
        for name, strand in strands.items():
            tracks = self._tracks(strand, placed(name), stop)
            tracks = tracks if name == "+" else tracks.mirrored()
            values.append(_values(strip, name, tracks))
            candidates += _candidates(strip, name, tracks.zscores, settings.cutoff)
        return Folded(
            [chunk.contig for chunk in strip.chunks],
            [_PAST_EVERY_CONTIG if chunk.is_last else chunk.core[1] for chunk in strip.chunks],
            strip.starts,
            strip.ends - strip.starts,
            strip.plus.sizes,
            np.bincount(strip.owner[strip.shown], minlength=len(strip.chunks)),
            strip.positions[strip.shown].astype(np.int32),
            strip.plus.repeats[strip.shown],
            values,
            candidates,
        )

    def _tracks(
        self, strand: Strand, profiles: Iterable[tuple[slice, slice, Profile]], stop: Event
    ) -> _Tracks:
        """Gaps in the assembly, which have no profile, are left at zero."""
        paired = np.zeros(len(strand.codes), np.float32)
        accessibility = np.zeros(len(paired) * (self.settings.accessibility > 0), np.float32)
        log_z = np.zeros(len(strand.places))
        pairs, probabilities = [np.empty((0, 2), np.int64)], [paired[:0]]
        for span, windows, profile in profiles:
            paired[span], log_z[windows] = profile.paired, profile.window_log_z
            if self.settings.accessibility:
                accessibility[span] = profile.accessibility
            if self.settings.pairs:
                pairs.append(np.array([profile.pairs["i"], profile.pairs["j"]]).T + span.start)
                probabilities.append(profile.pairs["probability"])
        mean, spread = self._background(strand, stop)
        zscores = _rounded((mean - log_z) / np.maximum(spread, LEAST_SPREAD))
        found = np.concatenate(pairs), np.concatenate(probabilities)
        return _Tracks(paired, accessibility, log_z, zscores, *found)

    def _background(self, strand: Strand, stop: Event) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of log Z over each scored window's shuffles."""
        mean, spread = np.full((2, len(strand.places)), np.nan, np.float32)
        owner = owners(strand.counts)
        for size in set(strand.sizes.tolist()):
            due = (strand.scored & (strand.sizes == size)[owner]).nonzero()[0]
            if self.regression is not None and size > 1:
                places = strand.places[due].astype(np.int32)
                features = _scan.describe_windows(strand.codes, places, size, self.settings.span)
                mean[due], spread[due] = self.regression.predict(features, size)
                # Shuffling costs hundreds of times more, which repeats are too common to be given.
                due = due[np.isnan(mean[due]) & ~strand.repeats[due]]
            if len(due):
                firsts, lengths = strand.firsts[owner[due]], strand.lengths[owner[due]]
                chunks = (strand.codes[a : a + n] for a, n in zip(firsts, lengths, strict=True))
                windows = [*zip(chunks, (strand.places[due] - firsts).tolist(), strict=True)]
                mean[due], spread[due] = self._shuffled(windows, size, stop)
        return mean, spread

    def _shuffled(
        self, windows: list[tuple[NDArray[np.uint8], int]], size: int, stop: Event
    ) -> NDArray[np.float64]:
        """The same by folding them. A window is given by its chunk's bases and its start there."""
        count, seed = self.settings.shuffles or _FALLBACK_SHUFFLES, self.settings.seed
        at_once, moments = -(-_SHUFFLES_AT_ONCE // count), []
        for first in range(0, len(windows), at_once):
            pieces = (
                piece
                for codes, start in windows[first : first + at_once]
                for piece in shuffles_of(codes, start, size, count, seed)
            )
            profiles = self.model.profiles(_until(stop, pieces), min(self.settings.span, size))
            log_z = np.reshape([each.window_log_z[0] for each in profiles], (-1, count))
            moments.append([log_z.mean(axis=1), log_z.std(axis=1, ddof=1)])
        return np.hstack(moments)


def _values(strip: Strip, strand: str, tracks: _Tracks) -> Values:
    """What lies in the cores and the regions, at its place in the contigs."""
    hidden = strip.hidden[strip.kept]
    paired, accessibility = _rounded(tracks.paired[strip.kept].clip(0, 1)), tracks.accessibility
    paired[hidden] = np.nan
    if len(accessibility):
        accessibility = _to_three_digits(accessibility[strip.kept])
        accessibility[hidden] = np.nan
    is_shown = ~strip.hidden[tracks.pairs[:, 0]]
    pairs = tracks.pairs[is_shown]
    owner = strip.firsts.searchsorted(pairs[:, 0], "right") - 1
    return Values(
        strand,
        paired,
        accessibility,
        _rounded(tracks.log_z[strip.shown]),
        tracks.zscores[strip.shown],
        np.bincount(owner, minlength=len(strip.chunks)),
        (pairs + strip.shifts[owner, None]).astype(np.int32),
        _rounded(tracks.probabilities[is_shown]),
    )


def _candidates(
    strip: Strip, strand: str, zscores: Floats, cutoff: float
) -> Iterator[tuple[int, Candidate]]:
    """Each run of stable windows that overlap, with its chunk's number."""
    plus = strip.plus
    stable = ((zscores <= cutoff) & ~plus.repeats).nonzero()[0]
    apart = np.diff(plus.places[stable]) >= plus.sizes[strip.owner[stable[:-1]]]
    for run in np.split(stable, apart.nonzero()[0] + 1) if len(stable) else ():
        number, lowest = int(strip.owner[run[0]]), run[zscores[run].argmin()]
        size, shift = int(plus.sizes[number]), int(strip.shifts[number])
        start, last, best = strip.positions[[run[0], run[-1], lowest]].tolist()
        end, zscore = last + size, round(float(zscores[lowest]), 3)
        letters = letters_of(plus.codes[start - shift : end - shift])
        is_wanted = any(clipped(strip.chunks[number].regions, start, end))
        yield number, Candidate(start, end, strand, zscore, best, best + size, letters, is_wanted)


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
