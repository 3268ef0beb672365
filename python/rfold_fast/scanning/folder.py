"""A scan's folder: what it is a scan of, the parts done so far, and the finished files.

An unfinished scan keeps everything in `scan.parts`. `run.json` appears last, and marks the end.
"""

from __future__ import annotations

import errno
import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rfold_fast.errors import InputError, RfoldError
from rfold_fast.io import output
from rfold_fast.io.text import Source
from rfold_fast.scanning.outputs import Extras, file_names
from rfold_fast.scanning.parts import is_whole
from rfold_fast.scanning.settings import Settings

FORMAT_VERSION = 2
"""Version 1 differs only in the layout of its parts."""
Run = dict[str, Any]
"""What `run.json` holds."""

_EVERY_FILE = ["run.json", *file_names(Settings(accessibility=1, pairs=True), Extras(True, True))]
_OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# What two runs must share for one to go on from the other.
_IDENTITY = {
    "settings": "with other settings",
    "input": "of another input or of other regions",
    "weights": "with other weights",
    "version": "by another version of rfold_fast",
    "chunk": "by another version of rfold_fast",
}


class ScanFolder:
    def __init__(self, path: Source) -> None:
        self.path = Path(path)
        self._parts = self.path / "scan.parts"

    def finished(self) -> Run | None:
        return _read_run(self.path / "run.json")

    def unfinished(self) -> Run | None:
        """With the contigs' `lengths` and the `sizes` of the batches, which a merge needs."""
        return _read_run(self._parts / "plan.json")

    @contextmanager
    def held(self, alone: bool) -> Iterator[None]:
        """Shards share a folder, but whoever writes the finished files has it `alone`."""
        descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            with suppress(OSError):  # Some network file systems have no locks.
                try:
                    mode = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
                    fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise RfoldError(f"{self.path} is in use by a scan that still runs") from None
            yield
        except OSError as error:
            if error.errno not in _OUT_OF_ROOM:
                raise
            advice = f"{error.strerror}; make room, and the same command will resume"
            raise OSError(error.errno, advice, str(self.path)) from error
        finally:
            os.close(descriptor)

    def claim(self, run: Run, force: bool, inputs: list[Source | None]) -> Run | None:
        """Make the folder that of `run`. Returns the finished run if nothing is left to do."""
        files = [self.path / name for name in _EVERY_FILE]
        present = [file for file in files if os.path.lexists(file)]
        for source in filter(None, inputs):
            if Path(source).resolve() in map(Path.resolve, present):
                raise InputError(f"{source} is both an input and an output; write somewhere else")
        if not force:
            finished = self.finished()
            if earlier := finished or self.unfinished():
                if not finished:  # Its parts are named after how it began, and hold no refolds.
                    run["version"] = earlier["version"]
                    run["weights"]["refold"] = earlier["weights"]["refold"]
                self._refuse_other(earlier, run)
            elif present:
                raise InputError(f"{present[0]} is in the way; --force replaces it")
            if finished and all((self.path / name).exists() for name in finished["files"]):
                self.remove_parts()
                return finished
        for file in present:
            file.unlink(missing_ok=True)
        self._parts.mkdir(exist_ok=True)
        for part in self._parts.glob("*.part"):
            if not part.name.startswith(_key(run)):
                part.unlink(missing_ok=True)
        _write_json(self._parts / "plan.json", run, None)
        return None

    def part_paths(self, run: Run) -> list[Path]:
        """Named after the run, so that shards with different settings can never be mixed."""
        key = _key(run)
        return [self._parts / f"{key}-{index:06}.part" for index in range(len(run["sizes"]))]

    def note_shard_count(self, count: int) -> None:
        _write_json(self._parts / "shards.json", count, None)

    def shard_count(self) -> int:
        path = self._parts / "shards.json"
        return int(path.read_text()) if path.exists() else 0

    @contextmanager
    def drafts(self) -> Iterator[Path]:
        """A folder for the finished files, which move to their places if all goes well."""
        drafts = self._parts / "drafts"
        shutil.rmtree(drafts, ignore_errors=True)
        drafts.mkdir()
        try:
            yield drafts
            files = sorted(drafts.iterdir(), key=lambda file: file.name == "run.json")
            for file in files:
                # The parts are about to go, so these must outlast a power cut.
                with file.open("ab") as opened:
                    os.fsync(opened)
            for file in files:
                file.replace(self.path / file.name)
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
        self.remove_parts()

    def remove_parts(self) -> None:
        shutil.rmtree(self._parts, ignore_errors=True)

    def _refuse_other(self, earlier: Run, run: Run) -> None:
        for field, difference in _IDENTITY.items():
            if earlier.get(field) == run[field]:
                continue
            if field == "settings":
                before, now = earlier[field], run[field]
                changes = [
                    f"{k} {before.get(k)}, not {now[k]}" for k in now if before.get(k) != now[k]
                ]
                difference += f" ({'; '.join(changes)})"
            raise InputError(
                f"{self.path} holds a scan {difference}; "
                "choose another folder, or replace that scan with --force"
            )


def read_part(path: Path) -> bytes | None:
    """None if it is missing or damaged."""
    packed = path.read_bytes() if path.exists() else b""
    return packed if is_whole(packed) else None


def write_run(folder: Path, run: Run) -> None:
    _write_json(folder / "run.json", run, 2)


def _key(run: Run) -> str:
    identity = json.dumps([run[field] for field in _IDENTITY], sort_keys=True)
    return hashlib.sha256(identity.encode()).hexdigest()[:12]


def _write_json(path: Path, value: object, indent: int | None) -> None:
    with output(path) as file:
        file.write(json.dumps(value, indent=indent) + "\n")


def _read_run(path: Path) -> Run | None:
    try:
        run: Run = json.loads(path.read_bytes())
        is_newer = run["format_version"] > FORMAT_VERSION
        if not _IDENTITY.keys() <= run.keys() and not is_newer:
            raise KeyError
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not from `rfold-fast scan`") from None
    if is_newer:
        raise InputError(f"{path} has scan format {run['format_version']}; upgrade rfold_fast")
    return run
