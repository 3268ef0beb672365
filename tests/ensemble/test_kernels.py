"""The kernels against enumeration and a plain fp64 recursion, at every instruction set."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfold_fast import InputError, Record, _ensemble, fold
from rfold_fast.alphabet import CODES, encode
from rfold_fast.brackets import parse_dot_bracket
from rfold_fast.models.ensemble.evidence import evidence_of
from rfold_fast.models.ensemble.tables import tables_of
from tests.ensemble.reference import Reference, model_with, random_log_weights
from tests.sequences import random_rna

WEIGHTS = random_log_weights(0)
MODEL = model_with(WEIGHTS)
# A value is a product of a few hundred fp32 roundings of 6e-8 each, which mostly cancel.
ROUNDING = 1e-5

short_sequences = st.text("ACGUGCUN", max_size=19)
spans = st.none() | st.integers(4, 18)


def dense(structure):
    matrix = structure.probabilities
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def marginals(weighed, length):
    matrix = np.zeros((length, length))
    for text, weight in weighed.items():
        partners = parse_dot_bracket(text)
        matrix[np.flatnonzero(partners >= 0), partners[partners >= 0]] += weight
    return matrix / sum(weighed.values())


def obeys(text, constraint):
    allowed = {".": ".()", "x": ".", "|": "()", "<": "(", ">": ")", "(": "(", ")": ")"}
    forced = parse_dot_bracket("".join(c if c in "()" else "." for c in constraint))
    return all(symbol in allowed[c] for symbol, c in zip(text, constraint, strict=True)) and all(
        parse_dot_bracket(text)[forced >= 0] == forced[forced >= 0]
    )


@given(short_sequences, spans)
def test_short_sequences_match_enumeration(isa, sequence, span):
    weighed = Reference(WEIGHTS, sequence, span=span).structures()
    result = fold(sequence, MODEL, probabilities=True, max_span=span)
    expected = marginals(weighed, len(sequence))
    assert result.log_z == pytest.approx(np.log(sum(weighed.values())), abs=ROUNDING)
    np.testing.assert_allclose(dense(result), expected, atol=ROUNDING)
    np.testing.assert_allclose(result.unpaired, 1 - expected.sum(1), atol=ROUNDING)


@given(st.integers(0, 10**6), spans, st.data())
def test_constraints_select_exactly_the_structures_that_obey(isa, seed, span, data):
    sequence = random_rna(18, seed)
    everything = Reference(WEIGHTS, sequence, span=span).structures()
    example = data.draw(st.sampled_from(sorted(everything)))
    symbols = data.draw(st.lists(st.sampled_from("." * 14 + "x|<>"), min_size=18, max_size=18))
    if "(" in example and data.draw(st.booleans()):
        i = example.rindex("(")
        symbols[i], symbols[parse_dot_bracket(example)[i]] = "()"
    constraint = "".join(symbols)
    weighed = {text: weight for text, weight in everything.items() if obeys(text, constraint)}
    options = {"constraint": constraint, "max_span": span, "probabilities": True, "samples": 5}
    if not weighed:
        with pytest.raises(InputError, match=r"position \d+"):
            fold(sequence, MODEL, **options)
        return
    result = fold(sequence, MODEL, **options)
    assert {result.dot_bracket, *result.samples} <= weighed.keys()
    assert result.log_z == pytest.approx(np.log(sum(weighed.values())), abs=ROUNDING)
    np.testing.assert_allclose(dense(result), marginals(weighed, 18), atol=ROUNDING)


@cache
def long_case(length, span, with_evidence):
    record = Record("", random_rna(length, length))
    if with_evidence:
        random = np.random.default_rng(length)
        structure = fold(record.sequence, MODEL, max_span=span, samples=1).samples[0]
        hints = structure.translate(str.maketrans("().", "<>x"))
        constraint = "".join(hint if random.random() < 0.1 else "." for hint in hints)
        record = record._replace(constraint=constraint, shape=random.exponential(0.4, length))
    reference = Reference(WEIGHTS, record.sequence, evidence_of(record, span), span)
    return record, *reference.inside_outside()


@pytest.mark.parametrize("with_evidence", [False, True])
@pytest.mark.parametrize(
    ("length", "span"),
    [(63, None), (129, None), (260, None), (700, None), (400, 37), (650, 150), (700, 400)],
)
def test_long_sequences_match_the_fp64_recursion(isa, length, span, with_evidence):
    record, log_z, probabilities = long_case(length, span, with_evidence)
    result = fold(
        record.sequence,
        MODEL,
        constraint=record.constraint,
        shape=record.shape,
        max_span=span,
        probabilities=True,
    )
    assert result.log_z == pytest.approx(log_z, abs=ROUNDING * length**0.5)
    np.testing.assert_allclose(dense(result), probabilities, atol=ROUNDING)


def test_weights_beyond_fp32_fall_back_to_fp64(isa):
    steep = WEIGHTS.copy()
    tables_of(steep)["context"][:, 6] += 8
    sequence = "G" * 30 + "AAAA" + "C" * 30 + random_rna(90, 1)
    log_z, probabilities = Reference(steep, sequence).inside_outside()
    result = fold(sequence, model_with(steep), probabilities=True)
    assert result.log_z == pytest.approx(log_z, abs=1e-9)
    np.testing.assert_allclose(result.probabilities, probabilities, atol=1e-6)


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
@pytest.mark.parametrize("size", [1, 2, 4, 5, 6, 11])
def test_accessibility_matches_constrained_folds(isa, size, span):
    sequence = random_rna(140, size)
    result = fold(sequence, MODEL, accessibility=size, max_span=span)
    opened = [
        fold(
            sequence, MODEL, constraint=("." * t + "x" * size).ljust(140, "."), max_span=span
        ).log_z
        for t in range(141 - size)
    ]
    expected = [*np.exp(np.array(opened) - result.log_z), *[np.nan] * (size - 1)]
    np.testing.assert_allclose(result.accessibility, expected, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize(("window", "step"), [(60, 7), (120, 10), (30, 90)])
def test_window_sums_match_constrained_folds_even_beside_a_strong_helix(isa, window, step):
    steep = WEIGHTS.copy()
    tables_of(steep)["context"][:, 6] += 2.5
    model = model_with(steep)
    sequence = random_rna(150, 1) + "G" * 45 + "AAAA" + "C" * 45 + random_rna(150, 2)
    starts = range(0, len(sequence) - window + 1, step)
    masks = [("x" * start + "." * window).ljust(len(sequence), "x") for start in starts]
    expected = [fold(sequence, model, constraint=mask, max_span=100).log_z for mask in masks]
    profile = model.profile(encode(sequence), 100, starts, window)
    np.testing.assert_allclose(profile.window_log_z, expected, atol=1e-4)


@pytest.mark.parametrize("span", [None, 800])
def test_threads_within_one_sequence_change_no_bit(isa, span):
    alone, shared = (
        fold(random_rna(1500, 3), MODEL, probabilities=True, max_span=span, threads=threads)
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
