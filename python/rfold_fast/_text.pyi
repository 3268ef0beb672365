from typing import Any

import numpy as np
from numpy.typing import NDArray

def rows(template: str, /, *columns: NDArray[Any] | bytes) -> str:
    """`template` filled in for each row. It may hold %d, %5d, %c, %.3f, %.5g and %%. NaN is NA."""

def pair_rows(
    block: str, partner_column: int, /
) -> list[tuple[str, NDArray[np.int32], str, NDArray[np.int32]]]:
    """Runs of CT or BPSEQ rows: the lines above each, and its numbers, bases and partners.

    A row numbered 1 starts a run. Only the last run can be empty.
    """
