"""FASTA as a stream of pieces, so that memory does not depend on the length of a contig or line."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

from rfold_fast.alphabet import CODES, INVALID, check_bases
from rfold_fast.errors import InputError
from rfold_fast.io import read_sequences
from rfold_fast.io.text import quoted, read_bytes

Item = TypeVar("Item")
Contig = tuple[str, Iterator[bytes]]
"""A name, and the codes in pieces, which can be read until the next contig is asked for."""

WHITE_SPACE = b" \t\r\n\v\f"

_NOT_SEQUENCE = bytes.maketrans(b";#", b">>")
_LINE_END = re.compile(b"[\r\n]")
_POSITION = re.compile(rb"(?<![A-Za-z])[0-9]+(?![A-Za-z])")
_LONGEST_HEADER = 1 << 22
_INVISIBLE = (codecs.BOM_UTF8, "\N{NO-BREAK SPACE}".encode())


def read_contigs(path: Path, where: str, check: Callable[[], None]) -> Iterator[Contig]:
    """The contigs of any file that `read_sequences` reads.

    Messages call the file `where`. `check` is called after each read, the last included.
    """

    def checked(items: Iterator[Item]) -> Iterator[Item]:
        for item in items:
            check()
            yield item
        check()

    blocks = checked(read_bytes(path))
    first = next(blocks, b"")
    if b"\0" not in first and first.removeprefix(codecs.BOM_UTF8).lstrip()[:1] in b">;#":
        for (_, name), pieces in groupby(_pieces(chain([first], blocks), where), itemgetter(0)):
            yield name, _encoded((letters for _, letters in pieces), name, where)
    else:
        for record in checked(read_sequences(path)):
            yield record.name.split()[0], iter([record.sequence.encode().translate(CODES)])


def contig_name(header: bytes) -> str:
    """The first word, which is what genome browsers go by."""
    return "".join(header.decode("utf-8", "backslashreplace").split(None, 1)[:1])


def _pieces(blocks: Iterable[bytes], where: str) -> Iterator[tuple[tuple[int, str], bytes]]:
    """The text between headers and comments, with its record's number and name."""
    record, carried = (0, ""), b"\n"
    for data in chain(blocks, [b"\n"]):
        # What is carried over starts with a byte that was read already, to show where lines start.
        block, at = carried + data, 1
        marks = block.translate(_NOT_SEQUENCE)
        while True:
            mark = marks.find(b">", at) % (len(block) + 1)
            if record[0]:
                yield record, block[at:mark]
            elif block[at:mark].removeprefix(codecs.BOM_UTF8).strip():
                raise InputError(f"{where} is not FASTA: it has text before its first '>' line")
            line_end = _LINE_END.search(block, mark)
            if line_end is None:
                carried = block[mark - 1 :]
                if len(carried) > _LONGEST_HEADER:
                    raise InputError(f"{where}: a '>' line runs on for megabytes")
                break
            if block[mark] == ord(">"):
                number = record[0] + 1
                record = number, contig_name(block[mark + 1 : line_end.start()]) or f"seq{number}"
            elif block[mark - 1 : mark].isalpha():  # Not a comment, but a stray mark to refuse.
                yield record, block[mark : mark + 1]
            at = line_end.start()


def _encoded(pieces: Iterable[bytes], name: str, where: str) -> Iterator[bytes]:
    done = 0
    for letters in pieces:
        codes = letters.translate(CODES, WHITE_SPACE)
        if INVALID in codes:
            for mark in _INVISIBLE:
                letters = letters.replace(mark, b"")
            letters = _POSITION.sub(b"", letters).translate(None, WHITE_SPACE)
            codes = letters.translate(CODES)
        if INVALID in codes:
            try:
                check_bases(letters.decode("utf-8", "replace"), done + 1)
            except InputError as error:
                raise InputError(f"{where}, contig {quoted(name)}: {error}") from None
        done += len(codes)
        yield codes
