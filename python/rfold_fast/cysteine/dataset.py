"""Chains whose disulfide bonds are known, read from a table."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from rfold_fast.cysteine.chains import Protein, clean_protein
from rfold_fast.cysteine.numerics import Array
from rfold_fast.cysteine.pssm import checked_profile, find_pssm, read_pssm
from rfold_fast.errors import InputError
from rfold_fast.io.text import quoted, read_blocks

_COLUMNS = {"id", "sequence", "bonds"}
_BOND = re.compile(r"([0-9]{1,9})-([0-9]{1,9}|x)", re.IGNORECASE)
_ARCHIVE_SCALE = 8


class Example(NamedTuple):
    name: str
    protein: Protein
    bonded: list[bool]
    """One for each cysteine."""
    cluster: str
    """Related chains share one, and are never on both sides of a split."""
    fold: str | None


def read_examples(path: Path, pssm: Path | None = None) -> list[Example]:
    """The chains of a table that have a cysteine. `pssm` is a folder or an `.npz` archive."""
    examples = []
    for number, fields in _rows(path):
        try:
            examples.append(_example(fields))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    examples = [example for example in examples if example.bonded]
    return examples if pssm is None else list(_with_profiles(examples, pssm))


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    lines = (line for block in read_blocks(path) for line in block.split("\n")[:-1])
    columns: list[str] = []
    for number, line in enumerate(lines, 1):
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], "excel-tab"))]
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: {error}") from error
        titles = [cell.lower().lstrip("# ") for cell in cells]
        if set(titles) >= _COLUMNS:
            columns = titles
        elif columns and any(cells) and not line.startswith("#"):
            if any(cells[len(columns) :]):
                raise InputError(f"{path}, line {number}: there are more cells than columns")
            # Editors trim the tab before an empty last cell.
            yield number, dict(zip(columns, cells + [""] * len(columns), strict=False))
    if not columns:
        raise InputError(f"{path} must be tab-separated, with the columns id, sequence and bonds")


def _example(fields: Mapping[str, str]) -> Example:
    if not (sequence := clean_protein(fields["sequence"])):
        raise InputError("there is no sequence")
    if fields.get("fold") == "":
        raise InputError("the fold is missing")
    cysteines = [found.end() for found in re.finditer("C", sequence)]
    bonded = set()
    for bond in re.findall(r"[^,;\s]+", fields["bonds"]):
        if not (ends := _BOND.fullmatch(bond)):
            raise InputError(f"{quoted(bond)} is not a bond such as 6-127, or 9-x to another chain")
        bonded |= {int(end) for end in ends.groups() if end.isdigit()}
    if strays := bonded.difference(cysteines):
        raise InputError(f"position {min(strays)} (counting from 1) is in a bond, but is not C")
    labels = [position in bonded for position in cysteines]
    cluster = fields.get("cluster") or sequence
    return Example(fields["id"], Protein(sequence), labels, cluster, fields.get("fold"))


def _with_profiles(examples: list[Example], source: Path) -> Iterator[Example]:
    archive = None if source.is_dir() else _read_archive(source)
    for example in examples:
        sequence = example.protein.sequence
        try:
            if archive is None:
                profile = read_pssm(find_pssm(source, example.name), sequence)
            elif example.name in archive:
                profile = checked_profile(archive[example.name] / _ARCHIVE_SCALE, sequence)
            else:
                raise InputError(f"{source} has no profile for it")
        except InputError as error:
            raise InputError(f"chain {quoted(example.name)}: {error}") from None
        yield example._replace(protein=Protein(sequence, profile))


def _read_archive(path: Path) -> dict[str, Array]:
    try:
        with np.load(path) as archive:
            return dict(archive)
    except (ValueError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(f"{path} is neither a folder of PSSMs nor an .npz archive") from error
