"""Autograd, the registered operators, and torch.compile."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from rfold_fast import InputError, ops
from rfold_fast.ops import calls, registered

SEQUENCES = ["GGGAUACCCU", "GCNAAAGU"]
PARTNERS = [[8, 7, -1, -1, -1, -1, -1, 1, 0, -1], [7, 6, -1, -1, -1, -1, 1, 0, -1, -1]]
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def random_scores(size=10, **kind):
    scores = torch.randn(2, size, size, generator=torch.Generator().manual_seed(0))
    return scores.to(**kind).requires_grad_()


def bases():
    return torch.from_numpy(ops.encode_batch(SEQUENCES))


def training_step(scores, sequences, partners):
    probabilities = ops.row_col_softmax(
        scores, sequences, masked="exclude", pair_types=["GC", "GU"]
    )
    found = ops.row_col_argmax(probabilities, sequences, symmetrize="none", threshold=0.2)
    loss = ops.row_col_cross_entropy(scores, sequences, partners)
    return loss + probabilities.square().sum(), found


@pytest.mark.parametrize("symmetrize", ["product", "mean", "none"])
def test_gradcheck(symmetrize):
    def outputs(scores):
        loss = ops.row_col_cross_entropy(scores, SEQUENCES, PARTNERS, symmetrize=symmetrize)
        return loss, *(
            ops.row_col_softmax(scores, SEQUENCES, masked=masked, symmetrize=symmetrize)
            for masked in calls.MASKINGS
        )

    assert torch.autograd.gradcheck(outputs, random_scores(dtype=torch.float64))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, NO_GPU])])
@pytest.mark.parametrize(
    ("dtype", "symmetrize"), [(torch.float32, "product"), (torch.bfloat16, "none")]
)
def test_opcheck(device, dtype, symmetrize):
    scores, codes = random_scores(dtype=dtype, device=device), bases().to(device)
    targets = torch.tensor(PARTNERS, dtype=torch.int32, device=device)
    rule = calls.make_settings(symmetrize, calls.MASKINGS["exclude"], 3, ops.PAIR_TYPES)[:4]
    torch.library.opcheck(registered.argmax, (scores.detach(), codes, rule, 0.0))
    torch.library.opcheck(registered.softmax, (scores, codes, None, rule))
    torch.library.opcheck(registered.softmax, (scores, codes, targets, rule))


def test_compiles_to_one_graph_with_the_same_results():
    compiled = torch.compile(training_step, backend="aot_eager", fullgraph=True, dynamic=True)
    for size in 12, 40:
        scores, results = random_scores(size), []
        for step in training_step, compiled:
            loss, found = step(scores, bases(), torch.tensor(PARTNERS))
            results.append((loss, found, torch.autograd.grad(loss, scores)))
        torch.testing.assert_close(*results)


def test_compiles_with_strings_and_lists():
    compiled, scores = torch.compile(training_step, backend="aot_eager"), random_scores()
    for sequences in SEQUENCES, ["CCCAAAGGG", "GGGGAAAUCC"]:
        expected = training_step(scores, sequences, PARTNERS)
        torch.testing.assert_close(compiled(scores, sequences, PARTNERS), expected)


def test_a_trace_records_the_kernels_and_not_their_results():
    scores, partners = random_scores().detach(), torch.tensor(PARTNERS)
    traced = make_fx(training_step)(torch.zeros_like(scores), bases(), partners)
    expected = training_step(scores, bases(), partners)
    torch.testing.assert_close(traced(scores, bases(), partners), expected)


def test_a_second_derivative_is_refused():
    scores = random_scores()
    loss = ops.row_col_cross_entropy(scores, SEQUENCES, PARTNERS)
    (gradient,) = torch.autograd.grad(loss, scores, create_graph=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        gradient.sum().backward()


def test_an_upstream_gradient_without_memory_counts_as_zero():
    scores = random_scores()
    ops.row_col_softmax(scores, SEQUENCES).sgn().sum().backward()
    assert not scores.grad.any()


def test_registered_operators_check_their_arguments():
    scores, rule = random_scores().detach(), [0, 1, 3, 0]
    with pytest.raises(InputError, match="bases must be torch"):
        registered.argmax(scores, bases().long(), rule, 0.0)
    with pytest.raises(InputError, match="targets must be"):
        registered.softmax(scores, bases(), torch.zeros(2, 3, dtype=torch.int32), rule)
    with pytest.raises(InputError, match="norms must be"):
        registered.softmax_backward(scores, torch.zeros(3), scores, bases(), None, rule)
    out, norms = registered.softmax(scores, bases(), None, rule)
    with pytest.raises(InputError, match="upstream must be"):
        registered.softmax_backward(out[0], norms, scores, bases(), None, rule)


def test_forward_mode_is_refused_and_not_dropped():
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(torch.ones(9, 9), torch.ones(9, 9))
        with pytest.raises(NotImplementedError, match="jvp"):
            ops.row_col_softmax(dual, "GGGAAACCC")
