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
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

import rfold_fast
from rfold_fast import cuda, ops
from rfold_fast.resources import thread_count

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

    def seconds(self, step, rounds, calls=1):
        """A call's median wall time, when `calls` are queued and then waited for."""
        times = []
        rounds, calls = (rounds, calls) if self.on_gpu else (1, 1)
        for _ in range(rounds + 1 + rounds // 10):  # the first ones warm up
            started = time.perf_counter()
            for _ in range(calls):
                step()
            self.wait()
            times.append(time.perf_counter() - started)
        return statistics.median(times[-rounds:]) / calls

    def wait(self):
        """For torch's own steps. Folds and scans return when they are done."""
        if self.on_gpu and "torch" in sys.modules:
            sys.modules["torch"].cuda.synchronize()

    def sequences(self, count, length=LENGTH):
        codes = np.random.default_rng(0).integers(4, size=(count, length), dtype=np.uint8)
        return [row.tobytes().translate(b"ACGU".ljust(256)).decode() for row in codes]

    def rate(self, sequences, model):
        stream = partial(rfold_fast.fold_many, sequences, model)
        return len(sequences) / self.seconds(lambda: deque(stream(), 0), 3)

    def operators(self):
        from benches.test_ops import Case, Plain

        one, many = (Case(self.device, batch, LENGTH) for batch in (1, self.size(8192)))
        copy = partial(many.upstream.copy_, many.scores)
        # A copy and the softmax read and write a matrix each; the argmax only reads one.
        for fused, eager, goal, share_of_copy in (
            (ops.row_col_argmax, partial(Plain(one).argmax, one.scores), 10, 0.5),
            (ops.row_col_softmax, partial(Plain(one).softmax, one.scores), 4, 1.0),
        ):
            name, alone = f"`{fused.__name__}`", partial(fused, one.scores, one.bases)
            for manner, timing in (("calls queued", (10, 100)), ("waiting for each", (500, 1))):
                gain = self.seconds(eager, *timing) / self.seconds(alone, *timing)
                yield Row(f"{name}, one sequence, {manner}", gain, goal, "× eager")
            batched = self.seconds(partial(fused, many.scores, many.bases), 10, 10)
            share = 100 * share_of_copy * self.seconds(copy, 10, 10) / batched
            yield Row(f"{name}, {len(many.scores):,} sequences", share, 60, "% of copy bandwidth")

    def network(self):
        import torch

        from rfold_fast.models.rfold import RFold, Trained, load_predictor
        from tests.models.rfold.reference import eager_scores, seeded_release

        network, path = RFold(), self.folder / "full_width.safetensors"
        path.write_bytes(Trained(network, "rowcol", 0.2).to_weights().to_bytes())
        model, sequences = load_predictor(path, self.device), self.sequences(self.size(4000))
        alone = self.seconds(partial(rfold_fast.fold, sequences[0], model), 200)
        yield Row("`rfold`, full width, one sequence", 1000 * alone, 1, " ms")
        state = {name: x.to(self.device) for name, x in seeded_release(network.width).items()}
        with torch.no_grad():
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
    print(f"{name}, {thread_count()} CPU threads, torch {version('torch')}, {LENGTH} nt\n")
    print("| What | Measured | Goal on an H100 | Met |\n| --- | --- | --- | --- |")
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(device, Path(folder))
        # Those that need no torch come first, as a program that uses them would not import it.
        for rows in (bench.ensemble, bench.scan, bench.operators, bench.network):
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
