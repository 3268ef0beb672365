"""The networks on a real device, against the CPU."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from rfold_fast import cuda, fold, fold_many
from rfold_fast.evaluation import is_valid
from rfold_fast.models.rfold import batching, load_predictor
from rfold_fast.weights import shipped_path
from tests.sequences import YEAST_TRNA_PHE, random_rna

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]
shipped = pytest.mark.parametrize("name", ["rfold", "refined"])
SEQUENCES = [YEAST_TRNA_PHE, "", "GCN", *(random_rna(70 + seed, seed) for seed in range(20))]


def model_on(device, name="rfold", precision="fp32"):
    return load_predictor(shipped_path(name), device, precision)


def assert_agree(found, expected, tolerance=1e-3):
    for ours, theirs in zip(found, expected, strict=True):
        assert is_valid(theirs.sequence, ours)
        np.testing.assert_allclose(ours.probabilities, theirs.probabilities, atol=tolerance)
        np.testing.assert_allclose(ours.unpaired, theirs.unpaired, atol=tolerance)
        assert ours.pairs == theirs.pairs or tolerance > 1e-3


@shipped
def test_replays_batches_and_threads_agree_with_the_cpu(name, monkeypatch):
    expected = list(fold_many(SEQUENCES, model_on("cpu", name), probabilities=True))
    model = model_on("cuda", name)
    with ThreadPoolExecutor(3) as pool:
        assert_agree(pool.map(lambda s: fold(s, model, probabilities=True), SEQUENCES), expected)
    assert len(model._runner._replay._recorded) == 2
    assert_agree(fold_many(SEQUENCES, model, probabilities=True, threads=16), expected)
    monkeypatch.setattr(batching, "_GRAPH_CELLS", 0)
    assert_agree(fold_many(SEQUENCES, model, probabilities=True, threads=16), expected)


@shipped
def test_bf16_keeps_the_probabilities(name):
    found, expected = (
        [fold(YEAST_TRNA_PHE, model_on("cuda", name, precision), probabilities=True)]
        for precision in ("bf16", "fp32")
    )
    assert_agree(found, expected, 0.05)


def test_a_replay_takes_its_own_threshold_and_survives_pickling():
    model, sequence = model_on("cuda"), random_rna(80, 0)
    loose, strict, again = (fold(sequence, model, threshold=t).pairs for t in (0.05, 0.9, 0.05))
    assert set(strict) < set(loose) == set(again)
    assert fold(sequence, pickle.loads(pickle.dumps(model)), threshold=0.05).pairs == loose


def test_batches_fit_the_free_memory_and_a_full_card_says_so():
    model = model_on("cuda", precision="bf16")
    sequences = [random_rna(256, seed) for seed in range(64)]
    fold(sequences[0], model)
    torch.cuda.empty_cache()
    ballast = torch.empty(torch.cuda.mem_get_info()[0] - 400_000_000, dtype=torch.uint8, device=0)
    try:
        assert len(model.pairs(sequences)) == len(sequences)
        with pytest.raises(cuda.CudaMemoryError, match="out of memory during a fold of up to 2992"):
            fold("A" * 2990, model)
        assert fold(YEAST_TRNA_PHE, model).pairs
    finally:
        del ballast
        torch.cuda.empty_cache()
