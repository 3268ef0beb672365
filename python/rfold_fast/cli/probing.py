"""Which reactivity file belongs to which record."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

from rfold_fast.cli.inputs import Batch
from rfold_fast.cli.rejections import Rejections
from rfold_fast.errors import InputError
from rfold_fast.io.destination import safe_stem
from rfold_fast.io.reactivities import parse_reactivities
from rfold_fast.io.text import ending, label, quoted, read_blocks, stem
from rfold_fast.structure import Record

_GENERAL_ENDINGS = ("map", "dat", "react", "tsv", "csv", "txt")


class ProbingFiles:
    """The files and folders given to `--shape` or `--dms`, which is `reagent`."""

    def __init__(self, reagent: str, paths: Sequence[Path]) -> None:
        self.reagent = reagent
        self.files: dict[str, Path] = {}
        self._given = list(paths)
        self._used: set[Path] = set()
        self._without_data = 0
        # The last file is kept, as a pipe can be read only once.
        self._text = lru_cache(maxsize=1)(self._read)
        for path in paths:
            path.stat()
            for name, file in self._by_name(path).items():
                if (other := self.files.setdefault(name, file)) != file:
                    raise InputError(f"{other} and {file} would both belong to {quoted(name)}")

    def attach(self, record: Record, is_only_record: bool) -> Record:
        """A file belongs to the record of its name, and a single file to a single record."""
        if is_only_record and len(self._given) == 1 and not self._given[0].is_dir():
            path: Path | None = self._given[0]
        else:
            path = self._file_of(record.name)
        if path is None:
            self._without_data += 1
            return record
        self._used.add(path)
        values = parse_reactivities(self._text(path), label(path), record.sequence)
        return (
            record._replace(shape=values)
            if self.reagent == "shape"
            else record._replace(dms=values)
        )

    def excuse(self, name: str) -> None:
        """The file of a record that is left out is not a stray one."""
        if path := self._file_of(name):
            self._used.add(path)

    def check_all_used(self) -> None:
        """Data that the user gave and that reached no record would be a silent wrong result."""
        used = self._used | {path.parent for path in self._used}
        for path in self._given:
            if path not in used:
                raise InputError(
                    f"--{self.reagent} {path} matches no record: with several records or files, "
                    f"name each file after its record, as in NAME.{self.reagent}"
                )
        if self._without_data:
            print(
                f"rfold-fast: records folded without a --{self.reagent} file: {self._without_data}",
                file=sys.stderr,
            )

    def _file_of(self, name: str) -> Path | None:
        names = (name, *name.split()[:1])
        return next(filter(None, map(self.files.get, (*names, *map(safe_stem, names)))), None)

    def _by_name(self, path: Path) -> dict[str, Path]:
        if not path.is_dir():
            return {stem(path): path}
        # Later entries win, so the reagent's own ending goes last.
        wanted = [*reversed(_GENERAL_ENDINGS), self.reagent]
        names = [entry.name for entry in path.iterdir() if ending(entry.name) in wanted]
        names.sort(key=lambda name: (wanted.index(ending(name)), name))
        return {stem(name): path / name for name in names}

    @staticmethod
    def _read(path: Path) -> str:
        return "".join(read_blocks(path))


def probing_files(**given: list[Path] | None) -> list[ProbingFiles]:
    """From `shape=` and `dms=`."""
    return [ProbingFiles(reagent, paths) for reagent, paths in given.items() if paths]


def with_reactivities(
    batches: Iterator[Batch], probing: Sequence[ProbingFiles], rejected: Rejections
) -> Iterator[Batch]:
    first = list(islice(filter(itemgetter(1), batches), 2))
    is_only_record = sum(len(records) for _, records in first) + rejected.count == 1
    any_probed = False
    for where, records in chain(first, batches):
        probed = []
        for record in records:
            try:
                for files in probing:
                    record = files.attach(record, is_only_record)
                probed.append(record)
            except InputError as error:
                rejected.report_record(where, record, error)
        any_probed = any_probed or bool(probed)
        yield where, probed
    for files in probing if any_probed else ():
        files.check_all_used()
