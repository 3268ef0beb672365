"""The figures of docs/scanning.md: calibration, false discoveries, and how RNA genes stand out.

    python benches/scan_accuracy.py GENOME.fna.gz RNA_GENES.bed

The genome has one contig. The genes' names start with their kind, as in `tRNA:ileV`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

import rfold_fast
from rfold_fast import _scan
from rfold_fast.alphabet import encode
from rfold_fast.scanning.settings import Settings

WINDOW, STEP = Settings.window, Settings.step
CUTOFFS = np.arange(-4, -9, -0.5)
RANDOM_BASES = 500_000


def scan_codes(codes):
    """For each strand, the z-score of every window on the grid and whether it can be a hit."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(b">a\n" + codes.tobytes().translate(b"ACGTN".ljust(256)))
        file.flush()
        stretches = list(rfold_fast.scan(file.name))
    count = (len(codes) - WINDOW) // STEP + 1
    return {
        strand: (
            np.concatenate([each.zscores for each in stretches if each.strand == strand])[:count],
            ~np.concatenate([each.repeats for each in stretches if each.strand == strand])[:count],
        )
        for strand in "+-"
    }


def count_hits(scores, cutoff):
    stable = [np.flatnonzero((z <= cutoff) & allowed) for z, allowed in scores.values()]
    return sum((np.diff(at, prepend=-WINDOW) * STEP >= WINDOW).sum() for at in stable)


def report_calibration():
    print("GC\tmean\tsd\thits per Mb of both strands")
    for gc in (0.1, 0.25, 0.4, 0.5, 0.6, 0.75):
        shares = np.array([1 - gc, gc, gc, 1 - gc]) / 2
        codes = np.random.default_rng(0).choice(4, RANDOM_BASES, p=shares).astype(np.uint8)
        scores = scan_codes(codes)
        z = np.concatenate([z for z, _ in scores.values()])
        rate = count_hits(scores, Settings.cutoff) / RANDOM_BASES * 1e6
        print(f"{gc:.0%}\t{np.nanmean(z):.3f}\t{np.nanstd(z):.3f}\t{rate:.0f}", flush=True)


def report_false_discoveries(codes, real):
    """The null keeps local composition: each window's length of genome is shuffled by itself."""
    blocks = np.split(codes, range(WINDOW, len(codes), WINDOW))
    null = scan_codes(np.hstack([_scan.shuffles(b, 1, seed)[0] for seed, b in enumerate(blocks)]))
    z = np.concatenate([z for z, _ in null.values()])
    print(f"shuffled genome: mean {np.nanmean(z):.3f}, sd {np.nanstd(z):.3f}")
    print("cutoff\thits\tshuffled\tFDR")
    for cutoff in CUTOFFS:
        found, false = count_hits(real, cutoff), count_hits(null, cutoff)
        print(f"{cutoff}\t{found}\t{false}\t{false / max(found, 1):.1%}", flush=True)


def report_genes(bed, real):
    """A gene's score is that of the window at its centre, on its strand, against all windows."""
    everywhere = np.concatenate([z for z, _ in real.values()])
    print("genes\tcount\tAUC\tcentre is a hit")
    rows = [line.split() for line in Path(bed).read_text().splitlines()]
    for kinds in (("tRNA", "ncRNA"), ("tRNA",), ("ncRNA",)):
        genes = np.array(
            [
                real[strand][0][round((int(start) + int(end) - WINDOW) / 2 / STEP)]
                for _, start, end, name, _, strand in rows
                if name.split(":")[0] in kinds
            ]
        )
        wins = mannwhitneyu(everywhere, genes, nan_policy="omit").statistic
        auc = wins / len(genes) / np.isfinite(everywhere).sum()
        print("+".join(kinds), len(genes), f"{auc:.3f}", (genes <= Settings.cutoff).sum(), sep="\t")


if __name__ == "__main__":
    (record,) = rfold_fast.read_sequences(sys.argv[1])
    genome = encode(record.sequence)
    scanned = scan_codes(genome)
    report_false_discoveries(genome, scanned)
    report_genes(sys.argv[2], scanned)
    report_calibration()
