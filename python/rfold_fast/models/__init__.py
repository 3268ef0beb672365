"""The RNA models, by name or by path."""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path

from rfold_fast.errors import InputError, require_extra
from rfold_fast.models.base import Model
from rfold_fast.weights import is_safetensors, read_weights, shipped_path

MODEL_NAMES = ("ensemble", "refined", "rfold")
DEFAULT_MODEL = "ensemble"


def load_model(model: str | os.PathLike[str] = DEFAULT_MODEL, device: str = "cpu") -> Model:
    """A shipped model by name, or the one in a weights file or an RFold checkpoint."""
    if model in MODEL_NAMES:
        return _load_shipped(model, device)
    path = Path(model)
    if not path.is_file():
        raise InputError(f"'{model}' is neither a model ({', '.join(MODEL_NAMES)}) nor a file")
    status = path.stat()
    return _load_file(path.resolve(), device, (status.st_mtime_ns, status.st_size))


@lru_cache
def _load_shipped(name: str, device: str) -> Model:
    return _load_file(shipped_path(name), device)


@lru_cache(maxsize=4)
def _load_file(path: Path, device: str, revision: object = None) -> Model:
    """`revision` only keys the cache, so that a retrained file is read again."""
    if is_safetensors(path):
        weights = read_weights(path)
        if weights.kind == "ensemble":
            from rfold_fast.models.ensemble import Ensemble

            return Ensemble(weights, device)
        if weights.kind != "rfold":
            raise InputError(f"{path} holds weights for '{weights.kind}', which folds no RNA")
    require_extra("torch", "torch", f"the model '{path.stem}'")
    from rfold_fast.models.rfold import load_predictor

    return load_predictor(path, device)
