from pathlib import Path
from typing import NamedTuple

import pytest

from rfold_fast.scanning import write_scan
from tests.scanning.genomes import (
    CHUNK,
    hairpin,
    plant,
    random_bases,
    reverse_complement,
    write_fasta,
)

EVERYTHING = {"accessibility": 6, "pairs": True, "bedgraph": True, "windows": True}


class Planted(NamedTuple):
    genome: Path
    contigs: dict
    hairpins: list
    """(contig, start, end, strand)"""
    folder: Path
    """Its scan on one thread, with every output."""
    options: dict


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """Hairpins at contig ends, across chunk borders and beside gaps. The names are out of order."""
    length = 3 * CHUNK + 4327
    contigs = {
        "chr2": plant(random_bases(length, 1), 7000, "N" * 500),
        "chr10": random_bases(2003, 2),
        "gap": random_bases(300, 3) + "N" * (2 * CHUNK + 3000) + random_bases(300, 4),
        "short": random_bases(75, 5),
        "tiny": "ACG",
        "one": "G",
    }
    places = [
        ("chr2", 0, "+"),
        ("chr2", 3333, "-"),
        ("chr2", 7510, "+"),
        ("chr2", CHUNK - 30, "+"),
        ("chr2", 2 * CHUNK - 12, "-"),
        ("chr2", 3 * CHUNK + 25, "+"),
        ("chr2", length - 60, "-"),
        ("chr10", 0, "-"),
        ("chr10", 2003 - 60, "+"),
        ("short", 8, "+"),
    ]
    for seed, (contig, start, strand) in enumerate(places):
        insert = hairpin(seed) if strand == "+" else reverse_complement(hairpin(seed))
        contigs[contig] = plant(contigs[contig], start, insert)
    home = tmp_path_factory.mktemp("planted")
    genome = write_fasta(home / "genome.fa", contigs)
    write_scan(genome, home / "scan", threads=1, **EVERYTHING)
    hairpins = [(contig, start, start + 60, strand) for contig, start, strand in places]
    return Planted(genome, contigs, hairpins, home / "scan", EVERYTHING)
