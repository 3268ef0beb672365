"""One bad record does not cost the others: report it, go on, and fail at the end with a count."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from rfold_fast.errors import InputError, RfoldError
from rfold_fast.io.text import RecordError, quoted
from rfold_fast.structure import Record


@dataclass
class Rejections:
    skip_invalid: bool
    listeners: Sequence[Callable[[str], None]] = ()
    """Each is told the name of a record that is left out."""
    count: int = 0

    def report(self, error: Exception | str) -> None:
        """Say at once why a record is left out. It serves as a reader's `on_error`."""
        self.count += 1
        print(f"rfold-fast: skipped: {error}", file=sys.stderr)
        if isinstance(error, RecordError):
            self._announce(error.record_name)

    def report_record(self, where: str, record: Record, error: Exception) -> None:
        self.report(f"{where}, record {quoted(record.name)}: {error}")
        self._announce(record.name)

    def require_results(self, any_written: object) -> None:
        """Call inside the `output` block: a run with no result then spares an earlier file."""
        if not any_written and not self.skip_invalid:
            raise InputError(self.tally() if self.count else "the input holds no records")

    def tally(self) -> str:
        return f"{self.count} record{' was' if self.count == 1 else 's were'} left out"

    def _announce(self, name: str) -> None:
        for listener in self.listeners:
            listener(name)


@contextmanager
def rejections(skip_invalid: bool, *listeners: Callable[[str], None]) -> Iterator[Rejections]:
    """Enter this before `output`, so that the good records are saved before the count fails."""
    rejected = Rejections(skip_invalid, listeners)
    yield rejected
    if rejected.count and not skip_invalid:
        raise RfoldError(f"{rejected.tally()} (--skip-invalid makes this a success)")
    if rejected.count:
        print(f"rfold-fast: {rejected.tally()}", file=sys.stderr)
