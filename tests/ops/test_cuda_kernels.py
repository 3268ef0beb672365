"""The CUDA kernels against the CPU's reference: under host emulation, and on a real device."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rfold_fast import _rowcol, cuda, ops
from rfold_fast.ops import tensor_kernels
from tests.ops import cases, emulation

HERE = Path(__file__).parent
DTYPES = [torch.float32, torch.bfloat16, torch.float16]


class Call(ctypes.Structure):
    """The fields of csrc/rowcol/call.h, by position."""

    _fields_ = (
        ("choices", ctypes.c_int * 6),
        ("threshold", ctypes.c_double),
        ("sizes", ctypes.c_int * 3),
        ("strides", ctypes.c_int64 * 2),
        ("buffers", ctypes.c_size_t * 6),
    )


class EmulatedModule:
    """Stands in for `_cuda`."""

    def __init__(self):
        path = emulation.build(HERE / "emulated_module.cpp", "-shared", "-fPIC")
        self.library = ctypes.CDLL(str(path))
        self.library.row_col_workspace.restype = ctypes.c_size_t

    def row_col(self, operation, settings, layout, buffers, place):
        choices = operation, layout[0], *settings[:4]
        call = ctypes.byref(Call(choices, settings[4], layout[1:4], layout[4:], buffers))
        self.library.row_col(call, emulation.workspace(self.library.row_col_workspace(call)))


@pytest.fixture(scope="module")
def emulated_module():
    return EmulatedModule()


@pytest.fixture
def gpu(monkeypatch):
    """A real device, with the CPU's kernels out of reach."""
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    monkeypatch.delattr(_rowcol, "run")
    return "cuda"


@pytest.fixture(params=["emulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """Where to put tensors so that the CUDA kernels get them."""
    if request.param == "gpu":
        return request.getfixturevalue("gpu")
    module = request.getfixturevalue("emulated_module")
    monkeypatch.delattr(_rowcol, "run")
    monkeypatch.setattr(cuda, "kernels", lambda: module)
    monkeypatch.setattr(tensor_kernels, "_on_device", lambda scores: True)
    monkeypatch.setattr(tensor_kernels, "place_of", lambda scores: None)
    return "cpu"


@settings(max_examples=30)
@given(
    cases.batches(["normal", "ties", "zeros", "awkward"]),
    st.sampled_from(DTYPES),
    st.sampled_from([0.0, 1.0, -1.5, -np.inf]),
    st.sampled_from(["before", "after"]),
)
def test_argmax_is_valid_and_matches_the_reference(device, batch, dtype, threshold, mask):
    cases.check_argmax(batch, dtype, device, threshold=threshold, mask=mask)


@settings(max_examples=25)
@given(
    cases.batches(["normal", "ties"]),
    st.sampled_from(DTYPES),
    st.sampled_from(["zero", "exclude", "keep"]),
)
def test_softmax_and_its_gradient_match_the_reference(device, batch, dtype, masked):
    cases.check_softmax(batch, dtype, device, masked)


@settings(max_examples=15)
@given(cases.batches(["normal", "ties"]), st.sampled_from(DTYPES))
def test_cross_entropy_and_its_gradient_match_the_reference(device, batch, dtype):
    cases.check_cross_entropy(batch, dtype, device)


@pytest.mark.parametrize(("symmetrize", "size"), [("product", 199), ("mean", 161), ("none", 129)])
def test_matrices_spread_over_many_blocks(device, symmetrize, size):
    batch = cases.make_batch([size, 70], size, symmetrize=symmetrize, view="cropped")
    cases.check_argmax(batch, torch.float32, device)
    cases.check_softmax(batch, torch.float32, device)
    cases.check_cross_entropy(batch, torch.float32, device)


def test_negative_and_positive_zero_tie_across_tiles(device):
    scores = torch.zeros(70, 70)
    scores[:32, :32] = -0.0
    found = ops.row_col_argmax(scores.to(device), "GC" * 35, symmetrize="none", threshold=-1)
    assert found[0] == 5


def test_a_result_does_not_depend_on_padding_or_on_the_launch_plan(device):
    scores = torch.randn(170, 170, generator=torch.Generator().manual_seed(0)).to(device)
    alone = ops.row_col_softmax(scores[:50, :50], "GCAUU" * 10)
    assert torch.equal(ops.row_col_softmax(scores, "GCAUU" * 10)[:50, :50], alone)
    assert torch.equal(alone, alone.T)


@pytest.mark.parametrize("sanitizers", ["thread", "address,undefined"])
def test_sanitizers_find_nothing(sanitizers):
    finished = emulation.run_sanitized(HERE / "emulated_sweep.cpp", sanitizers)
    assert (finished.returncode, finished.stderr) == (0, "")


def test_the_emulation_shuffles_and_waits():
    finished = emulation.run_sanitized(HERE / "emulated_probe.cpp", "thread")
    assert (finished.stdout, finished.stderr) == ("2016 2016 2016\n", "")


@pytest.mark.parametrize("fault", ["1", "2", "3"], ids=["warp", "block", "grid"])
def test_the_emulation_exposes_a_race(fault):
    finished = emulation.run_sanitized(HERE / "emulated_probe.cpp", "thread", fault)
    assert "data race" in finished.stderr


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("count", "size"), [(260, 170), (2, 1500)])
def test_large_batches_and_long_sequences(gpu, dtype, count, size):
    batch = cases.make_batch([size - at % 50 for at in range(count)], size)
    cases.check_argmax(batch, dtype, gpu)
    cases.check_softmax(batch, dtype, gpu)
    cases.check_cross_entropy(batch, dtype, gpu)


@pytest.mark.gpu
@pytest.mark.parametrize("size", [100, 400])
def test_a_cuda_graph_replays_on_new_scores(gpu, size):
    """Capture fails if a kernel waits for the host or leaves the current stream."""
    scores = torch.randn(2, size, size, device=gpu, requires_grad=True)
    bases = torch.randint(4, (2, size), device=gpu)

    def step():
        partners = ops.row_col_argmax(scores, bases)
        loss = ops.row_col_cross_entropy(scores, bases, partners)
        loss = loss + ops.row_col_softmax(scores, bases).square().sum()
        return partners, torch.autograd.grad(loss, scores)[0]

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        replayed = step()
    scores.detach().normal_()
    graph.replay()
    torch.testing.assert_close(replayed, step())
