"""Cuts a stream of sequences into batches, and keeps a model busy with them."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from rfold_fast.errors import InputError
from rfold_fast.models.base import FoldOptions, Model
from rfold_fast.resources import thread_count
from rfold_fast.structure import Record, Structure, as_record

Batch = list[Any]
"""Records, and for `fold_lazily` also plain strings."""
Results = Iterable[Structure | InputError]

# A thread's share of a batch: long enough to hide the hand-over, short enough to stream.
_RECORDS_PER_THREAD = 1024
_CELLS_PER_THREAD = 8_000_000
_GPU_RECORDS, _GPU_CELLS = 8192, 250_000_000
# Batches under way while the caller takes one. A GPU needs the next queued before one ends.
_AHEAD_ON_THREADS, _AHEAD_ON_GPU = 1, 4
_LONGEST_ROUTINE = 2000


def folded_batches(
    model: Model, items: Iterator[Any], options: FoldOptions
) -> Iterator[tuple[Batch, Results]]:
    """In order. Reading records and using results is serial, so long streams fold meanwhile."""
    threads = thread_count(options.threads)
    records, cells = threads * _RECORDS_PER_THREAD, threads * _CELLS_PER_THREAD
    ahead = _AHEAD_ON_THREADS if threads > 1 else 0
    if getattr(model, "device", "cpu") != "cpu":
        records, cells, ahead = _GPU_RECORDS, _GPU_CELLS, _AHEAD_ON_GPU
    if (fold := getattr(model, "fold_lazily", None)) is None:
        fold, items, ahead = model.fold_batch, map(as_record, items), 0

    under_way: deque[tuple[Batch, Callable[[], Results]]] = deque()
    process = os.getpid()

    def finished(left: int) -> Iterator[tuple[Batch, Results]]:
        while len(under_way) > left:
            batch, wait = under_way.popleft()
            # A forked child has none of the threads that it would wait for.
            yield batch, wait() if os.getpid() == process else fold(batch, options)

    batches, pool = _batches(items, threads, records, cells, options.max_span), None
    with ExitStack() as stack:
        while True:
            try:
                batch, is_routine = next(batches)
            except Exception as end:
                # What was read before the source ended or failed is not lost.
                yield from finished(0)
                if isinstance(end, StopIteration):
                    return
                raise
            # Ctrl-C cannot stop a background fold, so one that may be slow stays in this thread.
            left = ahead if is_routine and not options.samples and os.getpid() == process else 0
            wait: Callable[[], Results] = partial(fold, batch, options)
            if left:
                try:
                    if pool is None:
                        from concurrent.futures import ThreadPoolExecutor

                        pool = ThreadPoolExecutor(ahead)
                        stack.callback(pool.shutdown, cancel_futures=True)
                    wait = pool.submit(wait).result
                except RuntimeError:  # Pools take no work once the main thread has ended.
                    ahead = left = 0
            under_way.append((batch, wait))
            yield from finished(left)


def _batches(
    items: Iterator[Any], least: int, most: int, most_cells: int, span: int | None
) -> Iterator[tuple[Batch, bool]]:
    """Each says whether it is routine: one of a long stream, with no long sequence in it.

    Batches start small, so that the first results come at once.
    """
    size = min(least, most)
    batch: Batch = []
    cells, is_short = 0, True
    try:
        for item in items:
            # Making a Record of a string would take most of a GPU's time for its fold.
            if type(item) is str:
                length = len(item)
            else:
                item = item if type(item) is Record else as_record(item)
                length = len(item[1])
            batch.append(item)
            cells += length * (span or length)
            if length > _LONGEST_ROUTINE:
                is_short = False
            if len(batch) >= size or (cells >= most_cells and len(batch) >= least):
                yield batch, is_short and (size == most or cells >= most_cells)
                size, batch, cells, is_short = min(8 * size, most), [], 0, True
    except Exception:
        yield batch, False
        raise
    if batch:
        yield batch, is_short and size == most
