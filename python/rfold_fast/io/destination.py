"""Outputs that appear whole or not at all, and never take the place of an input."""

from __future__ import annotations

import errno
import io
import os
import re
import stat
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator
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
            if mode == "w" and not hasattr(sys.stdout, "buffer"):  # As in a notebook.
                yield sys.stdout
                return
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
    if names_folder(path):
        raise IsADirectoryError(errno.EISDIR, "Is a folder; name a file", os.fspath(path))
    if earlier is not None:
        _refuse_input(earlier, str(given), inputs)
        if not stat.S_ISREG(earlier.st_mode) or _DESCRIPTOR.fullmatch(str(given.absolute())):
            yield given
            return
        if not os.access(given, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(given))
    target = Path(os.path.realpath(given))
    draft = target.with_name(_draft_name() + given.suffix[:16])
    with _blaming(given):
        draft.touch(0o666 if earlier is None else 0o600, exist_ok=False)
    try:
        yield draft
        if earlier is not None:
            draft.chmod(stat.S_IMODE(earlier.st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def names_folder(path: Source | None) -> bool:
    return path is not None and (os.fspath(path).endswith(os.sep) or Path(path).is_dir())


@contextmanager
def output_folder(path: Source, *, inputs: Inputs = ()) -> Iterator[Callable[[str, str], Path]]:
    """Gives, for a record's name and a suffix, a draft path that is the record's own.

    The drafts move into the folder `path` if the block ends without an error.
    """
    if not os.fspath(path):
        raise InputError("the output's name is empty")
    folder = Path(path)
    drafts = folder / _draft_name()
    with _blaming(folder):
        drafts.mkdir(parents=True)
    try:
        read = {(status.st_dev, status.st_ino) for _, status in _statuses(inputs)}
        names = FileNames(
            Path(entry).name
            for entry, status in _statuses(folder.iterdir())
            if (status.st_dev, status.st_ino) in read or not stat.S_ISREG(status.st_mode)
        )
        yield lambda name, suffix: drafts / names(name, suffix)
        for draft in list(drafts.iterdir()):
            draft.replace(folder / draft.name)
    finally:
        for draft in drafts.iterdir():
            draft.unlink()
        drafts.rmdir()


def _draft_name() -> str:
    return f".partial-{os.urandom(6).hex()}"


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Name the user's path, and not its draft, in an error."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, f"cannot be written: {error.strerror}", str(path)) from None


def _statuses(inputs: Inputs) -> Iterator[tuple[Source, os.stat_result]]:
    for source in filter(None, inputs):
        with suppress(OSError, ValueError):
            yield source, os.fstat(0) if os.fspath(source) == "-" else Path(source).stat()


def _refuse_input(status: os.stat_result, name: str, inputs: Inputs) -> None:
    for source, other in _statuses(inputs) if stat.S_ISREG(status.st_mode) else ():
        if os.path.samestat(status, other):
            raise InputError(f"{name} is also an input ({label(source)}); write somewhere else")


def safe_stem(name: str) -> str:
    """A record's name as part of a file name: no folders, not hidden, not like an option."""
    cleaned = _UNSAFE_IN_NAME.sub("_", unicodedata.normalize("NFC", name)).strip("._-")
    return cleaned.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore") or "unnamed"


class FileNames:
    """Gives each record a file name of its own, even where the file system ignores case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._uses = dict.fromkeys(map(str.casefold, taken), 1)

    def __call__(self, name: str, suffix: str = "") -> str:
        first = safe_stem(name)
        key = (first + suffix).casefold()
        candidate = first + suffix
        while candidate.casefold() in self._uses:
            self._uses[key] += 1
            candidate = f"{first}_{self._uses[key]}{suffix}"
        self._uses[candidate.casefold()] = 1
        return candidate
