"""The operators under `torch.ops.rfold_fast`, for torch.compile, torch.export and other tracers.

`rule` is the first four of the `Settings`. With `targets`, `row_col_softmax` gives the losses.
"""

from typing import Any, Sequence  # noqa: UP035 (torch 2.6 reads no other Sequence in a schema)

import torch
from torch import Tensor

from rfold_fast.errors import InputError
from rfold_fast.ops import calls, tensor_kernels
from rfold_fast.ops.calls import Settings


@torch.library.custom_op("rfold_fast::row_col_argmax", mutates_args=())
def argmax(scores: Tensor, bases: Tensor, rule: Sequence[int], threshold: float) -> Tensor:
    bases = _checked_bases(scores, bases)
    return tensor_kernels.argmax(scores, bases, _settings(rule, threshold))


@torch.library.custom_op("rfold_fast::row_col_softmax", mutates_args=())
def softmax(
    scores: Tensor, bases: Tensor, targets: Tensor | None, rule: Sequence[int]
) -> tuple[Tensor, Tensor]:
    bases, targets = _checked_bases(scores, bases), _checked_targets(scores, targets)
    return tensor_kernels.forward(scores, bases, targets, _settings(rule))


@torch.library.custom_op("rfold_fast::row_col_softmax_backward", mutates_args=())
def softmax_backward(
    upstream: Tensor,
    norms: Tensor,
    scores: Tensor,
    bases: Tensor,
    targets: Tensor | None,
    rule: Sequence[int],
) -> Tensor:
    bases, targets = _checked_bases(scores, bases), _checked_targets(scores, targets)
    out, expected = tensor_kernels.empty_forward(scores.to("meta"), targets, rule[0])
    norms = _checked("norms", norms, scores, expected.dtype, expected.shape)
    upstream = _checked("upstream", upstream, scores, upstream.dtype, out.shape)
    return tensor_kernels.backward(upstream, norms, scores, bases, targets, _settings(rule))


def check_scores(scores: Tensor) -> int:
    """Refuse anything but square matrices of floats; give their number."""
    if scores.dtype not in tensor_kernels.DTYPES or scores.layout != torch.strided:
        kind = scores.dtype if scores.layout == torch.strided else scores.layout
        raise InputError(f"scores must be a dense tensor of floats, not {kind}")
    return calls.count_matrices(scores.shape)


# The kernels take bare addresses, and anyone may call a registered operator, so check again.
def _checked(
    name: str, tensor: Tensor, scores: Tensor, dtype: torch.dtype, shape: Sequence[int]
) -> Tensor:
    if (tensor.dtype, tensor.device, tensor.shape) != (dtype, scores.device, shape):
        raise InputError(f"{name} must be {dtype} of shape {tuple(shape)} on {scores.device}")
    return tensor.contiguous()


def _checked_bases(scores: Tensor, bases: Tensor) -> Tensor:
    calls.check_rows("bases", bases.shape, check_scores(scores), scores.shape[-1])
    return _checked("bases", bases, scores, torch.uint8, bases.shape)


def _checked_targets(scores: Tensor, targets: Tensor | None) -> Tensor | None:
    if targets is None:
        return None
    return _checked("targets", targets, scores, torch.int32, scores.shape[:-1])


def _settings(rule: Sequence[int], threshold: float = 0.0) -> Settings:
    symmetry, masking, min_loop, pair_types = rule
    if symmetry not in range(3) or masking not in range(3) or min_loop < 0:
        raise InputError(f"{list(rule)} is not a Row-Col rule")
    return symmetry, masking, min_loop, pair_types, threshold


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    *tensors, ctx.rule = inputs
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(output[1], *tensors)


def _differentiate(ctx: Any, upstream: Tensor, _: Tensor) -> tuple[Tensor, None, None, None]:
    return softmax_backward(upstream, *ctx.saved_tensors, ctx.rule), None, None, None


softmax.register_autograd(_differentiate, setup_context=_save)
argmax.register_fake(lambda scores, bases, rule, threshold: tensor_kernels.empty_partners(scores))
softmax.register_fake(
    lambda scores, bases, targets, rule: tensor_kernels.empty_forward(scores, targets, rule[0])
)
softmax_backward.register_fake(
    lambda upstream, norms, scores, bases, targets, rule: scores.new_empty(scores.shape)
)
