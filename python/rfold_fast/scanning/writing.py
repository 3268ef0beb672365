"""`write_scan` and `merge_scan`."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from rfold_fast import __version__
from rfold_fast.errors import InputError
from rfold_fast.io import output
from rfold_fast.io.text import Source
from rfold_fast.resources import thread_count
from rfold_fast.scanning.folder import FORMAT_VERSION, Run, ScanFolder, read_part, write_run
from rfold_fast.scanning.hits import with_hits
from rfold_fast.scanning.models import Models, load_models
from rfold_fast.scanning.outputs import Extras, Outputs, file_names
from rfold_fast.scanning.parts import unpack
from rfold_fast.scanning.plan import Plan, chunk_size, size_of, threads_for
from rfold_fast.scanning.results import Folded
from rfold_fast.scanning.settings import Settings
from rfold_fast.scanning.stream import make_scanner
from rfold_fast.scanning.workers import compute_parts, in_order

Progress = Callable[[int, int], None]
"""Told how many bases are done, and how many this call has to do in all."""


def write_scan(
    genome: Source,
    folder: Source,
    *,
    region: str | Iterable[str] | None = None,
    regions: Source | None = None,
    model: str | os.PathLike[str] = "ensemble",
    device: str = "cpu",
    threads: int | None = None,
    scheduler: str | None = None,
    bedgraph: bool = False,
    windows: bool = False,
    shard: tuple[int, int] | None = None,
    force: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Run | None:
    """Scan a genome into the files of a folder, going on from where the same call was stopped.

    Returns what `run.json` holds, or None for a shard. The arguments are those of `scan`, and:

    Args:
        bedgraph: Write each track as bedGraph too.
        windows: Write `windows.tsv`.
        shard: (I, N) does the I-th share of N, from 1, and leaves the rest to `merge_scan`.
        force: Replace a scan that the folder holds already.
        progress: Called with the bases done and to do.
    """
    settings = Settings(**options)
    threads = threads_for(settings, threads)
    number, count = shard or (1, 1)
    if not 1 <= number <= count:
        raise InputError(f"there is no shard {number}/{count}: shards count from 1/N to N/N")
    target, models = ScanFolder(folder), load_models(model, device)
    if target.path.exists() and not target.path.is_dir():
        raise InputError(f"{target.path} is a file; a scan needs a folder")
    plan = Plan(genome, settings, region, regions, device)
    run = _describe(plan, settings, Extras(bool(bedgraph), bool(windows)), models, device)
    run["source"] = {
        "genome": _name(genome),
        "bed": _name(regions),
        "regions": plan.first_regions(),
    }
    target.path.mkdir(parents=True, exist_ok=True)
    with target.held(alone=shard is None):
        if finished := target.claim(run, force, [genome, regions]):
            return finished
        paths = target.part_paths(run)
        share = range(number - 1, len(paths), count)
        missing = [index for index in share if read_part(paths[index]) is None]

        def compute() -> Generator[bytes, None, None]:
            scanner = make_scanner(models, settings, threads)
            with closing(compute_parts(scanner, plan.read(missing), threads, scheduler)) as parts:
                for index in _reported(missing, run["sizes"], progress):
                    part = next(parts)
                    with output(paths[index], "wb") as file:
                        file.write(part)
                    yield part

        with closing(compute()) as fresh:
            if shard is None:
                due = {paths[index] for index in missing}
                parts = (next(fresh) if path in due else _stored(path) for path in paths)
                return _write_files(target, run, parts, models, threads)
            target.note_shard_count(count)
            for _ in missing:
                next(fresh)
    return None


def merge_scan(
    folder: Source,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Run:
    """Write the files of a scan whose shards are all done. Returns what `run.json` holds."""
    target = ScanFolder(folder)
    with target.held(alone=True):
        if finished := target.finished():
            target.remove_parts()
            return finished
        run = target.unfinished()
        if run is None:
            raise InputError(f"{target.path} holds no scan")
        paths = target.part_paths(run)
        if missing := [index for index, path in enumerate(paths) if not path.exists()]:
            count = target.shard_count()
            shards = sorted({index % count + 1 for index in missing}) if count else []
            names = ", ".join(f"{number}/{count}" for number in shards)
            advice = f"run --shard {names} first" if shards else "run the scan again to resume it"
            raise InputError(f"{target.path} lacks {len(missing)} of {len(paths)} parts; {advice}")
        models = load_models(run["settings"]["model"], run["settings"]["device"])
        if run["weights"] != models.checksums() | {"refold": run["weights"]["refold"]}:
            raise InputError(
                f"{target.path} was scanned with other weights, by rfold_fast {run['version']}; "
                "merge it with the same"
            )
        indices = _reported([*range(len(paths))], run["sizes"], progress)
        parts = (_stored(paths[index]) for index in indices)
        return _write_files(target, run, parts, models, thread_count(threads))


def _describe(plan: Plan, settings: Settings, extras: Extras, models: Models, device: str) -> Run:
    lengths = plan.genome.lengths
    return {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "settings": asdict(settings) | extras._asdict() | {"model": models.name, "device": device},
        "input": {
            "contigs": len(lengths),
            "bases": sum(lengths.values()),
            "sha256": plan.checksum(),
        },
        "weights": models.checksums(),
        "chunk": chunk_size(settings),
        "lengths": lengths,
        "sizes": [*map(size_of, plan.batches)],
    }


def _write_files(
    target: ScanFolder, run: Run, parts: Iterable[bytes], models: Models, threads: int
) -> Run:
    chosen = run["settings"]
    settings = Settings(**{field.name: chosen[field.name] for field in fields(Settings)})
    extras = Extras(*(chosen[name] for name in Extras._fields))
    isas = set()

    def batches() -> Iterator[Folded]:
        for part in in_order(unpack, parts, threads):
            isas.add(part.isa)
            yield part.folded

    with target.drafts() as drafts, ExitStack() as stack:
        outputs = Outputs(stack, drafts, run["lengths"], settings, extras)
        outputs.add(with_hits(batches(), models, settings.span, threads), threads)
        outputs.finish()
        finished = {key: value for key, value in run.items() if key not in ("lengths", "sizes")} | {
            "weights": models.checksums(),
            "instruction_sets": sorted(isas),
            "hits": outputs.hits,
            "mirrored_hits": outputs.mirrored,
            "files": file_names(settings, extras),
        }
        write_run(drafts, finished)
    return finished


def _stored(path: Path) -> bytes:
    part = read_part(path)
    if part is None:
        raise InputError(f"{path} is damaged; run the scan or its shards again, which redoes it")
    return part


def _reported(indices: list[int], sizes: list[int], progress: Progress | None) -> Iterator[int]:
    done, total = 0, sum(sizes[index] for index in indices)
    for index in indices:
        if progress:
            progress(done, total)
        yield index
        done += sizes[index]


def _name(source: Source | None) -> str | None:
    return None if source is None else Path(source).name
