"""The models of a scan: an ensemble that scans, and any model that refolds the hits."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import NamedTuple, cast

from rfold_fast.models import MODEL_NAMES, load_model
from rfold_fast.models.base import Model
from rfold_fast.models.ensemble import Ensemble
from rfold_fast.weights import shipped_path


class Models(NamedTuple):
    ensemble: Ensemble
    refolder: Model
    name: str
    """A shipped model's, or an absolute path."""

    @property
    def is_ensemble(self) -> bool:
        """Whether the same weights scan and refold."""
        return isinstance(self.refolder, Ensemble)

    def checksums(self) -> dict[str, str]:
        """SHA-256 of each weights file."""
        chosen = shipped_path(self.name) if self.name in MODEL_NAMES else Path(self.name)
        files = {
            "scan": chosen if self.is_ensemble else shipped_path("ensemble"),
            "refold": chosen,
            "zscore": shipped_path("zscore"),
        }
        return {role: hashlib.sha256(path.read_bytes()).hexdigest() for role, path in files.items()}


def load_models(model: str | os.PathLike[str], device: str) -> Models:
    """A network leaves the scan itself to the shipped ensemble."""
    refolder = load_model(model, device)
    if isinstance(refolder, Ensemble):
        # The CPU refolds a batch's few hits sooner than they could get a turn on a busy card.
        ensemble, refolder = refolder, load_model(model)
    else:
        ensemble = cast(Ensemble, load_model("ensemble", device))
    return Models(ensemble, refolder, str(model if model in MODEL_NAMES else Path(model).resolve()))
