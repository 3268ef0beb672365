"""The Python face of the inside-outside kernels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rfold_fast import _ensemble
from rfold_fast.alphabet import CODES, check_bases, encode
from rfold_fast.errors import InputError
from rfold_fast.models.base import FoldOptions
from rfold_fast.models.ensemble.evidence import Evidence, evidence_of
from rfold_fast.models.ensemble.tables import flatten
from rfold_fast.resources import memory_limit, thread_count
from rfold_fast.structure import Record, Structure, as_record
from rfold_fast.weights import Weights

_NOT_BASES, _TOO_LONG, _TOO_LARGE, _UNMET_CONSTRAINT, _OUT_OF_RANGE = range(5)
_BEYOND_RANGE = "its helices compete too strongly for double precision; set a smaller --max-span"
_DEFAULT_MEMORY_SHARE = 0.75


class Piece(NamedTuple):
    """Encoded bases to profile."""

    codes: NDArray[np.uint8]
    window_starts: ArrayLike = ()
    """Ascending."""
    window: int = 1
    margins: tuple[int, int] = (0, 0)
    """How many bases at each end need no results but their windows'; theirs may be anything."""


class Profile(NamedTuple):
    """What a scan needs of one chunk."""

    paired: NDArray[np.float32]
    """Each base's probability of being paired."""
    window_log_z: NDArray[np.float64]
    """Of the structures that lie wholly within each window."""
    accessibility: NDArray[np.float32]
    """As in `Structure`; empty unless asked for."""
    pairs: NDArray[np.void]
    """The fields `i`, `j` and `probability`, in order of i and then j."""


class Ensemble:
    """Immutable, so safe to share among threads."""

    def __init__(self, weights: Weights, device: str = "cpu") -> None:
        self.weights, self.device = weights, device
        self._threshold = float(weights.settings["threshold"])
        log_weights = flatten(weights.tensors)
        self._engine = _ensemble.Engine(log_weights, CODES)
        if device != "cpu":
            from rfold_fast import cuda

            index = cuda.device_index(device)
            self._engine.move_to_device(cuda.kernels().OPEN_ENSEMBLE, log_weights, index)

    def __reduce__(self) -> tuple[type[Ensemble], tuple[Weights, str]]:
        return Ensemble, (self.weights, self.device)

    def fold_batch(
        self, records: Sequence[Record | str], options: FoldOptions
    ) -> list[Structure | InputError]:
        return [*self.fold_lazily(records, options)]

    def fold_lazily(
        self, records: Sequence[Record | str], options: FoldOptions
    ) -> Iterable[Structure | InputError]:
        """Folds at once, but makes a large batch's Python objects as they are asked for."""
        request = _request(options, self._threshold)
        results, remarks, rest = self._engine.fold(records, request, Structure, _weigh)
        if remarks:
            _finish(results, remarks, options)
        return (
            results if rest is None else chain(results, chain.from_iterable(_rest(rest, options)))
        )

    def stage_seconds(self, sequence: str, options: FoldOptions) -> dict[str, float]:
        seconds = self._engine.stage_seconds(encode(sequence), _request(options, self._threshold))
        return dict(zip(("encode", "inside", "outside", "decode"), seconds, strict=True))

    def profile(
        self,
        codes: NDArray[np.uint8],
        span: int,
        window_starts: ArrayLike = (),
        window: int = 1,
        accessibility: int = 0,
        least_probability: float = 1.0,
    ) -> Profile:
        """`profiles` of one piece."""
        piece = Piece(codes, window_starts, window)
        return next(self.profiles([piece], span, accessibility, least_probability))

    def profiles(
        self,
        pieces: Iterable[Piece],
        span: int,
        accessibility: int = 0,
        least_probability: float = 1.0,
    ) -> Iterator[Profile]:
        """Fold without the GIL: each piece in its turn on this thread, or all at once on a GPU."""
        arrays = (
            (codes, np.ascontiguousarray(starts, np.int32), window, margins)
            for codes, starts, window, margins in pieces
        )
        for group in ([each] for each in arrays) if self.device == "cpu" else [list(arrays)]:
            for details in self._engine.profiles(group, span, accessibility, least_probability):
                if details is None:
                    raise InputError(_BEYOND_RANGE)
                yield Profile(
                    1 - details["unpaired"],
                    details["window_log_z"],
                    details["accessibility"],
                    details["sparse"],
                )


@cache
def _default_memory() -> float:
    return memory_limit() * _DEFAULT_MEMORY_SHARE


@lru_cache
def _request(options: FoldOptions, threshold: float) -> _ensemble.Request:
    options.check()
    longest = 2**31 - 1
    return _ensemble.Request(
        threshold=threshold if options.threshold is None else options.threshold,
        pseudoknots=bool(options.pseudoknots),
        max_span=min(options.max_span or 0, longest),
        probabilities=bool(options.probabilities),
        accessibility=min(options.accessibility or 0, longest // 2),
        samples=options.samples,
        seed=int(options.seed) % 2**64,
        threads=thread_count(options.threads),
        max_memory=min(int(options.max_memory or _default_memory()), 2**63),
    )


def _finish(
    results: list[Any], remarks: list[tuple[int, Record | str, Any]], options: FoldOptions
) -> list[Structure | InputError]:
    for place, record, remark in remarks:
        if isinstance(remark, dict):
            _add_details(results[place], remark, options)
        else:
            results[place] = _refusal(as_record(record), *remark)
    return results


def _rest(rest: _ensemble.Results, options: FoldOptions) -> Iterator[list[Structure | InputError]]:
    while results := _finish(*rest.take(), options):
        yield results


def _weigh(record: Record, max_span: int) -> Evidence | InputError | None:
    try:
        return evidence_of(record, max_span or None)
    except InputError as error:
        return error


def _add_details(structure: Structure, details: dict[str, Any], options: FoldOptions) -> None:
    length = len(structure)
    if len(details["partners"]):
        structure._dot_bracket, structure._partners = None, details["partners"]
    if options.probabilities:
        if options.max_span:
            from scipy.sparse import csr_array

            pairs = details["sparse"]
            i, j = pairs["i"], pairs["j"]
            # Both halves at once: SciPy's checks take longer than a short fold.
            cells = np.concatenate([j, i]), np.concatenate([i, j])
            values = np.concatenate([pairs["probability"]] * 2)
            structure.probabilities = csr_array((values, cells), (length, length))
        else:
            structure.probabilities = details["dense"].reshape(length, length)
    if options.accessibility:
        structure.accessibility = details["accessibility"]
    if options.samples:
        structure.samples = details["samples"]


def _refusal(record: Record, reason: int, detail: int) -> InputError:
    try:
        check_bases(record.sequence)
    except InputError as error:
        return error
    length = len(record.sequence)
    local = "limit how far pairs reach with --max-span (max_span= in Python), or use `scan`"
    if reason == _TOO_LONG:
        return InputError(f"{length:,} nt is past the limit of {_ensemble.MAX_SPAN:,}: {local}")
    if reason == _TOO_LARGE:
        return InputError(
            f"{length:,} nt needs {detail / 1e6:,.1f} MB, more than the memory budget: "
            f"raise --max-memory, {local}"
        )
    if reason == _UNMET_CONSTRAINT:
        return InputError(
            f"the constraint cannot be met: position {detail + 1} "
            f"({record.sequence[detail]}) must pair, but no partner is left for it"
        )
    return InputError(_BEYOND_RANGE)
