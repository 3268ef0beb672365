"""Runs batches on threads or on a Dask cluster, a few ahead, and gives their results in order."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from threading import Event
from typing import Any, NamedTuple, TypeVar

from rfold_fast import __version__
from rfold_fast.errors import RfoldError, require_extra
from rfold_fast.scanning.plan import Batch
from rfold_fast.scanning.results import Folded
from rfold_fast.scanning.scanner import Scanner

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_SECONDS = 20
_LIGHT_THREADS = 6


class _Pool(NamedTuple):
    submit: Callable[[Batch], Callable[[], Any]]
    """Starts a batch, and returns the function that waits for it."""
    capacity: Callable[[], int]
    """How many batches to have under way."""


def compute_parts(
    scanner: Scanner, batches: Iterable[Batch], threads: int, scheduler: str | None
) -> Generator[bytes, None, None]:
    from rfold_fast.scanning.parts import compute_part

    task = partial(compute_part, scanner, __version__)
    return _in_order(_cluster(task, scheduler) if scheduler else _threads(task, threads), batches)


def compute_folded(
    scanner: Scanner, batches: Iterable[Batch], threads: int, scheduler: str | None
) -> Generator[Folded, None, None]:
    """Results that neither travel nor are kept need no packing."""
    if not scheduler:
        yield from _in_order(_threads(scanner.scan, threads), batches)
        return
    from rfold_fast.scanning.parts import unpack

    with closing(compute_parts(scanner, batches, threads, scheduler)) as parts:
        yield from (unpack(part).folded for part in parts)


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """`map` for the light steps around the folding, on a few threads."""
    return _in_order(_threads(lambda item, *_: work(item), min(threads, _LIGHT_THREADS)), items)


def _in_order(
    opening: AbstractContextManager[_Pool], batches: Iterable[Any]
) -> Generator[Any, None, None]:
    with opening as pool:
        under_way: deque[Callable[[], Any]] = deque()
        for batch in batches:
            under_way.append(pool.submit(batch))
            while len(under_way) >= pool.capacity():
                yield under_way.popleft()()
        while under_way:
            yield under_way.popleft()()


@contextmanager
def _threads(task: Callable[..., Any], count: int) -> Iterator[_Pool]:
    if count == 1:
        yield _Pool(lambda batch: partial(task, batch), lambda: 1)
        return
    stop = Event()
    with ThreadPoolExecutor(count) as pool:
        try:
            yield _Pool(lambda batch: pool.submit(task, batch, stop).result, lambda: 2 * count)
        finally:
            stop.set()


@contextmanager
def _cluster(task: Callable[..., bytes], address: str) -> Iterator[_Pool]:
    """Each task carries its bases and weights, so Dask can redo those of a lost worker."""
    require_extra("distributed", "cluster", "scanning on a Dask cluster")
    from distributed import Client

    def guarded(call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return call(*arguments, **options)
        except RfoldError:
            raise
        except Exception as error:  # Whatever a worker raises is raised again here.
            raise RfoldError(
                f"the Dask cluster at {address} failed: {type(error).__name__}: {error}"
            ) from error

    def submit(batch: Batch) -> Callable[[], bytes]:
        # Dask would search a batch that is an argument for keys of other tasks.
        future = guarded(client.submit, partial(task, batch), pure=False)
        return partial(guarded, future.result)

    def capacity() -> int:
        return 4 * max(1, sum(guarded(client.nthreads).values()))

    with guarded(Client, address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        if not guarded(client.nthreads):
            logging.getLogger("rfold_fast").warning("waiting for workers to join %s", address)
        yield _Pool(submit, capacity)
