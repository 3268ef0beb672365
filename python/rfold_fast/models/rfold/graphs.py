"""CUDA graphs: a step of a hundred small kernels takes longer to launch than to run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from threading import Lock
from typing import Any, NamedTuple

import torch
from torch import Tensor

_MOST_GRAPHS = 256
# Torch allows one recording at a time in a process.
_recording = Lock()


class _Recorded(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: Any


class Replayer:
    """Calls `step(*inputs, **settings)` on a device, with inputs from the CPU.

    On a GPU, a call like an earlier one in its shapes and settings replays that one's kernels on
    the current stream. So `step` must not wait for the card, and the next call may overwrite its
    outputs. It is for one thread at a time.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._recorded: dict[Hashable, _Recorded] = {}
        if device.type == "cuda":
            self._stream = torch.cuda.Stream(device)

    def __call__(
        self, step: Callable[..., Any], inputs: Sequence[Tensor], **settings: Hashable
    ) -> Any:
        # By name, as holding a method would keep its owner's memory until a garbage collection.
        key = step.__name__, *settings.items(), *(each.shape for each in inputs)
        if recorded := self._recorded.get(key):
            for place, values in zip(recorded.inputs, inputs, strict=True):
                place.copy_(values, non_blocking=True)
            recorded.graph.replay()
            return recorded.outputs
        inputs = moved(inputs, self._device)
        if self._device.type != "cuda" or len(self._recorded) >= _MOST_GRAPHS:
            return step(*inputs, **settings)
        caller, graph = torch.cuda.current_stream(self._device), torch.cuda.CUDAGraph()
        self._stream.wait_stream(caller)
        with _recording, torch.cuda.stream(self._stream):
            # This also lets the libraries set themselves up, which a recording forbids.
            outputs = step(*inputs, **settings)
            pool = next((each.graph.pool() for each in self._recorded.values()), None)
            graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                recorded = _Recorded(graph, inputs, step(*inputs, **settings))
            finally:
                graph.capture_end()
        caller.wait_stream(self._stream)
        self._recorded[key] = recorded
        return outputs


def moved(tensors: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    return [tensor.to(device, non_blocking=True) for tensor in tensors]
