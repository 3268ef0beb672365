"""The fused operators beside the same steps in eager PyTorch, on one core or on a GPU."""

import numpy as np
import pytest
import torch

from rfold_fast import ops

CPU_CASES = [("cpu", 1, 128), ("cpu", 1, 512), ("cpu", 1, 2048)]
GPU_CASES = [("cuda", 1, 128), ("cuda", 1, 512), ("cuda", 8192, 128), ("cuda", 512, 512)]


class Case:
    def __init__(self, device, batch, size):
        generator = torch.Generator().manual_seed(0)
        shape = (batch, size, size)
        self.name = f"{device}, {batch} x {size} nt"
        self.scores = torch.randn(shape, generator=generator).to(device)
        self.leaf = self.scores.detach().requires_grad_()
        self.upstream = torch.randn(shape, generator=generator).to(device)
        self.bases = torch.randint(4, shape[:2], generator=generator).to(device, torch.uint8)
        # What does not depend on the sequence is made once, outside the timing.
        self.index = torch.arange(size, device=device)
        self.far_enough = (self.index[:, None] - self.index).abs() > 3
        pairs = [[{a, b} in map(set, ops.PAIR_TYPES) for b in ops.BASES] for a in ops.BASES]
        self.pairs = torch.tensor(pairs, dtype=torch.float32, device=device)

    def masked(self, scores):
        one_hot = torch.nn.functional.one_hot(self.bases.long(), 4).float()
        return scores * scores.mT * (one_hot @ self.pairs @ one_hot.mT * self.far_enough)

    def eager_argmax(self):
        masked = self.masked(self.scores)
        (best, in_row), in_column = masked.max(-1), masked.max(-2).indices
        return in_row.where((in_column.gather(-1, in_row) == self.index) & (best > 0), -1)

    def eager_softmax(self, scores):
        masked = self.masked(scores)
        return (masked.softmax(-1) + masked.softmax(-2)) / 2

    def gradient(self, softmax):
        return torch.autograd.grad(softmax(self.leaf), self.leaf, self.upstream)[0]

    def timed(self, benchmark, operator, step):
        def step_and_wait():
            result = step()
            torch.cuda.synchronize()
            return result

        benchmark.group = f"{operator}: {self.name}"
        return benchmark(step_and_wait if self.scores.is_cuda else step)


@pytest.fixture(
    scope="module",
    params=CPU_CASES + [pytest.param(case, marks=pytest.mark.gpu) for case in GPU_CASES],
    ids=lambda case: "-".join(map(str, case)),
)
def case(request):
    if request.param[0] == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield Case(*request.param)
    torch.set_num_threads(threads)


def test_argmax_fused(benchmark, case):
    found = case.timed(benchmark, "argmax", lambda: ops.row_col_argmax(case.scores, case.bases))
    assert torch.equal(found.long(), case.eager_argmax())


def test_argmax_eager(benchmark, case):
    assert case.timed(benchmark, "argmax", case.eager_argmax).max() > 0


def test_one_plain_read(benchmark, case):
    assert np.isfinite(case.timed(benchmark, "argmax", case.scores.sum).item())


def test_softmax_fused(benchmark, case):
    def step():
        return case.gradient(lambda scores: ops.row_col_softmax(scores, case.bases))

    found = case.timed(benchmark, "softmax, forward and backward", step)
    torch.testing.assert_close(found, case.gradient(case.eager_softmax), atol=1e-3, rtol=1e-3)


def test_softmax_eager(benchmark, case):
    def step():
        return case.gradient(case.eager_softmax)

    assert case.timed(benchmark, "softmax, forward and backward", step).isfinite().all()


def test_one_plain_copy(benchmark, case):
    copy = torch.empty_like(case.scores)
    case.timed(benchmark, "softmax, forward and backward", lambda: copy.copy_(case.scores))
    assert torch.equal(copy, case.scores)
