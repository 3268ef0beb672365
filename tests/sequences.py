"""Sequences for tests and benchmarks."""

import numpy as np

YEAST_TRNA_PHE = "GCGGAUUUAGCUCAGUUGGGAGAGCGCCAGACUGAAGAUCUGGAGGUCCUGUGUUCGAUCCACAGAAUUCGCACCA"
CLOVERLEAF = "(((((((..((((........)))).(((((.......))))).....(((((.......))))))))))))...."


def random_rna(length, seed):
    letters = np.frombuffer(b"ACGU", dtype=np.uint8)
    return np.random.default_rng(seed).choice(letters, length).tobytes().decode()


def reverse_complement(sequence):
    return sequence[::-1].translate(str.maketrans("ACGU", "UGCA"))
