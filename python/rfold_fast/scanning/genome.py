"""A genome file that has been checked, and stretches of it in order."""

from __future__ import annotations

import hashlib
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

from rfold_fast.errors import InputError
from rfold_fast.io.text import Source, label, quoted
from rfold_fast.scanning.fasta import read_contigs
from rfold_fast.scanning.fasta_index import FastaIndex
from rfold_fast.scanning.regions import Region

_LONGEST_CONTIG = 2**31 - 1  # Browsers read bigWig positions as signed 32-bit numbers.
_LETTERS = b"ACGTN".ljust(256)


class Genome:
    """Opening reads the whole file once, unless an index covers all of `regions`."""

    def __init__(self, source: Source, regions: Sequence[Region] = ()) -> None:
        self.where = label(source)
        self._path = self._rereadable(source)
        self._revision = self._current_revision()
        needed = {region.contig for region in regions}
        self._index = FastaIndex.beside(self._path, needed) if regions else None
        self.checksum = ""
        """SHA-256 of the genome as unwrapped FASTA of A, C, G, T and N, if all of it was read."""
        lengths = self._index.lengths if self._index else self._survey()
        self.lengths = {name: length for name, length in lengths.items() if length}
        if not self.lengths:
            raise InputError(f"{self.where} has no sequences")
        if empty := [name for name, length in lengths.items() if not length]:
            names = ", ".join(map(quoted, empty[:3]))
            names += f" and {len(empty) - 3:,} more" * (len(empty) > 3)
            logging.getLogger("rfold_fast").warning(
                "%s: passing over contigs that have no sequence: %s", self.where, names
            )
        for name, length in self.lengths.items():
            if length > _LONGEST_CONTIG:
                raise InputError(
                    f"{self.where}: {quoted(name)} is past the limit of {_LONGEST_CONTIG:,} bases"
                )

    def read(self, stretches: Iterable[tuple[str, int, int]]) -> Iterator[bytes]:
        """The codes of each (contig, start, end). They may overlap, but must be in file order."""
        contigs = read_contigs(self._path, self.where, self._check_unchanged)
        name, held, offset = None, bytearray(), 0
        for contig, start, end in stretches:
            if self._index:
                self._check_unchanged()
                yield self._index.fetch(contig, start, end)
                continue
            while name != contig:
                (name, pieces), held, offset = next(contigs), bytearray(), 0
            while offset + len(held) < end:
                passed = min(start - offset, len(held))
                del held[:passed]
                offset += passed
                held += next(pieces)
            yield bytes(held[start - offset : end - offset])

    def _survey(self) -> dict[str, int]:
        lengths: dict[str, int] = {}
        digest = hashlib.sha256()
        for name, pieces in read_contigs(self._path, self.where, self._check_unchanged):
            if name in lengths:
                raise InputError(
                    f"{self.where}: two contigs are named {quoted(name)} "
                    "(a name ends at the first space)"
                )
            length = 0
            for piece in filter(None, pieces):
                digest.update(b"" if length else f">{name}\n".encode())
                digest.update(piece.translate(_LETTERS))
                length += len(piece)
            digest.update(b"\n" if length else b"")
            lengths[name] = length
        self.checksum = digest.hexdigest()
        return lengths

    def _rereadable(self, source: Source) -> Path:
        """The file itself, or a copy of what comes through a pipe."""
        is_stdin = os.fspath(source) == "-"
        if not is_stdin and Path(source).is_file():
            return Path(source)
        with nullcontext(sys.stdin.buffer) if is_stdin else Path(source).open("rb") as pipe:
            self._copy = tempfile.NamedTemporaryFile(prefix="rfold_fast-")  # noqa: SIM115
            shutil.copyfileobj(pipe, self._copy)
        self._copy.flush()
        return Path(self._copy.name)

    def _check_unchanged(self) -> None:
        if self._current_revision() != self._revision:
            raise InputError(f"{self.where} changed while it was being scanned")

    def _current_revision(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns
