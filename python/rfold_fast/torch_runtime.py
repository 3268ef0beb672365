"""Where a torch network runs, in which precision, and on how many threads."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import RLock, get_ident
from typing import TypeVar

import torch

from rfold_fast import _unet
from rfold_fast.cuda import CudaError, CudaMemoryError, device_index
from rfold_fast.resources import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")
_ITEMS_PER_ROUND = 16


def torch_device(name: str) -> torch.device:
    if name != "cpu" and device_index(name) >= torch.cuda.device_count():
        raise CudaError(f"torch {torch.__version__} finds no device '{name}'")
    return torch.device(name)


def fast_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the hardware multiplies it, since emulating it is slower than fp32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = _unet.has_bf16()
    return torch.bfloat16 if native else torch.float32


def computing_in(dtype: torch.dtype, device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def free_memory(device: torch.device) -> int:
    """On a GPU, counting what torch holds and does not use."""
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + idle


@contextmanager
def plain_cuda_errors(job: str) -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        raise CudaMemoryError(
            f"the GPU is out of memory during {job}; free some of it, or use the CPU"
        ) from None
    except RuntimeError as error:
        if not str(error).startswith("CUDA error: "):
            raise
        cause = str(error).removeprefix("CUDA error: ").splitlines()[0]
        raise CudaError(f"CUDA failed during {job}: {cause}") from error


class _Setting:
    """Torch's thread count is each thread's own, but a new thread copies the last one set."""

    def __init__(self, forked: bool = False) -> None:
        self.lock, self.forked = RLock(), forked
        self.holders: list[int] = []
        self.usual = 1
        """What it was before the first of the threads in `holders` changed it."""


_setting = _Setting()


def _after_fork() -> None:
    """OpenMP would wait for ever for the parent's threads."""
    global _setting
    _setting = _Setting(forked=True)
    torch.set_num_threads(1)


os.register_at_fork(after_in_child=_after_fork)


@contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    """None leaves torch's own setting, which follows OMP_NUM_THREADS. A fork gets one thread."""
    setting, thread = _setting, get_ident()
    wanted = thread_count(threads)
    with setting.lock:
        before = torch.get_num_threads()
        if not setting.holders:
            setting.usual = before
        elif thread not in setting.holders:
            before = setting.usual
        setting.holders.append(thread)
    try:
        count = min(before, wanted) if threads is None else wanted
        torch.set_num_threads(1 if setting.forked else count)
        yield
    finally:
        with setting.lock:
            setting.holders.remove(thread)
            torch.set_num_threads(before)


def _use_one_thread() -> None:
    torch.get_num_threads()  # A thread's first call copies the setting, and would undo this one.
    torch.set_num_threads(1)


def map_on_own_threads(
    work: Callable[[Item], Result], items: Sequence[Item], most_threads: int
) -> Iterator[Result]:
    """Gives each of torch's threads whole items, so that their number cannot change a result."""
    threads = min(torch.get_num_threads(), len(items), most_threads)
    with torch_threads(1):
        if threads <= 1:
            yield from map(work, items)
            return
        # Rounds bound the results held, and how long an interrupt waits.
        size = threads * _ITEMS_PER_ROUND
        with ThreadPoolExecutor(threads, initializer=_use_one_thread) as pool:
            for start in range(0, len(items), size):
                yield from pool.map(work, items[start : start + size])
