"""Genome files, their indexes, and regions."""

import gzip
import hashlib
import os
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rfold_fast
from rfold_fast import InputError
from rfold_fast.alphabet import encode
from rfold_fast.io import text
from rfold_fast.scanning import write_scan
from rfold_fast.scanning.genome import Genome
from rfold_fast.scanning.regions import by_contig, parse_region, read_bed
from tests.scanning.genomes import (
    CHUNK,
    contents,
    fasta,
    random_bases,
    table,
    track,
    write_bgzip,
    write_fai,
    write_fasta,
)

CONTIGS = {"b": random_bases(12_345, 1) + "NNNRY", "a": random_bases(77, 2), "c": "ACGT"}
CLEAN = fasta(CONTIGS)
STRETCHES = [("b", 0, 70), ("b", 59, 11_000), ("b", 12_000, 12_350), ("c", 1, 4)]


def assert_reads(genome):
    assert genome.lengths == {name: len(bases) for name, bases in CONTIGS.items()}
    expected = [encode(CONTIGS[name][start:end]).tobytes() for name, start, end in STRETCHES]
    assert list(genome.read(STRETCHES)) == expected


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.lower().replace("t", "u").rstrip().encode(),
        fasta(CONTIGS, 10**9).encode(),
        fasta(CONTIGS, 61, "\r\n").encode("utf-8-sig"),
        fasta(CONTIGS, 80, "\r").encode(),
        ("\n; from > somewhere\n" + fasta(CONTIGS, 10, " \n\n").replace(">", "> ")).encode(),
        CLEAN.replace("\n>", ">").replace("description", "a > b; c #1").encode(),
        gzip.compress(CLEAN.encode()),
        "".join(f"LOCUS       {k}\nORIGIN\n  1 {v}\n//\n" for k, v in CONTIGS.items()).encode(),
    ],
    ids="plain masked unwrapped windows mac spaced joined gzip genbank".split(),  # noqa: SIM905
)
def test_every_form_is_the_same_genome(tmp_path, data):
    (tmp_path / "genome").write_bytes(data)
    genome = Genome(tmp_path / "genome")
    assert_reads(genome)
    plain = fasta(CONTIGS, 10**9).replace(" a description", "").replace("RY", "NN")
    assert genome.checksum == hashlib.sha256(plain.encode()).hexdigest()


@given(st.integers(4, 200), st.integers(1, 90), st.sampled_from(["\n", "\r\n"]))
def test_blocks_may_end_anywhere(tmp_path, monkeypatch, block, width, end):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    assert_reads(Genome(write_fasta(tmp_path / "a.fa", CONTIGS, width=width, end=end)))


def test_a_pipe_can_be_read_twice(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[CLEAN]).start()
    assert_reads(Genome(pipe))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b">a x\nACGT\n>b\nAC\n>a y\nACGT\n", "two contigs are named 'a'"),
        (b">a\n>b\n", "no sequences"),
        (b">a\nACGT\nAC-T\n", "contig 'a': '-' at position 7"),
        (b">a\nAC#GT\n", "'#' at position 3"),
        (b">a\n1 AC1GT\n", "'1' at position 3"),
        (b">p\nMKVLE\n", "'L' at position 4"),
        (b"", "no sequences"),
        (b"#gff\nchr1\tgene\n", "not FASTA"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (gzip.compress(CLEAN.encode())[:-50], "cut short"),
    ],
    ids=range(10),
)
def test_a_bad_genome_is_refused_before_any_work(tmp_path, data, message):
    (tmp_path / "a.fa").write_bytes(data)
    with pytest.raises(InputError, match=message):
        write_scan(tmp_path / "a.fa", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_empty_contigs_are_passed_over_with_a_notice(tmp_path, caplog):
    (tmp_path / "a.fa").write_text(f">first\n\n{CLEAN}>last")
    assert_reads(Genome(tmp_path / "a.fa"))
    assert "no sequence: 'first', 'last'" in caplog.text


def test_a_genome_that_changes_is_refused(tmp_path):
    stretches = rfold_fast.scan(write_fasta(tmp_path / "a.fa", CONTIGS))
    write_fasta(tmp_path / "a.fa", {"b": "ACGT"})
    with pytest.raises(InputError, match="changed"):
        list(stretches)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("bgzip", [False, True])
def test_an_index_spares_reading_the_rest(tmp_path, bgzip, end):
    # Reading all of it would fail at the dashes.
    data = fasta(CONTIGS | {"a": "-" * 77}, end=end).encode()
    path = tmp_path / "a.fa"
    write_bgzip(path, data) if bgzip else path.write_bytes(data)
    write_fai(path, CONTIGS, end=end)
    assert_reads(Genome(path, [parse_region("b"), parse_region("c:2-3")]))


@pytest.mark.parametrize(
    "indexed",
    [
        {"contigs": CONTIGS, "width": 70},
        {"contigs": CONTIGS | {"b": CONTIGS["b"][:-3]}},
        {"contigs": {"c": "ACGT"} | CONTIGS},
        {"contigs": {"c": "ACGT"}},
    ],
)
def test_an_outdated_index_is_passed_over(tmp_path, indexed):
    path = write_fasta(tmp_path / "a.fa", CONTIGS)
    write_fai(path, **indexed)
    assert_reads(Genome(path, [parse_region("b")]))


@pytest.mark.parametrize(
    ("typed", "interval"),
    [("b", (0, 9000)), ("b:1,001-2,000", (1000, 2000)), (" b:7..7 ", (6, 7)), ("b:5", (4, 9000))],
)
def test_typed_regions_count_from_one(typed, interval):
    assert parse_region(typed).resolve({"b": 9000}) == ("b", interval)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("chrb:1-5", "no contig 'chrb'"),
        ("a:1-78", "out of range: a has 77 bases"),
        ("a:0-5", "count from 1"),
        ("a:9-5", "empty"),
        ("a:x-y", "no contig"),
    ],
)
def test_a_bad_region_is_refused_at_once(tmp_path, typed, message):
    with pytest.raises(InputError, match=message):
        rfold_fast.scan(write_fasta(tmp_path / "a.fa", CONTIGS), region=typed)


def test_bed_regions_are_sorted_and_merged(tmp_path):
    bed = tmp_path / "a.bed"
    bed.write_text("track name=x\n#a\t0\t9\na\t50\t60\tgene\t0\t-\r\nb 5 9\n\na\t10\t55\n")
    assert by_contig(read_bed(bed), {"b": 9, "a": 60}) == {"b": [(5, 9)], "a": [(10, 60)]}
    bed.write_text("a\t1\t5\na\t1\n")
    with pytest.raises(InputError, match="line 2"):
        read_bed(bed)


def test_regions_give_the_values_and_hits_of_the_whole_scan(planted, tmp_path):
    regions = [("chr2", 3390, 3395), ("chr2", 5001, 5500), ("chr2", CHUNK + 3, CHUNK + 777)]
    regions += [("chr2", 2 * CHUNK - 400, 2 * CHUNK), ("short", 0, 75)]
    bed = tmp_path / "regions.bed"
    bed.write_text("".join(f"{contig}\t{start}\t{end}\n" for contig, start, end in regions))
    home = tmp_path / "read-only"
    home.mkdir()
    genome = write_fasta(home / "genome.fa", planted.contigs)
    write_scan(genome, tmp_path / "streamed", regions=bed, **planted.options)
    write_fai(genome, planted.contigs)
    home.chmod(0o555)
    write_scan(genome, tmp_path / "indexed", regions=bed, **planted.options)
    assert len(list(home.iterdir())) == 2
    assert contents(tmp_path / "indexed") == contents(tmp_path / "streamed")

    for contig, bases in planted.contigs.items():
        inside = np.zeros(len(bases), bool)
        for _, start, end in (region for region in regions if region[0] == contig):
            inside[start:end] = True
        for name in ("paired.plus", "accessibility.minus", "zscore.plus", "zscore.minus"):
            part, whole = (track(at, name, contig) for at in (tmp_path / "indexed", planted.folder))
            np.testing.assert_array_equal(part[inside], whole[inside])
            spill = 18 * len(regions) if name.startswith("zscore") else 0
            assert np.isfinite(part[~inside]).sum() <= spill

    def unnamed(hits):
        return [hit | {"name": ""} for hit in hits]

    touching = [
        hit
        for hit in table(planted.folder / "hits.tsv")
        if any(c == hit["contig"] and s < hit["end"] and hit["start"] < e for c, s, e in regions)
    ]
    assert len(touching) >= 4
    assert unnamed(table(tmp_path / "indexed" / "hits.tsv")) == unnamed(touching)
