"""`read_structures`."""

from __future__ import annotations

from collections.abc import Iterator

from rfold_fast.errors import InputError
from rfold_fast.io.tables import read_tsv
from rfold_fast.io.text import OnError, Source, label, read_lines, reject
from rfold_fast.structure import Structure


def read_structures(source: Source, *, on_error: OnError = None) -> Iterator[Structure]:
    """The structures of a file. A bad record raises `InputError`, or goes to `on_error`."""
    for found in read_tsv(read_lines(source)):
        if isinstance(found, Structure):
            yield found
        else:
            reject(InputError(f"{label(source)}, line {found.line}: {found}"), on_error)
