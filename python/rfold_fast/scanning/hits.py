"""Joins candidates across chunk borders, marks reflections, and refolds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from rfold_fast.errors import InputError
from rfold_fast.models.base import FoldOptions
from rfold_fast.scanning.models import Models
from rfold_fast.scanning.plan import GPU_CHUNKS
from rfold_fast.scanning.results import Candidate, Folded, Hit, Stretch
from rfold_fast.structure import Record, Structure

_COMPLEMENT = str.maketrans("ACGU", "UGCA")
# Longer hits, which are arrays of repeats, are refolded in pieces.
_LONGEST_FOR_ENSEMBLE, _LONGEST_FOR_NETWORK = 10_000, 1000


def with_hits(
    chunks: Iterable[Folded], models: Models, span: int, threads: int
) -> Iterator[list[Stretch]]:
    """Each chunk's stretches, with the hits that no later chunk can change."""
    settled = _settled(chunks)
    at_once = 1 if models.ensemble.device == "cpu" else GPU_CHUNKS
    while group := [*islice(settled, at_once)]:
        wanted = [each for _, ready in group for each in ready if each.is_wanted]
        structures = _refolded(wanted, models, span, threads)
        for stretches, ready in group:
            if not ready:
                yield stretches
                continue
            weaker = _reflections(ready)
            hits = [
                Hit(stretches[0].contig, *each[:6], each in weaker, next(structures))
                for each in ready
                if each.is_wanted
            ]
            yield [
                stretch._replace(hits=tuple(hit for hit in hits if hit.strand == stretch.strand))
                for stretch in stretches
            ]


def _settled(chunks: Iterable[Folded]) -> Iterator[tuple[list[Stretch], list[Candidate]]]:
    pending: list[Candidate] = []
    for stretches, candidates, frontier in chunks:
        pending = _joined(pending + candidates)
        count = _count_settled(pending, frontier)
        yield stretches, pending[:count]
        pending = pending[count:]


def _joined(candidates: list[Candidate]) -> list[Candidate]:
    """In order of position, with those that overlap on one strand made one."""
    joined: list[Candidate] = []
    for later in sorted(candidates, key=lambda each: (each.strand, each.start)):
        if joined and joined[-1].strand == later.strand and later.start < joined[-1].end:
            earlier = joined.pop()
            later = min(earlier, later, key=lambda each: each.zscore)._replace(
                start=earlier.start,
                end=later.end,
                letters=earlier.letters + later.letters[earlier.end - later.start :],
                is_wanted=earlier.is_wanted or later.is_wanted,
            )
        joined.append(later)
    return sorted(joined)


def _count_settled(candidates: list[Candidate], frontier: int) -> int:
    """How many of the first candidates overlap neither the rest nor any still to come."""
    settled = reach = 0
    for index, candidate in enumerate(candidates):
        if candidate.start >= reach:
            settled = index
        reach = max(reach, candidate.end)
        if reach > frontier:
            return settled
    return len(candidates)


def _reflections(candidates: list[Candidate]) -> set[Candidate]:
    """Those with at least half of their best window opposite a stronger one."""
    weaker = set()
    latest: dict[str, Candidate] = {}
    for candidate in candidates:
        latest[candidate.strand] = candidate
        if len(latest) == 2:
            strong, weak = sorted(latest.values(), key=lambda each: (each.zscore, each.strand))
            shared = min(strong.end, weak.best_end) - max(strong.start, weak.best_start)
            if 2 * shared >= weak.best_end - weak.best_start:
                weaker.add(weak)
    return weaker


def _refolded(
    candidates: list[Candidate], models: Models, span: int, threads: int
) -> Iterator[Structure]:
    is_ensemble = models.refolder is models.ensemble
    longest = _LONGEST_FOR_ENSEMBLE if is_ensemble else _LONGEST_FOR_NETWORK
    cut = [_pieces(candidate, longest) for candidate in candidates]
    records = [Record("", piece) for pieces in cut for piece in pieces]
    options = FoldOptions(threads=threads, max_span=span if is_ensemble else None)
    results = iter(models.refolder.fold_batch(records, options))
    for pieces in cut:
        folds = []
        for result in islice(results, len(pieces)):
            if isinstance(result, InputError):
                raise result
            folds.append(result)
        if len(folds) == 1:
            yield folds[0]
        else:
            yield Structure("".join(pieces), "".join(fold.dot_bracket for fold in folds))


def _pieces(candidate: Candidate, longest: int) -> list[str]:
    letters = candidate.letters
    sequence = letters if candidate.strand == "+" else letters.translate(_COMPLEMENT)[::-1]
    count = -(-len(sequence) // longest)
    size = -(-len(sequence) // count)
    return [sequence[start : start + size] for start in range(0, len(sequence), size)]
