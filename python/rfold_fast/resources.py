"""How many cores and how much memory this process may use."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from rfold_fast.errors import InputError

MOST_THREADS = 4096
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def thread_count(threads: int | None = None) -> int:
    """`threads`, or by default the cores that the process is allowed to run on and keep busy."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return min(len(os.sched_getaffinity(0)), _core_quota())
        return os.cpu_count() or 1
    if threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    return min(threads, MOST_THREADS)


def memory_limit() -> int:
    """The machine's memory in bytes, or the limit of the job or container if that is lower."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = _limits("memory", ["memory.limit_in_bytes"], "memory.max")
    return min([machine, *(limit for (limit,) in limits)])


@cache
def _core_quota() -> int:
    """A container may see every core of its host, yet get the time of only a few."""
    limits = _limits("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], "cpu.max")
    return min((math.ceil(quota / period) for quota, period in limits), default=MOST_THREADS)


def _limits(controller: str, version_1: list[str], version_2: str) -> Iterator[list[int]]:
    """The numbers in those files of this process's control groups and their parents, where set."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        for folder in (Path(group), *Path(group).parents):
            home = Path(f"{_CGROUPS}/{controllers}{folder}")
            with suppress(OSError):
                names = version_1 if controllers else [version_2]
                words = [word for name in names for word in (home / name).read_text().split()]
                if words and all(word.isdigit() for word in words):
                    yield [*map(int, words)]
