"""What the readers of structure formats share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from rfold_fast.alphabet import check_bases
from rfold_fast.brackets import Pair, Partners
from rfold_fast.errors import InputError
from rfold_fast.structure import Record, Structure

_ENERGY = re.compile(r"(?:ENERGY|Energy|dG)\s*=\s*[-+]?[0-9.]+(?:\s*\[[^]]*\])?(?:\s+|$)")
_NAME_FIELD = re.compile(r"[#;]?\s*(?:(File ?name)|Name)\s*:(.*)", re.IGNORECASE)


class BadRecord(NamedTuple):
    """What a reader yields in a record's place; `read_structures` makes the message."""

    line: int
    name: str
    problem: str


Parsed = Structure | Record | BadRecord
"""A `Record` comes only from a table of which just the sequences are wanted."""
Reader = Callable[[Iterable[str]], Iterator[Parsed]]
"""Takes blocks of whole lines."""


def build(name: str, sequence: str, pairs: str | Partners, lines: Pair, **details: Any) -> Parsed:
    """`lines` are those of the sequence and of the pairs, to blame if either is wrong."""
    line = lines[0]
    try:
        if not sequence:
            raise InputError("there is no sequence")
        check_bases(sequence)
        line = lines[1]
        make = Structure if isinstance(pairs, str) else Structure.from_partners
        return make(sequence, pairs, name, **details)
    except InputError as error:
        return BadRecord(line, name, str(error))


def without_energy(title: str) -> str:
    """The name in a title such as `ENERGY = -33.6  tRNA` or `dG = -9.1 [initially -8.7] tRNA`."""
    energy = _ENERGY.match(title)
    return title[energy.end() :] if energy else title


def labelled_name(line: str) -> str | None:
    """The name in bpRNA's `#Name: x` or the CRW site's `Filename: x.ct`."""
    if (found := _NAME_FIELD.fullmatch(line)) is None:
        return None
    name = found[2].strip()
    return name.rpartition(".")[0] or name if found[1] else name
