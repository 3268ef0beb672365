"""Measures the GPU's goals, and prints them as a table: `python -m benches.gpu_table`.

With `--device cpu` it goes through the same steps on small inputs, to check the program itself.
"""

import argparse
import statistics
import sys
import tempfile
import time
import traceback
from collections import deque
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import rfold_fast
from benches.test_ops import Case, Plain
from rfold_fast import cuda, ops
from rfold_fast.models.rfold import load_predictor
from rfold_fast.models.rfold.network import FULL_WIDTH
from rfold_fast.resources import thread_count
from tests.models.rfold.reference import eager_scores, seeded_release

LENGTH = 128


class Row(NamedTuple):
    name: str
    value: float
    goal: float
    """The least, or for a time the most."""
    unit: str

    def __str__(self):
        met = self.value < self.goal if self.unit == " ms" else self.value >= self.goal
        value, goal = (f"{n:,.0f}" if n >= 100 else f"{n:.3g}" for n in (self.value, self.goal))
        verdict = "yes" if met else "NO"
        return f"| {self.name} | {value}{self.unit} | {goal}{self.unit} | {verdict} |"


class Bench:
    def __init__(self, device, folder):
        self.device, self.folder = device, folder
        self.on_gpu = device != "cpu"

    def size(self, on_gpu):
        return on_gpu if self.on_gpu else max(2, on_gpu // 1000)

    def seconds(self, step, rounds):
        """The median wall time, with the wait for the card, after a tenth as many to warm up."""
        times = []
        rounds = rounds if self.on_gpu else 1
        for _ in range(rounds + 1 + rounds // 10):
            started = time.perf_counter()
            step()
            if self.on_gpu:
                torch.cuda.synchronize()
            times.append(time.perf_counter() - started)
        return statistics.median(times[-rounds:])

    def sequences(self, count, length=LENGTH):
        codes = np.random.default_rng(0).integers(4, size=(count, length), dtype=np.uint8)
        return [row.tobytes().translate(b"ACGU".ljust(256)).decode() for row in codes]

    def rate(self, sequences, model):
        stream = partial(rfold_fast.fold_many, sequences, model)
        return len(sequences) / self.seconds(lambda: deque(stream(), 0), 3)

    def operators(self):
        one, many = (Case(self.device, batch, LENGTH) for batch in (1, self.size(8192)))
        copy = partial(torch.empty_like(many.scores).copy_, many.scores)
        # A copy and the softmax read and write a matrix each; the argmax only reads one.
        for fused, eager, goal, share_of_copy in (
            (ops.row_col_argmax, partial(Plain(one).argmax, one.scores), 10, 0.5),
            (ops.row_col_softmax, partial(Plain(one).softmax, one.scores), 4, 1.0),
        ):
            name = f"`{fused.__name__}`"
            alone = self.seconds(partial(fused, one.scores, one.bases), 500)
            yield Row(f"{name}, one sequence", self.seconds(eager, 500) / alone, goal, "× eager")
            batched = self.seconds(partial(fused, many.scores, many.bases), 30)
            share = 100 * share_of_copy * self.seconds(copy, 30) / batched
            yield Row(f"{name}, {len(many.scores):,} sequences", share, 60, "% of copy bandwidth")

    def network(self):
        state, path = seeded_release(FULL_WIDTH), self.folder / "full_width.pth"
        torch.save(state, path)
        model = load_predictor(path, self.device, precision="bf16")
        sequences = self.sequences(self.size(2000))
        alone = self.seconds(partial(rfold_fast.fold, sequences[0], model), 200)
        yield Row("`rfold`, full width, one sequence", 1000 * alone, 1, " ms")
        state = {name: tensor.to(self.device) for name, tensor in state.items()}
        with torch.no_grad(), torch.device(self.device):
            eager = self.seconds(partial(eager_scores, state, sequences[0]), 50)
        gain = eager * self.rate(sequences, model)
        yield Row("`rfold`, full width, batches", gain, 20, "× eager fp32 one at a time")

    def ensemble(self):
        model = rfold_fast.load_model("ensemble", self.device)
        rate = self.rate(self.sequences(self.size(1_000_000)), model)
        yield Row("`ensemble`, `fold_many`", rate, 500_000, " a second")

    def scan(self):
        (bases,), path = self.sequences(1, self.size(60_000_000)), self.folder / "genome.fa"
        path.write_text(f">random\n{bases}\n")
        stream = partial(rfold_fast.scan, path, device=self.device, span=150, strand="+")
        rate = len(bases) / 1e6 / self.seconds(lambda: deque(stream(), 0), 1)
        yield Row("`scan`, span 150, one strand, before writing", rate, 20, " Mb/s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    device = parser.parse_args().device
    if device == "cuda" and (problem := cuda.status().problem):
        sys.exit(problem)
    name = cuda.require_device()[0].name if device == "cuda" else "No GPU"
    print(f"{name}, {thread_count()} CPU threads, torch {torch.__version__}, {LENGTH} nt\n")
    print("| What | Measured | Goal on an H100 | Met |\n| --- | --- | --- | --- |")
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(device, Path(folder))
        for rows in (bench.operators, bench.network, bench.ensemble, bench.scan):
            try:
                for row in rows():
                    print(row, flush=True)
            except Exception as error:  # Time on a card is scarce, so the other rows go on.
                traceback.print_exc()
                print(f"| {rows.__name__} | not measured: {error} | | NO |", flush=True)
                failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
