"""`fold` and `fold_many`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from numpy.typing import ArrayLike

from rfold_fast.errors import InputError
from rfold_fast.models import DEFAULT_MODEL, load_model
from rfold_fast.models.base import FoldOptions, Model
from rfold_fast.structure import Record, Structure

ModelChoice = str | os.PathLike[str] | Model


def _resolve(model: ModelChoice, device: str) -> Model:
    return load_model(model, device) if isinstance(model, str | os.PathLike) else model


def fold(
    sequence: str,
    model: ModelChoice = DEFAULT_MODEL,
    *,
    name: str = "",
    device: str = "cpu",
    constraint: str | None = None,
    shape: ArrayLike | None = None,
    dms: ArrayLike | None = None,
    **options: Any,
) -> Structure:
    """Predict one sequence's structure."""
    record = Record(name, sequence, constraint, shape, dms)
    (result,) = _resolve(model, device).fold_batch([record], FoldOptions(**options))
    if isinstance(result, InputError):
        raise result
    return result


def fold_many(
    sequences: Iterable[str | tuple[str, str] | Record],
    model: ModelChoice = DEFAULT_MODEL,
    *,
    device: str = "cpu",
    on_error: Callable[[Record, InputError], None] | None = None,
    **options: Any,
) -> Iterator[Structure]:
    """Fold lazily and in input order. `on_error` is told of each record that is left out."""
    predictor, settings = _resolve(model, device), FoldOptions(**options)
    for item in sequences:
        record = Record("", item) if isinstance(item, str) else Record(*item)
        (result,) = predictor.fold_batch([record], settings)
        if not isinstance(result, InputError):
            yield result
        elif on_error is None:
            raise result
        else:
            on_error(record, result)
