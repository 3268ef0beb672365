"""Scans on one core and one strand at span 150, with every default file written.

Each row's `extra_info` has its bases, and bases per second, which is what to compare: ViennaRNA
gets less sequence, as its time is linear too.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import rfold_fast
from rfold_fast.scanning import merge_scan, write_scan

SPAN = 150


@pytest.fixture(scope="module")
def genome(public_data):
    (record,) = rfold_fast.read_sequences(public_data / "genomes" / "ecoli_k12.fna.gz")
    return record.sequence


def measure(benchmark, bases, job, rounds=3):
    benchmark.pedantic(job, rounds=rounds)
    if benchmark.stats:
        benchmark.extra_info.update(bases=bases, bases_per_second=bases / benchmark.stats["min"])


def write_genome(folder, contigs):
    path = folder / "genome.fa"
    path.write_text("".join(f">c{number}\n{bases}\n" for number, bases in enumerate(contigs)))
    return path


def random_contigs(count, length):
    codes = np.random.default_rng(0).integers(4, size=(count, length), dtype=np.uint8)
    return [row.tobytes().translate(b"ACGT".ljust(256)).decode() for row in codes]


def measure_scan(benchmark, folder, contigs, rounds=3):
    path = write_genome(folder, contigs)

    def job():
        write_scan(path, folder / "scan", span=SPAN, strand="+", threads=1, force=True)

    measure(benchmark, sum(map(len, contigs)), job, rounds)


@pytest.mark.benchmark(group="scan E. coli")
def test_scan(benchmark, genome, tmp_path):
    measure_scan(benchmark, tmp_path, [genome[:2_000_000]])


@pytest.mark.benchmark(group="scan E. coli")
@pytest.mark.parametrize(
    ("peer", "bases"), [("Lfold", 20_000), ("Lfoldz", 5000), ("pfl_fold", 5000)]
)
def test_vienna(benchmark, genome, peer, bases):
    vienna = pytest.importorskip("RNA")
    sequence = genome[:bases].replace("T", "U")
    with Path(os.devnull).open("w") as sink:
        jobs = {
            "Lfold": lambda: vienna.Lfold(sequence, SPAN, sink),
            "Lfoldz": lambda: vienna.Lfoldz(sequence, SPAN, -2.0, sink),
            "pfl_fold": lambda: vienna.pfl_fold(sequence, 200, SPAN, 0.01),
        }
        measure(benchmark, bases, jobs[peer])


@pytest.mark.benchmark(group="scan by contig length")
@pytest.mark.parametrize(
    ("contigs", "length"), [(10_000, 500), (1, 5_000_000), (1, 50_000_000)], ids=str
)
def test_time_is_linear(benchmark, tmp_path, contigs, length):
    measure_scan(benchmark, tmp_path, random_contigs(contigs, length), rounds=1)


@pytest.mark.benchmark(group="merge a scan: all that follows the folding")
@pytest.mark.parametrize(("contigs", "length"), [(2000, 500), (1, 1_000_000)], ids=str)
def test_merge(benchmark, tmp_path, contigs, length):
    path = write_genome(tmp_path, random_contigs(contigs, length))
    # The span does not change what is written, and a short one is quick to fold.
    write_scan(path, tmp_path / "shards", span=20, strand="+", shard=(1, 1))

    def job():
        shutil.rmtree(tmp_path / "scan", ignore_errors=True)
        merge_scan(shutil.copytree(tmp_path / "shards", tmp_path / "scan"), threads=1)

    measure(benchmark, contigs * length, job)
