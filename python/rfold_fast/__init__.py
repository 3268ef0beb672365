"""Fast RNA secondary structure prediction, genome scans and cysteine bonding states."""

from typing import TYPE_CHECKING

from rfold_fast.errors import InputError, MissingExtraError, RfoldError
from rfold_fast.lazy import lazy_attributes
from rfold_fast.structure import Record, Structure

__version__ = "0.2.0"

if TYPE_CHECKING:
    from rfold_fast import ops
    from rfold_fast.cysteine import predict_cysteines, predict_cysteines_many
    from rfold_fast.dhrf import DHRF
    from rfold_fast.drawing import draw
    from rfold_fast.folding import fold, fold_many
    from rfold_fast.io import read_reactivities, read_sequences, read_structures, write_structures
    from rfold_fast.models import load_model
    from rfold_fast.scanning import scan
else:
    __getattr__ = lazy_attributes(
        globals(),
        {
            "DHRF": "dhrf",
            "draw": "drawing",
            "fold": "folding",
            "fold_many": "folding",
            "io": "io",
            "load_model": "models",
            "ops": "ops",
            "predict_cysteines": "cysteine",
            "predict_cysteines_many": "cysteine",
            "read_reactivities": "io",
            "read_sequences": "io",
            "read_structures": "io",
            "scan": "scanning",
            "write_structures": "io",
        },
    )

__all__ = [
    "DHRF",
    "InputError",
    "MissingExtraError",
    "Record",
    "RfoldError",
    "Structure",
    "draw",
    "fold",
    "fold_many",
    "load_model",
    "ops",
    "predict_cysteines",
    "predict_cysteines_many",
    "read_reactivities",
    "read_sequences",
    "read_structures",
    "scan",
    "write_structures",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
