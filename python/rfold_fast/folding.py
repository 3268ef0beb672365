"""`fold` and `fold_many`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from rfold_fast.batches import folded_batches
from rfold_fast.errors import InputError
from rfold_fast.models import DEFAULT_MODEL, load_model
from rfold_fast.models.base import FoldOptions, Model
from rfold_fast.structure import Record, Structure, as_record

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

ModelChoice = str | os.PathLike[str] | Model
OnError = Callable[[Record, InputError], None]

# Makes a named tuple in a third of its constructor's time, which shows on short sequences.
_named_tuple = tuple.__new__


def fold(
    sequence: str,
    model: ModelChoice = DEFAULT_MODEL,
    *,
    name: str = "",
    constraint: str | None = None,
    shape: ArrayLike | None = None,
    dms: ArrayLike | None = None,
    device: str = "cpu",
    threads: int | None = None,
    threshold: float | None = None,
    pseudoknots: bool | None = None,
    max_span: int | None = None,
    probabilities: bool = False,
    accessibility: int | None = None,
    samples: int = 0,
    seed: int = 0,
    max_memory: int | None = None,
) -> Structure:
    """Predict one sequence's secondary structure.

    Args:
        sequence: IUPAC letters in either case. T is U; ambiguous bases stay unpaired.
        model: `ensemble`, `refined`, `rfold`, a weights file, or what `load_model` returned.
        name: The result's name.
        constraint: One of `. x | < > ( )` per base; the structure obeys every one.
        shape: Normalised SHAPE reactivities, one per base, NaN where there is none.
        dms: The same for DMS, of which only A and C count.
        device: `cpu` or `cuda`.
        threads: By default every core allowed. Results do not depend on it.
        threshold: The probability that a pair needs. Higher gives fewer, surer pairs.
        pseudoknots: Whether pairs may cross. By default they may not with `ensemble`.
        max_span: The largest j - i of a pair. Time and memory are then linear in the length.
        probabilities: Fill the result's `probabilities`.
        accessibility: Fill the result's `accessibility`, for stretches of this many bases.
        samples: Fill the result's `samples` with this many structures.
        seed: Seeds the samples.
        max_memory: The bytes that all threads may use. By default, 3/4 of the job's limit.

    Raises:
        InputError: The sequence, a constraint or an option cannot be used.
    """
    record = _named_tuple(Record, (name, sequence, constraint, shape, dms))
    options = _named_tuple(
        FoldOptions,
        (
            threads,
            threshold,
            pseudoknots,
            max_span,
            probabilities,
            accessibility,
            samples,
            seed,
            max_memory,
        ),
    )
    predictor = _resolve(model, device)
    (result,) = predictor.fold_batch((record,), options)
    if isinstance(result, InputError):
        result = _retry_tidied(predictor, record, options, result)
    if isinstance(result, InputError):
        raise result
    return result


def fold_many(
    sequences: Iterable[str | tuple[str, str] | Record | Structure] | Mapping[str, str],
    model: ModelChoice = DEFAULT_MODEL,
    *,
    device: str = "cpu",
    on_error: OnError | None = None,
    **options: Any,
) -> Iterator[Structure]:
    """Fold many sequences on several threads: lazily, in input order and in constant memory.

    Each item is a sequence, a (name, sequence) pair, or a `Record`, which can also carry a
    constraint and reactivities; a dict gives sequences by name. `options` are those of `fold` from
    `threads` on. An item that cannot be folded raises `InputError` in its turn, or goes to
    `on_error` and is left out.
    """
    if isinstance(sequences, str):
        raise TypeError("fold_many takes several sequences; use fold for one")
    settings = FoldOptions(**options)
    settings.check()
    items = sequences.items() if isinstance(sequences, Mapping) else sequences
    return _results(_resolve(model, device), iter(items), settings, on_error)


def _resolve(model: ModelChoice, device: str) -> Model:
    if isinstance(model, (str, os.PathLike)):
        return load_model(model, device)
    if device != "cpu":
        raise InputError("a loaded model runs where it was loaded; give the device to load_model")
    return model


def _results(
    model: Model, items: Iterator[Any], options: FoldOptions, on_error: OnError | None
) -> Iterator[Structure]:
    done = 0
    for batch, results in folded_batches(model, items, options):
        for index, result in enumerate(results):
            if isinstance(result, Structure):
                yield result
                continue
            record = as_record(batch[index])
            result = _retry_tidied(model, record, options, result)
            if isinstance(result, Structure):
                yield result
            elif on_error is not None:
                on_error(record, result)
            else:
                name = record.name and f" ({record.name})"
                raise InputError(f"sequence {done + index + 1}{name}: {result}")
        done += len(batch)


def _retry_tidied(
    model: Model, record: Record, options: FoldOptions, error: InputError
) -> Structure | InputError:
    """Pasted text may hold line breaks, spaces and position numbers."""
    from rfold_fast.io.sequences import without_numbers

    tidy = without_numbers(record.sequence)
    if tidy == record.sequence or not tidy:
        return error
    return model.fold_batch([record._replace(sequence=tidy)], options)[0]
