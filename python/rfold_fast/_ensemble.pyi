from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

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

class Engine:
    def __init__(self, log_weights: NDArray[np.float32], letter_codes: bytes, /) -> None: ...
    def fold(
        self,
        sequences: list[str],
        evidence: Sequence[NDArray[np.void] | None] | None,
        request: Request,
        /,
    ) -> list[tuple[str | None, float, float, bytes, Any]]: ...
    def stage_seconds(self, codes: NDArray[np.uint8], request: Request, /) -> list[float]: ...
    def move_to_device(
        self, opener: object, log_weights: NDArray[np.float32], index: int, /
    ) -> None: ...
    def device_charts(self) -> int: ...
    def profiles(
        self,
        pieces: list[tuple[NDArray[np.uint8], NDArray[np.int32], int]],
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
