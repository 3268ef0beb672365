from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Symbols: TypeAlias = NDArray[np.uint8 | np.int64]

def index(
    observed: _Symbols, variables: Sequence[int], sizes: Sequence[int], threads: int, /
) -> NDArray[np.uint32]: ...
def count(
    observed: _Symbols, variables: Sequence[int], sizes: Sequence[int], weights: _Floats, /
) -> _Floats: ...
def emit(
    observed: _Symbols,
    factors: Sequence[tuple[int, Sequence[int], _Floats]],
    states: int,
    threads: int,
    /,
) -> _Floats: ...

class Trellis:
    def __init__(
        self,
        start: _Floats,
        transitions: _Floats,
        end: _Floats,
        log_emissions: _Floats,
        codes: NDArray[np.uint32],
        lengths: NDArray[np.int64],
        /,
    ) -> None: ...
    def score(self, threads: int, /) -> _Floats: ...
    def smooth(self, threads: int, /) -> tuple[_Floats, _Floats]: ...
    def expect(self, threads: int, /) -> tuple[_Floats, _Floats, _Floats]: ...
    def decode(self, threads: int, /) -> tuple[_Floats, NDArray[np.int64]]: ...
