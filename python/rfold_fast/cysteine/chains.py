"""Protein chains, laid end to end so that every feature is a few array operations."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfold_fast.dhrf.inputs import Floats
from rfold_fast.errors import InputError

AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"
"""In PSI-BLAST's order."""
UNKNOWN = len(AMINO_ACIDS)
"""The code of X, U, B, Z and the like, and of the padding around a chain."""
MARGIN = 40
"""The farthest that a window may reach."""

_CODES = bytes(AMINO_ACIDS.find(chr(byte)) % (UNKNOWN + 1) for byte in range(256))
_NOT_A_LETTER = re.compile("[^A-Za-z]")
_NOT_A_NUCLEOTIDE = re.compile("[^ACGTUNRYSWKMBDHVX]", re.IGNORECASE)


class Protein(NamedTuple):
    sequence: str
    """Upper-case letters."""
    profile: NDArray[np.int8] | None = None
    """PSI-BLAST's (residues, 20) scores."""


def looks_like_nucleotides(sequence: str) -> bool:
    """A short peptide of A, C and G, or a run of one letter, still counts as a protein."""
    if _NOT_A_NUCLEOTIDE.search(sequence):
        return False
    letters = sequence.upper().replace("U", "T")
    kinds = sum(base in letters for base in "ACGT")
    mostly_bases = sum(map(letters.count, "ACGTN")) >= 0.9 * len(letters)
    return mostly_bases and len(letters) >= {4: 8, 3: 20}.get(kinds, np.inf)


def clean_protein(sequence: str) -> str:
    """`sequence` in upper case, without white space or a final stop."""
    if not isinstance(sequence, str):
        raise InputError(f"a sequence must be a string, not {type(sequence).__name__}")
    letters = "".join(sequence.split()).removesuffix("*")
    if not (letters.isascii() and letters.isalpha()) and (found := _NOT_A_LETTER.search(letters)):
        raise InputError(f"{found[0]!r} at position {found.end()} is not an amino acid")
    if looks_like_nucleotides(letters):
        raise InputError(
            "this looks like a nucleotide sequence, not a protein; "
            "translate it, or give it to `rfold-fast fold`"
        )
    return letters.upper()


def encode(letters: str) -> NDArray[np.uint8]:
    return np.frombuffer(letters.encode().translate(_CODES), dtype=np.uint8)


class Chains:
    """Proteins that each have a cysteine. Per-cysteine arrays follow the order of `sites`."""

    def __init__(self, proteins: Sequence[Protein]) -> None:
        self.proteins = proteins
        padding = "-" * MARGIN
        self.residues = encode(padding.join(["", *(p.sequence for p in proteins), ""]))
        self.lengths = np.array([len(protein.sequence) for protein in proteins])
        self.starts = np.cumsum(self.lengths + MARGIN) - self.lengths
        self.sites = np.flatnonzero(self.residues == AMINO_ACIDS.index("C"))
        self.owner = np.searchsorted(self.starts, self.sites, side="right") - 1
        """Each cysteine's chain."""
        self.counts = np.bincount(self.owner)
        self.firsts = np.cumsum(self.counts) - self.counts
        """Each chain's first cysteine."""
        self.positions = self.sites - self.starts[self.owner]

    @cached_property
    def profiles(self) -> NDArray[np.int8]:
        """The profiles, laid out as `residues` are."""
        joined = np.zeros((len(self.residues), UNKNOWN), dtype=np.int8)
        for start, length, protein in zip(self.starts, self.lengths, self.proteins, strict=True):
            joined[start : start + length] = np.asarray(protein.profile)
        return joined

    def windows(self, reach: int, values: NDArray[Any] | None = None) -> NDArray[Any]:
        """The residues, or other `values` by residue, within `reach` of each cysteine."""
        places = self.sites[:, None] + np.arange(-reach, reach + 1)
        return np.take(self.residues if values is None else values, places, axis=0)

    def sum_over_cysteines(self, values: NDArray[Any]) -> Floats:
        return np.add.reduceat(values, self.firsts, axis=0, dtype=np.float64)

    def mean_over_cysteines(self, values: NDArray[Any]) -> Floats:
        return np.transpose(self.sum_over_cysteines(values).T / self.counts)

    def mean_over_residues(self, values: NDArray[Any]) -> Floats:
        """`values` must be 0 in the padding."""
        sums = np.add.reduceat(values, self.starts, axis=0, dtype=np.float64)
        return np.transpose(sums.T / self.lengths)
