"""How sequences go through the network: one to a CPU thread, or in batches on a GPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from threading import Lock

import torch
from torch import Tensor

from rfold_fast.models.rfold.graphs import Replayer, moved
from rfold_fast.models.rfold.network import RFold, pad_batch, padded_size
from rfold_fast.torch_runtime import free_memory, map_on_own_threads, plain_cuda_errors

Step = Callable[..., Sequence[Tensor]]
"""From the network's arguments, on its device, to tensors with a row for each sequence."""
Done = tuple[list[int], Sequence[Tensor]]
"""A batch's places among the sequences, and its step's outputs on the CPU."""

_LARGEST_ON_ONE_THREAD = 512
_BATCH_CELLS = 1 << 22
# A larger batch hides its own launches, and its graph would hold on to much memory.
_GRAPH_CELLS = 1 << 19
# Measured peaks, rounded up: first-level maps alive at once, and the fp32 maps around the U-Net.
_LIVE_MAPS = 7
_OTHER_BYTES_PER_CELL = 100


class _Runner:
    def __init__(self, network: RFold, dtype: torch.dtype) -> None:
        self._network = network
        self._bytes_per_cell = _LIVE_MAPS * network.width * dtype.itemsize + _OTHER_BYTES_PER_CELL

    def bytes_for(self, length: int) -> int:
        return padded_size(length) ** 2 * self._bytes_per_cell

    def _arguments(self, sequences: Sequence[str], rows: list[int]) -> list[Tensor]:
        return self._network.arguments(pad_batch([sequences[index] for index in rows]))


class CpuRunner(_Runner):
    """A batch is little faster here, and could change a sequence's last bits."""

    def run(
        self, step: Step, sequences: Sequence[str], memory: int, **settings: Hashable
    ) -> Iterator[Done]:
        def alone(index: int) -> Done:
            return [index], step(*self._arguments(sequences, [index]), **settings)

        short: list[int] = []
        longest = 0
        for size, indices in _by_size(sequences).items():
            if size > _LARGEST_ON_ONE_THREAD:
                yield from map(alone, indices)
            else:
                short, longest = short + indices, max(longest, size)
        yield from map_on_own_threads(alone, short, memory // self.bytes_for(longest))


class GpuRunner(_Runner):
    def __init__(self, network: RFold, dtype: torch.dtype) -> None:
        super().__init__(network, dtype)
        self._device = network.device
        self._replay, self._lock = Replayer(self._device), Lock()
        self._stream = torch.cuda.Stream(self._device)
        self._stream.wait_stream(torch.cuda.current_stream(self._device))

    def run(
        self, step: Step, sequences: Sequence[str], memory: int, **settings: Hashable
    ) -> Iterator[Done]:
        """The card works on each batch while the caller reads the one before."""
        under_way: list[tuple[torch.cuda.Event, Done]] = []
        for batch in self._batches(sequences, memory):
            # cuDNN takes long to plan for a new shape, so there are few: repeats fill a batch up.
            rows = (batch * 2)[: 1 << (len(batch) - 1).bit_length()]
            event, outputs = self._queue(step, self._arguments(sequences, rows), settings)
            under_way.append((event, (batch, outputs)))
            if len(under_way) > 1:
                yield _finished(*under_way.pop(0))
        if under_way:
            yield _finished(*under_way.pop())

    def _batches(self, sequences: Sequence[str], memory: int) -> Iterator[list[int]]:
        if len(sequences) > 1:
            memory = min(memory, free_memory(self._device) // 2)
        for size, indices in _by_size(sequences).items():
            fitting = max(1, min(_BATCH_CELLS // size**2, memory // self.bytes_for(size)))
            count = 1 << fitting.bit_length() - 1
            yield from (indices[start : start + count] for start in range(0, len(indices), count))

    @torch.inference_mode()
    def _queue(
        self, step: Step, arguments: list[Tensor], settings: dict[str, Hashable]
    ) -> tuple[torch.cuda.Event, list[Tensor]]:
        count, size = arguments[0].shape
        with (
            self._lock,
            torch.cuda.stream(self._stream),
            plain_cuda_errors(f"a fold of up to {size} nt"),
        ):
            if count * size**2 <= _GRAPH_CELLS:
                outputs = self._replay(step, arguments, **settings)
            else:
                outputs = step(*moved(arguments, self._device), **settings)
            copies = moved(outputs, torch.device("cpu"))
            return self._stream.record_event(), copies


@plain_cuda_errors("a fold")
def _finished(event: torch.cuda.Event, done: Done) -> Done:
    event.synchronize()
    return done


def _by_size(sequences: Sequence[str]) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for index, sequence in enumerate(sequences):
        groups[padded_size(len(sequence))].append(index)
    return groups
