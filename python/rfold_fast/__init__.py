"""Fast RNA secondary structure prediction, genome scans and cysteine bonding states."""

from importlib import import_module
from typing import TYPE_CHECKING

from rfold_fast.errors import InputError, MissingExtraError, RfoldError
from rfold_fast.structure import Record, Structure

__version__ = "0.1.0"

# Imported on first use, so that a fold starts without paying for the rest.
_HOMES = {
    "DHRF": "rfold_fast.dhrf",
    "draw": "rfold_fast.drawing",
    "fold": "rfold_fast.folding",
    "fold_many": "rfold_fast.folding",
    "load_model": "rfold_fast.models",
    "predict_cysteines": "rfold_fast.cysteine",
    "read_sequences": "rfold_fast.io",
    "read_structures": "rfold_fast.io",
    "scan": "rfold_fast.scanning",
    "write_structures": "rfold_fast.io",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'rfold_fast' has no attribute '{name}'")
        value = globals()[name] = getattr(import_module(_HOMES[name]), name)
        return value


__all__ = ["InputError", "MissingExtraError", "Record", "RfoldError", "Structure"]
