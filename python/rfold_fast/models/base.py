"""What `fold` asks of a model."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral, Real
from typing import NamedTuple, Protocol

from rfold_fast.errors import InputError
from rfold_fast.structure import Record, Structure

MAX_SAMPLES = 10_000_000
_LEAST = {"threads": 1, "max_span": 4, "accessibility": 1, "samples": 0, "seed": 0, "max_memory": 1}


class FoldOptions(NamedTuple):
    """The keyword arguments of `fold`, which documents them. None means the model's default."""

    threads: int | None = None
    threshold: float | None = None
    pseudoknots: bool | None = None
    max_span: int | None = None
    probabilities: bool = False
    accessibility: int | None = None
    samples: int = 0
    seed: int = 0
    max_memory: int | None = None

    def check(self) -> None:
        for name, least in _LEAST.items():
            value = getattr(self, name)
            if value is not self._field_defaults[name] and not (
                isinstance(value, Integral) and int(value) >= least
            ):
                raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")
        if self.threshold is not None and not (
            isinstance(self.threshold, Real) and 0 <= float(self.threshold) <= 1
        ):
            raise InputError(f"threshold must be between 0 and 1, not {self.threshold!r}")
        if self.samples > MAX_SAMPLES:
            raise InputError(f"samples is {self.samples:,}; the limit is {MAX_SAMPLES:,}")


class Model(Protocol):
    """It may also name its `device`.

    It may have a `fold_lazily`, like `fold_batch` but giving any iterable. That must be quick, free
    the GIL, keep no state in its thread, and take a plain string as a record.
    """

    def fold_batch(
        self, records: Sequence[Record], options: FoldOptions
    ) -> Sequence[Structure | InputError]:
        """One result per record, in order; a record that cannot be folded gives its error.

        An option that the model does not support raises `InputError` for the whole batch.
        """
        ...

    def stage_seconds(self, sequence: str, options: FoldOptions) -> dict[str, float]:
        """Fold once, and say how long each stage took."""
        ...
