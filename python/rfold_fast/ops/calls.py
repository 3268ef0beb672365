"""What the compiled kernels take. csrc/rowcol/call.h is the other side."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from rfold_fast import _rowcol
from rfold_fast.alphabet import BASES, as_rna
from rfold_fast.errors import InputError

ARGMAX, SOFTMAX, SOFTMAX_BACKWARD, CROSS_ENTROPY, CROSS_ENTROPY_BACKWARD = range(5)
FLOAT32, FLOAT64, FLOAT16, BFLOAT16 = range(4)
SYMMETRIES = {"product": 0, "mean": 1, "none": 2}
MASKINGS = {"zero": 0, "exclude": 1, "keep": 2}
MASK_ORDERS = {"before": MASKINGS["exclude"], "after": MASKINGS["keep"]}
PAIR_TYPES = ("AU", "GC", "GU")

# Plain tuples, because a call on a short sequence takes a few microseconds in all.
Settings = tuple[int, int, int, int, float]
"""Symmetry, masking, smallest loop, pair types, threshold."""
Layout = tuple[int, int, int, int, int, int]
"""Dtype, batch, size, width of the bases, and the scores' batch and row strides."""
Buffers = Sequence[int | NDArray[Any]]
"""Scores, bases, targets, upstream, norms, out: each an array or an address, 0 if unused."""

_PITCH_STEP = 32
_LARGEST_LOOP = 2**30
_CELLS_PER_THREAD = 2**18


def choose(name: str, value: str, choices: Mapping[str, int]) -> int:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices[value]


def _pair_bits(pair_types: Iterable[str]) -> int:
    bits = 0
    for pair in pair_types:
        kinds = [BASES.find(base) for base in as_rna(str(pair))]
        if len(kinds) != 2 or -1 in kinds:
            raise InputError(f"pair_types must hold pairs such as 'GU', not {pair!r}")
        bits |= 1 << 4 * kinds[0] + kinds[1] | 1 << 4 * kinds[1] + kinds[0]
    return bits


_USUAL_PAIR_BITS = _pair_bits(PAIR_TYPES)


def make_settings(
    symmetrize: str, masking: int, min_loop: int, pair_types: Iterable[str], threshold: float = 0.0
) -> Settings:
    if min_loop < 0 or min_loop % 1:
        raise InputError(f"min_loop must be a whole number, 0 or more, not {min_loop}")
    if threshold != threshold:  # torch.compile cannot trace math.isnan
        raise InputError("threshold must be a number, not NaN")
    usual = type(pair_types) is tuple and pair_types == PAIR_TYPES  # `is` alone stops torch 2.6
    return (
        choose("symmetrize", symmetrize, SYMMETRIES),
        masking,
        int(min_loop) if min_loop < _LARGEST_LOOP else _LARGEST_LOOP,
        _USUAL_PAIR_BITS if usual else _pair_bits(pair_types),
        float(threshold),
    )


def count_matrices(scores_shape: Sequence[int]) -> int:
    if len(scores_shape) not in (2, 3) or scores_shape[-1] != scores_shape[-2]:
        raise InputError(f"scores must have shape (L, L) or (B, L, L), not {tuple(scores_shape)}")
    return scores_shape[0] if len(scores_shape) == 3 else 1


def check_rows(name: str, shape: Sequence[int], batch: int, size: int) -> int:
    """Refuse bases or partners that do not fit `batch` matrices of side `size`; give the width."""
    if len(shape) not in (1, 2):
        raise InputError(f"{name} must have shape (L,) or (B, L), not {tuple(shape)}")
    count = shape[0] if len(shape) == 2 else 1
    if count != batch and (batch or tuple(shape) != (0,)):  # [] also serves an empty batch
        raise InputError(f"there are {batch} score matrices, but {name} for {count}")
    if shape[-1] > size:
        raise InputError(f"{name} of length {shape[-1]} do not fit scores of side {size}")
    return shape[-1]


def norms_shape(scores_shape: Sequence[int], symmetry: int) -> tuple[int, ...]:
    sides = 2 if symmetry == SYMMETRIES["none"] else 1
    pitch = (scores_shape[-1] + _PITCH_STEP - 1) // _PITCH_STEP * _PITCH_STEP
    return (*scores_shape[:-2], sides, 2, pitch)


def run_on_cpu(
    operation: int, settings: Settings, layout: Layout, buffers: Buffers, cores: Callable[[], int]
) -> None:
    """Spreads a batch over at most `cores()` threads, if it is large enough to pay for them."""
    batch, size = layout[1], layout[2]
    threads = min(cores(), batch * size * size // _CELLS_PER_THREAD) if batch > 1 else 1
    try:
        _rowcol.run(operation, settings, layout, buffers, threads)
    except ValueError as error:
        raise InputError(str(error)) from None
