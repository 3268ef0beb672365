import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rfold_fast import ops
from tests.ops import cases

DTYPES = st.sampled_from([torch.float32, torch.float64, torch.bfloat16, torch.float16])
MASKED = ["zero", "exclude", "keep"]


@given(
    cases.batches(["normal", "ties", "zeros", "awkward"]),
    DTYPES,
    st.sampled_from([0.0, 1.0, -1.5, -np.inf, np.inf]),
    st.sampled_from(["before", "after"]),
)
def test_argmax_is_valid_and_matches_the_reference(isa, batch, dtype, threshold, mask):
    cases.check_argmax(batch, dtype, threshold=threshold, mask=mask)


@given(cases.batches(["normal", "ties", "zeros"]), DTYPES, st.sampled_from(MASKED))
def test_softmax_and_its_gradient_match_the_reference(isa, batch, dtype, masked):
    cases.check_softmax(batch, dtype, masked=masked)


@given(cases.batches(["normal", "ties", "zeros"]), DTYPES)
def test_cross_entropy_and_its_gradient_match_the_reference(isa, batch, dtype):
    cases.check_cross_entropy(batch, dtype)


@pytest.mark.parametrize("symmetrize", ["product", "mean", "none"])
def test_long_sequences(isa, symmetrize):
    batch = cases.make_batch([531, 300], 531, symmetrize=symmetrize)
    assert (cases.check_argmax(batch, torch.float32) >= 0).any() or symmetrize == "none"
    cases.check_softmax(batch, torch.float32, masked="exclude")
    cases.check_cross_entropy(batch, torch.float32)
    ties = cases.make_batch([531], 531, values="ties", symmetrize=symmetrize)
    cases.check_argmax(ties, torch.float32)


@pytest.mark.parametrize("masked", MASKED)
def test_softmax_is_exactly_symmetric(isa, masked):
    scores = np.random.default_rng(0).normal(size=(75, 75)).astype(np.float32)
    probabilities = ops.row_col_softmax(scores, "GCAUU" * 14, masked=masked)
    np.testing.assert_array_equal(probabilities, probabilities.T)


def test_huge_scores_do_not_overflow(isa):
    scores = torch.randn(40, 40, generator=torch.Generator().manual_seed(0)).mul(1e15)
    probabilities = ops.row_col_softmax(scores.requires_grad_(), "GCAU" * 10, masked="exclude")
    assert probabilities.sum().item() == pytest.approx(40)
    assert torch.autograd.grad(probabilities.square().sum(), scores)[0].isfinite().all()
    assert ops.row_col_cross_entropy(scores, "GCAU" * 10, [-1] * 40, reduction="none").min() >= 0


@pytest.mark.parametrize("masked", ["zero", "exclude"])
def test_forbidden_cells_and_padding_change_nothing(isa, masked):
    sequence = "GGGAUACCCUAGCNAUGGCAU"
    alone = torch.randn(21, 21, generator=torch.Generator().manual_seed(0))
    spoiled = torch.full((50, 50), torch.nan)
    kept = cases.reference.allowed_cells(sequence, 21) | torch.eye(21, dtype=bool)
    spoiled[:21, :21] = alone.where(kept, torch.inf)
    results = []
    for scores in alone.requires_grad_(), spoiled.requires_grad_():
        probabilities = ops.row_col_softmax(scores, sequence, masked=masked)
        results.append((probabilities, *torch.autograd.grad(probabilities.square().sum(), scores)))
    for small, large in zip(*results, strict=True):
        assert torch.equal(torch.nn.functional.pad(small, (0, 29, 0, 29)), large)


def test_nan_in_an_allowed_cell_is_not_hidden(isa):
    scores = np.ones((9, 9), np.float32)
    scores[0, 8] = np.nan
    assert np.isnan(ops.row_col_cross_entropy(scores, "GGGAAACCC", [-1] * 9))
    assert np.isnan(ops.row_col_softmax(scores, "GGGAAACCC")[0]).all()


def test_a_threaded_batch_gives_each_sequence_its_own_result():
    scores = np.random.default_rng(0).normal(size=(6, 400, 400)).astype(np.float32)
    sequences = ["GCAUU" * count for count in (80, 3, 41, 0, 79, 80)]
    for operator in ops.row_col_argmax, ops.row_col_softmax:
        alone = list(map(operator, scores, sequences))
        np.testing.assert_array_equal(operator(scores, sequences), alone)
