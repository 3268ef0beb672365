"""The tensor names of the network that RFold's authors released (A4Bio/RFold)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from torch import Tensor

from rfold_fast.alphabet import BASES
from rfold_fast.models.rfold.unet import LEVELS

_TOKEN_ORDER = "AUCG"
_SEQ2MAP_NAMES = {
    "positions.weight": "pos_embedding.weight",
    "norm.weight": "layer.norm.weight",
    "norm.bias": "layer.norm.bias",
    "linear.weight": "layer.to_qk.0.weight",
    "linear.bias": "layer.to_qk.0.bias",
    "scale": "layer.offsetscale.gamma",
    "offset": "layer.offsetscale.beta",
}


def convert_release(saved: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Their state dict as `RFold`'s.

    Running statistics are dropped, since the release predicts in training mode, and so are the
    convolutions' biases, which the norms then cancel.
    """
    theirs = {name.removeprefix("module."): value for name, value in saved.items()}
    ours = {f"inputs.{new}": theirs[f"seq2map.{old}"] for new, old in _SEQ2MAP_NAMES.items()}
    tokens = [_TOKEN_ORDER.index(base) for base in BASES]
    ours["inputs.bases.weight"] = theirs["seq2map.tok_embedding.weight"][tokens]
    ours["readout.weight"] = theirs["readout.weight"].flatten(1)
    ours["readout.bias"] = theirs["readout.bias"]
    for unit, layers, conv in _units():
        ours[f"unet.{unit}.conv.weight"] = theirs[f"{layers}.{conv}.weight"]
        for part in ("weight", "bias"):
            ours[f"unet.{unit}.norm.{part}"] = theirs[f"{layers}.{conv + 1}.{part}"]
    return ours


def _units() -> Iterator[tuple[str, str, int]]:
    """Our unit, their list of layers, and the convolution's place in that list."""
    for level in range(LEVELS):
        block = f"encoder.enc.{level}.1" if level else "encoder.enc.0"
        for unit in range(2):
            yield f"down.{level}.{unit}", f"{block}.conv", 3 * unit
    for level in range(LEVELS - 1):
        yield f"up.{level}", f"decoder.dec.{level}.0.up", 1
        for unit in range(2):
            yield f"merge.{level}.{unit}", f"decoder.dec.{level}.1.conv", 3 * unit
