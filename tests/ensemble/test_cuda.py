"""The CUDA kernels against the CPU's references: under host emulation, and on a real device."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rfold_fast import InputError, Record, cuda, fold, fold_many, load_model
from rfold_fast.alphabet import encode
from rfold_fast.models.base import FoldOptions
from rfold_fast.models.ensemble import Piece
from rfold_fast.models.ensemble.evidence import evidence_of
from rfold_fast.models.ensemble.tables import flatten, tables_of
from tests.ensemble import checks
from tests.ensemble.checks import MODEL, ROUNDING, WEIGHTS
from tests.ensemble.reference import Reference, model_with
from tests.ensemble.test_model import HARD_INPUTS
from tests.ops import emulation
from tests.sequences import YEAST_TRNA_PHE, random_rna

AGREEMENT = 1e-4  # of a probability with the CPU's


@pytest.fixture
def model(build):
    return build(WEIGHTS)


@pytest.fixture
def shipped(build):
    return build(flatten(load_model().weights.tensors))


def assert_agree(found, expected):
    assert found.log_z == pytest.approx(expected.log_z, abs=AGREEMENT, rel=1e-7)
    np.testing.assert_allclose(found.unpaired, expected.unpaired, atol=AGREEMENT)
    if expected.probabilities is not None:
        assert abs(found.probabilities - expected.probabilities).max() < AGREEMENT


@settings(max_examples=15)
@given(checks.short_sequences, checks.spans)
def test_short_sequences_match_enumeration(model, sequence, span):
    checks.check_enumeration(model, sequence, span)


@settings(max_examples=12)
@given(st.integers(0, 10**6), checks.spans, st.data())
def test_constraints_select_exactly_the_structures_that_obey(model, seed, span, data):
    checks.check_constraints(model, seed, span, data)


@pytest.mark.parametrize("case", [(63, None, True), (129, None, False), (150, 37, True)])
def test_long_sequences_match_the_fp64_recursion(model, case):
    checks.check_recursion(model, *case)


def test_weights_beyond_fp32_are_redone_in_fp64_on_the_card(build):
    checks.check_fp64(build, tail=10)


def test_accessibility_matches_constrained_folds(model):
    checks.check_accessibility(model, 2, 30)


def test_samples_are_those_of_the_cpu(model):
    found, expected = (fold(random_rna(50, 5), each, samples=200) for each in (model, MODEL))
    # Rounding can turn a rare draw, and with it all that follow.
    assert found.samples[:20] == expected.samples[:20]


def test_a_batch_of_unequal_records_gives_each_its_own_result(model):
    records = [Record("", random_rna(length, length)) for length in (20, 0, 41, 3, 5, 34)]
    records[2] = records[2]._replace(shape=np.linspace(0, 2, 41))
    records[3:3] = [Record("", "ACGU!"), Record("", "GGGAAAAACCC", constraint="....|......")]
    options = FoldOptions(threads=2)
    together = model.fold_batch(records, options)
    # So little memory cuts the order into more batches than there are streams.
    apart = model.fold_batch(records, options._replace(max_memory=130_000))
    for found, again, expected in zip(
        together, apart, MODEL.fold_batch(records, options), strict=True
    ):
        if isinstance(expected, InputError):
            assert str(found) == str(again) == str(expected)
            continue
        assert_agree(found, expected)
        assert found.dot_bracket == expected.dot_bracket
        assert (found.log_z, found.confidence) == (again.log_z, again.confidence)


@pytest.mark.parametrize("least_probability", [0.5, 0.1])
def test_profiles_are_those_of_the_cpu(build, least_probability):
    steep = WEIGHTS.copy()
    tables_of(steep)["context"][:, 6] += 5
    # The window at 5 cuts so strong a helix that it has to be folded alone.
    pieces = [
        Piece(encode("A" * 17 + "G" * 12 + "AAAA" + "C" * 12 + "AAU"), (0, 5, 20), 16),
        Piece(encode(random_rna(80, 1)), range(70), 10),
    ]
    on_card = build(steep)
    found, expected = (
        list(each.profiles(pieces, 30, least_probability=least_probability))
        for each in (on_card, model_with(steep))
    )
    assert on_card._engine.device_charts() > len(pieces)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours.paired, theirs.paired, atol=AGREEMENT)
        np.testing.assert_allclose(ours.window_log_z, theirs.window_log_z, atol=AGREEMENT)
        assert len(theirs.pairs)
        np.testing.assert_allclose(ours.pairs.tolist(), theirs.pairs.tolist(), atol=AGREEMENT)


def test_weights_beyond_fp64_are_refused(build):
    overflowing = WEIGHTS.copy()
    tables_of(overflowing)["context"][:] += 200
    with pytest.raises(InputError, match="double precision"):
        fold("GC" * 12, build(overflowing))


def test_the_command_and_the_functions_reach_the_card(card, cli):
    sequence = YEAST_TRNA_PHE[25:45]
    model = load_model(device="cuda")
    before = model._engine.device_charts()
    assert cli("fold", sequence, "--device", "cuda") == cli("fold", sequence)
    assert fold(sequence, device="cuda").pairs == next(fold_many([sequence], device="cuda")).pairs
    assert min(model.stage_seconds(sequence, FoldOptions()).values()) > 0
    assert model._engine.device_charts() == before + 4
    assert pickle.loads(pickle.dumps(model)).device == "cuda"


@pytest.mark.parametrize(("device", "message"), [("gpu", "cpu, cuda or"), ("cuda:99", "no device")])
def test_a_wrong_device_is_named(card, cli, device, message):
    finished = cli("fold", "GGGAAACCC", "--device", device)
    assert finished.code != 0
    assert message in finished.err


def test_batches_fit_the_free_memory_and_a_full_card_says_so(emulated):
    model = model_with(WEIGHTS, device="cuda")
    records = [Record("", random_rna(12, seed)) for seed in range(8)]
    plenty = emulated.exchange_free_bytes(40_000)  # about three of them
    try:
        found = model.fold_batch(records, FoldOptions())
        with pytest.raises(cuda.CudaMemoryError, match="200 nt need 1 MB, and 0 MB are free"):
            fold("A" * 200, model)
        assert fold(records[0].sequence, model).log_z == found[0].log_z
    finally:
        emulated.exchange_free_bytes(plenty)
    for result, record in zip(found, records, strict=True):
        assert_agree(result, fold(record.sequence, MODEL))


def test_without_a_device_nothing_falls_back(cli):
    if not (problem := cuda.status().problem):
        pytest.skip("there is a device")
    finished = cli("fold", "GGGAAACCC", "--device", "cuda")
    assert (finished.code != 0, finished.out) == (True, "")
    assert problem in " ".join(finished.err.split())


def test_a_default_fold_does_not_load_cuda():
    code = "import sys, rfold_fast; rfold_fast.fold('GGGAAACCC'); print(*sys.modules)"
    assert "cuda" not in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_the_kernels_match_the_recursion_under_thread_sanitizer(tmp_path):
    steep = WEIGHTS.copy()
    tables_of(steep)["context"][:, 6] += 11
    helix = "G" * 16 + "AAAA" + "C" * 16
    # A ring in global memory and two steps along a row; a ring that wraps; a second pass; fp64.
    jobs = [
        (Record("", "".join(f"{base}A" for base in random_rna(43, 0))), 85, False),
        (Record("", "".join(f"C{base}" for base in random_rna(36, 1))), 38, True),
        (Record("", "GAGAAAACUCAAGAAAAC", "|" + "." * 17, np.linspace(0, 1, 18)), 17, False),
        (Record("", helix), 35, False),
    ]
    data = steep.tobytes()
    for record, span, keep in jobs:
        evidence = evidence_of(record, span)
        evidence = np.zeros(0) if evidence is None else evidence
        header = np.array([len(record.sequence), span, len(evidence), keep], np.int32)
        data += header.tobytes() + encode(record.sequence).tobytes() + evidence.tobytes()
    (tmp_path / "jobs").write_bytes(data)
    source = Path(__file__).with_name("emulated_jobs.cpp")
    finished = emulation.run_sanitized(source, "thread", tmp_path / "jobs")
    assert finished.returncode == 0, finished.stderr
    rows = sorted([*map(float, line.split())] for line in finished.stdout.splitlines())
    assert [row[1] for row in rows] == [4, 4, 4, 8]
    for (_, _, found_log_z, *paired), (record, span, _) in zip(rows, jobs, strict=True):
        reference = Reference(steep, record.sequence, evidence_of(record, span), span)
        log_z, probabilities = reference.inside_outside()
        assert found_log_z == pytest.approx(log_z, abs=ROUNDING)
        np.testing.assert_allclose(paired, probabilities.sum(1), atol=ROUNDING)


@pytest.mark.gpu
@pytest.mark.parametrize("card", ["gpu"], indirect=True)
class TestTooLargeForEmulation:
    @pytest.mark.parametrize("with_evidence", [False, True])
    @pytest.mark.parametrize(("length", "span"), [(260, None), (700, None), (650, 150), (700, 400)])
    def test_the_recursion(self, model, length, span, with_evidence):
        checks.check_recursion(model, length, span, with_evidence)

    @pytest.mark.parametrize(("window", "step"), [(60, 7), (120, 10), (30, 90)])
    def test_windows(self, build, window, step):
        checks.check_windows(build, window, step)

    @pytest.mark.parametrize("span", [None, 150])
    def test_hard_inputs(self, shipped, span):
        options = {"max_span": span, "probabilities": True}
        for result in fold_many(HARD_INPUTS.values(), shipped, **options):
            assert_agree(result, fold(result.sequence, **options))

    @pytest.mark.parametrize(("length", "span"), [(3000, None), (26_400, 150)])
    def test_one_long_sequence(self, shipped, length, span):
        sequence, options = random_rna(length, 0), {"max_span": span, "probabilities": True}
        found, expected = (fold(sequence, each, **options) for each in (shipped, "ensemble"))
        assert_agree(found, expected)

    def test_many_callers_get_the_same_bits(self, shipped):
        records = [Record("", random_rna(20 + seed % 300, seed)) for seed in range(6000)]
        with ThreadPoolExecutor(6) as pool:
            orders = [records[first:] for first in range(0, 600, 100)]
            whole, *others = pool.map(shipped.fold_batch, orders, [FoldOptions()] * 6)
        for found, expected in zip(whole, fold_many(records), strict=True):
            assert_agree(found, expected)
        for other in others:
            assert [each.log_z for each in other] == [each.log_z for each in whole[-len(other) :]]
