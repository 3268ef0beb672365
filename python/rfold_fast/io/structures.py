"""`read_structures`: any structure format, told by its content, or a folder of them."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import cast

from rfold_fast.errors import InputError
from rfold_fast.io.dot_bracket import read_dot_bracket
from rfold_fast.io.pair_tables import BPSEQ_PARTNER, CT_PARTNER, has_rows, read_bpseq, read_ct
from rfold_fast.io.parsing import BadRecord, Reader
from rfold_fast.io.stockholm import read_stockholm
from rfold_fast.io.tables import read_json_lines, read_table, table_header
from rfold_fast.io.text import (
    STRUCTURE_ENDINGS,
    OnError,
    Source,
    ending,
    label,
    one_line,
    read_blocks,
    record_error,
    reject,
    stem,
)
from rfold_fast.structure import Record, Structure

_GENERAL_ENDINGS = ("csv", "fa", "fasta", "jsonl", "out", "seed", "tsv", "txt")
_HEAD_CHARACTERS = 1 << 16
_TITLE_LINES = 20
# Lines that give a format away. The order matters: a CT row would also pass for a BPSEQ row.
_SIGNS: tuple[tuple[Callable[[str], object], Reader], ...] = (
    (partial(re.search, r"\n[ \t]*(?:# STOCKHOLM|#=G[FSC]\s)"), read_stockholm),
    (partial(re.search, r'\n[ \t]*\{ *"'), read_json_lines),
    (partial(has_rows, partner_column=CT_PARTNER), read_ct),
    (partial(has_rows, partner_column=BPSEQ_PARTNER), read_bpseq),
    (partial(re.search, r"\n[ \t]*[.(\[{<][.()\[\]{}<>]{3}"), read_dot_bracket),
)


def read_structures(source: Source, *, on_error: OnError = None) -> Iterator[Structure]:
    """The structures of a file, of a folder, or of standard input for `-`, read lazily.

    Dot-bracket, CT, BPSEQ, Stockholm, bpRNA's `.st`, RNAfold's output, tables and JSON lines are
    told apart by their content. A record without a name takes the file's, and in a folder one
    without a family takes its subfolder's. A bad record raises `InputError`, or goes to
    `on_error` and is left out.
    """
    if not Path(source).is_dir():
        yield from parse_structures(*sniff(read_blocks(source)), source, on_error)
    else:
        yield from _read_folder(Path(source), structure_files(source), on_error)


def structure_files(source: Source) -> list[Source]:
    """The files that `read_structures(source)` looks into, in order."""
    if os.fspath(source) == "-" or not stat.S_ISDIR(Path(source).stat().st_mode):
        return [source]
    found: list[tuple[list[str], str]] = []
    for folder, subfolders, names in os.walk(Path(source)):
        subfolders[:] = [name for name in subfolders if name[0] not in "._"]
        for name in names:
            if name[0] != "." and ending(name) in STRUCTURE_ENDINGS + _GENERAL_ENDINGS:
                path = f"{folder}{os.sep}{name}"
                found.append((path.split(os.sep), path))  # noqa: PTH206 (Paths sort slowly)
    return [Path(path) for _, path in sorted(found)]


def sniff(blocks: Iterator[str], structures: bool = True) -> tuple[Reader | None, Iterator[str]]:
    """The reader for a text, or None if its start shows no structure; and the whole text again.

    Without `structures`, a table needs only its sequences.
    """
    head = ""
    for block in blocks:
        head += block
        if len(head) >= _HEAD_CHARACTERS:
            break
    return _reader_for(head, structures), chain([head], blocks)


def parse_structures(
    reader: Reader | None, blocks: Iterator[str], source: Source, on_error: OnError
) -> Iterator[Structure]:
    """For a reader that `sniff` chose with `structures`."""
    return cast(Iterator[Structure], parse_records(reader, blocks, source, on_error))


def parse_records(
    reader: Reader | None, blocks: Iterator[str], source: Source, on_error: OnError
) -> Iterator[Structure | Record]:
    head = next(blocks)
    where, count = label(source), 0
    unnamed = "seq" if os.fspath(source) == "-" else one_line(stem(source))

    def numbered_name(count: int) -> str:
        return unnamed if count == 1 else f"{unnamed}_{count}"

    for count, found in enumerate((reader or read_dot_bracket)(chain([head], blocks)), 1):
        if isinstance(found, BadRecord):
            reject(record_error(where, found.line, count, found.name, found.problem), on_error)
        elif found.name:
            yield found
        elif isinstance(found, Record):
            yield Record(numbered_name(count), found.sequence)
        else:
            found.name = numbered_name(count)
            yield found
    if count == 0 and reader is None and head.strip():
        formats = "dot-bracket, CT, BPSEQ, Stockholm, or a table with 'sequence' and 'structure'"
        reject(InputError(f"{where} holds no structure: expected {formats}"), on_error)


def _reader_for(head: str, structures: bool) -> Reader | None:
    if head.startswith("@"):
        return None  # FASTQ's qualities can look like anything.
    titles = head.lstrip().split("\n", _TITLE_LINES)[:_TITLE_LINES]
    if any(table_header(line, structures) for line in titles):
        return partial(read_table, structures=structures)
    lines = "\n" + head
    found = next((reader for sign, reader in _SIGNS if sign(lines)), None)
    return partial(read_json_lines, structures=structures) if found is read_json_lines else found


def _read_folder(folder: Path, files: list[Source], on_error: OnError) -> Iterator[Structure]:
    for path in cast(list[Path], files):
        subfolders = path.parts[len(folder.parts) : -1]
        try:
            reader, blocks = sniff(read_blocks(path))
            if reader is None and ending(path) in _GENERAL_ENDINGS:
                continue
            for structure in parse_structures(reader, blocks, path, on_error):
                structure.family = structure.family or (subfolders[0] if subfolders else None)
                yield structure
        except InputError as error:
            reject(error, on_error)
    if not files:
        raise InputError(f"{folder} holds no structure files (.{', .'.join(STRUCTURE_ENDINGS)})")
