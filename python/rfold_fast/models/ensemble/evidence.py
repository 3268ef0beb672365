"""Constraints and probing data as factors on each base's states."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _ensemble, _pairs
from rfold_fast.alphabet import BASES, CODES, encode
from rfold_fast.brackets import parse_dot_bracket
from rfold_fast.errors import InputError
from rfold_fast.structure import NO_REACTIVITY, Record

Evidence = NDArray[np.void]

MIN_SPAN = 4
_NOT_A_CONSTRAINT = re.compile(r"[^.x|<>()]")

# A base's log-weight of pairing is intercept - slope·log(1 + reactivity). The ends of helices are
# more reactive than their middles, so each loop that its pair borders takes a share of that back.
# Chosen on simulated reactivities for validation structures; see benches/probing.py.
_INTERCEPT, _SLOPE, _END_RELIEF, _SATURATION = 1.0, 4.3, 0.35, 2.0


def _by_symbol() -> Evidence:
    """The evidence of each byte of a constraint."""
    table = np.full(256, np.array((1, 1, 1, 1, 1, -1), dtype=_ensemble.EVIDENCE))
    # `)` may stay unpaired as far as it knows: its `(` leaves it no choice.
    for field, forbidding in (("unpaired", b"|<>("), ("opens", b"x>()"), ("closes", b"x<()")):
        table[field][list(forbidding)] = 0
    return table


_BY_SYMBOL = _by_symbol()
_ONLY_ROUND = str.maketrans("x|<>", "....")


def neutral_evidence(length: int) -> Evidence:
    return _BY_SYMBOL[:1].repeat(length)


def can_pair(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> NDArray[np.bool_]:
    total = first + second
    return np.asarray((np.maximum(first, second) < len(BASES)) & ((total == 3) | (total == 5)))


def evidence_of(record: Record, max_span: int | None) -> Evidence | None:
    if record.constraint is None and record.shape is None and record.dms is None:
        return None
    codes = encode(record.sequence)
    pairing = None
    if record.shape is not None:
        pairing = _pairing_factors(record.shape, len(codes), "SHAPE")
    if record.dms is not None:
        factors = _pairing_factors(record.dms, len(codes), "DMS")
        factors[codes > BASES.index("C")] = 1
        pairing = factors if pairing is None else pairing * factors
    if record.constraint is None:
        evidence = neutral_evidence(len(codes))
    else:
        evidence = _constrained(record.constraint, record.sequence, max_span)
    if pairing is not None:
        evidence["borders"] = pairing**-_END_RELIEF
        weights = pairing.astype(np.float32)
        evidence["opens"] *= weights
        evidence["closes"] *= weights
        if record.constraint is not None:
            partner = evidence["partner"]
            evidence["partner_weight"] = np.where(partner < 0, 1, weights * weights[partner])
    return evidence


def _pairing_factors(values: Any, length: int, probe: str) -> NDArray[np.float64]:
    try:
        if hasattr(values, "filled"):  # A masked array, found without importing `numpy.ma`.
            values = values.astype(np.float64).filled(np.nan)
        reactivities = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{probe} reactivities must be numbers, one per base") from error
    if reactivities.shape != (length,):
        raise InputError(f"there are {reactivities.size} {probe} reactivities for {length} bases")
    level = np.log1p(np.minimum(np.maximum(reactivities, 0.0), _SATURATION))
    factors = np.exp(_INTERCEPT - _SLOPE * level)
    return np.where(reactivities > NO_REACTIVITY, factors, 1.0)


def _constrained(constraint: str, sequence: str, max_span: int | None) -> Evidence:
    if len(constraint) != len(sequence):
        raise InputError(f"the constraint has {len(constraint)} symbols for {len(sequence)} bases")
    if unknown := _NOT_A_CONSTRAINT.search(constraint):
        raise InputError(
            f"{unknown.group()!r} at position {unknown.start() + 1} of the constraint "
            "is not one of . x | < > ( )"
        )
    evidence = _BY_SYMBOL.take(np.frombuffer(constraint.encode(), np.uint8))
    if "(" in constraint or ")" in constraint:
        try:
            partners = parse_dot_bracket(constraint.translate(_ONLY_ROUND))
        except InputError as error:
            raise InputError(f"in the constraint, {error}") from None
        openers, closers = (pairs := _pairs.listed(partners)).T
        too_far = max_span and (closers - openers).max() > max_span
        if too_far or not _pairs.is_valid(sequence.encode().translate(CODES), pairs):
            _refuse_pairs(openers, closers, sequence, max_span)
        evidence["partner"][openers] = closers
    return evidence


def _refuse_pairs(
    openers: NDArray[np.int64], closers: NDArray[np.int64], sequence: str, max_span: int | None
) -> None:
    codes = encode(sequence)
    for impossible, reason in (
        (~can_pair(codes[openers], codes[closers]), "only AU, GC and GU can pair"),
        (closers - openers < MIN_SPAN, "a hairpin needs three unpaired bases"),
        (closers - openers > (max_span or len(codes)), "they are beyond the largest span"),
    ):
        if impossible.any():
            i, j = openers[impossible][0], closers[impossible][0]
            raise InputError(
                f"the constraint pairs position {i + 1} ({sequence[i]}) "
                f"with {j + 1} ({sequence[j]}), but {reason}"
            )
