"""Which examples a training step of the U-Net sees."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from rfold_fast.alphabet import encode, letters_of
from rfold_fast.brackets import Partners
from rfold_fast.models import load_model
from rfold_fast.models.base import FoldOptions
from rfold_fast.models.rfold.dataset import Example
from rfold_fast.models.rfold.network import padded_size
from rfold_fast.ops import PADDING
from rfold_fast.structure import Record, Structure

Bases = NDArray[np.uint8]

LEAST_BATCH_CELLS = 1 << 16
_MOST_BATCH_CELLS = 1 << 19
_LEAST_BATCHES = 500
# With room for a graph's copy of a step's maps, and for the maps of other shapes.
_BYTES_PER_CELL_AND_CHANNEL = 400
_MOST_MUTATIONS = 0.3
_RELATIVES_SHARE = 18
_PAIRS = encode("GCCGAUUAGUUG").reshape(-1, 2)
# Roughly their shares in natural RNA.
_PAIR_SHARES = (0.29, 0.27, 0.17, 0.17, 0.05, 0.05)
_UNPAIRED_SHARES = (0.36, 0.18, 0.2, 0.26)


def without_relatives(pool: list[Structure], held_out: list[Structure]) -> list[Structure]:
    """Drops what shares a long stretch with a held-out sequence: its family by another name."""

    def stretches(known: Structure) -> Iterator[bytes]:
        bases = encode(known.sequence).tobytes()
        return (
            bases[end - _RELATIVES_SHARE : end] for end in range(_RELATIVES_SHARE, len(bases) + 1)
        )

    seen = {stretch for known in held_out for stretch in stretches(known)}
    return [known for known in pool if seen.isdisjoint(stretches(known))]


def gpu_batch_cells(lengths: NDArray[np.int64], width: int, memory: int) -> int:
    """As many as keep a card busy, if they fit in `memory` and leave an epoch enough steps."""
    plenty = int(np.square(lengths).sum()) // _LEAST_BATCHES
    fitting = memory // (width * _BYTES_PER_CELL_AND_CHANNEL)
    cells = max(LEAST_BATCH_CELLS, min(_MOST_BATCH_CELLS, plenty, fitting))
    return 1 << cells.bit_length() - 1


def short_first_batches(
    lengths: NDArray[np.int64], epoch: int, random: np.random.Generator, cells: int
) -> list[list[int]]:
    """An epoch's batches, each of one padded size.

    Cost grows with length squared, so sequences past a pivot are drawn that much less often. The
    pivot rises over the first epochs.
    """
    pivot = np.quantile(lengths, min(0.8, 0.4 + 0.15 * epoch))
    drawn = np.flatnonzero(random.random(len(lengths)) < (pivot / lengths) ** 2)
    batches: list[list[int]] = []
    filling: dict[int, list[int]] = {}
    for index in random.permutation(drawn).tolist():
        size = padded_size(int(lengths[index]))
        filling.setdefault(size, []).append(index)
        if (len(filling[size]) + 1) * size * size > cells:
            batches.append(filling.pop(size))
    return batches + list(filling.values())


def mutate(bases: Bases, partners: Partners, random: np.random.Generator) -> None:
    """Makes each padded row an invented relative with the same structure: harder to memorise."""
    hit = random.random(bases.shape) < random.uniform(0, _MOST_MUTATIONS, (len(bases), 1))
    loops = hit & (partners < 0) & (bases != PADDING)
    bases[loops] = random.choice(len(_UNPAIRED_SHARES), loops.sum(), p=_UNPAIRED_SHARES)
    rows, opens = np.nonzero(hit & (partners > np.arange(bases.shape[1])))
    pairs = random.choice(_PAIRS, len(opens), p=_PAIR_SHARES)
    bases[rows, opens], bases[rows, partners[rows, opens]] = pairs.T


def shuffled(
    examples: Sequence[Example], random: np.random.Generator, threads: int
) -> list[Example]:
    """Each example's bases in a random order, with the pairs that `ensemble` predicts for them.

    They belong to no family, so they teach folding where the real examples teach recognition.
    """
    orders = [random.permutation(example.bases) for example in examples]
    records = [Record("", letters_of(bases)) for bases in orders]
    folds = load_model("ensemble").fold_batch(records, FoldOptions(threads=threads))
    return [
        Example(bases, fold.partners) if isinstance(fold, Structure) else example
        for example, bases, fold in zip(examples, orders, folds, strict=True)
    ]
