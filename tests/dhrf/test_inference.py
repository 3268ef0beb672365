from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rfold_fast import InputError, RfoldError
from rfold_fast.dhrf import DHRF, Network
from rfold_fast.dhrf.inputs import Observations
from tests.dhrf.reference import path_weights, random_model, random_shares

LEFT_TO_RIGHT = [1, 0, 0], [[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]]
PEAKED = np.array([[0.98, 0.01, 0.01], [0.01, 0.98, 0.01], [0.01, 0.01, 0.98]])


def expected_transitions(model, symbols, lengths, threads=1):
    return model.parameters_.trellis(Observations.of(symbols, lengths), 1).expect(threads)[2]


def log_space_peer(start, transitions, emissions):
    peer = CategoricalHMM(len(start), n_features=emissions.shape[1], implementation="log")
    peer.startprob_, peer.transmat_ = np.array(start, float), np.array(transitions, float)
    peer.emissionprob_ = emissions
    return peer


@given(
    seed=st.integers(0, 2**32),
    states=st.integers(1, 4),
    sizes=st.lists(st.integers(1, 3), min_size=1, max_size=3),
    lengths=st.lists(st.integers(1, 4), min_size=1, max_size=10),
    zeros=st.sampled_from([0, 0.4]),
)
def test_agrees_with_enumeration_of_paths(isa, seed, states, sizes, lengths, zeros):
    random = np.random.default_rng(seed)
    model = random_model(random, states, sizes, zeros)
    symbols = random.integers(sizes, size=(sum(lengths), len(sizes)))
    cuts = np.cumsum(lengths)[:-1]
    scores = model.score_sequences(symbols, lengths)
    posteriors = np.split(model.predict_proba(symbols, lengths), cuts)
    best_score, paths = model.decode(symbols, lengths)
    uses, best_product = np.zeros((states, states)), 1
    for index, rows in enumerate(np.split(symbols, cuts)):
        weights = path_weights(model, rows)
        total, expected = sum(weights.values()), np.zeros((len(rows), states))
        for path, weight in weights.items():
            expected[range(len(rows)), path] += weight / (total or 1)
            for move in pairwise(path):
                uses[move] += weight / (total or 1)
        assert np.exp(scores[index]) == pytest.approx(total, rel=1e-12, abs=0)
        assert_allclose(posteriors[index], expected, atol=1e-12)
        best = tuple(np.split(paths, cuts)[index])
        assert weights[best] == pytest.approx(max(weights.values())) if total else set(best) == {-1}
        best_product *= max(weights.values())
    assert np.exp(best_score) == pytest.approx(best_product, rel=1e-12, abs=0)
    assert_allclose(expected_transitions(model, symbols, lengths), uses, atol=1e-12)


@pytest.mark.parametrize("states", [2, 3, 11])
def test_one_variable_is_an_hmm(isa, states):
    random = np.random.default_rng(states)
    tables = [random_shares(random, shape) for shape in (states, (states, states), (states, 5))]
    lengths = random.integers(1, 300, size=40)
    symbols = random.integers(5, size=(lengths.sum(), 1))
    model, peer = DHRF.from_hmm(*tables), log_space_peer(*tables)
    for method in ("score_samples", "decode"):
        ours, theirs = (getattr(each, method)(symbols, lengths) for each in (model, peer))
        assert ours[0] == pytest.approx(theirs[0], rel=1e-12)
        assert_allclose(ours[1], theirs[1], atol=1e-9)


@pytest.mark.parametrize("copies", [1, 11])
def test_a_state_that_falls_far_behind_can_still_win(isa, copies):
    """After the 2s the first state is 10^-2000 behind, and the 0s then make it the only one."""
    symbols = np.tile(np.repeat([2, 0, 1, 2], [1000, 3000, 50, 50]), copies)[:, None]
    lengths = [4100] * copies
    model = DHRF.from_hmm(*LEFT_TO_RIGHT, PEAKED)
    score, posteriors = model.score_samples(symbols, lengths)
    expected = log_space_peer(*LEFT_TO_RIGHT, PEAKED).score_samples(symbols, lengths)
    assert score == pytest.approx(expected[0], rel=1e-12)
    assert_allclose(posteriors, expected[1], atol=1e-8)
    assert posteriors[2000, 0] == pytest.approx(1)
    uses = expected_transitions(model, symbols, lengths)
    assert uses[0, 1] == pytest.approx(copies)
    assert uses.sum() == pytest.approx(4099 * copies)


def test_tiny_probabilities_are_not_zero(isa):
    model = DHRF.from_hmm([1, 0], [[1, 1e-300], [0, 1]], [[1, 1e-310], [1, 1e-200]], [1])
    assert model.score([1, 1]) == pytest.approx(-810 * np.log(10))


def test_hundreds_of_variables_do_not_underflow(isa):
    networks = [[Network(v, {(v,): row}) for v in range(400)] for row in PEAKED[:2]]
    model = DHRF.from_networks([0.5, 0.5], [[0.5, 0.5]] * 2, networks)
    score, posteriors = model.score_samples(np.full((3, 400), 2))
    assert score == pytest.approx(1200 * np.log(0.01))
    assert_allclose(posteriors, 0.5)


@pytest.mark.parametrize("chain", [LEFT_TO_RIGHT, ([0.2, 0.3, 0.5], PEAKED)])
def test_a_million_steps(chain):
    symbols = np.random.default_rng(0).integers(3, size=(1_000_000, 1))
    score, posteriors = DHRF.from_hmm(*chain, PEAKED).score_samples(symbols)
    assert score == pytest.approx(log_space_peer(*chain, PEAKED).score(symbols), rel=1e-9)
    assert np.abs(posteriors.sum(axis=1) - 1).max() < 1e-9


def test_an_impossible_sequence_spoils_only_itself(isa):
    model = DHRF.from_hmm(*LEFT_TO_RIGHT, np.eye(3), final_states=[2])
    symbols = np.array([[0, 1, 2], [0, 2, 2], [0, 1, 1], [0, 1, 2]])[..., None]
    assert_allclose(np.exp(model.score_sequences(symbols)), [0.01, 0, 0, 0.01])
    assert model.score(symbols) == -np.inf
    assert_allclose(model.predict_proba(symbols).sum(axis=1), np.repeat([1, 0, 0, 1], 3))
    assert model.predict(symbols).tolist() == [0, 1, 2, *[-1] * 6, 0, 1, 2]


def test_results_do_not_depend_on_company_or_threads(isa):
    random = np.random.default_rng(1)
    model = DHRF.from_hmm(*LEFT_TO_RIGHT, random_shares(random, (3, 50)))
    lengths = random.integers(1, 1500, size=150)
    symbols = random.integers(50, size=lengths.sum())
    with ThreadPoolExecutor(2) as pool:
        alone = list(pool.map(model.score_samples, np.split(symbols, np.cumsum(lengths)[:-1])))
    for model.threads in (1, 3):
        assert_array_equal(model.score_sequences(symbols, lengths), [each[0] for each in alone])
        assert_array_equal(model.predict_proba(symbols, lengths), np.vstack([e[1] for e in alone]))
    assert_array_equal(*(expected_transitions(model, symbols, lengths, n) for n in (1, 3)))


@pytest.mark.parametrize(
    ("symbols", "lengths", "message"),
    [
        ([0, 3], None, "symbol 3 at step 1 is out of range: variable 0 takes 0 to 2"),
        ([0, 1, 2, 1, -1], None, "symbol -1 at step 4"),
        ([0, 1, 2, 2**32], None, "symbol 4294967296"),
        ([0.5], None, "whole numbers"),
        ([np.nan], None, "whole numbers"),
        (["A"], None, "whole numbers"),
        ([[0, 1]], None, "2 columns"),
        ([[0], [0, 1]], None, "ragged"),
        ([], None, "not empty"),
        ([0, 1], [3], "add up to 3"),
        ([0, 1], [3, -1], "at least 1"),
    ],
)
def test_bad_observations_are_named(symbols, lengths, message):
    with pytest.raises(InputError, match=message):
        DHRF.from_hmm(*LEFT_TO_RIGHT, PEAKED).score(symbols, lengths)


def test_bad_parameters_are_named():
    with pytest.raises(InputError, match="transmat must hold probabilities"):
        DHRF.from_hmm([1], [[0.5]], [[1]])
    with pytest.raises(InputError, match="startprob must have shape"):
        DHRF.from_hmm([1], np.eye(3), PEAKED)
    with pytest.raises(InputError, match="final_states"):
        DHRF.from_hmm(*LEFT_TO_RIGHT, PEAKED, final_states=[3])
    with pytest.raises(RfoldError, match="call fit"):
        DHRF(2).score([0])
