"""The shipped model, as users call it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfold_fast import InputError, fold, fold_many, load_model, read_structures
from rfold_fast.alphabet import encode
from rfold_fast.evaluation import evaluate, is_valid, score
from rfold_fast.ops import row_col_argmax
from rfold_fast.structure import Structure
from tests.sequences import CLOVERLEAF, YEAST_TRNA_PHE, random_rna, reverse_complement

STRAND = random_rna(300, 0)
HARD_INPUTS = {
    "perfect hairpin": STRAND + "GAAA" + reverse_complement(STRAND),
    "GC hairpin": "G" * 400 + "UUCG" + "C" * 400,
    "GC repeat": "GC" * 400,
    "AU repeat": "AU" * 400,
    "GU repeat": "GU" * 400,
    "CUG repeat": "CUG" * 300,
    "competing duplexes": STRAND + "AAAA" + reverse_complement(STRAND) + "AAAA" + STRAND,
    "competing GC duplexes": "G" * 300 + "C" * 300 + "G" * 310,
    "G, then a short C": "C" * 100 + "G" * 900,
    **{f"poly-{base}": base * 1000 for base in "ACGUN"},
}


def assert_is_a_distribution(result):
    assert np.isfinite(result.log_z)
    assert result.probabilities.min() >= 0
    totals = result.probabilities.sum(1, dtype=np.float64)
    assert totals.max() <= 1
    np.testing.assert_allclose(result.unpaired, 1 - totals, atol=1e-3)
    assert is_valid(result.sequence, result.pairs)
    assert 0 <= result.confidence <= 1


def test_a_trna_folds_into_its_cloverleaf():
    result = fold(YEAST_TRNA_PHE)
    assert score(result, Structure(YEAST_TRNA_PHE, CLOVERLEAF))[2] > 0.9
    assert result.confidence > fold(random_rna(76, 0)).confidence


@pytest.mark.parametrize("span", [None, 150])
@pytest.mark.parametrize("name", HARD_INPUTS)
def test_hard_inputs_give_probabilities(isa, name, span):
    assert_is_a_distribution(fold(HARD_INPUTS[name], probabilities=True, max_span=span))


def test_a_perfect_hairpin_is_found_whole():
    pairs = fold(HARD_INPUTS["perfect hairpin"]).pairs
    assert sum(i + j == 603 for i, j in pairs) >= 298


def test_the_longest_public_rrna_gives_probabilities(isa, public_data):
    longest = max(read_structures(public_data / "rna/archiveii.tsv.gz"), key=len)
    assert_is_a_distribution(fold(longest.sequence, probabilities=True))


@pytest.mark.parametrize("gap", ["A" * 40, "A" * 170, "N" * 170, "A" * 900, "N" * 900])
@pytest.mark.parametrize("ends", [("AAG", "CAA"), ("G", "C"), ("C", "G"), ("AAU", "AAA")])
def test_a_lone_pair_across_a_long_gap_is_not_predicted(gap, ends):
    assert fold(gap.join(ends), probabilities=True).probabilities.max() < 0.2


def test_accuracy_on_the_validation_set(public_data):
    references = list(read_structures(public_data / "rna/bprna_vl0.tsv.gz"))
    assert evaluate(fold_many(references), references).f1 > 0.55


@given(st.integers(0, 300), st.integers(0, 99), st.sampled_from([0.0, 0.1, 0.3, 0.6]))
def test_decoding_is_the_operators_row_col_argmax(length, seed, threshold):
    sequence = random_rna(length, seed)
    crossing = fold(sequence, threshold=threshold, pseudoknots=True, probabilities=True)
    expected = row_col_argmax(
        crossing.probabilities, sequence, symmetrize="none", threshold=threshold
    )
    np.testing.assert_array_equal(crossing.partners, expected)
    nested = fold(sequence, threshold=threshold)
    assert set(nested.dot_bracket) <= set("().")
    assert nested.pairs == nested.nested().pairs
    for i, j in set(crossing.pairs) ^ set(nested.pairs):
        assert any(p < i < q < j or i < p < j < q for p, q in nested.pairs)


def test_confidence_is_the_mean_probability_of_each_bases_state():
    result = fold(random_rna(120, 1), probabilities=True)
    own = result.probabilities[np.arange(120), result.partners]
    states = np.where(result.partners < 0, result.unpaired, own)
    assert result.confidence == pytest.approx(states.mean(), abs=1e-5)


def test_a_span_bounds_the_pairs_and_makes_the_probabilities_sparse():
    result = fold(random_rna(20_000, 0), max_span=60, probabilities=True)
    assert 55 < max(j - i for i, j in result.pairs) <= 60
    assert result.probabilities.shape == (20_000, 20_000)
    assert result.probabilities.nnz < 20_000 * 60


def test_samples_depend_on_the_seed_alone():
    first, again, other = (
        fold(STRAND, samples=5, seed=seed).samples for seed in (1, np.int64(1), 2)
    )
    assert first == again != other


def test_a_whole_structure_can_be_forced():
    forced = fold(STRAND[::-1], samples=1).samples[0]
    assert fold(STRAND[::-1], constraint=forced.replace(".", "x")).dot_bracket == forced


def test_bases_forced_to_pair_do_even_without_a_favourite_partner():
    sequence = "U" * 40 + "A" * 7 + "U" * 40
    result = fold(sequence, constraint="." * 43 + "|" + "." * 43, threshold=0.9)
    assert result.dot_bracket[43] != "."


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ("(.....)....", "position 1 .* with 7 .* only AU, GC and GU"),
        ("..(....)).,", "',' at position 11"),
        ("..(.....)).", "position 10 closes no bracket"),
        ("....|......", "position 5 .* must pair"),
        ("<<<.....xx.", "position [123] .* must pair"),
        ("...", "3 symbols for 11 bases"),
    ],
)
def test_an_impossible_constraint_names_its_position(constraint, message):
    with pytest.raises(InputError, match=message):
        fold("GGGAAAAACCC", constraint=constraint)


def test_reactive_bases_open_and_missing_data_changes_nothing():
    plain = fold(YEAST_TRNA_PHE, probabilities=True)
    reactivities = np.full(76, np.nan)
    reactivities[::2], reactivities[::3] = -999, -1
    assert fold(YEAST_TRNA_PHE, shape=np.ma.array(np.ones(76), mask=True)).log_z == plain.log_z
    assert fold(YEAST_TRNA_PHE, shape=reactivities).log_z == plain.log_z
    reactivities[:7] = 2
    probed = fold(YEAST_TRNA_PHE, shape=reactivities, probabilities=True)
    assert probed.unpaired[:7].mean() > 0.5 > plain.unpaired[:7].mean()


def test_dms_reads_only_a_and_c():
    on_g_and_u = [2.0 if base in "GU" else np.nan for base in YEAST_TRNA_PHE]
    on_a_and_c = [2.0 if base in "AC" else np.nan for base in YEAST_TRNA_PHE]
    plain = fold(YEAST_TRNA_PHE).log_z
    assert fold(YEAST_TRNA_PHE, dms=on_g_and_u).log_z == plain
    assert fold(YEAST_TRNA_PHE, dms=on_a_and_c).log_z < plain - 1


@pytest.mark.parametrize(
    ("length", "options", "message"),
    [
        (15_001, {}, "--max-span.*scan"),
        (3000, {"max_memory": 10**6}, "--max-memory"),
        (10, {"shape": [0.1] * 9}, "9 SHAPE reactivities for 10 bases"),
        (10, {"threshold": 2}, "threshold"),
        (10, {"threshold": "0.5"}, "threshold"),
        (10, {"seed": None}, "seed"),
        (10, {"max_span": 0}, "max_span"),
        (10, {"threads": 0}, "threads"),
    ],
)
def test_refusals_say_what_to_change(length, options, message):
    with pytest.raises(InputError, match=message):
        fold("A" * length, **options)


def test_profile_agrees_with_fold():
    result = fold(STRAND, max_span=80, probabilities=True, accessibility=5)
    profile = load_model().profile(encode(STRAND), 80, accessibility=5, least_probability=0.5)
    np.testing.assert_allclose(profile.paired, 1 - result.unpaired, atol=1e-6)
    np.testing.assert_array_equal(profile.accessibility, result.accessibility)
    sure = np.argwhere(np.triu(result.probabilities.toarray()) > 0.5)
    np.testing.assert_array_equal([profile.pairs["i"], profile.pairs["j"]], sure.T)
