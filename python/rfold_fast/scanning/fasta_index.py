"""Reading stretches of a FASTA file through the `.fai` index, and `.gzi`, of `samtools faidx`."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rfold_fast.alphabet import CODES, INVALID
from rfold_fast.errors import InputError
from rfold_fast.scanning.fasta import WHITE_SPACE, contig_name

_GZIP_MAGIC = b"\x1f\x8b"
_LONGEST_HEADER = 4096


class _Entry(NamedTuple):
    length: int
    offset: int
    line_bases: int
    line_bytes: int

    def offset_of(self, position: int) -> int:
        lines, column = divmod(position, self.line_bases)
        return self.offset + lines * self.line_bytes + column


class FastaIndex:
    def __init__(self, path: Path) -> None:
        self._path = path
        rows = [line.split(b"\t") for line in Path(f"{path}.fai").read_bytes().splitlines()]
        self._entries = {contig_name(row[0]): _Entry(*map(int, row[1:])) for row in rows}
        if len(self._entries) < len(rows):
            raise ValueError("a name is there twice")
        self.lengths = {name: entry.length for name, entry in self._entries.items()}
        with path.open("rb") as file:
            is_compressed = file.read(2) == _GZIP_MAGIC
        self._blocks = None
        if is_compressed:
            offsets = np.fromfile(f"{path}.gzi", "<i8", offset=8)
            self._blocks = np.append([0, 0], offsets).reshape(-1, 2).T.copy()

    @classmethod
    def beside(cls, path: Path, needed: Iterable[str]) -> FastaIndex | None:
        """None unless there is an index that still fits the file at the contigs `needed`."""
        try:
            index = cls(path)
            return index if all(map(index._fits, needed)) else None
        except (OSError, EOFError, zlib.error, ValueError, TypeError, KeyError, ArithmeticError):
            return None

    def fetch(self, contig: str, start: int, end: int) -> bytes:
        entry = self._entries[contig]
        try:
            text = self._read(entry.offset_of(start), entry.offset_of(end - 1) + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self._path} is cut short or damaged: {error}") from error
        codes = text.translate(CODES, WHITE_SPACE)
        if len(codes) != end - start or INVALID in codes:
            raise InputError(
                f"{self._path} has something other than bases at {contig}:{start + 1}-{end}; "
                "if its .fai index is out of date, delete that"
            )
        return codes

    def _fits(self, contig: str) -> bool:
        """Whether the contig's header and last base are where the index says."""
        entry = self._entries[contig]
        before = self._read(max(0, entry.offset - _LONGEST_HEADER), entry.offset)
        header = before.removesuffix(b"\n").rpartition(b"\n")[2]
        last = entry.offset_of(entry.length - 1)
        after = self._read(last, last + 64)
        return (
            before.endswith(b"\n")
            and header.startswith(b">")
            and contig_name(header[1:]) == contig
            and after[:1].isalpha()
            and after[1:].lstrip()[:1] in (b"", b">")
        )

    def _read(self, start: int, end: int) -> bytes:
        with self._path.open("rb") as file:
            if self._blocks is None:
                file.seek(start)
                return file.read(end - start)
            packed, unpacked = self._blocks[:, self._blocks[1].searchsorted(start, "right") - 1]
            file.seek(packed)
            with gzip.open(file) as text:
                text.read(start - unpacked)
                return text.read(end - start)
