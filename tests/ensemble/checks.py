"""Checks of a model, or of what `build` makes of weights, that hold on any device."""

from functools import cache

import numpy as np
import pytest
from hypothesis import strategies as st

from rfold_fast import InputError, Record, fold
from rfold_fast.alphabet import encode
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


def check_enumeration(model, sequence, span):
    weighed = Reference(WEIGHTS, sequence, span=span).structures()
    result = fold(sequence, model, probabilities=True, max_span=span)
    expected = marginals(weighed, len(sequence))
    assert result.log_z == pytest.approx(np.log(sum(weighed.values())), abs=ROUNDING)
    np.testing.assert_allclose(dense(result), expected, atol=ROUNDING)
    np.testing.assert_allclose(result.unpaired, 1 - expected.sum(1), atol=ROUNDING)


def check_constraints(model, seed, span, data):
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
            fold(sequence, model, **options)
        return
    result = fold(sequence, model, **options)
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


def check_recursion(model, length, span, with_evidence):
    record, log_z, probabilities = long_case(length, span, with_evidence)
    result = fold(
        record.sequence,
        model,
        constraint=record.constraint,
        shape=record.shape,
        max_span=span,
        probabilities=True,
    )
    assert result.log_z == pytest.approx(log_z, abs=ROUNDING * length**0.5)
    np.testing.assert_allclose(dense(result), probabilities, atol=ROUNDING)


@cache
def steep_case(tail, unstacked):
    steep = WEIGHTS.copy()
    tables_of(steep)["context"][:, 6] += 8
    sequence = "G" * 30 + "AAAA" + "C" * 30 + random_rna(tail, 1)
    sequence += "N".join(random_rna(unstacked // 2, 2))
    return steep, sequence, *Reference(steep, sequence).inside_outside()


def check_fp64(build, tail=90, unstacked=0):
    steep, sequence, log_z, probabilities = steep_case(tail, unstacked)
    result = fold(sequence, build(steep), probabilities=True)
    assert result.log_z == pytest.approx(log_z, abs=1e-9)
    np.testing.assert_allclose(result.probabilities, probabilities, atol=1e-6)


def check_accessibility(model, size, span):
    sequence = random_rna(140, size)
    result = fold(sequence, model, accessibility=size, max_span=span)
    opened = [
        fold(
            sequence, MODEL, constraint=("." * t + "x" * size).ljust(140, "."), max_span=span
        ).log_z
        for t in range(141 - size)
    ]
    expected = [*np.exp(np.array(opened) - result.log_z), *[np.nan] * (size - 1)]
    np.testing.assert_allclose(result.accessibility, expected, rtol=1e-4, atol=1e-7)


def check_windows(build, window, step):
    steep = WEIGHTS.copy()
    tables_of(steep)["context"][:, 6] += 2.5
    model = model_with(steep)
    sequence = random_rna(150, 1) + "G" * 45 + "AAAA" + "C" * 45 + random_rna(150, 2)
    starts = range(0, len(sequence) - window + 1, step)
    masks = [("x" * start + "." * window).ljust(len(sequence), "x") for start in starts]
    expected = [fold(sequence, model, constraint=mask, max_span=100).log_z for mask in masks]
    profile = build(steep).profile(encode(sequence), 100, starts, window)
    np.testing.assert_allclose(profile.window_log_z, expected, atol=1e-4)
