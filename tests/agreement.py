"""Compares every compiled module on two machines, without torch. `scripts/emulate` runs it.

python -m tests.agreement save FILE     # where the tests pass
python -m tests.agreement check FILE    # on the other machine
"""

import platform
import sys
from pathlib import Path

import numpy as np

import rfold_fast
from rfold_fast import _cpu, _unet, ops
from rfold_fast.ops import arrays, calls
from tests.cysteine.examples import BPTI
from tests.sequences import random_rna


def _folds():
    for length, span in ((70, None), (300, None), (700, 150)):
        sequence = random_rna(length, length)
        found = rfold_fast.fold(sequence, probabilities=True, max_span=span, threads=2)
        matrix = found.probabilities.toarray() if span else found.probabilities
        yield f"probabilities of {length} nt", matrix
    yield "accessibility", rfold_fast.fold(random_rna(100, 0), accessibility=4).accessibility
    genome = Path(__file__).parent.parent / "examples" / "genome.fa"
    yield "z-scores", np.concatenate([each.zscores for each in rfold_fast.scan(genome, strand="+")])


def _operators(random):
    scores, upstream = random.normal(size=(2, 90, 90)).astype(np.float32)
    bases = ops.encode(random_rna(90, 0))
    partners = ops.row_col_argmax(scores, bases)
    yield "argmax", partners
    yield "cross-entropy", ops.row_col_cross_entropy(scores, bases, partners, reduction="none")
    # Arrays have no autograd, so these are the kernels' own calls.
    settings = calls.make_settings("product", calls.MASKINGS["exclude"], 3, calls.PAIR_TYPES)
    layout = calls.FLOAT32, 1, 90, 90, 90 * 90, 90
    norms, out = arrays._norms(scores, settings), np.empty_like(scores)
    for name, operation in (("softmax", calls.SOFTMAX), ("its gradient", calls.SOFTMAX_BACKWARD)):
        buffers = scores, bases, 0, upstream, norms, out
        calls.run_on_cpu(operation, settings, layout, buffers, lambda: 1)
        yield name, out.copy()


def _norms(random):
    maps, gradient = random.normal(size=(2, 1, 10, 10, 32)).astype(np.float32)
    weight, bias = random.normal(size=(2, 32)).astype(np.float32)
    out = np.empty_like(maps)
    statistics = _unet.norm_relu(maps, out, weight, bias, 1e-5, 1)
    yield "norm", out.copy()
    affine = _unet.norm_relu_backward(maps, gradient, out, weight, bias, statistics, 1)
    yield "the norm's gradients", np.concatenate([out.ravel(), affine.ravel()])


def _chains(random):
    steps = random.integers(5, size=(40, 20, 3))
    model = rfold_fast.DHRF(n_components=2, topology="left-to-right", n_iter=2).fit(steps)
    yield "D-HRF posteriors", model.predict_proba(steps)
    yield "cysteines", np.array([each.probability for each in rfold_fast.predict_cysteines(BPTI)])


def results():
    random = np.random.default_rng(0)
    return dict([*_folds(), *_operators(random), *_norms(random), *_chains(random)])


if __name__ == "__main__":
    action, path = sys.argv[1:]
    found = results()
    if action == "save":
        np.savez(path, **found)
    else:
        for name, expected in np.load(path).items():
            tolerance = 2e-3 if name == "z-scores" else 1e-4
            np.testing.assert_allclose(found[name], expected, atol=tolerance, err_msg=name)
        print(f"{len(found)} results agree on {platform.machine()}, {_cpu.active_isa()}")
