from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rfold_fast.structure import Record, Structure

EVIDENCE: np.dtype[np.void]
MAX_SPAN: int
PARAMETERS: int
LAYOUT: dict[str, tuple[int, tuple[int, ...]]]

class Request:
    def __init__(
        self,
        *,
        threshold: float,
        pseudoknots: bool,
        max_span: int,
        probabilities: bool,
        accessibility: int,
        samples: int,
        seed: int,
        threads: int,
        max_memory: int,
    ) -> None: ...

class Results:
    def take(self) -> tuple[list[Any], list[tuple[int, Record | str, Any]]]: ...

class Engine:
    def __init__(self, log_weights: NDArray[np.float32], letter_codes: bytes, /) -> None: ...
    def fold(
        self,
        records: Sequence[Record | str],
        request: Request,
        structure_type: type[Structure],
        weigh: Callable[[Record, int], NDArray[np.void] | Exception | None],
        /,
    ) -> tuple[list[Any], list[tuple[int, Record | str, Any]], Results | None]: ...
    def stage_seconds(self, codes: NDArray[np.uint8], request: Request, /) -> list[float]: ...
    def move_to_device(
        self, opener: object, log_weights: NDArray[np.float32], index: int, /
    ) -> None: ...
    def device_charts(self) -> int: ...
    def profiles(
        self,
        pieces: list[tuple[NDArray[np.uint8], NDArray[np.int32], int, tuple[int, int]]],
        max_span: int,
        accessibility: int,
        least_probability: float,
        /,
    ) -> list[dict[str, Any] | None]: ...
    def counts(
        self,
        codes: Sequence[NDArray[np.uint8]],
        evidence: Sequence[NDArray[np.void] | None],
        factors: Sequence[float],
        max_span: int,
        cutoff: float,
        threads: int,
        /,
    ) -> tuple[NDArray[np.float64], NDArray[np.float32]]: ...
