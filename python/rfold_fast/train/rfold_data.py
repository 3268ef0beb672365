"""Which examples a training step of the U-Net sees."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rfold_fast.alphabet import encode
from rfold_fast.models.rfold.dataset import Example
from rfold_fast.models.rfold.network import padded_size
from rfold_fast.structure import Structure

_BATCH_CELLS = 1 << 16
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


def short_first_batches(
    lengths: NDArray[np.int64], epoch: int, random: np.random.Generator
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
        if (len(filling[size]) + 1) * size * size > _BATCH_CELLS:
            batches.append(filling.pop(size))
    return batches + list(filling.values())


def mutate(example: Example, random: np.random.Generator) -> Example:
    """An invented relative with the same structure, so that sequences are harder to memorise."""
    bases, partners = example.bases.copy(), example.partners
    hit = random.random(len(bases)) < random.uniform(0, _MOST_MUTATIONS)
    loops = np.flatnonzero(hit & (partners < 0))
    bases[loops] = random.choice(len(_UNPAIRED_SHARES), len(loops), p=_UNPAIRED_SHARES)
    opens = np.flatnonzero(hit & (partners > np.arange(len(bases))))
    bases[opens], bases[partners[opens]] = random.choice(_PAIRS, len(opens), p=_PAIR_SHARES).T
    return Example(bases, partners)
