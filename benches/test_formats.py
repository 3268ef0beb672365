"""What the command line and the file formats cost beside the fold itself."""

import os
import random
import subprocess
import sys

import pytest

import rfold_fast
from rfold_fast.evaluation import evaluate

RECORDS = 100_000
TRNA = "GCGGAUUUAGCUCAGUUGGGAGAGCGCCAGACUGAAGAUCUGGAGGUCCUGUGUUCGAUCCACAGAAUUCGCACCA"


def command_line(*arguments):
    command = [sys.executable, "-m", "rfold_fast", *map(str, arguments)]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


@pytest.fixture(scope="module")
def sequences():
    generator = random.Random(0)
    return ["".join(generator.choices("ACGU", k=64)) for _ in range(RECORDS)]


@pytest.fixture(scope="module")
def fasta(sequences, tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "short.fa"
    path.write_text("".join(f">r{number}\n{bases}\n" for number, bases in enumerate(sequences)))
    return path


@pytest.mark.benchmark(group="100,000 records of 64 nt")
@pytest.mark.parametrize("interface", ["fold_many", "command line", "reading alone"])
def test_short_records(benchmark, sequences, fasta, interface):
    jobs = {
        "fold_many": lambda: [s.dot_bracket for s in rfold_fast.fold_many(sequences, threads=1)],
        "command line": lambda: command_line("fold", fasta, "--threads", 1),
        "reading alone": lambda: sum(1 for _ in rfold_fast.read_sequences(fasta)),
    }
    benchmark.pedantic(jobs[interface], rounds=3)


@pytest.mark.benchmark(group="one tRNA from a cold start")
def test_cold_start(benchmark):
    benchmark.pedantic(command_line, ("fold", TRNA), rounds=10, warmup_rounds=1)


@pytest.fixture(scope="module")
def fold_some(sequences):
    """Folds afresh, as a structure keeps the table of partners that writing derives."""
    return lambda **options: list(rfold_fast.fold_many(sequences[:2000], threads=1, **options))


@pytest.mark.benchmark(group="2,000 records of 64 nt: the serial steps beside the fold")
class TestSerialSteps:
    """With many cores or a GPU, these set the pace."""

    def test_fold(self, benchmark, fold_some):
        benchmark.pedantic(fold_some, rounds=5)

    @pytest.mark.parametrize("format", ["dbn", "tsv", "jsonl", "ct", "bases", "pairs"])
    def test_write(self, benchmark, fold_some, format):
        def setup():
            return (fold_some(probabilities=format == "pairs"), os.devnull, format), {}

        benchmark.pedantic(rfold_fast.write_structures, setup=setup, rounds=5)

    @pytest.mark.parametrize("format", ["dbn", "tsv", "ct"])
    def test_read(self, benchmark, fold_some, tmp_path, format):
        rfold_fast.write_structures(fold_some(), path := tmp_path / f"known.{format}")
        benchmark.pedantic(lambda: list(rfold_fast.read_structures(path)), rounds=5)

    def test_evaluate(self, benchmark, fold_some):
        benchmark.pedantic(
            evaluate, setup=lambda: ((fold_some(), fold_some(threshold=0.5)), {}), rounds=5
        )
