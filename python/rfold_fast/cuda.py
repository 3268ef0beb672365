"""The CUDA module, imported on first use, and plain reasons why it cannot be used."""

from __future__ import annotations

import re
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from rfold_fast.errors import InputError, RfoldError

if TYPE_CHECKING:
    from types import ModuleType


class CudaError(RfoldError, RuntimeError):
    """CUDA cannot be used, or a call to it failed."""


class CudaMemoryError(CudaError):
    """The card is out of memory."""


class Device(NamedTuple):
    name: str
    capability: str
    memory: int
    """In bytes."""


class Status(NamedTuple):
    built: bool
    """Whether this installation has the CUDA module."""
    devices: list[Device]
    problem: str | None
    """Why CUDA cannot be used, or None if it can."""


def is_built() -> bool:
    return find_spec("rfold_fast._cuda") is not None


@cache
def kernels() -> ModuleType:
    """The compiled module. Its functions raise `CudaError`."""
    if not is_built():
        raise CudaError(
            "this installation has no CUDA module; with nvcc on the PATH, install again from the "
            "rfold_fast checkout with: CMAKE_ARGS=-DRFOLD_CUDA=ON pip install ."
        )
    return import_module("rfold_fast._cuda")


def require_device() -> list[Device]:
    """The visible devices; raises `CudaError` with the reason if there is none to use."""
    return [Device(*device) for device in kernels().devices()]


def device_index(name: str) -> int:
    """Of a device that is not the CPU and can be used: 0 for `cuda`, and N for `cuda:N`."""
    chosen = re.fullmatch(r"cuda(?::(0|[1-9][0-9]*))?", str(name))
    if chosen is None:
        raise InputError(f"the device must be cpu, cuda or cuda:N, not '{name}'")
    index, count = int(chosen[1] or 0), len(require_device())
    if index >= count:
        raise CudaError(f"there is no device '{name}'; the last one is cuda:{count - 1}")
    return index


def status() -> Status:
    try:
        return Status(True, require_device(), None)
    except CudaError as error:
        return Status(is_built(), [], str(error))
