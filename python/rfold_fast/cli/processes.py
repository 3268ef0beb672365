"""Jobs that hold the GIL, such as Matplotlib's, spread over processes."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from rfold_fast.errors import RfoldError
from rfold_fast.resources import memory_limit, thread_count

Tag = TypeVar("Tag")
Result = TypeVar("Result")

_WITHOUT_PROCESSES = 32
"""So many small jobs take about as long as starting a process does."""
_BYTES_EACH = 1 << 30


def started(
    jobs: Iterator[tuple[Tag, Callable[[], Result]]],
    threads: int | None,
    is_large: Callable[[Tag], bool],
) -> Generator[tuple[Tag, Callable[[], Result]], None, None]:
    """The same jobs in order, but those of a long series are already under way elsewhere.

    A large job stays here, so that memory holds only one at a time.
    """
    count = min(thread_count(threads), memory_limit() // _BYTES_EACH)
    yield from islice(jobs, _WITHOUT_PROCESSES if count > 1 else None)
    if (first := next(jobs, None)) is None:
        return
    # A fork could inherit a lock that one of this process's threads holds.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _follow_parent)
    under_way: deque[tuple[Tag, Callable[[], Result]]] = deque()
    try:
        for tag, job in chain([first], jobs):
            if not (stays := is_large(tag)):
                job = partial(_guarded, _guarded(partial(pool.submit, job)).result)
            under_way.append((tag, job))
            while len(under_way) > (0 if stays else 2 * count):
                yield under_way.popleft()
        yield from under_way
    finally:
        pool.shutdown(cancel_futures=True)


def _guarded(call: Callable[[], Result]) -> Result:
    try:
        return call()
    except BrokenExecutor:
        raise RfoldError("a worker was killed, as for lack of memory; lower --threads") from None


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
