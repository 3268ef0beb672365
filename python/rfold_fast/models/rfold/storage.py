"""Trained networks on disk: this package's weights files, and the RFold authors' checkpoints."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from rfold_fast.errors import InputError
from rfold_fast.models.ensemble import Ensemble
from rfold_fast.models.rfold.decoders import DECODERS
from rfold_fast.models.rfold.network import RFold
from rfold_fast.models.rfold.prior import EnsembleFeatures
from rfold_fast.models.rfold.release import convert_release
from rfold_fast.weights import Weights, is_safetensors, read_weights

KIND = "rfold"
_PRIOR = "ensemble."


@dataclass
class Trained:
    network: RFold
    decoder: str
    """The key in `DECODERS` that the network was trained for."""
    threshold: float

    def to_weights(self, command: str = "") -> Weights:
        # Kernels are nearly all of the file, and fp16 is finer than the bf16 that they run in.
        tensors = {
            name: (value.half() if value.dim() == 4 else value).numpy(force=True)
            for name, value in self.network.state_dict().items()
        }
        settings = {
            "width": self.network.width,
            "inputs": self.network.input_kind,
            "decoder": self.decoder,
            "threshold": self.threshold,
        }
        if isinstance(self.network.inputs, EnsembleFeatures):
            prior = self.network.inputs.ensemble.weights
            tensors |= {_PRIOR + name: value for name, value in prior.tensors.items()}
            settings["ensemble"] = dict(prior.settings)
        return Weights(KIND, tensors, settings, command)


def load_trained(path: Path) -> Trained:
    try:
        return _from_weights(read_weights(path, KIND)) if is_safetensors(path) else _release(path)
    except InputError:
        raise
    except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not hold the tensors of an RFold network") from error


def read_torch_file(path: Path, expected: str) -> Any:
    """Only tensors and plain values are read, so the file cannot run code."""
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # The unpickler raises whatever the bytes lead it to.
            raise InputError(f"{path} is not {expected}") from error


def _from_weights(weights: Weights) -> Trained:
    settings = weights.settings
    if settings["decoder"] not in DECODERS:
        raise KeyError(settings["decoder"])
    own = dict(weights.tensors)
    prior = {key.removeprefix(_PRIOR): own.pop(key) for key in list(own) if key.startswith(_PRIOR)}
    network = _filled(settings["inputs"], {name: torch.tensor(own[name]) for name in own})
    if isinstance(network.inputs, EnsembleFeatures):
        network.inputs.ensemble = Ensemble(Weights("ensemble", prior, settings["ensemble"], ""))
    return Trained(network, settings["decoder"], float(settings["threshold"]))


def _release(path: Path) -> Trained:
    state = read_torch_file(path, "a weights file or an RFold checkpoint of plain tensors")
    if "optimisers" in state:
        raise InputError(f"{path} is a training run's state; its weights are in {path.stem}")
    return Trained(_filled("seq2map", convert_release(state)), "release", 0.0)


def _filled(inputs: str, state: dict[str, torch.Tensor]) -> RFold:
    # Loading must not move the caller's random numbers.
    with torch.random.fork_rng(devices=[]):
        network = RFold(len(state["unet.down.0.0.conv.weight"]), inputs)
    network.load_state_dict(state)
    return network
