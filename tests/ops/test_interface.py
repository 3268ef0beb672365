"""What users may hand to the operators, and what they are told if they may not."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from rfold_fast import InputError, __version__, cuda, ops

HAIRPIN = "GGGAAACCC"
PARTNERS = [8, 7, 6, -1, -1, -1, 2, 1, 0]
KINDS = pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy], ids=["numpy", "torch"])


def hairpin_scores(dtype=np.float32):
    return (np.fliplr(np.eye(9)) * 2 + 0.5).astype(dtype)


@KINDS
@pytest.mark.parametrize(
    "sequence",
    [
        "gggaaaccc",
        [HAIRPIN],
        np.array([HAIRPIN]),
        ops.encode(HAIRPIN),
        ops.encode(HAIRPIN).tolist(),
        np.repeat(ops.encode(HAIRPIN), 2)[::2],
        torch.tensor(ops.encode(HAIRPIN)).long(),
        [torch.tensor(ops.encode(HAIRPIN))],
    ],
)
def test_every_form_of_a_sequence(kind, sequence):
    assert ops.row_col_argmax(kind(hairpin_scores()), sequence).tolist() == PARTNERS


@KINDS
def test_negative_codes_are_padding(kind):
    scores, codes = kind(hairpin_scores()), np.array([2, 2, 2, 0, 0, 0, 1, -1, -100])
    assert (
        ops.row_col_softmax(scores, kind(codes)) == ops.row_col_softmax(scores, "GGGAAAC")
    ).all()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4"])
@pytest.mark.parametrize("view", [np.s_[:9, :9], np.s_[8::-1, :9], np.s_[::2, ::2]])
def test_arrays_give_what_tensors_give(dtype, view):
    scores = np.random.default_rng(0).normal(size=(18, 18)).astype(dtype)[view]
    scores.flags.writeable = False
    tensor = torch.from_numpy(scores.astype(scores.dtype.newbyteorder("="), order="C"))
    for operator in ops.row_col_argmax, ops.row_col_softmax:
        np.testing.assert_array_equal(operator(scores, HAIRPIN), operator(tensor, HAIRPIN))
    losses = [ops.row_col_cross_entropy(each, HAIRPIN, PARTNERS) for each in (scores, tensor)]
    assert losses[0] == pytest.approx(losses[1].item())


@KINDS
def test_the_mean_loss_counts_bases_and_not_padding(kind):
    arguments = kind(np.stack([hairpin_scores()] * 2)), [HAIRPIN, "GAC"], [PARTNERS, [-1] * 3]
    each = ops.row_col_cross_entropy(*arguments, reduction="none")
    assert ops.row_col_cross_entropy(*arguments, reduction="sum") == each.sum() > 0
    assert ops.row_col_cross_entropy(*arguments) == pytest.approx(each.sum() / 12)


@KINDS
def test_empty_batches_and_sequences(kind):
    assert ops.row_col_argmax(kind(np.zeros((0, 5, 5))), []).shape == (0, 5)
    assert ops.row_col_softmax(kind(np.zeros((0, 0))), "").shape == (0, 0)
    assert ops.row_col_cross_entropy(kind(np.zeros((3, 3))), "", []) == 0
    assert ops.row_col_cross_entropy(kind(np.zeros((0, 3, 3))), [], []) == 0


def test_the_order_of_masking_matters_when_a_maximum_is_forbidden():
    scores = np.pad(hairpin_scores(), (0, 3))
    scores[0, 11] = scores[11, 0] = scores[1, 1] = 9
    assert ops.row_col_argmax(scores, HAIRPIN)[:9].tolist() == PARTNERS
    assert np.flatnonzero(ops.row_col_argmax(scores, HAIRPIN, mask="after") >= 0).tolist() == [2, 6]


def test_the_mean_keeps_negative_logits_negative():
    assert (ops.row_col_argmax(-hairpin_scores(), HAIRPIN) >= 0).any()
    assert (ops.row_col_argmax(-hairpin_scores(), HAIRPIN, symmetrize="mean") == -1).all()


@KINDS
@pytest.mark.parametrize(
    ("scores", "sequences", "options", "message"),
    [
        (np.zeros((3, 4)), "ACG", {}, r"\(L, L\) or \(B, L, L\), not \(3, 4\)"),
        (np.zeros(()), "", {}, "must have shape"),
        (np.zeros((3, 3), int), "ACG", {}, "scores must be .*, not .*int64"),
        (np.zeros((3, 3)), "ACGU", {}, "length 4 do not fit scores of side 3"),
        (np.zeros((2, 3, 3)), "ACG", {}, "2 score matrices, but sequences for 1"),
        (np.zeros((3, 3)), "A-G", {}, "position 2 is not a base"),
        (np.zeros((3, 3)), np.array([65, 67, 256]), {}, "encoded bases must be 0 to 3"),
        (np.zeros((3, 3)), np.zeros(3), {}, "not float64 values"),
        (np.zeros((3, 3)), None, {}, "strings or encoded bases"),
        (np.zeros((3, 3)), "ACG", {"symmetrize": "sum"}, "one of 'product', 'mean', 'none'"),
        (np.zeros((3, 3)), "ACG", {"mask": True}, "one of 'before', 'after'"),
        (np.zeros((3, 3)), "ACG", {"min_loop": -1}, "min_loop must be"),
        (np.zeros((3, 3)), "ACG", {"pair_types": "GC"}, "pairs such as 'GU'"),
        (np.zeros((3, 3)), "ACG", {"threshold": np.nan}, "not NaN"),
    ],
)
def test_wrong_arguments_are_explained(kind, scores, sequences, options, message):
    with pytest.raises(InputError, match=message):
        ops.row_col_argmax(kind(scores), sequences, **options)


def test_scores_of_another_type_are_explained():
    with pytest.raises(InputError, match="NumPy array or a torch tensor, not list"):
        ops.row_col_argmax([[0.0]], "A")


def test_arrays_do_not_import_torch():
    script = (
        "import sys, numpy; from rfold_fast import ops;"
        "ops.row_col_cross_entropy(numpy.ones((2, 2)), 'AC', [-1, -1]);"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_info_names_the_instruction_set_and_the_models(cli, isa):
    facts = json.loads(cli("info", "--json").out)
    assert (facts["version"], facts["instruction_set"]) == (__version__, isa)
    assert facts["cuda"]["available"] == bool(facts["cuda"]["devices"])
    command = facts["models"]["ensemble"]["command"]
    assert f"  ensemble (default): {command}\n" in cli("info").out


def test_info_explains_an_unknown_instruction_set(cli, monkeypatch):
    monkeypatch.setenv("RFOLD_FAST_ISA", "sse9")
    finished = cli("info")
    assert finished.code == 1
    assert "this CPU runs: baseline" in finished.err


def test_a_build_without_cuda_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(cuda, "is_built", lambda: False)
    cuda.kernels.cache_clear()
    with pytest.raises(cuda.CudaError, match="RFOLD_CUDA=ON"):
        cuda.require_device()


@pytest.mark.skipif(not cuda.is_built(), reason="needs the CUDA module")
def test_the_cuda_module_explains_a_missing_device(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    script = "from rfold_fast import cuda; print(cuda.status().problem)"
    problem = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert problem.startswith(("no CUDA device", "the NVIDIA driver is too old"))
