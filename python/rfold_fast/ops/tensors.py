"""The operators on torch tensors.

The dispatcher costs more than a short sequence's kernel, so plain eager calls go around it.
Whatever traces or transforms tensors gets the registered operators.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from rfold_fast.errors import InputError
from rfold_fast.ops import calls, registered, tensor_kernels
from rfold_fast.ops.batches import PADDING, as_bases, as_partners
from rfold_fast.ops.calls import Settings


def argmax(scores: Tensor, sequences: Any, settings: Settings) -> Tensor:
    bases = _bases(scores, sequences)
    if _is_plain(scores, bases):
        return tensor_kernels.argmax(scores, bases, settings)
    partners: Tensor = registered.argmax(scores.detach(), bases, settings[:4], settings[4])
    return partners


def softmax(scores: Tensor, sequences: Any, settings: Settings) -> Tensor:
    return _softmax(scores, _bases(scores, sequences), None, settings)


def cross_entropy(
    scores: Tensor, sequences: Any, partners: Any, settings: Settings
) -> tuple[Tensor, Tensor]:
    """Each base's loss, and the bases."""
    bases = _bases(scores, sequences)
    return _softmax(scores, bases, _targets(scores, partners), settings), bases


def _softmax(scores: Tensor, bases: Tensor, targets: Tensor | None, settings: Settings) -> Tensor:
    out: Tensor
    if not _is_plain(scores, bases):
        out, _ = registered.softmax(scores, bases, targets, settings[:4])
    elif scores.requires_grad or unpack_dual(scores).tangent is not None:
        # This refuses forward mode, whose tangent the bare kernel would silently drop.
        out = _Softmax.apply(scores, bases, targets, settings)
    else:
        out, _ = tensor_kernels.forward(scores, bases, targets, settings)
    return out


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, scores: Tensor, bases: Tensor, targets: Tensor | None, settings: Settings
    ) -> Tensor:
        out, norms = tensor_kernels.forward(scores, bases, targets, settings)
        ctx.save_for_backward(norms, scores, bases, targets)
        ctx.settings = settings
        return out

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        norms, scores, bases, targets = ctx.saved_tensors
        # The registered operator refuses a second derivative, which would otherwise be silently 0.
        if _is_plain(upstream, bases) and not torch.is_grad_enabled():
            backward, rule = tensor_kernels.backward, ctx.settings
        else:
            backward, rule = registered.softmax_backward, ctx.settings[:4]
        return backward(upstream, norms, scores, bases, targets, rule), None, None, None


def _is_plain(values: Tensor, bases: Tensor) -> bool:
    return not (
        torch.compiler.is_compiling()
        or type(values) is not Tensor
        or type(bases) is not Tensor
        or values.is_meta
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


def _bases(scores: Tensor, sequences: Any) -> Tensor:
    batch = registered.check_scores(scores)
    if not isinstance(sequences, Tensor):
        bases = torch.from_numpy(as_bases(sequences))
    elif sequences.dtype == torch.uint8:
        bases = sequences.contiguous()
    else:
        codes = _integers("sequences", sequences).long()
        bases = torch.where(codes < 0, PADDING, codes.clamp(max=255)).byte().contiguous()
    calls.check_rows("sequences", bases.shape, batch, scores.shape[-1])
    return _beside(scores, bases)


def _targets(scores: Tensor, partners: Any) -> Tensor:
    if not isinstance(partners, Tensor):
        partners = torch.from_numpy(as_partners(partners))
    size = scores.shape[-1]
    width = calls.check_rows("partners", partners.shape, calls.count_matrices(scores.shape), size)
    targets = _beside(scores, _integers("partners", partners).int())
    targets = targets.reshape(*scores.shape[:-2], width)
    if width < size:
        targets = torch.nn.functional.pad(targets, (0, size - width), value=-1)
    return targets.contiguous()


def _integers(name: str, values: Tensor) -> Tensor:
    if values.is_floating_point() or values.is_complex() or values.dtype == torch.bool:
        raise InputError(f"{name} must be integers, not {values.dtype} values")
    return values


def _beside(scores: Tensor, values: Tensor) -> Tensor:
    """`values` on the device of `scores`. The host does not wait for a copy to a GPU."""
    if values.is_cpu and scores.is_cpu:
        return values
    if values.is_cpu and scores.is_cuda:
        return values.pin_memory().to(scores.device, non_blocking=True)
    return values.to(scores.device)
