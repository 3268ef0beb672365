"""PSI-BLAST's position-specific scoring matrices, as `-out_ascii_pssm` writes them."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rfold_fast.cysteine.chains import AMINO_ACIDS, UNKNOWN, encode
from rfold_fast.errors import InputError
from rfold_fast.io.text import quoted, read_lines


def find_pssm(folder: Path, name: str) -> Path:
    """`<name>.pssm`; for a UniProt name such as `sp|P01308|INS_HUMAN`, the accession will do."""
    if "/" in name:
        raise InputError(f"the id {quoted(name)} holds a '/', so it cannot name a PSSM file")
    stems = [name, name.split("|")[1]] if name.startswith(("sp|", "tr|")) else [name]
    paths = [folder / f"{stem}.pssm" for stem in stems]
    if found := next(filter(os.path.isfile, paths), None):
        return found
    raise InputError(f"the PSSM {paths[0]} is missing")


def read_pssm(path: Path, sequence: str) -> NDArray[np.int8]:
    """The (residues, 20) scores in the order of `AMINO_ACIDS`, if they are for `sequence`."""
    columns: list[str] = []
    rows: list[list[str]] = []
    for number, line in read_lines(path):
        # Scores of -10 and below touch their neighbours.
        words = line.replace("-", " -").split(None, UNKNOWN + 2)
        if not words[0].isdigit() and sorted(words[:UNKNOWN]) == sorted(AMINO_ACIDS):
            columns, rows = words[:UNKNOWN], []  # A later iteration's matrix replaces this one.
        elif columns and words[0].isdigit():
            if words[0] != str(len(rows) + 1) or len(words) < UNKNOWN + 2 or len(words[1]) != 1:
                raise InputError(
                    f"{path}, line {number}: expected {len(rows) + 1}, a residue and 20 scores"
                )
            rows.append(words)
    if not rows:
        raise InputError(f"{path} is not an ASCII PSSM; write one with psiblast -out_ascii_pssm")
    if rows[-1][1] == "*":
        rows.pop()
    _check_residues(path, "".join(row[1] for row in rows).upper(), sequence)
    try:
        scores = np.array([row[2 : UNKNOWN + 2] for row in rows], dtype=np.float64)
    except ValueError as error:
        raise InputError(f"{path} has a score that is not a number ({error})") from error
    return checked_profile(scores[:, list(map(columns.index, AMINO_ACIDS))], sequence)


def checked_profile(scores: NDArray[np.generic], sequence: str) -> NDArray[np.int8]:
    """Scores as the whole numbers that PSI-BLAST prints."""
    if scores.shape != (len(sequence), UNKNOWN):
        raise InputError(f"the profile must be {len(sequence)} × 20, not {scores.shape}")
    rounded = np.rint(scores.astype(np.float64))
    if not np.all(np.abs(rounded) <= 32):
        raise InputError("the profile's scores are not PSI-BLAST's, which lie within ±32")
    return rounded.astype(np.int8)


def _check_residues(path: Path, residues: str, sequence: str) -> None:
    if len(residues) != len(sequence):
        raise InputError(
            f"{path} is for another sequence: it has {len(residues)} residues, not {len(sequence)}"
        )
    if not residues.isascii():
        raise InputError(f"{path} has residues that are not amino acids")
    theirs, ours = encode(residues), encode(sequence)
    # BLAST writes X or C for the rare letters, and X where it masks.
    differs = np.flatnonzero((theirs != ours) & (theirs != UNKNOWN) & (ours != UNKNOWN))
    if len(differs):
        at = differs[0]
        raise InputError(
            f"{path} is for another sequence: it has {residues[at]} at position {at + 1}, "
            f"not {sequence[at]}"
        )
