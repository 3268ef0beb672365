"""The weights format: safetensors, with a format version and the model's settings as metadata."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from rfold_fast.errors import InputError

FORMAT_VERSION = 1
_METADATA_KEY = "rfold_fast"


@dataclass(frozen=True)
class Weights:
    kind: str
    """Which code reads the tensors, such as `ensemble` or `rfold`."""
    tensors: Mapping[str, NDArray[Any]]
    settings: Mapping[str, Any]
    """The architecture and decoding settings, as JSON values."""
    command: str
    """The command that trained them."""

    def to_bytes(self) -> bytes:
        from safetensors.numpy import save

        # One key, because safetensors writes several in no fixed order.
        header = {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "settings": dict(self.settings),
            "command": self.command,
        }
        tensors = {name: np.asarray(value, order="C") for name, value in self.tensors.items()}
        return save(tensors, metadata={_METADATA_KEY: json.dumps(header)})


def shipped_path(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.safetensors")


def read_weights(path: Path, kind: str | None = None) -> Weights:
    """Open a weights file, refusing one of another kind than `kind`."""
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})[_METADATA_KEY])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        version = int(header["format_version"])
        weights = Weights(header["kind"], tensors, header["settings"], header["command"])
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not an rfold_fast weights file") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has weights format {version}; upgrade rfold_fast to read it")
    if kind is not None and weights.kind != kind:
        raise InputError(f"{path} holds weights for '{weights.kind}', not for '{kind}'")
    return weights


def is_safetensors(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(9)[8:] == b"{"
