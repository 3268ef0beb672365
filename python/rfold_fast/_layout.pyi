import numpy as np
from numpy.typing import NDArray

HALF_PAIR: float
"""Half the distance between two paired bases, in backbone steps."""
CLEARANCE: float
"""No two bases come closer than this."""

def place(
    pairs: NDArray[np.int64], length: int, /
) -> tuple[NDArray[np.complex128], NDArray[np.float64], complex, int]:
    """The backbone's points, their positions in the sequence, the direction of the only outer
    helix (or else up), and the rounds that tightening took. `pairs` are sorted and do not cross.
    """

class Obstacles:
    def __init__(self, points: NDArray[np.complex128], limit: float, /) -> None: ...
    def distances(self, points: NDArray[np.complex128], /) -> NDArray[np.float64]:
        """From each point to the nearest obstacle, or the limit if that is less."""
