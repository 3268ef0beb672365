"""The files of a scan, read back and compared with plain folds of whole contigs."""

import hashlib
import json

import numpy as np
import pytest

import rfold_fast
from rfold_fast.alphabet import encode
from rfold_fast.scanning import write_scan
from rfold_fast.scanning.plan import CHUNK
from rfold_fast.weights import shipped_path
from tests.scanning.genomes import (
    fasta,
    hairpin,
    plant,
    random_bases,
    reverse_complement,
    table,
    track,
    write_fasta,
)

STRANDS = pytest.mark.parametrize(("strand", "word"), [("+", "plus"), ("-", "minus")])


def as_read(sequence, strand):
    return sequence if strand == "+" else reverse_complement(sequence)


def on_axis(values, strand):
    return values if strand == "+" else values[::-1]


def test_each_hairpin_is_one_hit_that_holds_its_outer_pairs(planted):
    hits = table(planted.folder / "hits.tsv")
    for contig, start, end, strand in planted.hairpins:
        around = [
            hit
            for hit in hits
            if hit["contig"] == contig and hit["start"] < end and start < hit["end"]
        ]
        (hit,) = [hit for hit in around if hit["strand"] == strand]
        assert hit["start"] <= start < end <= hit["end"]
        assert all(each["mirrored"] == (each is not hit) for each in around)
        pairs = rfold_fast.Structure(hit["sequence"], hit["structure"]).pairs
        first = start - hit["start"] if strand == "+" else hit["end"] - end
        assert {(first + k, first + 59 - k) for k in range(2, 26)} <= set(pairs)
    assert sum(hit["mirrored"] for hit in hits) >= 3


def test_hits_are_the_merged_windows_below_the_cutoff(planted):
    cutoff = json.loads((planted.folder / "run.json").read_text())["settings"]["cutoff"]
    expected = []
    windows = table(planted.folder / "windows.tsv")
    for row in sorted(windows, key=lambda row: (row["contig"], row["strand"], row["start"])):
        if row["zscore"] > cutoff or row["repeat"]:
            continue
        key = [row["contig"], row["strand"]]
        if expected and expected[-1][:2] == key and row["start"] < expected[-1][3]:
            expected[-1][3:] = row["end"], min(row["zscore"], expected[-1][4])
        else:
            expected.append([*key, row["start"], row["end"], row["zscore"]])
    hits = table(planted.folder / "hits.tsv")
    columns = ("contig", "strand", "start", "end", "zscore")
    assert sorted([hit[name] for name in columns] for hit in hits) == expected
    for hit in hits:
        bases = planted.contigs[hit["contig"]][hit["start"] : hit["end"]]
        assert hit["sequence"] == as_read(bases, hit["strand"]).replace("T", "U")


def test_the_bed_file_is_sorted_and_agrees_with_the_table(planted):
    rows = [line.split("\t") for line in (planted.folder / "hits.bed").read_text().splitlines()]
    hits = table(planted.folder / "hits.tsv")
    for row, hit in zip(rows, hits, strict=True):
        names = ("contig", "start", "end", "name", "strand", "best_start", "best_end")
        assert row[:4] + row[5:8] == [str(hit[name]) for name in names]
        assert 0 <= int(row[4]) <= 1000
        assert row[3].endswith("_mirrored") == hit["mirrored"]
    order = [(list(planted.contigs).index(row[0]), int(row[1])) for row in rows]
    assert order == sorted(order)


@STRANDS
@pytest.mark.parametrize("contig", ["chr2", "gap", "short", "tiny"])
def test_tracks_match_an_unchunked_fold(planted, contig, strand, word):
    sequence = as_read(planted.contigs[contig], strand)
    whole = rfold_fast.load_model().profile(encode(sequence), 150, accessibility=6)
    known = np.array([base != "N" for base in sequence])
    for name, expected in (("paired", whole.paired), ("accessibility", whole.accessibility)):
        values = on_axis(track(planted.folder, f"{name}.{word}", contig), strand)
        np.testing.assert_allclose(values, np.where(known, expected, np.nan), atol=0.002)
        assert not (values > 1).any()


def test_chunk_borders_do_not_show_in_a_real_genome(public_data, tmp_path):
    (record,) = rfold_fast.read_sequences(public_data / "genomes" / "ecoli_k12.fna.gz")
    sequence = record.sequence[4_010_000:4_110_000]  # with an rRNA operon
    stretches = rfold_fast.scan(write_fasta(tmp_path / "a.fa", {"a": sequence}), strand="+")
    whole = rfold_fast.load_model().profile(encode(sequence), 150)
    paired = np.concatenate([stretch.paired for stretch in stretches])
    np.testing.assert_allclose(paired, whole.paired, atol=0.002)


@STRANDS
def test_windows_have_their_own_log_z_and_the_bin_at_their_centre(planted, strand, word):
    rows = [row for row in table(planted.folder / "windows.tsv") if row["strand"] == strand]
    for contig, sequence in planted.contigs.items():
        own = [row for row in rows if row["contig"] == contig]
        size = min(120, len(sequence))
        starts = sorted({*range(0, len(sequence) - size, 10), len(sequence) - size})
        starts = [start for start in starts if "N" not in sequence[start : start + size]]
        assert [(row["start"], row["end"]) for row in own] == [(at, at + size) for at in starts]

        read_starts = (
            starts if strand == "+" else [len(sequence) - size - at for at in starts[::-1]]
        )
        codes = encode(as_read(sequence, strand))
        log_z = rfold_fast.load_model().profile(codes, 150, read_starts, size).window_log_z
        np.testing.assert_allclose([row["log_z"] for row in own], on_axis(log_z, strand), atol=2e-3)

        expected, width = np.full(len(sequence), np.nan, np.float32), min(10, size)
        for row in own:
            if row["start"] % 10 == 0:
                expected[row["start"] + (size - width) // 2 :][:width] = row["zscore"]
        np.testing.assert_allclose(track(planted.folder, f"zscore.{word}", contig), expected, 1e-6)


@pytest.mark.parametrize("name", ["zscore.minus", "paired.plus", "accessibility.minus"])
def test_bedgraph_holds_what_the_bigwig_does(planted, name):
    found = {contig: np.full(len(bases), np.nan) for contig, bases in planted.contigs.items()}
    for line in (planted.folder / f"{name}.bedgraph").read_text().splitlines():
        contig, start, end, value = line.split("\t")
        found[contig][int(start) : int(end)] = float(value)
    for contig, values in found.items():
        np.testing.assert_allclose(values, track(planted.folder, name, contig), rtol=1e-3)


@STRANDS
def test_arcs_are_the_confident_pairs_counted_from_one(planted, strand, word):
    lines = (planted.folder / f"pairs.{word}.bp").read_text().splitlines()
    assert [line.split("\t")[0] for line in lines[:3]] == ["color:"] * 3
    drawn = {}
    for contig, *numbers in map(str.split, lines[3:]):
        a, b, c, d, color = map(int, numbers)
        assert b - a == d - c >= 0
        if contig == "chr2":
            drawn |= {(a + k - 1, d - k - 1): color for k in range(b - a + 1)}
    codes = encode(as_read(planted.contigs["chr2"], strand))
    pairs = rfold_fast.load_model().profile(codes, 150, least_probability=0.4).pairs.tolist()
    last = len(codes) - 1
    expected = {((i, j) if strand == "+" else (last - j, last - i)): p for i, j, p in pairs}
    assert {pair for pair, p in expected.items() if p > 0.502} <= drawn.keys()
    bounds = [0.5, 0.7, 0.9, 1]
    for pair, color in drawn.items():
        assert bounds[color] - 0.002 <= expected[pair] <= bounds[color + 1] + 0.002


def test_run_json_names_the_settings_the_input_and_the_weights(planted):
    run = json.loads((planted.folder / "run.json").read_text())
    unwrapped = fasta(planted.contigs, width=10**9).replace(" a description", "")
    assert run["input"]["sha256"] == hashlib.sha256(unwrapped.encode()).hexdigest()
    weights = shipped_path("ensemble").read_bytes()
    assert run["weights"]["scan"] == hashlib.sha256(weights).hexdigest()
    assert (run["version"], run["settings"]["span"]) == (rfold_fast.__version__, 150)
    assert {path.name for path in planted.folder.iterdir()} == {*run["files"], "run.json"}


def test_the_stream_holds_what_the_files_do(planted):
    stretches = list(rfold_fast.scan(planted.genome, strand="-", accessibility=6))
    paired = np.concatenate([each.paired for each in stretches if each.contig == "chr2"])
    np.testing.assert_array_equal(paired, track(planted.folder, "paired.minus", "chr2"))
    hits = [hit for hit in table(planted.folder / "hits.tsv") if hit["strand"] == "-"]
    assert [
        (hit.contig, hit.start, hit.end, hit.zscore, hit.structure.dot_bracket)
        for stretch in stretches
        for hit in stretch.hits
    ] == [(h["contig"], h["start"], h["end"], h["zscore"], h["structure"]) for h in hits]


@pytest.mark.parametrize(("window", "step", "span"), [(61, 7, 40), (200, 200, 150), (80, 1, 250)])
def test_other_shapes_keep_their_grid_across_chunks(tmp_path, window, step, span):
    length = CHUNK + 1003
    genome = write_fasta(tmp_path / "a.fa", {"a": random_bases(length, 6)})
    write_scan(genome, tmp_path / "out", window=window, step=step, span=span, strand="-")
    values = track(tmp_path / "out", "zscore.minus", "a")
    first, count = (window - step) // 2, (length - window) // step + 1
    assert np.flatnonzero(~np.isnan(values)).tolist() == [*range(first, first + count * step)]
    assert not (tmp_path / "out" / "zscore.plus.bw").exists()


def test_odd_names_stay_text(tmp_path):
    names = ["=1+1", "100%d", "é|x:1-2"]
    genome = write_fasta(tmp_path / "a.fa", dict.fromkeys(names, hairpin(1)))
    write_scan(genome, tmp_path / "out", strand="+", bedgraph=True, windows=True)
    for name in ("hits.tsv", "windows.tsv"):
        assert [row["contig"] for row in table(tmp_path / "out" / name)] == ["'=1+1", *names[1:]]
    for name in ("hits.bed", "zscore.plus.bedgraph"):
        lines = (tmp_path / "out" / name).read_text("utf-8").splitlines()
        assert [line.split("\t")[0] for line in lines] == names
    (stretch,) = rfold_fast.scan(genome, strand="+", region=names[2])
    assert (stretch.contig, stretch.end) == (names[2], 60)


def test_a_network_refolds_the_same_hits(tmp_path):
    torch = pytest.importorskip("torch")
    from tests.models.rfold.reference import seeded_release

    torch.save(seeded_release(4), model := tmp_path / "network.pth")
    genome = write_fasta(tmp_path / "a.fa", {"a": plant(random_bases(400, 7), 150, hairpin(7))})
    plain, refolded = (
        [hit for each in rfold_fast.scan(genome, model=name, strand="+") for hit in each.hits]
        for name in ("ensemble", model)
    )
    assert [hit[:-1] for hit in refolded] == [hit[:-1] for hit in plain] != []
    assert refolded[0].structure == rfold_fast.fold(plain[0].structure.sequence, model)
    assert refolded[0].structure != plain[0].structure


def test_a_genome_of_n_has_empty_tracks(tmp_path):
    run = write_scan(write_fasta(tmp_path / "a.fa", {"a": "N" * 500}), tmp_path / "out", pairs=True)
    assert run["hits"] == 0
    assert np.isnan(track(tmp_path / "out", "paired.plus", "a")).all()
