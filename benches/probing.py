"""How much simulated reactivities raise F1, beside ViennaRNA with Deigan's pseudo-energies.

Usage: python benches/probing.py REFERENCE
"""

import sys

import numpy as np
import RNA

from rfold_fast import Record, Structure, fold_many, read_structures
from rfold_fast.evaluation import evaluate

MEAN_REACTIVITY = {"stacked": 0.1, "helix end": 0.25, "unpaired": 0.7}
MISLEADING, MISSING = 0.1, 0.1


def simulate(structure, random):
    """Exponential reactivities by state; a tenth of the bases take another base's state."""
    partners = structure.partners
    around = np.pad(partners, 1, constant_values=-9)
    stacked = (around[:-2] == partners + 1) & (around[2:] == partners - 1)
    means = np.select(
        [partners < 0, stacked],
        [MEAN_REACTIVITY["unpaired"], MEAN_REACTIVITY["stacked"]],
        MEAN_REACTIVITY["helix end"],
    )
    means = np.where(random.random(len(means)) < MISLEADING, random.permutation(means), means)
    return np.where(random.random(len(means)) < MISSING, np.nan, random.exponential(means))


def vienna(sequence, reactivities=None):
    compound = RNA.fold_compound(sequence)
    if reactivities is not None:
        compound.sc_add_SHAPE_deigan([-999, *np.nan_to_num(reactivities, nan=-999)], 1.8, -0.6)
    return Structure(sequence, compound.mfe()[0])


def main(path):
    references = list(read_structures(path))
    random = np.random.default_rng(0)
    shape = [simulate(reference, random) for reference in references]
    dms = [
        np.where(np.isin(list(reference.sequence), ["A", "C"]), values, np.nan)
        for reference, values in zip(references, shape, strict=True)
    ]
    print("data\tensemble\tViennaRNA")
    for probe, data in {None: [None] * len(shape), "shape": shape, "dms": dms}.items():
        cases = list(zip((reference.sequence for reference in references), data, strict=True))
        ours = fold_many(Record("", bases, **{probe or "shape": values}) for bases, values in cases)
        theirs = (vienna(*case) for case in cases)
        scores = [f"{evaluate(found, references).f1:.3f}" for found in (ours, theirs)]
        print(probe or "none", *scores, sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
