"""How often pairs of each predicted probability are in the reference, and F1 by confidence.

Usage: python benches/calibration.py REFERENCE...
"""

import sys

import numpy as np

from rfold_fast import fold_many, read_structures
from rfold_fast.evaluation import score

PAIR_BINS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 1.01)
CONFIDENCE_BINS = (0, 0.6, 0.7, 0.8, 0.9, 1.01)


def report(title, bins, predicted, observed):
    print(f"{title}\tcount\tmean\tobserved")
    which = np.digitize(predicted, bins)
    for index in np.unique(which):
        chosen = which == index
        row = (f"{np.mean(values[chosen]):.2f}" for values in (predicted, observed))
        print(f"from {bins[index - 1]}", chosen.sum(), *row, sep="\t")


def main(*paths):
    for path in paths:
        references = list(read_structures(path))
        pairs, wholes = [], []
        for found, known in zip(fold_many(references, probabilities=True), references, strict=True):
            i, j = np.nonzero(np.triu(found.probabilities) >= PAIR_BINS[0])
            pairs.append([found.probabilities[i, j], known.partners[i] == j])
            wholes.append([found.confidence, score(found, known).f1])
        print(path)
        report("probability", PAIR_BINS, *np.concatenate(pairs, axis=1))
        report("confidence, F1", CONFIDENCE_BINS, *np.transpose(wholes))


if __name__ == "__main__":
    main(*sys.argv[1:])
