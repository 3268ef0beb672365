"""What the command line and the file formats cost beside the fold itself."""

import random
import subprocess
import sys

import pytest

import rfold_fast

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


@pytest.mark.benchmark(group="convert 10,000 structures of 64 nt")
@pytest.mark.parametrize("ending", ["dbn", "ct", "bpseq", "tsv"])
def test_convert(benchmark, sequences, tmp_path, ending):
    source, target = tmp_path / f"in.{ending}", tmp_path / f"out.{ending}"
    rfold_fast.write_structures(rfold_fast.fold_many(sequences[:10_000]), source)
    benchmark.pedantic(command_line, ("convert", source, "-o", target), rounds=3)
