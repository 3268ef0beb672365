"""The kernels against enumeration and a plain fp64 recursion, at every instruction set."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rfold_fast import InputError, _ensemble, fold
from rfold_fast.alphabet import CODES, encode
from rfold_fast.models import load_model
from rfold_fast.models.ensemble import Piece
from rfold_fast.models.ensemble.evidence import evidence_of
from rfold_fast.models.ensemble.tables import tables_of
from tests.ensemble import checks
from tests.ensemble.checks import (
    MODEL,
    ROUNDING,
    WEIGHTS,
    dense,
    long_case,
    marginals,
    short_sequences,
    spans,
)
from tests.ensemble.reference import Reference, model_with
from tests.sequences import random_rna


@given(short_sequences, spans)
def test_short_sequences_match_enumeration(isa, sequence, span):
    checks.check_enumeration(MODEL, sequence, span)


@given(st.integers(0, 10**6), spans, st.data())
def test_constraints_select_exactly_the_structures_that_obey(isa, seed, span, data):
    checks.check_constraints(MODEL, seed, span, data)


@pytest.mark.parametrize("with_evidence", [False, True])
@pytest.mark.parametrize(
    ("length", "span"),
    [(63, None), (129, None), (260, None), (700, None), (400, 37), (650, 150), (700, 400)],
)
def test_long_sequences_match_the_fp64_recursion(isa, length, span, with_evidence):
    checks.check_recursion(MODEL, length, span, with_evidence)


def test_a_band_of_tall_tiers_matches_the_fp64_recursion(isa):
    checks.check_recursion(MODEL, 800, 530, False)


@pytest.mark.parametrize(("length", "span"), [(1100, 4), (1600, 48), (2100, 150), (3111, 205)])
def test_a_long_band_that_recycles_its_branches_matches_one_that_keeps_them(isa, length, span):
    recycled, kept = (
        fold(random_rna(length, 0), MODEL, max_span=span, probabilities=True, samples=samples)
        for samples in (0, 1)
    )
    assert recycled.log_z == pytest.approx(kept.log_z, abs=ROUNDING)
    assert abs(recycled.probabilities - kept.probabilities).max() < ROUNDING


@cache
def long_helix():
    arm = random_rna(200, 7)
    sequence = random_rna(60, 8) + arm + random_rna(130, 9)
    sequence += arm[::-1].translate(str.maketrans("ACGU", "UGCA"))
    steep = WEIGHTS.copy()
    tables_of(steep)["context"][:, 6] += 1.5
    return sequence, model_with(steep), *Reference(steep, sequence).inside_outside()


def test_a_helix_too_steep_for_one_scale_a_tier_stays_in_fp32(isa):
    """The result of fp64 would be closer."""
    sequence, model, log_z, probabilities = long_helix()
    result = fold(sequence, model, probabilities=True)
    assert log_z / 200 * 64 > np.log(1e38)
    assert 1e-9 < abs(result.log_z - log_z) < ROUNDING * len(sequence) ** 0.5
    np.testing.assert_allclose(result.probabilities, probabilities, atol=ROUNDING)


@pytest.mark.parametrize("unstacked", [0, 390])
def test_weights_beyond_fp32_fall_back_to_fp64(isa, unstacked):
    checks.check_fp64(model_with, unstacked=unstacked)


@cache
def slopes(length, span, with_evidence):
    """A random direction within each table, and the reference's slope of log Z along it."""
    record = long_case(length, span, with_evidence)[0]
    evidence = evidence_of(record, span)
    found = []
    for name in _ensemble.LAYOUT:
        direction = np.zeros(len(WEIGHTS))
        table = tables_of(direction)[name]
        table[...] = np.random.default_rng(0).normal(size=table.shape)
        up, down = (
            Reference(WEIGHTS + step * direction, record.sequence, evidence, span).log_z()
            for step in (1e-5, -1e-5)
        )
        found.append((direction, (up - down) / 2e-5))
    return encode(record.sequence), evidence, found


@pytest.mark.parametrize("case", [(140, None, False), (70, None, True), (150, 37, True)])
def test_counts_are_the_gradient_of_log_z(isa, case):
    codes, evidence, found = slopes(*case)
    engine = _ensemble.Engine(WEIGHTS, CODES)
    _, counts = engine.counts([codes], [evidence], [1.0], case[1] or 0, 0.0, 1)
    for direction, slope in found:
        assert counts @ direction == pytest.approx(slope, abs=ROUNDING * len(codes), rel=1e-4)


@pytest.mark.parametrize("span", [None, 12])
def test_samples_follow_the_distribution(isa, span):
    sequence, draws = "GCGAAAGCUGCAAAGUGC", 40_000
    weighed = Reference(WEIGHTS, sequence, span=span).structures()
    seen = Counter(fold(sequence, MODEL, samples=draws, max_span=span).samples)
    assert seen.keys() <= weighed.keys()
    expected = np.array(list(weighed.values())) / sum(weighed.values()) * draws
    observed = np.array([seen[text] for text in weighed])
    assert (abs(observed - expected) < 5 * np.sqrt(expected) + 3).all()


def test_samples_of_a_long_sequence_average_to_its_probabilities():
    result = fold(random_rna(150, 5), MODEL, samples=4000, probabilities=True)
    shares = marginals(Counter(result.samples), 150)
    np.testing.assert_allclose(shares, result.probabilities, atol=5 * 0.5 / 4000**0.5)


@pytest.mark.parametrize("span", [None, 40])
@pytest.mark.parametrize("size", [1, 2, 4, 5, 6, 11, 45, 140])
def test_accessibility_matches_constrained_folds(isa, size, span):
    checks.check_accessibility(MODEL, size, span)


@pytest.mark.parametrize(("window", "step"), [(60, 7), (120, 10), (30, 90)])
def test_window_sums_match_constrained_folds_even_beside_a_strong_helix(isa, window, step):
    checks.check_windows(model_with, window, step)


@given(st.integers(4, 90), st.integers(0, 400), st.integers(0, 200), st.integers(0, 8))
@example(520, 700, 130, 3)
@example(70, 1500, 130, 0)
def test_margins_change_nothing_between_them(isa, span, before, after, size):
    codes = encode(random_rna(before + 50 + after, span))
    pieces = Piece(codes, (0, 20), 30), Piece(codes, (0, 20), 30, (before, after))
    whole, part = MODEL.profiles(pieces, span, size, 0.01)
    core = slice(before, before + 50)
    np.testing.assert_array_equal(part.window_log_z, whole.window_log_z)
    np.testing.assert_allclose(part.paired[core], whole.paired[core], atol=ROUNDING)
    np.testing.assert_allclose(part.accessibility[core], whole.accessibility[core], rtol=1e-4)
    found, expected = (
        pairs[(pairs["j"] >= core.start) & (pairs["i"] < core.stop)]
        for pairs in (part.pairs, whole.pairs)
    )
    assert found[["i", "j"]].tolist() == expected[["i", "j"]].tolist()
    np.testing.assert_allclose(found["probability"], expected["probability"], atol=ROUNDING)


@pytest.mark.parametrize("sequence", [random_rna(120, 0), "G" * 140 + "C" * 70])
def test_a_piece_that_is_all_margin_has_its_log_z(isa, sequence):
    piece = Piece(encode(sequence), (0,), len(sequence), (0, len(sequence)))
    (profile,) = load_model("ensemble").profiles([piece], len(sequence))
    assert profile.window_log_z[0] == pytest.approx(fold(sequence).log_z, abs=1e-4)


@pytest.mark.parametrize("margins", [(-1, 0), (0, -1), (6, 5)])
def test_margins_must_fit(margins):
    with pytest.raises(ValueError, match="margins"):
        next(MODEL.profiles([Piece(encode("A" * 10), margins=margins)], 8))


@pytest.mark.parametrize("span", [None, 1700])
def test_threads_within_one_sequence_change_no_bit(isa, span):
    alone, shared = (
        fold(random_rna(2450, 3), MODEL, probabilities=True, max_span=span, threads=threads)
        for threads in (1, 3)
    )
    assert alone.log_z == shared.log_z
    np.testing.assert_array_equal(dense(alone), dense(shared))


@given(st.integers(0, 400), st.none() | st.integers(4, 300), st.integers(0, 400))
def test_what_was_folded_before_changes_no_bit(isa, length, span, earlier):
    overflowing = WEIGHTS.copy()
    tables_of(overflowing)["context"][:] += 80
    first = fold(random_rna(length, 0), MODEL, max_span=span, probabilities=True)
    with pytest.raises(InputError, match="double precision"):
        fold("GC" * (earlier + 20), model_with(overflowing))
    second = fold(random_rna(length, 0), MODEL, max_span=span, probabilities=True)
    assert first.log_z == second.log_z
    np.testing.assert_array_equal(dense(first), dense(second))


def test_the_callers_denormals_survive():
    fold(random_rna(100, 0), MODEL)
    assert np.float32(1e-30) * np.float32(1e-10) > 0
