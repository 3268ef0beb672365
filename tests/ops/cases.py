"""Random batches, and the comparisons with the reference that every backend must pass."""

from typing import NamedTuple

import numpy as np
import torch
from hypothesis import strategies as st

from rfold_fast import ops
from tests.ops import reference

AWKWARD = np.array([0.0, -0.0, 1.0, -1.0, 2.0, np.nan, np.inf, -np.inf, 1e30, 1e-30])


class Batch(NamedTuple):
    scores: torch.Tensor
    sequences: list[str]
    options: dict


def make_batch(lengths, size, seed=0, values="normal", view="plain", **options):
    random = np.random.default_rng(seed)
    shape = (len(lengths), 2 * size + 3, 2 * size + 3)
    room = {
        "normal": lambda: random.normal(size=shape) * 2,
        "ties": lambda: random.integers(-2, 3, shape) * 1.0,
        "zeros": lambda: np.zeros(shape),
        "awkward": lambda: random.choice(AWKWARD, shape),
    }[values]()
    scores = torch.from_numpy(room)
    sequences = ["".join(random.choice(list("ACGU" * 4 + "N"), length)) for length in lengths]
    return Batch(scores, sequences, options | {"size": size, "view": view})


def viewed(batch, dtype, device="cpu"):
    """The batch's scores in its kind of view, and its options for the operators."""
    options = dict(batch.options)
    size, room = options.pop("size"), batch.scores.to(device, dtype)
    views = {
        "plain": room[:, :size, :size].contiguous(),
        "cropped": room[:, 1 : size + 1, 2 : size + 2],
        "transposed": room[:, :size, :size].mT,
        "stepped": room[:, : 2 * size : 2, : 2 * size : 2],
        "shared": room[:1, :size, :size].expand(len(room), size, size),
    }
    return views[options.pop("view")].detach(), options


@st.composite
def batches(draw, values, largest=100):
    size = draw(st.integers(0, 4) | st.integers(5, largest) | st.sampled_from([16, 32, 33, 64]))
    return make_batch(
        draw(st.lists(st.just(size) | st.integers(0, size), min_size=1, max_size=3)),
        size,
        seed=draw(st.integers(0, 2**16)),
        values=draw(st.sampled_from(values)),
        view=draw(st.sampled_from(["plain", "cropped", "transposed", "stepped", "shared"])),
        symmetrize=draw(st.sampled_from(["product", "mean", "none"])),
        min_loop=draw(st.sampled_from([3, 0, 1, 17, 40])),
        pair_types=draw(st.sampled_from([ops.PAIR_TYPES, ("GC",), ("AA", "GA", "UC"), ()])),
    )


def widened(scores):
    """What the kernels compute on."""
    return scores.detach().to("cpu", torch.promote_types(scores.dtype, torch.float32))


def check_argmax(batch, dtype, device="cpu", **choices):
    scores, options = viewed(batch, dtype, device)
    found = ops.row_col_argmax(scores, batch.sequences, **options, **choices)
    assert found.device == scores.device
    for matrix, sequence, row in zip(widened(scores), batch.sequences, found.cpu(), strict=True):
        torch.testing.assert_close(row, reference.argmax(matrix, sequence, **options, **choices))
        allowed = reference.allowed_cells(
            sequence,
            len(row),
            options.get("min_loop", 3),
            options.get("pair_types", ops.PAIR_TYPES),
        )
        assert all(j == -1 or (row[j] == i and allowed[i, j]) for i, j in enumerate(row.tolist()))
    return found


def check_softmax(batch, dtype, device="cpu", masked="zero"):
    scores, options = viewed(batch, dtype, device)
    _check_with_gradient(
        scores,
        lambda scores: ops.row_col_softmax(scores, batch.sequences, masked=masked, **options),
        lambda matrix, at: reference.softmax(matrix, batch.sequences[at], masked, **options),
    )


def check_cross_entropy(batch, dtype, device="cpu"):
    scores, options = viewed(batch, dtype, device)
    random, sequences = np.random.default_rng(0), batch.sequences
    partners = [random.integers(-2, len(sequence) + 2, len(sequence)) for sequence in sequences]
    _check_with_gradient(
        scores,
        lambda scores: ops.row_col_cross_entropy(
            scores, sequences, partners, reduction="none", **options
        ),
        lambda matrix, at: reference.cross_entropy(matrix, sequences[at], partners[at], **options),
    )


def _check_with_gradient(scores, operator, reference_of):
    exact = scores.detach().to("cpu", torch.float64).requires_grad_()
    found = operator(scores.requires_grad_())
    expected = torch.stack([reference_of(matrix, at) for at, matrix in enumerate(exact)])
    upstream = torch.randn(found.shape, generator=torch.Generator().manual_seed(0)).to(found.dtype)
    (found_gradient,) = torch.autograd.grad(found, scores, upstream.to(found.device))
    (expected_gradient,) = torch.autograd.grad(expected, exact, upstream.double())
    # Rounding a score changes its exponential by the score's size times epsilon. Upstream values
    # and the product's other factor scale that once more, and the result is rounded to its type.
    largest = exact.detach().abs().max().item() + 1 if exact.numel() else 1
    error = 4 * largest**2 * torch.finfo(widened(scores).dtype).eps
    for result, truth, scale in (found, expected, 1), (found_gradient, expected_gradient, largest):
        torch.testing.assert_close(
            result.cpu().double(), truth, atol=error * scale, rtol=torch.finfo(result.dtype).eps
        )
