"""A scan on CUDA against the same scan on the CPU."""

import numpy as np
import pytest

import rfold_fast
from rfold_fast import scanning
from tests.sequences import random_rna, reverse_complement

HAIRPIN = random_rna(26, 0) + "GAAA" + reverse_complement(random_rna(26, 0))
# Tracks are rounded to three decimals, so a tiny difference can show as one step of that.
ONE_STEP = 1.1e-3


def assert_scans_agree(genome, **options):
    model = rfold_fast.load_model(device="cuda")
    before = model._engine.device_charts()
    found, expected = (
        list(rfold_fast.scan(genome, device=on, **options)) for on in ("cuda", "cpu")
    )
    assert any(stretch.hits for stretch in expected)
    assert model._engine.device_charts() >= before + len(expected)
    for ours, theirs in zip(found, expected, strict=True):
        for track in ("paired", "accessibility", "log_z", "zscores"):
            np.testing.assert_allclose(getattr(ours, track), getattr(theirs, track), atol=ONE_STEP)
        assert len(set(map(tuple, ours.pairs)) ^ set(map(tuple, theirs.pairs))) <= 2
        assert [hit[:4] for hit in ours.hits] == [hit[:4] for hit in theirs.hits]
        assert [hit.structure.pairs for hit in ours.hits] == [
            hit.structure.pairs for hit in theirs.hits
        ]


def test_a_small_scan(card, tmp_path):
    genome = tmp_path / "genome.fa"
    genome.write_text(f">a\nAAUCA{HAIRPIN}ACAAU\n>b\n{random_rna(30, 2)}\n")
    assert_scans_agree(genome, span=60, window=60, cutoff=-2, pairs=True)


def test_a_written_scan_names_the_device(card, tmp_path):
    pytest.importorskip("isal")  # A GPU machine may have only what folding needs.
    genome = tmp_path / "genome.fa"
    genome.write_text(f">a\n{random_rna(30, 2)}\n")
    run = scanning.write_scan(genome, tmp_path / "scan", strand="+", device="cuda")
    assert run["instruction_sets"] == ["cuda"]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("length", "options"),
    [(200_000, {"pairs": True}), (20_000, {"accessibility": 6}), (200, {"shuffles": 10})],
)
def test_a_genome(gpu, tmp_path, length, options):
    genome = tmp_path / "genome.fa"
    genome.write_text(f">a\n{random_rna(300, 1)}{HAIRPIN}{random_rna(length, 2)}{'N' * 50}ACGU\n")
    assert_scans_agree(genome, **options)
