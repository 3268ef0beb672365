"""What decides a scan's results."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral, Real

from rfold_fast.errors import InputError

STRAND_NAMES = {"+": "plus", "-": "minus"}
SHORTEST_WINDOW = 20

_LEAST_SHUFFLES = 10
_RANGES = {
    "span": (20, 600),
    "window": (SHORTEST_WINDOW, 1000),
    "step": (1, 1000),
    "accessibility": (0, 1000),
    "shuffles": (0, 10_000),
    "seed": (0, 2**64 - 1),
}


@dataclass(frozen=True)
class Settings:
    """The options of `scan`, which documents them."""

    span: int = 150
    window: int = 120
    step: int = 10
    strand: str = "both"
    cutoff: float = -6.0
    """The mildest with under 5% false discoveries in E. coli; see benches/scan_accuracy.py."""
    accessibility: int = 0
    pairs: bool = False
    shuffles: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if not (isinstance(value, Integral) and least <= int(value) <= most):
                raise InputError(
                    f"{name} must be a whole number from {least} to {most:,}, not {value!r}"
                )
            object.__setattr__(self, name, int(value))
        if self.step > self.window:
            raise InputError(f"a step of {self.step} would skip bases: the window is {self.window}")
        if 0 < self.shuffles < _LEAST_SHUFFLES:
            raise InputError(f"a z-score needs at least {_LEAST_SHUFFLES} shuffles")
        if self.strand not in ("both", *STRAND_NAMES):
            raise InputError(f"strand must be both, + or -, not {self.strand!r}")
        if not (isinstance(self.cutoff, Real) and -math.inf < self.cutoff < 0):
            raise InputError(f"cutoff must be a negative z-score, such as -6, not {self.cutoff!r}")
        object.__setattr__(self, "cutoff", float(self.cutoff))

    @property
    def strands(self) -> tuple[str, ...]:
        return tuple(STRAND_NAMES) if self.strand == "both" else (self.strand,)
