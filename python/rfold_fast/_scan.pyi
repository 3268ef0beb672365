import numpy as np
from numpy.typing import NDArray

FEATURES: int
ENTROPY: int
DEPENDENCE: int
HIDDEN: int
FLANK: int
LONGEST_UNIT: int
SHORTEST_REPEAT: int

def describe_windows(
    codes: NDArray[np.uint8], starts: NDArray[np.int32], window: int, span: int, /
) -> NDArray[np.float32]: ...
def regress(
    features: NDArray[np.float32], /, *layers: NDArray[np.float32]
) -> NDArray[np.float32]: ...
def tandem_repeats(codes: NDArray[np.uint8], /) -> NDArray[np.bool_]: ...
def shuffles(codes: NDArray[np.uint8], count: int, seed: int, /) -> NDArray[np.uint8]: ...
