"""Joins candidates across chunk borders, marks reflections, and refolds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from rfold_fast.errors import InputError
from rfold_fast.models.base import FoldOptions
from rfold_fast.scanning.models import Models
from rfold_fast.scanning.results import Candidate, Folded, Hit
from rfold_fast.structure import Record, Structure

_COMPLEMENT = str.maketrans("ACGU", "UGCA")
# Longer hits, which are arrays of repeats, are refolded in pieces.
_LONGEST_FOR_ENSEMBLE, _LONGEST_FOR_NETWORK = 10_000, 1000


def with_hits(
    batches: Iterable[Folded], models: Models, span: int, threads: int
) -> Iterator[tuple[Folded, dict[int, list[Hit]]]]:
    """Each batch, and by chunk the hits that no later chunk can change."""
    pending: list[Candidate] = []
    for folded in batches:
        found: dict[int, list[Candidate]] = {}
        for number, candidate in folded.candidates:
            found.setdefault(number, []).append(candidate)
        wanted = []
        for number, frontier in enumerate(folded.frontiers):
            if pending or number in found:
                pending = _joined(pending + found.get(number, []))
                count = _count_settled(pending, frontier)
                ready, pending = pending[:count], pending[count:]
                weaker = _reflections(ready)
                wanted += [(number, each, each in weaker) for each in ready if each.is_wanted]
        structures = _refolded([each for _, each, _ in wanted], models, span, threads)
        hits: dict[int, list[Hit]] = {}
        for number, each, is_weaker in wanted:
            hit = Hit(folded.contigs[number], *each[:6], is_weaker, next(structures))
            hits.setdefault(number, []).append(hit)
        yield folded, hits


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
    longest = _LONGEST_FOR_ENSEMBLE if models.is_ensemble else _LONGEST_FOR_NETWORK
    cut = [_pieces(candidate, longest) for candidate in candidates]
    records = [Record("", piece) for pieces in cut for piece in pieces]
    options = FoldOptions(threads=threads, max_span=span if models.is_ensemble else None)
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
