"""A batch's results as bytes, to send between machines and to keep until a scan is finished."""

from __future__ import annotations

import json
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

import rfold_fast
from rfold_fast import _cpu
from rfold_fast.errors import RfoldError
from rfold_fast.scanning.plan import Batch
from rfold_fast.scanning.results import Candidate, Folded, Stretch
from rfold_fast.scanning.scanner import Scanner


class Part(NamedTuple):
    chunks: list[Folded]
    isa: str
    """The instruction set that computed it, or `cuda`."""


def compute_part(scanner: Scanner, version: str, batch: Batch, stop: Event | None = None) -> bytes:
    """A line of JSON and then its arrays, compressed and so checksummed."""
    if version != rfold_fast.__version__:
        raise RfoldError(f"a worker has rfold_fast {rfold_fast.__version__}, not {version}")
    arrays = bytearray()

    def set_aside(array: NDArray[Any]) -> dict[str, Any]:
        offset = len(arrays)
        arrays.extend(array.tobytes() + bytes(-array.nbytes % 4))
        return {"offset": offset, "dtype": array.dtype.str, "shape": array.shape}

    isa = _cpu.active_isa() if scanner.model.device == "cpu" else "cuda"
    header = json.dumps(Part(scanner.scan(batch, stop), isa), default=set_aside)
    return isal_zlib.compress(header.encode() + b"\n" + arrays, 1)


def unpack(packed: bytes) -> Part:
    header, _, arrays = bytearray(isal_zlib.decompress(packed)).partition(b"\n")
    chunks, isa = json.loads(header, object_hook=lambda layout: np.ndarray(buffer=arrays, **layout))
    folded = [
        Folded(
            [Stretch(*fields[:-1]) for fields in stretches],
            [Candidate(*fields) for fields in candidates],
            frontier,
        )
        for stretches, candidates, frontier in chunks
    ]
    return Part(folded, isa)


def is_whole(packed: bytes) -> bool:
    try:
        return bool(isal_zlib.decompress(packed))
    except isal_zlib.error:  # type: ignore[misc]
        return False
