"""The one place where an input becomes text: files, pipes and standard input, compressed or not."""

from __future__ import annotations

import codecs
import io
import os
import re
import select
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import repeat
from operator import itemgetter
from pathlib import Path
from typing import Any

from rfold_fast.errors import InputError

Source = str | os.PathLike[str]
"""A path, or `-` for standard input."""
OnError = Callable[[InputError], None] | None
"""Told of each record that is left out. Without one, the first bad record raises."""
Line = tuple[int, str]
"""A line's number, from 1, and its text without the white space around it."""

BLOCK_BYTES = 1 << 20
STRUCTURE_ENDINGS = ("bpseq", "ct", "db", "dbn", "dot", "fold", "st", "stk", "sto", "stockholm")
COMMENT_MARKS = (";", "#")

_COMPRESSED = (".gz", ".bgz", ".bz2", ".xz", ".zst")
_PLAIN_START = re.compile(rb"[>@#;\s0-9]")


def label(source: Source) -> str:
    """What messages call `source`."""
    return "standard input" if os.fspath(source) == "-" else os.fspath(source)


def stem(source: Source) -> str:
    """The file's name without its format and compression endings."""
    return _split_name(source)[0]


def ending(source: Source) -> str:
    """The ending that tells a file's format: `ct` for `a.CT` and for `a.ct.gz`."""
    return _split_name(source)[1][1:].lower()


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _COMPRESSED


def _split_name(source: Source) -> tuple[str, str]:
    """Without `Path`, which would take longer than reading a small file does."""
    name, suffix = os.path.splitext(os.fspath(source).rstrip(os.sep).rpartition(os.sep)[2])  # noqa: PTH122
    return os.path.splitext(name) if suffix.lower() in _COMPRESSED else (name, suffix)  # noqa: PTH122


def one_line(name: str) -> str:
    return name.replace("\n", " ").replace("\r", " ").strip()


def quoted(text: str) -> str:
    """A piece of the user's text, short and safe to print in a message."""
    return repr(text if len(text) <= 80 else text[:77] + "...")


class RecordError(InputError):
    """Why a file's record cannot be read."""

    record_name = ""


def record_error(where: str, line: int, record: int, name: str, problem: object) -> RecordError:
    place = f"{where}, line {line}, record {record} {quoted(name) if name else ''}".rstrip()
    error = RecordError(f"{place}: {problem}")
    error.record_name = name
    return error


def reject(error: InputError, on_error: OnError) -> None:
    if on_error is None:
        raise error from None
    on_error(error)


def read_blocks(source: Source) -> Iterator[str]:
    """Whole lines, each ended by a line feed, a block at a time and as soon as they arrive."""
    decoder = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder("utf-8")("backslashreplace"), translate=True
    )
    unfinished: list[str] = []
    for data in read_bytes(source):
        if b"\0" in data:
            raise InputError(f"{label(source)} is binary or UTF-16; save it as plain UTF-8 text")
        # Files joined with `cat` have byte-order marks in the middle too.
        lines, newline, rest = decoder.decode(data).replace("\ufeff", "").rpartition("\n")
        if newline:
            yield "".join([*unfinished, lines, newline])
            unfinished.clear()
        unfinished.append(rest)
    if last := "".join(unfinished) + decoder.decode(b"", final=True):
        yield last.removesuffix("\n") + "\n"


def numbered(blocks: Iterable[str], first: int = 1, strip: str | None = None) -> Iterator[Line]:
    """The lines that are not blank, without white space (or the characters `strip`) around them."""
    for block in blocks:
        lines = block.split("\n")
        yield from filter(itemgetter(1), enumerate(map(str.strip, lines, repeat(strip)), first))
        first += len(lines) - 1


def read_lines(source: Source) -> Iterator[Line]:
    """The lines of `source` that are not blank."""
    return numbered(read_blocks(source))


def read_bytes(source: Source) -> Iterator[bytes]:
    """The decompressed content, a block at a time and as soon as it arrives."""
    with ExitStack() as stack:
        is_stdin = os.fspath(source) == "-"
        file: Any = sys.stdin.buffer if is_stdin else stack.enter_context(Path(source).open("rb"))
        try:
            stream = file
            # Loading the decompressors would be a fifth of the start-up of a plain fold.
            if not (isinstance(file, io.BufferedReader) and _PLAIN_START.match(file.peek(1))):
                from xopen import xopen

                stream = xopen(file, "rb", threads=0)
            while data := stream.read1(BLOCK_BYTES):
                # A pipe gives little at a time; larger blocks keep more threads busy.
                while len(data) < BLOCK_BYTES // 2 and stream is file and _has_more(file):
                    if not (more := stream.read1(BLOCK_BYTES)):
                        break
                    data += more
                yield data
        except (MemoryError, ImportError):
            raise
        except Exception as error:  # Each decompressor has error types of its own.
            raise InputError(f"{label(source)} is cut short or damaged: {error}") from error


def _has_more(file: Any) -> bool:
    return not file.seekable() and is_readable(file)


def is_readable(file: Any) -> bool:
    """Whether reading would return at once. At a terminal, that is never counted on."""
    if file.seekable() or file.isatty():
        return bool(file.seekable())
    waiting = select.poll()
    waiting.register(file, select.POLLIN)
    return bool(waiting.poll(0))
