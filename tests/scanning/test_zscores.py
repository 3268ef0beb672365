"""The kernels behind the z-score, and its calibration."""

import dataclasses
from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import rfold_fast
from rfold_fast import _scan
from rfold_fast.alphabet import encode
from rfold_fast.scanning import background, fitting
from rfold_fast.weights import read_weights, shipped_path
from tests.scanning.genomes import hairpin, plant, random_bases, write_fasta

CODES = st.lists(st.integers(0, 4), max_size=150).map(lambda codes: np.array(codes, np.uint8))


@pytest.fixture
def scanned(tmp_path):
    """The stretches of the plus strand of some sequences."""

    def run(*sequences, **options):
        genome = write_fasta(tmp_path / "a.fa", dict(enumerate(sequences)))
        return list(rfold_fast.scan(genome, **{"strand": "+"} | options))

    return run


def zscores(stretches):
    return np.concatenate([stretch.zscores for stretch in stretches])


def assert_standard(scores):
    assert abs(scores.mean()) < 0.15
    assert abs(scores.std() - 1) < 0.15


@given(CODES, st.integers(0, 2**64 - 1))
def test_shuffles_keep_dinucleotides_and_ends(codes, seed):
    for shuffle in _scan.shuffles(codes, 3, seed):
        assert Counter(pairwise(shuffle)) == Counter(pairwise(codes))
        assert shuffle[:1].tolist() == codes[:1].tolist()


def test_shuffles_are_uniform():
    codes = encode("AACAGCCAG").tolist()
    possible = {
        order
        for order in set(permutations(codes))
        if order[0] == codes[0] and Counter(pairwise(order)) == Counter(pairwise(codes))
    }
    drawn = Counter(map(tuple, _scan.shuffles(np.uint8(codes), 20_000, 1).tolist()))
    assert drawn.keys() == possible
    assert stats.chisquare([*drawn.values()]).pvalue > 0.001


@given(st.text("ACGT", min_size=40, max_size=150), st.integers(2, 40), st.data())
def test_features_match_their_definitions(sequence, window, data):
    codes = encode(sequence)
    starts = data.draw(st.lists(st.integers(0, len(codes) - window), max_size=6))
    features = _scan.describe_windows(codes, np.int32(starts), window, 30)
    for start, row in zip(starts, features, strict=True):
        inside = codes[start : start + window]
        shares = np.bincount(4 * inside[:-1] + inside[1:], minlength=16) / (window - 1)
        firsts, seconds = shares.reshape(4, 4).sum(axis=1), shares.reshape(4, 4).sum(axis=0)
        entropy = stats.entropy(shares, base=2) - stats.entropy(firsts, base=2)
        expected = [*shares, entropy, stats.entropy(seconds, base=2) - entropy]
        expected += [np.log(window), np.log(min(window, 31))]
        expected += [wave(rate * expected[-1]) for rate in (4, 8) for wave in (np.sin, np.cos)]
        padded, weights = "AAAA" + sequence + "AAAA", 0.5 ** np.arange(1, 5)
        for flank in (padded[start : start + 4][::-1], padded[start + window + 4 :][:4]):
            expected.append(weights @ [base == "A" for base in flank])
        np.testing.assert_allclose(row, expected, atol=1e-5)


@given(st.text("ACGTN", min_size=1, max_size=34), st.integers(1, 12), st.text("ACGT", max_size=30))
def test_repeats_match_a_plain_scoring(unit, copies, other):
    sequence = other + unit * copies + other[:3] + unit * 2
    expected = np.zeros(len(sequence), bool)
    for period in range(1, 33):
        score = 0
        for t in range(period, len(sequence)):
            same = sequence[t] == sequence[t - period] != "N"
            score = min(score + 1, 20) if same else max(score - 2, 0)
            if same and score >= 16:
                expected[max(0, t - 15 - period) : t + 1] = True
    np.testing.assert_array_equal(_scan.tandem_repeats(encode(sequence)), expected)


def test_the_kernels_refuse_what_would_overrun():
    for call in (
        lambda: _scan.describe_windows(encode("ACGT"), np.int32([1]), 4, 10),
        lambda: _scan.shuffles(np.uint8([0, 5]), 1, 0),
        lambda: _scan.regress(*[np.zeros((2, _scan.FEATURES), np.float32)] * 4),
    ):
        with pytest.raises(ValueError, match=r"within|codes|shape"):
            call()


def test_the_shipped_regression_is_for_the_shipped_ensemble():
    """After retraining the ensemble, run the command in `rfold_fast.scanning.fitting`."""
    regression = background.Regression.from_weights(read_weights(shipped_path("zscore")))
    assert regression.ensemble == background.fingerprint(rfold_fast.load_model())


@pytest.mark.parametrize("gc", [0.25, 0.5, 0.75])
def test_random_sequence_scores_as_a_standard_normal(scanned, gc):
    assert_standard(zscores(scanned(random_bases(120_000, 1, gc))))


@pytest.mark.parametrize(("window", "span"), [(40, 150), (200, 60), (300, 200)])
def test_so_it_does_with_other_windows_and_spans(scanned, window, span):
    assert_standard(zscores(scanned(random_bases(600 * window, 2, 0.4), window=window, span=span)))


@pytest.mark.parametrize("length", [22, 70])
def test_so_do_sequences_shorter_than_the_window(scanned, length):
    assert_standard(zscores(scanned(*(random_bases(length, seed) for seed in range(1500)))))


def test_the_regression_agrees_with_real_shuffles(scanned):
    """Including where the flanks differ from the window, and where the composition is skewed."""
    random = np.random.default_rng(3)
    chains = fitting.markov_chains(np.exp(random.normal(0, 0.5, (30, 4, 4))), 120, random)
    sequence = plant("".join("ACGT"[code] for code in chains.ravel()), 1230, hairpin(3))
    fitted, real = (zscores(scanned(sequence, step=120, shuffles=count)) for count in (0, 100))
    assert real.min() < -4
    np.testing.assert_allclose(fitted, real, rtol=0.25, atol=0.45)


def test_a_composition_outside_the_fit_is_shuffled(scanned):
    runs_of_one_base = "GGGGGAAAACCCCCCUUUUGG"
    for sequence in (runs_of_one_base, "GGGGCAAAAGCCCC"):
        (default,), (shuffled,) = scanned(sequence), scanned(sequence, shuffles=40)
        assert np.isfinite(default.zscores).all()
        assert default.zscores == shuffled.zscores


def test_other_weights_get_a_regression_of_their_own(scanned, tmp_path, monkeypatch):
    weights = rfold_fast.load_model().weights
    tensors = {name: table * 1.15 for name, table in weights.tensors.items()}
    path = tmp_path / "other.safetensors"
    path.write_bytes(dataclasses.replace(weights, tensors=tensors).to_bytes())
    monkeypatch.setattr(fitting, "_REFIT_GROUPS", 60)
    assert_standard(zscores(scanned(random_bases(50_000, 4), model=path, window=50)))


@pytest.mark.parametrize(
    "unit", ["N", "A", "AT", "GC", "CAG", "ACGT", "GGGGCC", "TTAGGG", "AAAAATTTTT", "GGATCCAATTGC"]
)
def test_repeats_and_gaps_give_no_hits(scanned, unit):
    random = np.random.default_rng(5)
    pure = (unit * 600)[:600]
    mutated = "".join(random.choice([*"ACGT"]) if random.random() < 0.05 else b for b in pure)
    flank = random_bases(200, 11)
    sequences = [flank + middle + flank[::-1] for middle in (pure, mutated, pure[:40])]
    stretches = scanned(pure, *sequences, strand="both")
    assert [hit for stretch in stretches for hit in stretch.hits] == []
    assert not any((stretch.paired > 1).any() for stretch in stretches)
