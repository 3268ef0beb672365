"""Outputs that appear whole or not at all, and never take the place of an input."""

from __future__ import annotations

import errno
import io
import os
import re
import stat
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal, TextIO, overload

from rfold_fast.errors import InputError
from rfold_fast.io.text import Source, is_compressed, label

Inputs = Iterable[Source | None]
"""What a command reads. Entries that are not files, such as a model's name, are passed over."""

_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/dev/fd/\d+|/proc/[^/]+/fd/\d+")
_UNSAFE_IN_NAME = re.compile(r"[^\w.+=,@-]+")
_LONGEST_STEM_BYTES = 150


@overload
def output(
    path: Source | None, mode: Literal["w"] = "w", *, inputs: Inputs = ()
) -> AbstractContextManager[TextIO]: ...
@overload
def output(
    path: Source | None, mode: Literal["wb"], *, inputs: Inputs = ()
) -> AbstractContextManager[BinaryIO]: ...
@contextmanager
def output(path: Source | None, mode: str = "w", *, inputs: Inputs = ()) -> Iterator[Any]:
    """A UTF-8 or binary file to write, with the promises of `output_path`.

    None and `-` mean standard output. An ending such as `.gz` compresses.
    """
    with ExitStack() as stack:
        file: Any
        if path is None or os.fspath(path) in ("-", "/dev/stdout"):
            sys.stdout.flush()
            with suppress(io.UnsupportedOperation):
                _refuse_input(os.fstat(sys.stdout.fileno()), "standard output", inputs)
            file = sys.stdout.buffer
            stack.callback(file.flush)
        else:
            # Appending keeps what `>>` has put behind a descriptor such as /dev/fd/3.
            file = stack.enter_context(
                stack.enter_context(output_path(path, inputs=inputs)).open("ab")
            )
            if is_compressed(Path(path)):
                from xopen import xopen

                packing: Any = Path(path).suffix[1:].lower().replace("bgz", "gz")
                file = stack.enter_context(xopen(file, "wb", threads=0, format=packing))
        if mode == "w":
            file = io.TextIOWrapper(
                file, "utf-8", "backslashreplace", newline="\n", line_buffering=file.isatty()
            )
            stack.callback(file.detach)
        yield file


@contextmanager
def output_path(path: Source, *, inputs: Inputs = ()) -> Iterator[Path]:
    """A draft with the same ending, which becomes `path` if the block ends without an error.

    Entering fails if `path` cannot be written or is one of `inputs`. A symbolic link is followed.
    A device or a pipe is given as it is.
    """
    given = Path(path)
    earlier = given.stat() if given.exists() else None
    if os.fspath(path).endswith(os.sep) or given.is_dir():
        raise IsADirectoryError(errno.EISDIR, "Is a folder; name a file", os.fspath(path))
    if earlier is not None:
        _refuse_input(earlier, str(given), inputs)
        if not stat.S_ISREG(earlier.st_mode) or _DESCRIPTOR.fullmatch(str(given.absolute())):
            yield given
            return
        if not os.access(given, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(given))
    target = Path(os.path.realpath(given))
    draft = target.with_name(f".partial-{os.urandom(6).hex()}{given.suffix[:16]}")
    try:
        draft.touch(0o666 if earlier is None else 0o600, exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, f"cannot be written: {error.strerror}", str(given)) from None
    try:
        yield draft
        if earlier is not None:
            draft.chmod(stat.S_IMODE(earlier.st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _refuse_input(status: os.stat_result, name: str, inputs: Inputs) -> None:
    if not stat.S_ISREG(status.st_mode):
        return
    for source in filter(None, inputs):
        try:
            other = os.fstat(0) if os.fspath(source) == "-" else Path(source).stat()
        except (OSError, ValueError):
            continue
        if os.path.samestat(status, other):
            raise InputError(f"{name} is also an input ({label(source)}); write somewhere else")


def safe_stem(name: str) -> str:
    """A record's name as part of a file name: no folders, not hidden, not like an option."""
    cleaned = _UNSAFE_IN_NAME.sub("_", unicodedata.normalize("NFC", name)).strip("._-")
    return cleaned.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore") or "unnamed"


class FileNames:
    """Gives each record a file name of its own, even where the file system ignores case."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def __call__(self, name: str, suffix: str = "") -> str:
        first = safe_stem(name)
        key = (first + suffix).casefold()
        candidate = first + suffix
        while candidate.casefold() in self._uses:
            self._uses[key] += 1
            candidate = f"{first}_{self._uses[key]}{suffix}"
        self._uses[candidate.casefold()] = 1
        return candidate
