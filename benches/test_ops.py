"""The fused operators beside the same steps in eager PyTorch, on one core or on a GPU."""

import pytest
import torch

from rfold_fast import ops

ARGMAX, SOFTMAX = "argmax", "softmax, forward and backward"
CPU_CASES = [("cpu", 1, 128), ("cpu", 1, 512), ("cpu", 1, 2048)]
GPU_CASES = [("cuda", 1, 128), ("cuda", 1, 512), ("cuda", 8192, 128), ("cuda", 512, 512)]


class Case:
    def __init__(self, device, batch, size):
        generator = torch.Generator(device).manual_seed(0)
        shape = (batch, size, size)
        self.name = f"{device}, {batch} x {size} nt"
        self.scores = torch.randn(shape, generator=generator, device=device)
        self.leaf = self.scores.detach().requires_grad_()
        self.upstream = torch.randn(shape, generator=generator, device=device)
        self.bases = torch.randint(4, shape[:2], generator=generator, device=device).byte()

    def fused_softmax(self, scores):
        return ops.row_col_softmax(scores, self.bases)

    def gradient(self, softmax):
        return torch.autograd.grad(softmax(self.leaf), self.leaf, self.upstream)[0]

    def timed(self, benchmark, operator, step):
        def step_and_wait():
            result = step()
            torch.cuda.synchronize()
            return result

        benchmark.group = f"{operator}: {self.name}"
        return benchmark(step_and_wait if self.scores.is_cuda else step)


class Plain:
    """The paper's equations as they stand: a mask by look-up, then row times column."""

    def __init__(self, case):
        self.bases, device = case.bases, case.bases.device
        self.index = torch.arange(case.bases.shape[1], device=device)
        pairs = [[{a, b} in map(set, ops.PAIR_TYPES) for b in ops.BASES] for a in ops.BASES]
        self.pairs = torch.tensor(pairs, dtype=torch.float32, device=device)

    def far_enough(self):
        return (self.index[:, None] - self.index).abs() > 3

    def mask(self):
        codes = self.bases.long()
        return self.pairs[codes[:, :, None], codes[:, None, :]] * self.far_enough()

    def argmax(self, scores):
        masked = scores * scores.mT * self.mask()
        in_row = masked.argmax(-1, keepdim=True) == self.index
        in_column = masked.argmax(-2, keepdim=True) == self.index[:, None]
        paired, partners = (in_row & in_column & (masked > 0)).max(-1)
        return partners.where(paired, -1)

    def softmax(self, scores):
        masked = scores * scores.mT * self.mask()
        return (masked.softmax(-1) + masked.softmax(-2)) / 2


class Tuned(Plain):
    """Eager code tuned by hand: a stored band, a mask by products, no one-hot matrices."""

    def __init__(self, case):
        super().__init__(case)
        self.band = self.far_enough()

    def mask(self):
        one_hot = torch.nn.functional.one_hot(self.bases.long(), 4).float()
        return one_hot @ self.pairs @ one_hot.mT * self.band

    def argmax(self, scores):
        masked = scores * scores.mT * self.mask()
        (best, in_row), in_column = masked.max(-1), masked.max(-2).indices
        return in_row.where((in_column.gather(-1, in_row) == self.index) & (best > 0), -1)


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
    found = case.timed(benchmark, ARGMAX, lambda: ops.row_col_argmax(case.scores, case.bases))
    assert found.max() > 0


@pytest.mark.parametrize("style", [Plain, Tuned])
def test_argmax_eager(benchmark, case, style):
    eager = style(case)
    found = case.timed(benchmark, ARGMAX, lambda: eager.argmax(case.scores))
    assert torch.equal(found.int(), ops.row_col_argmax(case.scores, case.bases))


def test_one_plain_read(benchmark, case):
    assert case.timed(benchmark, ARGMAX, case.scores.sum).isfinite()


def test_softmax_fused(benchmark, case):
    assert case.timed(benchmark, SOFTMAX, lambda: case.gradient(case.fused_softmax)).any()


@pytest.mark.parametrize("style", [Plain, Tuned])
def test_softmax_eager(benchmark, case, style):
    eager = style(case)
    found = case.timed(benchmark, SOFTMAX, lambda: case.gradient(eager.softmax))
    torch.testing.assert_close(found, case.gradient(case.fused_softmax), atol=1e-3, rtol=1e-3)


def test_one_plain_copy(benchmark, case):
    copy = torch.empty_like(case.scores)
    case.timed(benchmark, SOFTMAX, lambda: copy.copy_(case.scores))
    assert torch.equal(copy, case.scores)
