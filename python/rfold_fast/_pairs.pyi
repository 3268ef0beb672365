import numpy as np
from numpy.typing import ArrayLike, NDArray

_Partners = NDArray[np.int32]
_Pairs = NDArray[np.int64]

OPENERS: str
CLOSERS: str

def parse(text: bytes, /) -> _Partners | int:
    """The partners, or the position of a symbol that is unknown or has no match."""

def format(partners: _Partners, /) -> str | None:
    """None if the kinds of bracket run out."""

def disagreement(partners: _Partners, /) -> int | None:
    """The first base whose partner is out of range, is itself, or has another partner."""

def nested(partners: _Partners, /) -> _Partners: ...
def listed(partners: _Partners, /) -> _Pairs:
    """A row (i, j) with i < j for each pair, sorted."""

def likely(matrix: ArrayLike, least: float, /) -> tuple[_Partners, _Partners, NDArray[np.float32]]:
    """The row, column and value of each cell above the diagonal that is at least `least`."""

def agreement(found: _Pairs, known: _Pairs, reach: float, /) -> list[int]:
    """Of the pairs with j - i > reach, how many were found, are known, and are both."""

def is_valid(codes: bytes, pairs: _Pairs, /) -> bool: ...
