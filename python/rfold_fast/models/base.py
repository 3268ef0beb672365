"""What `fold` asks of a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from rfold_fast.errors import InputError
from rfold_fast.structure import Record, Structure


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


class Model(Protocol):
    def fold_batch(
        self, records: Sequence[Record], options: FoldOptions
    ) -> Sequence[Structure | InputError]:
        """One result per record, in order; a record that cannot be folded gives its error.

        An option that the model does not support raises `InputError` for the whole batch.
        """
        ...
