"""Where a torch network runs, in which precision, and on how many threads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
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
def plain_memory_errors(job: str) -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        raise CudaMemoryError(
            f"the GPU is out of memory for {job}; free some of it, or use the CPU"
        ) from None


@contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    """None leaves torch's own setting, which follows OMP_NUM_THREADS."""
    before = torch.get_num_threads()
    torch.set_num_threads(thread_count(min(before, thread_count()) if threads is None else threads))
    try:
        yield
    finally:
        torch.set_num_threads(before)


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
        with ThreadPoolExecutor(threads) as pool:
            for start in range(0, len(items), size):
                yield from pool.map(work, items[start : start + size])
