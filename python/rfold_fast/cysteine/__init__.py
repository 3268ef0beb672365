"""Which cysteines of a protein are in disulfide bonds."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rfold_fast.cysteine.chains import Protein, clean_protein
from rfold_fast.cysteine.predictor import DEFAULT_MODEL, KIND, MODEL_NAMES, Cysteine, Predictor
from rfold_fast.cysteine.pssm import checked_profile, read_pssm
from rfold_fast.errors import InputError
from rfold_fast.weights import read_weights, shipped_path

__all__ = ["Cysteine", "predict_cysteines", "predict_cysteines_many"]

Location = str | os.PathLike[str]


def predict_cysteines(
    sequence: str,
    model: Location = DEFAULT_MODEL,
    *,
    pssm: Location | ArrayLike | None = None,
    prior: float | None = None,
    esm: Location | None = None,
    device: str = "cpu",
    threads: int | None = None,
) -> list[Cysteine]:
    """The 0-based position, probability of being bonded and call of each cysteine in a chain.

    `model` is `dhrf`, `descriptors`, `esm` or a weights file. `pssm` is a PSI-BLAST ASCII file, or
    its (residues, 20) scores. `prior` is the share of bonded cysteines to expect, if it is not that
    of the training chains. `esm` is a folder that holds the language model.
    """
    protein = _protein(sequence, pssm)
    predictor = load_predictor(model, pssm is not None, esm, device)
    return predictor.predict_many([protein], prior, threads)[0]


def predict_cysteines_many(
    sequences: Iterable[str],
    model: Location = DEFAULT_MODEL,
    *,
    pssms: Iterable[Location | ArrayLike] | None = None,
    prior: float | None = None,
    esm: Location | None = None,
    device: str = "cpu",
    threads: int | None = None,
) -> list[list[Cysteine]]:
    """`predict_cysteines` for each chain, batched and threaded."""
    if isinstance(sequences, str):
        raise InputError("expected several sequences; predict_cysteines takes a single one")
    sequences = list(sequences)
    profiles = [None] * len(sequences) if pssms is None else list(pssms)
    if len(profiles) != len(sequences) or (pssms is not None and any(p is None for p in profiles)):
        raise InputError(f"expected a PSSM for each of the {len(sequences)} sequences")
    predictor = load_predictor(model, pssms is not None, esm, device)
    proteins = []
    for index, (sequence, pssm) in enumerate(zip(sequences, profiles, strict=True)):
        try:
            proteins.append(_protein(sequence, pssm))
        except InputError as error:
            raise InputError(f"sequence {index}: {error}") from None
    return predictor.predict_many(proteins, prior, threads)


def load_predictor(model: Location, pssm: bool, esm: Location | None, device: str) -> Predictor:
    if model in MODEL_NAMES:
        path = shipped_path(f"cysteine_{model}{'_pssm' if pssm and model != 'dhrf' else ''}")
    elif Path(model, "config.json").is_file() and esm is None:
        return load_predictor("esm", pssm, model, device)
    elif not (path := Path(model).resolve()).is_file():
        raise InputError(f"'{model}' is neither a model ({', '.join(MODEL_NAMES)}) nor a file")
    status = path.stat()
    source = None if esm is None else os.fspath(esm)
    predictor = _load(path, source, device, (status.st_mtime_ns, status.st_size))
    if predictor.features.pssm != pssm:
        how = "without PSSMs; leave them out" if pssm else "with PSSMs; give them too"
        raise InputError(f"the model '{model}' was trained {how}")
    return predictor


@lru_cache(maxsize=8)
def _load(path: Path, esm: str | None, device: str, revision: object) -> Predictor:
    """`revision` only keys the cache, so that a retrained file is read again."""
    try:
        return Predictor.from_weights(read_weights(path, KIND), esm, device)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def _protein(sequence: str, pssm: Location | ArrayLike | None) -> Protein:
    sequence = clean_protein(sequence)
    if pssm is None:
        return Protein(sequence)
    if isinstance(pssm, str | os.PathLike):
        return Protein(sequence, read_pssm(Path(pssm), sequence))
    return Protein(sequence, checked_profile(np.asarray(pssm), sequence))
