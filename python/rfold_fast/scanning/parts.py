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
from rfold_fast.scanning.results import Candidate, Folded, Stretch, Values
from rfold_fast.scanning.scanner import Scanner


class Part(NamedTuple):
    folded: Folded
    isa: str
    """The instruction set that computed it, or `cuda`."""


def compute_part(scanner: Scanner, version: str, batch: Batch, stop: Event | None = None) -> bytes:
    """A line of JSON and then its arrays, compressed and so checksummed."""
    if version != rfold_fast.__version__:
        raise RfoldError(f"a worker has rfold_fast {rfold_fast.__version__}, not {version}")
    arrays = bytearray()

    def set_aside(array: NDArray[Any]) -> dict[str, Any]:
        offset = len(arrays)
        arrays.extend(array.tobytes() + bytes(-array.nbytes % 8))
        return {"offset": offset, "dtype": array.dtype.str, "shape": array.shape}

    isa = _cpu.active_isa() if scanner.model.device == "cpu" else "cuda"
    header = json.dumps(Part(scanner.scan(batch, stop), isa)._asdict(), default=set_aside)
    return isal_zlib.compress(header.encode() + b"\n" + arrays, 1)


def unpack(packed: bytes) -> Part:
    header, _, arrays = isal_zlib.decompress(packed).partition(b"\n")
    buffer = np.frombuffer(arrays, np.uint8).copy()  # So that users may write to the arrays.

    def restored(fields: dict[str, Any]) -> Any:
        return np.ndarray(buffer=buffer, **fields) if "dtype" in fields else fields

    part = json.loads(header, object_hook=restored)
    if isinstance(part, list):
        return Part(_from_first_format(part[0]), part[1])
    folded = Folded(*part["folded"])
    strands = [Values(*fields) for fields in folded.strands]
    candidates = [(number, Candidate(*fields)) for number, fields in folded.candidates]
    return Part(folded._replace(strands=strands, candidates=candidates), part["isa"])


def _from_first_format(chunks: list[Any]) -> Folded:
    """Format 1 lists the chunks, each with its stretches, candidates and frontier."""
    stretches, candidates, frontiers = zip(*chunks, strict=True)
    # Each field of these is a tuple over the chunks.
    columns: list[Any] = [
        Stretch._make(zip(*strand, strict=True)) for strand in zip(*stretches, strict=True)
    ]
    joined, first = np.concatenate, columns[0]

    def counts(arrays: list[NDArray[Any]]) -> NDArray[np.int64]:
        return np.array([len(array) for array in arrays])

    return Folded(
        list(first.contig),
        list(frontiers),
        np.array(first.start),
        counts(first.paired),
        np.array(first.window),
        counts(first.window_starts),
        joined(first.window_starts),
        joined(first.repeats),
        [
            Values(
                each.strand[0],
                joined(each.paired),
                joined(each.accessibility),
                joined(each.log_z),
                joined(each.zscores),
                counts(each.pairs),
                joined(each.pairs),
                joined(each.pair_probabilities),
            )
            for each in columns
        ],
        [(number, Candidate(*each)) for number, own in enumerate(candidates) for each in own],
    )


def is_whole(packed: bytes) -> bool:
    try:
        return bool(isal_zlib.decompress(packed))
    except isal_zlib.error:  # type: ignore[misc]
        return False
