"""Constraints and probing data as factors on each base's states."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rfold_fast import _ensemble
from rfold_fast.alphabet import BASES, encode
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


def neutral_evidence(length: int) -> Evidence:
    return np.full(length, np.array((1, 1, 1, 1, 1, -1), dtype=_ensemble.EVIDENCE))


def can_pair(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> NDArray[np.bool_]:
    total = first + second
    return np.asarray((np.maximum(first, second) < len(BASES)) & ((total == 3) | (total == 5)))


def evidence_of(record: Record, max_span: int | None) -> Evidence | None:
    if record.constraint is None and record.shape is None and record.dms is None:
        return None
    codes = encode(record.sequence)
    evidence = neutral_evidence(len(codes))
    pairing = np.ones(len(codes))
    if record.shape is not None:
        pairing *= _pairing_factors(record.shape, len(codes), "SHAPE")
    if record.dms is not None:
        factors = _pairing_factors(record.dms, len(codes), "DMS")
        pairing *= np.where(codes <= BASES.index("C"), factors, 1)
    evidence["opens"] = evidence["closes"] = pairing
    evidence["borders"] = pairing**-_END_RELIEF
    if record.constraint is not None:
        _constrain(evidence, record, codes, max_span)
    return evidence


def _pairing_factors(values: ArrayLike, length: int, probe: str) -> NDArray[np.float64]:
    try:
        reactivities = np.ma.filled(np.ma.asarray(values, dtype=np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{probe} reactivities must be numbers, one per base") from error
    if reactivities.shape != (length,):
        raise InputError(f"there are {reactivities.size} {probe} reactivities for {length} bases")
    level = np.log1p(np.clip(reactivities, 0, _SATURATION))
    factors = np.exp(_INTERCEPT - _SLOPE * level)
    return np.where(reactivities > NO_REACTIVITY, factors, 1)


def _constrain(
    evidence: Evidence, record: Record, codes: NDArray[np.uint8], max_span: int | None
) -> None:
    constraint = record.constraint or ""
    if len(constraint) != len(codes):
        raise InputError(f"the constraint has {len(constraint)} symbols for {len(codes)} bases")
    if unknown := _NOT_A_CONSTRAINT.search(constraint):
        raise InputError(
            f"{unknown.group()!r} at position {unknown.start() + 1} of the constraint "
            "is not one of . x | < > ( )"
        )
    try:
        partners = parse_dot_bracket(re.sub("[x|<>]", ".", constraint))
    except InputError as error:
        raise InputError(f"in the constraint, {error}") from None
    openers = np.flatnonzero(partners > np.arange(len(codes)))
    closers = partners[openers]
    for impossible, reason in (
        (~can_pair(codes[openers], codes[closers]), "only AU, GC and GU can pair"),
        (closers - openers < MIN_SPAN, "a hairpin needs three unpaired bases"),
        (closers - openers > (max_span or len(codes)), "they are beyond the largest span"),
    ):
        if impossible.any():
            i, j = openers[impossible][0], closers[impossible][0]
            raise InputError(
                f"the constraint pairs position {i + 1} ({record.sequence[i]}) "
                f"with {j + 1} ({record.sequence[j]}), but {reason}"
            )
    evidence["partner"][openers] = closers
    evidence["partner_weight"][openers] = evidence["opens"][openers] * evidence["closes"][closers]
    symbols = np.frombuffer(constraint.encode(), dtype="S1")
    # `)` may stay unpaired as far as it knows: its `(` leaves it no choice.
    for field, forbidding in (("unpaired", b"|<>("), ("opens", b"x>()"), ("closes", b"x<()")):
        evidence[field][np.isin(symbols, np.frombuffer(forbidding, dtype="S1"))] = 0
