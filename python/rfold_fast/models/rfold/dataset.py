"""Known structures as tensors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from rfold_fast.alphabet import encode
from rfold_fast.models.rfold.network import pad_batch
from rfold_fast.structure import Structure


class Example(NamedTuple):
    bases: NDArray[np.uint8]
    partners: NDArray[np.int32]
    """Each base's partner, or -1."""


class StructureDataset(Dataset[Example]):
    """Examples from any structures, such as those of `rfold_fast.read_structures`."""

    def __init__(self, structures: Iterable[Structure]) -> None:
        self.examples = [Example(encode(known.sequence), known.partners) for known in structures]

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> Example:
        return self.examples[index]

    @staticmethod
    def collate(examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """The padded (B, L) bases and partners: a `DataLoader`'s `collate_fn`."""
        bases = pad_batch([example.bases for example in examples])
        partners = np.full(bases.shape, -1, np.int32)
        for row, example in zip(partners, examples, strict=True):
            row[: len(example.partners)] = example.partners
        return bases, torch.from_numpy(partners)
