"""What stands for INPUT on the command line: files, `-`, and sequences typed in their place."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path

from rfold_fast.alphabet import CODES, INVALID
from rfold_fast.errors import InputError
from rfold_fast.io.sequences import SequenceParser, without_numbers
from rfold_fast.io.structures import parse_records, parse_structures, read_structures, sniff
from rfold_fast.io.text import STRUCTURE_ENDINGS, OnError, ending, is_readable, label, read_blocks
from rfold_fast.structure import Record, Structure

Batch = tuple[str, list[Record]]
"""What messages call an input, and some of its records."""

_SHORTEST_TYPED_PROTEIN = 20
_STRUCTURES_A_BATCH = 4096
_TABLES = ("csv", "jsonl", "tsv")


def is_typed_sequence(argument: str, protein: bool = False) -> bool:
    """Whether an argument that names no file is a sequence, and not a misspelt name."""
    if argument == "-" or os.path.lexists(argument):
        return False
    if argument.startswith(">"):
        return True
    text = without_numbers(argument)
    if "/" in text or ("." in text and not text.isupper()):
        return False
    if protein:
        return text.isupper() or (text.isalpha() and len(text) >= _SHORTEST_TYPED_PROTEIN)
    if text.isascii() and INVALID not in text.encode().translate(CODES) and text.isupper():
        return True
    return sum(map(text.upper().count, "ACGUTN")) > 0.75 * len(text)


def checked_inputs(arguments: Sequence[str] | None, protein: bool = False) -> list[str]:
    """The arguments, or standard input for none. A missing file fails now and not midway."""
    if not arguments and sys.stdin.isatty():
        raise InputError("give a file or a sequence, or `-` to type at standard input")
    for argument in arguments or ():
        if os.path.isdir(argument):  # noqa: PTH112 (Path refuses a long sequence as a name)
            raise InputError(f"{argument} is a folder; name the files in it")
        if argument == "-" or is_typed_sequence(argument, protein):
            continue
        if not os.path.lexists(argument):
            raise InputError(f"{argument[:300]!r}: no such file, and not a sequence")
        if not os.access(argument, os.R_OK):
            raise PermissionError(errno.EACCES, "cannot be read", argument)
    return list(arguments or ["-"])


def input_batches(
    inputs: Sequence[str], on_error: OnError, *, protein: bool = False, constraints: bool = False
) -> Iterator[Batch]:
    """The records as they arrive. Of a structure file, such as `.ct`, they are the sequences."""
    typed = SequenceParser("the command line", protein, constraints, on_error)
    for argument in inputs:
        if is_typed_sequence(argument, protein):
            text = os.fsencode(argument).decode(errors="backslashreplace")
            where, batches = typed.where, typed.batches([text + "\n"])
        elif ending(argument) in STRUCTURE_ENDINGS + _TABLES and not (protein or constraints):
            where, batches = argument, _sequences_in(argument, read_blocks(argument), on_error)
        else:
            where = label(argument)
            parser = SequenceParser(where, protein, constraints, on_error)
            batches = parser.batches(read_blocks(argument))
        yield where, []  # This ends the last input's run before the first read here can wait.
        for batch in batches:
            yield where, batch


def runs(batches: Iterator[Batch]) -> Iterator[tuple[str, Iterator[Record]]]:
    """Batches joined into streams, which keep threads busy. A stream ends where it would wait."""

    def at_hand(where: str, rest: Iterator[Batch]) -> Iterator[list[Record]]:
        is_stdin, is_file = where == label("-"), Path(where).is_file()
        while (is_readable(sys.stdin.buffer) if is_stdin else is_file) and (
            batch := next(rest, None)
        ):
            yield batch[1]

    for where, rest in groupby(batches, itemgetter(0)):
        for _, first in rest:
            yield where, chain(first, chain.from_iterable(at_hand(where, rest)))  # noqa: B031


def structures_or_records(argument: str, on_error: OnError) -> Iterator[Structure | Record]:
    """The structures in a file, pipe or folder; or, where it holds none, its sequences."""
    if is_typed_sequence(argument):
        batches: Iterator[list[Record]] = (
            batch for _, batch in input_batches([argument], on_error)
        )
    elif Path(argument).is_dir() or ending(argument) in STRUCTURE_ENDINGS:
        return read_structures(argument, on_error=on_error)
    else:
        reader, blocks = sniff(read_blocks(argument))
        if reader is not None:
            return parse_structures(reader, blocks, argument, on_error)
        if ending(argument) in _TABLES:
            batches = _sequences_in(argument, blocks, on_error)
        else:
            batches = SequenceParser(label(argument), on_error=on_error).batches(blocks)
    return chain.from_iterable(batches)


def _sequences_in(path: str, blocks: Iterator[str], on_error: OnError) -> Iterator[list[Record]]:
    """The sequences of a table or a structure file."""
    is_table = ending(path) in _TABLES
    reader, blocks = sniff(blocks, structures=not is_table)
    if reader is None and is_table:
        yield from SequenceParser(path, on_error=on_error).batches(blocks)
        return
    found = parse_records(reader, blocks, path, on_error)
    records = (each if type(each) is Record else Record(each.name, each.sequence) for each in found)
    while batch := list(islice(records, _STRUCTURES_A_BATCH)):
        yield batch
