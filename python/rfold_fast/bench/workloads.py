"""The sequences to time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rfold_fast.alphabet import BASES
from rfold_fast.errors import InputError

LENGTHS = (64, 128, 256, 512, 1024)
_MOST_SEQUENCES = 200
_MOST_BASES = 200_000


class Workload(NamedTuple):
    label: str
    sequences: list[str]


def _count(length: int) -> int:
    return max(1, min(_MOST_SEQUENCES, _MOST_BASES // length))


def choose(sources: Sequence[str] | None, lengths: Sequence[int], seed: int) -> list[Workload]:
    """The user's sequences, cut to `lengths` if any are given, or else random ones."""
    if sources is None:
        return [random_workload(length, seed) for length in lengths or LENGTHS]
    if lengths:
        return [cut_workload(sources, length, seed) for length in lengths]
    return whole_workloads(sources, seed)


def random_workload(length: int, seed: int = 0) -> Workload:
    letters = np.frombuffer(BASES.encode(), dtype=np.uint8)
    rows = np.random.default_rng(seed).choice(letters, (_count(length), length))
    return Workload(str(length), [row.tobytes().decode() for row in rows])


def cut_workload(sources: Sequence[str], length: int, seed: int = 0) -> Workload:
    """Stretches of one length, from random places in the sources."""
    long_enough = [source for source in sources if len(source) >= length]
    if not long_enough:
        raise InputError(f"no input sequence is {length:,} nt long")
    random = np.random.default_rng(seed)
    chosen = [
        long_enough[index] for index in random.integers(len(long_enough), size=_count(length))
    ]
    starts = [random.integers(len(source) - length + 1) for source in chosen]
    cuts = [source[start : start + length] for source, start in zip(chosen, starts, strict=True)]
    return Workload(str(length), cuts)


def whole_workloads(sources: Sequence[str], seed: int = 0) -> list[Workload]:
    """Samples of the sources, grouped by length between powers of two."""
    groups = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(sources)):
        groups[(len(sources[index]) - 1).bit_length()].append(sources[index])
    workloads = []
    for power, group in sorted(groups.items()):
        sample = group[: _count(2**power)]
        ends = sorted({min(map(len, sample)), max(map(len, sample))})
        workloads.append(Workload("-".join(map(str, ends)), sample))
    return workloads
