"""Small genomes with structure at known places, and readers of a scan's files."""

import csv
import struct
import zlib

import numpy as np
import pyBigWig

from rfold_fast.scanning.plan import chunk_size
from rfold_fast.scanning.settings import Settings

CHUNK = chunk_size(Settings(accessibility=6))
"""That of the `planted` scan."""

_COMPLEMENT = str.maketrans("ACGTN", "TGCAN")


def random_bases(length, seed, gc=0.5):
    shares = [(1 - gc) / 2, gc / 2, gc / 2, (1 - gc) / 2]
    return "".join(np.random.default_rng(seed).choice(list("ACGT"), length, p=shares))


def reverse_complement(sequence):
    return sequence.translate(_COMPLEMENT)[::-1]


def hairpin(seed, stem=28):
    """With five G·U pairs, whose reflections cannot pair: it is stronger as it is written."""
    side = list(random_bases(stem, seed))
    other = [base.translate(_COMPLEMENT) for base in side]
    for position in (4, 9, 14, 19, 24):
        side[position], other[position] = "G", "T"
    return "".join(side) + "GAAA" + "".join(other)[::-1]


def plant(sequence, start, insert):
    return sequence[:start] + insert + sequence[start + len(insert) :]


def fasta(contigs, width=60, end="\n"):
    return "".join(
        f">{name} a description{end}"
        + "".join(sequence[at : at + width] + end for at in range(0, len(sequence), width))
        for name, sequence in contigs.items()
    )


def write_fasta(path, contigs, **layout):
    path.write_bytes(fasta(contigs, **layout).encode())
    return path


def write_bgzip(path, data, block=5000):
    """With the `.gzi` index of `bgzip -i`."""
    packed, offsets = b"", []
    for at in [*range(0, len(data), block), len(data)]:
        piece = data[at : at + block]
        offsets += [len(packed), at] * (0 < at < len(data))
        body = zlib.compress(piece)[2:-4]
        packed += b"\x1f\x8b\x08\x04" + struct.pack(
            "<IBBH2sHH", 0, 0, 255, 6, b"BC", 2, len(body) + 25
        )
        packed += body + struct.pack("<II", zlib.crc32(piece), len(piece))
    path.write_bytes(packed)
    index = struct.pack(f"<{len(offsets) + 1}Q", len(offsets) // 2, *offsets)
    path.with_name(path.name + ".gzi").write_bytes(index)
    return path


def write_fai(path, contigs, width=60, end="\n"):
    """The index of `samtools faidx` for what `fasta` gives."""
    text = fasta(contigs, width, end)
    headers = {name: f">{name} a description{end}" for name in contigs}
    path.with_name(path.name + ".fai").write_text(
        "".join(
            f"{name}\t{len(contigs[name])}\t{text.index(header) + len(header)}"
            f"\t{width}\t{width + len(end)}\n"
            for name, header in headers.items()
        )
    )


def track(folder, name, contig):
    """A value or NaN for each base, by a reader that shares no code with the writer."""
    with pyBigWig.open(str(folder / f"{name}.bw")) as file:
        return np.array(file.values(contig, 0, file.chroms(contig)), np.float32)


def table(path):
    with path.open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return [{key: _number(cell) for key, cell in row.items()} for row in rows]


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }


def _number(cell):
    for kind in (int, float):
        try:
            return kind(cell)
        except ValueError:
            pass
    return cell
