"""What stands for INPUT on the command line: files, `-`, and sequences typed in their place."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rfold_fast.errors import InputError

if TYPE_CHECKING:
    from rfold_fast.io.text import OnError
    from rfold_fast.structure import Record

_SHORTEST_TYPED_PROTEIN = 20


def is_typed_sequence(argument: str, protein: bool = False) -> bool:
    """Whether an argument that names no file is a sequence, and not a misspelt name."""
    from rfold_fast.alphabet import CODES, INVALID

    if argument == "-" or os.path.lexists(argument):
        return False
    if argument.startswith(">"):
        return True
    text = "".join(word for word in argument.split() if not word.isdigit())
    if (
        "/" in text
        or not text.isascii()
        or (text.rpartition(".")[2] != text and not text.isupper())
    ):
        return False
    if protein:
        return text.isupper() or len(text) >= _SHORTEST_TYPED_PROTEIN
    if text.isupper() and INVALID not in text.encode().translate(CODES):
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
            raise InputError(f"{argument[:200]!r} is neither a file nor a sequence")
        if not os.access(argument, os.R_OK):
            raise PermissionError(errno.EACCES, "cannot be read", argument)
    return list(arguments or ["-"])


def input_batches(
    inputs: Sequence[str],
    on_error: OnError,
    *,
    protein: bool = False,
    constraints: bool = False,
) -> Iterator[tuple[str, list[Record]]]:
    """The records as they arrive, each list with what messages call its input."""
    from rfold_fast.io.sequences import SequenceParser
    from rfold_fast.io.text import label, read_blocks

    typed = SequenceParser("the command line", protein, constraints, on_error)
    for argument in inputs:
        if is_typed_sequence(argument, protein):
            parser, blocks = typed, iter([argument + "\n"])
        else:
            parser = SequenceParser(label(argument), protein, constraints, on_error)
            blocks = read_blocks(argument)
        for batch in parser.batches(blocks):
            yield parser.where, batch
