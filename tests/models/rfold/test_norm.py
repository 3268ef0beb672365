import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from rfold_fast import _unet
from rfold_fast.models.rfold.norm import NormRelu
from rfold_fast.torch_runtime import torch_threads


def seeded(shape, seed=0):
    torch.manual_seed(seed)
    norm = NormRelu(shape[1])
    for parameter in norm.parameters():
        torch.nn.init.normal_(parameter)
    return norm, torch.randn(shape), torch.randn(shape)


def plain(norm, maps):
    return F.instance_norm(maps.double(), weight=norm.weight.double(), bias=norm.bias.double())


def with_gradients(output, norm, maps, gradient):
    wrt = [maps, norm.weight, norm.bias]
    return output, *torch.autograd.grad(output, wrt, gradient.to(output.dtype))


def check_against_the_plain_steps(shape, dtype, device="cpu"):
    norm, maps, gradient = (each.to(device) for each in seeded(shape))
    maps = maps.to(dtype).requires_grad_()
    normalised = plain(norm, maps)
    # Rounding decides which side of the ReLU's corner such cells fall on.
    gradient = (gradient * (normalised.abs() > 1e-4)).to(dtype)
    found = with_gradients(norm(maps), norm, maps, gradient)
    expected = with_gradients(normalised.relu(), norm, maps, gradient)
    tolerance = max(2 * torch.finfo(dtype).eps, 1e-5)
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).abs().max() <= tolerance * theirs.abs().max()


@settings(max_examples=15)
@given(
    shape=st.tuples(
        st.integers(1, 3), st.sampled_from([4, 16, 48]), st.integers(2, 50), st.integers(5, 50)
    ),
    dtype=st.sampled_from([torch.float32, torch.bfloat16]),
)
def test_values_and_gradients_match_the_plain_steps(isa, shape, dtype):
    check_against_the_plain_steps(shape, dtype)


def test_a_large_mean_does_not_cancel_the_variance(isa):
    norm, maps, _ = seeded((1, 16, 90, 90))
    maps += 3000
    assert torch.allclose(norm(maps).double(), plain(norm, maps).relu(), atol=2e-3)


def test_threads_and_company_do_not_change_the_bits():
    norm, maps, _ = seeded((2, 16, 300, 300))
    with torch_threads(2):
        together = norm(maps)
    with torch_threads(1), torch.no_grad():
        assert torch.equal(norm(maps[1:].clone()), together[1:])


@pytest.mark.parametrize(
    ("shape", "dtype", "output_shape", "channels"),
    [
        ((1, 2, 2, 8), "f4", (1, 2, 2, 8), 8),
        ((1, 2, 2, 16), "f8", (1, 2, 2, 16), 16),
        ((1, 2, 2, 16), "f4", (1, 2, 1, 16), 16),
        ((1, 2, 2, 32), "f4", (1, 2, 2, 32), 16),
        ((1, 0, 2, 16), "f4", (1, 0, 2, 16), 16),
    ],
)
def test_the_kernel_refuses_what_it_cannot_read(shape, dtype, output_shape, channels):
    affine = np.ones(channels, "f4")
    with pytest.raises(ValueError, match=r"must|match"):
        _unet.norm_relu(np.ones(shape, dtype), np.ones(output_shape, dtype), affine, affine, 1, 1)
