"""Well-known proteins, made-up training chains, and PSSMs as PSI-BLAST prints them."""

import numpy as np

from rfold_fast.cysteine.chains import AMINO_ACIDS

BPTI = "RPDFCLEPPYTGPCKARIIRYFYNAKAGLCQTFVYGGCRAKRNNFKSAEDCMRTCGGA"
ZINC_FINGERS = (
    "MERPYACPVESCDRRFSRSDELTRHIRIHTGQKPFQCRICMRNFSRSDHLTTHIRTHTGEKPFACDICGRKFARSDERKRHTKIHLRQKD"
)
FERREDOXIN = "AYVINDSCIACGACKPECPVNIIQGSIYAIDADSCIDCGSCASVCPVGAPNPED"


def made_up_chain(random, bonded):
    """Four cysteines among small polar residues if bonded, and among charged ones if not."""
    letters = random.choice(list(("GSTNY" if bonded else "KELRA") * 2 + "DVPIF"), size=40)
    letters[random.choice(40, size=4, replace=False)] = "C"
    return "".join(letters)


def write_table(path, chains=48, labels_mean_nothing=False):
    random = np.random.default_rng(0)
    rows = ["id\tfold\tsequence\tbonds"]
    for index in range(chains):
        sequence = made_up_chain(random, index % 2 and not labels_mean_nothing)
        ends = [place + 1 for place, letter in enumerate(sequence) if letter == "C"]
        bonds = "{}-{},{}-{}".format(*ends) if index % 2 else ""
        rows.append(f"chain{index}\t{index // 2 % 2}\t{sequence}\t{bonds}")
    path.write_text("\n".join(rows) + "\n")
    return path


def profile_of(sequence):
    return np.array([[9 if a == b else -2 for b in AMINO_ACIDS] for a in sequence])


def pssm_text(sequence, scores, width=4, columns=AMINO_ACIDS):
    order = [AMINO_ACIDS.index(letter) for letter in columns]
    rows = [
        f"{place:5} {letter}  "
        + "".join(f"{score:{width}}" for score in row[order])
        + "   5" * 20
        + "  0.65 0.16"
        for place, (letter, row) in enumerate(zip(sequence, scores, strict=True), 1)
    ]
    head = [
        "",
        "Last position-specific scoring matrix computed",
        " " * 12 + "   ".join(columns * 2),
    ]
    tail = ["", "                      K         Lambda", "PSI Gapped           0.0500     0.2670"]
    return "\n".join(head + rows + tail) + "\n"
