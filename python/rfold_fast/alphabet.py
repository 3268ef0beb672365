"""The one encoding of bases that every kernel and model shares."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from rfold_fast.errors import InputError

BASES = "ACGU"
OTHER = 4
"""The code of N and the other ambiguity letters, which never pair."""
INVALID = 255

_LETTER_CODES = {"A": 0, "C": 1, "G": 2, "U": 3, "T": 3} | dict.fromkeys("NRYSWKMBDHVXI", OTHER)
CODES = bytes(
    _LETTER_CODES.get(chr(byte).upper(), INVALID) if byte < 128 else INVALID for byte in range(256)
)
"""A `bytes.translate` table from letters to codes."""

_NOT_A_BASE = re.compile(f"[^{''.join(_LETTER_CODES)}]", re.IGNORECASE | re.ASCII)
_ONLY_IN_PROTEINS = "EFLPQ"
_LETTERS = BASES.encode().ljust(256, b"N")


def check_bases(sequence: str, first_position: int = 1) -> None:
    """Refuse a sequence with anything but IUPAC nucleotide letters, naming the 1-based position."""
    found = _NOT_A_BASE.search(sequence)
    if found is None:
        return
    character = found.group()
    if character in "-.~":
        hint = "remove alignment gaps first"
    elif character in "&+":
        hint = "folding two strands together is not supported"
    elif sum(map(sequence.upper().count, _ONLY_IN_PROTEINS)) > max(1, len(sequence) / 10):
        hint = "this looks like a protein; `rfold-fast cysteine` reads those"
    else:
        hint = "expected A, C, G, U, T or an IUPAC code"
    raise InputError(
        f"{character!r} at position {found.start() + first_position} is not a base: {hint}"
    )


def as_rna(sequence: str) -> str:
    """In upper case, with U for T."""
    return sequence.upper().replace("T", "U")


def encode(sequence: str) -> NDArray[np.uint8]:
    """A, C, G, U as 0 to 3 and other IUPAC letters as 4. T is U, and case is ignored."""
    codes = bytearray(sequence, "ascii", "replace").translate(CODES)
    if INVALID in codes:
        check_bases(sequence)
    return np.frombuffer(codes, dtype=np.uint8)


def letters_of(codes: NDArray[np.uint8]) -> str:
    """The inverse of `encode`, with N for every other letter."""
    return codes.tobytes().translate(_LETTERS).decode()
