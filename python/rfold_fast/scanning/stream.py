"""`scan`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from rfold_fast.io.text import Source
from rfold_fast.scanning.fitting import regression_for
from rfold_fast.scanning.hits import with_hits
from rfold_fast.scanning.models import Models, load_models
from rfold_fast.scanning.plan import Plan, threads_for
from rfold_fast.scanning.results import Stretch
from rfold_fast.scanning.scanner import Scanner
from rfold_fast.scanning.settings import Settings
from rfold_fast.scanning.workers import compute_folded


def scan(
    genome: Source,
    *,
    region: str | Iterable[str] | None = None,
    regions: Source | None = None,
    model: str | os.PathLike[str] = "ensemble",
    device: str = "cpu",
    threads: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Iterator[Stretch]:
    """Scan a genome for stable structure: lazily, in the genome's order and in constant memory.

    The input and the options are checked at once, before the first result is asked for.

    Args:
        genome: A FASTA file, compressed or not.
        region: `contig` or `contig:start-end`, 1-based and inclusive, or several of these.
        regions: A BED file.
        model: An ensemble scans and refolds the hits; `rfold` or `refined` only refolds them.
        device: `cpu` or `cuda`, for the scan and a network's refolds.
        threads: By default as many as cores and memory allow. Results do not depend on it.
        scheduler: The address of a Dask scheduler, whose workers then fold the chunks.

    Keyword Args:
        span: The largest j - i of a pair.
        window: The bases in a window.
        step: The distance between windows.
        strand: `both`, `+` or `-`.
        cutoff: Windows with a z-score of at most this make the hits.
        accessibility: Fill `accessibility`, for stretches of this many bases.
        pairs: Fill `pairs` and `pair_probabilities`.
        shuffles: Fold this many shuffles of every window, and do not use the regression.
        seed: Seeds the shuffles.

    Raises:
        InputError: The genome, a region or an option cannot be used.
    """
    settings = Settings(**options)
    threads = threads_for(settings, threads)
    models = load_models(model, device)
    plan = Plan(genome, settings, region, regions, device)

    def stretches() -> Iterator[Stretch]:
        scanner = make_scanner(models, settings, threads)
        batches = plan.read(range(len(plan.batches)))
        with closing(compute_folded(scanner, batches, threads, scheduler)) as results:
            for folded, hits in with_hits(results, models, settings.span, threads):
                yield from (
                    each
                    for strands in folded.stretches(hits)
                    for each in strands
                    if len(each.paired) or len(each.window_starts) or each.hits
                )

    return stretches()


def make_scanner(models: Models, settings: Settings, threads: int) -> Scanner:
    if settings.shuffles:
        return Scanner(models.ensemble, None, settings)
    regression = regression_for(models.ensemble, settings.window, settings.span, threads)
    return Scanner(models.ensemble, regression, settings)
