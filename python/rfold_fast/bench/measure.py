"""The measurements. A fold returns its result on the host, so a GPU's time is always included."""

from __future__ import annotations

import os
import platform
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from time import perf_counter

import numpy as np

from rfold_fast import __version__, _cpu, cuda
from rfold_fast.bench.peers import Folder
from rfold_fast.bench.workloads import Workload
from rfold_fast.errors import RfoldError
from rfold_fast.folding import fold, fold_many
from rfold_fast.models import load_model
from rfold_fast.models.base import FoldOptions
from rfold_fast.resources import thread_count

_ROUNDS = 5
_PERCENTILES = (50, 95, 99)


@dataclass(frozen=True)
class Measurement:
    """Times are in seconds."""

    model: str
    threads: int
    length: str
    mean_length: float
    folds: int
    """How many single folds the percentiles are of."""
    latency: dict[str, float]
    sequences_per_second: float
    cold_start: float
    peak_memory_bytes: int
    stages: dict[str, float]
    peer_latency: dict[str, float]
    """Each peer's median."""
    speed_up: dict[str, float]
    """Each peer's time over ours, on the sequences that both folded."""


def hardware(device: str) -> dict[str, str | int]:
    details = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", details.read_text() if details.exists() else "")
    return {
        "version": __version__,
        "cpu": names[0] if names else platform.machine(),
        "instruction_set": _cpu.active_isa(),
        "cores": thread_count(),
        "device": "cpu" if device == "cpu" else _gpu_name(device),
        "python": platform.python_version(),
    }


def _gpu_name(device: str) -> str:
    return cuda.require_device()[cuda.device_index(device)].name


class _Timings:
    """One program's times for each sequence, gathered a slice of time at once."""

    def __init__(self, folder: Folder, sequences: list[str]) -> None:
        self._folder, self._turns = folder, cycle(enumerate(sequences))
        self.by_sequence: dict[int, list[float]] = defaultdict(list)

    def extend(self, seconds: float) -> None:
        deadline = perf_counter() + seconds
        for index, sequence in self._turns:
            started = perf_counter()
            self._folder(sequence)
            finished = perf_counter()
            self.by_sequence[index].append(finished - started)
            if finished >= deadline:
                return

    def all(self) -> list[float]:
        return [time for times in self.by_sequence.values() for time in times]

    def ratio_to(self, other: _Timings) -> float:
        shared = self.by_sequence.keys() & other.by_sequence.keys()
        mine, theirs = (
            sum(np.median(timings.by_sequence[index]) for index in shared)
            for timings in (self, other)
        )
        return float(mine / theirs)


def measure(
    model: str,
    workload: Workload,
    threads: int,
    device: str,
    seconds: float,
    peers: Mapping[str, Folder],
) -> Measurement:
    """Each program runs for about `seconds`, in turns, so that a drifting machine slows all."""
    sequences = workload.sequences
    folder = partial(fold, model=model, device=device, threads=threads)
    folder(max(sequences, key=len))
    _Timings(folder, sequences).extend(seconds / _ROUNDS)
    for peer in peers.values():
        peer(sequences[0][:64])
    ours = _Timings(folder, sequences)
    theirs = {name: _Timings(peer, sequences) for name, peer in peers.items()}
    for _ in range(_ROUNDS):
        for timings in (ours, *theirs.values()):
            timings.extend(seconds / _ROUNDS)

    started = perf_counter()
    stream = fold_many(_for(seconds, sequences), model, device=device, threads=threads)
    throughput = sum(1 for _ in stream) / (perf_counter() - started)
    predictor, options = load_model(model, device), FoldOptions(threads=threads)
    laps = [predictor.stage_seconds(each, options) for each in _for(seconds / _ROUNDS, sequences)]
    cold_start, peak_memory = _cold_start(model, max(sequences, key=len), threads, device)
    return Measurement(
        model=model,
        threads=threads,
        length=workload.label,
        mean_length=float(np.mean([len(sequence) for sequence in sequences])),
        folds=len(ours.all()),
        latency={f"p{rank}": float(np.percentile(ours.all(), rank)) for rank in _PERCENTILES},
        sequences_per_second=throughput,
        cold_start=cold_start,
        peak_memory_bytes=peak_memory,
        stages={stage: float(np.median([lap[stage] for lap in laps])) for stage in laps[0]},
        peer_latency={name: float(np.median(peer.all())) for name, peer in theirs.items()},
        speed_up={name: peer.ratio_to(ours) for name, peer in theirs.items()},
    )


def _for(seconds: float, sequences: list[str]) -> Iterator[str]:
    """The sequences round and round, until the time is up."""
    deadline = perf_counter() + seconds
    for sequence in cycle(sequences):
        yield sequence
        if perf_counter() >= deadline:
            return


def _cold_start(model: str, sequence: str, threads: int, device: str) -> tuple[float, int]:
    """The time and the peak memory of a new `rfold-fast fold` process."""
    command = [sys.executable, "-m", "rfold_fast.bench.cold_start", "fold", "-o", os.devnull]
    command += ["--model", model, "--threads", str(threads)]
    command += [] if device == "cpu" else ["--device", device]
    started = perf_counter()
    finished = subprocess.run(command, input=sequence, capture_output=True, text=True, check=False)
    elapsed = perf_counter() - started
    if finished.returncode:
        raise RfoldError(f"the fold from a cold start failed: {finished.stderr.strip()}")
    return elapsed, int(finished.stdout)
