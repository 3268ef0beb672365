"""The default model through `fold`, beside its peers. Each round folds the same sequences."""

import pytest

from rfold_fast import fold, fold_many
from rfold_fast.bench.peers import installed_peers
from rfold_fast.bench.workloads import LENGTHS, random_workload
from tests.sequences import random_rna

FOLDERS = {"rfold_fast": lambda sequence: fold(sequence, threads=1), **installed_peers()}


@pytest.mark.parametrize("folder", FOLDERS)
@pytest.mark.parametrize("length", LENGTHS)
def test_fold(benchmark, length, folder):
    sequences = random_workload(length).sequences[: 1024 // length]
    benchmark.group = f"fold {len(sequences)} × {length} nt"
    benchmark(lambda: [FOLDERS[folder](sequence) for sequence in sequences])


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("count", "length"), [(20_000, 64), (200, 512), (1, 3000)])
def test_threads(benchmark, count, length, threads):
    sequences = [random_rna(length, seed) for seed in range(count)]
    benchmark.group = f"threads on {count} × {length} nt"
    benchmark(lambda: sum(1 for _ in fold_many(sequences, threads=threads)))


@pytest.mark.parametrize("folder", FOLDERS)
def test_long(benchmark, folder):
    benchmark.group = "fold 3,000 nt"
    benchmark.pedantic(FOLDERS[folder], (random_rna(3000, 0),), rounds=2)


@pytest.mark.parametrize(
    "options",
    [{}, {"probabilities": True}, {"accessibility": 1}, {"accessibility": 8}, {"samples": 100}],
    ids=str,
)
def test_options(benchmark, options):
    benchmark.group = "options at 512 nt"
    benchmark(fold, random_rna(512, 0), threads=1, **options)


def test_virus_at_span_150(benchmark):
    benchmark(fold, random_rna(30_000, 0), max_span=150, threads=1)
