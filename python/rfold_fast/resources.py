"""How many cores and how much memory this process may use."""

from __future__ import annotations

import os
from pathlib import Path

from rfold_fast.errors import InputError

_MOST_THREADS = 4096


def thread_count(threads: int | None = None) -> int:
    """`threads`, or by default the cores that the process is allowed to run on."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    return min(threads, _MOST_THREADS)


def memory_limit() -> int:
    """The machine's memory in bytes, or the limit of the job or container if that is lower."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    membership = Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for folder in (Path(group), *Path(group).parents):
            limit = Path(f"/sys/fs/cgroup/{controller}{folder}/{name}")
            if limit.exists() and (text := limit.read_text().strip()).isdigit():
                limits.append(int(text))
    return min(limits)
