import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from numpy.testing import assert_allclose, assert_array_equal

from rfold_fast import InputError
from rfold_fast.dhrf import DHRF
from rfold_fast.dhrf.inputs import Observations
from rfold_fast.dhrf.learning import Learner
from tests.dhrf.reference import random_model, random_shares

# Each variable's parent, by state. The first has a hub with more children than chi-square offers.
FORESTS = [{1: 0, 2: 0, 3: 0, 4: 0, 6: 5}, {2: 1, 3: 2, 5: 4, 6: 0}]


def sample_forests(random, states):
    """Seven variables that copy their parents most of the time."""
    leaning = np.array([[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]])
    symbols = np.empty((len(states), 7), dtype=int)
    for state, parents in enumerate(FORESTS):
        rows = random.choice(3, size=((states == state).sum(), 7), p=leaning[state])
        for child, parent in parents.items():
            rows[:, child] = np.where(
                random.random(len(rows)) < 0.6, rows[:, parent], rows[:, child]
            )
        symbols[states == state] = rows
    return symbols


def blankets_of(parents):
    return [
        tuple(other for other in range(7) if parents.get(other) == v or parents.get(v) == other)
        for v in range(7)
    ]


def test_recovers_planted_blankets_and_segments():
    random = np.random.default_rng(0)
    switches = random.integers(5, 25, size=400)
    states = (np.arange(30) >= switches[:, None]).ravel().astype(int)
    symbols = sample_forests(random, states).reshape(400, 30, 7)
    model = DHRF(2, topology="left-to-right", n_iter=5).fit(symbols)
    assert model.blankets_ == [blankets_of(parents) for parents in FORESTS]
    assert np.mean(model.predict(symbols) == states) > 0.97
    assert model.transmat_[1].tolist() == [0, 1]
    assert model.score(symbols) == pytest.approx(max(model.history_))


def test_merging_finds_what_chi_square_alone_cannot():
    symbols = sample_forests(np.random.default_rng(1), np.zeros(5000, dtype=int))
    initial, merged = DHRF(n_iter=1).staged_fit(symbols)
    assert len(initial.blankets_[0][0]) == 2
    assert merged.blankets_[0][0] == (1, 2, 3, 4)
    assert merged.score(symbols) > initial.score(symbols)
    assert len(DHRF(n_iter=1, max_blanket=3).fit(symbols).blankets_[0][0]) == 2


def test_a_blanket_holds_the_other_parent_of_a_child():
    random = np.random.default_rng(2)
    symbols = random.integers(2, size=(5000, 4))
    symbols[:, 2] = (symbols[:, 0] | symbols[:, 1]) ^ (random.random(5000) < 0.1)
    assert DHRF().fit(symbols).blankets_ == [[(1, 2), (0, 2), (0, 1), ()]]


def test_learns_a_wandering_chain_from_one_sequence():
    random = np.random.default_rng(3)
    states = np.cumsum(random.random(6000) < 0.05) % 2
    model = DHRF(2, n_iter=8).fit(symbols := sample_forests(random, states))
    agreement = np.mean(model.predict(symbols) == states)
    assert max(agreement, 1 - agreement) > 0.9
    assert model.transmat_.diagonal().min() > 0.85


def test_a_round_with_one_variable_is_baum_welch():
    random = np.random.default_rng(4)
    start, transitions, emissions = (random_shares(random, s) for s in (3, (3, 3), (3, 4)))
    symbols, lengths = random.integers(4, size=(300, 1)), [100, 7, 193]
    peer = CategoricalHMM(3, n_features=4, init_params="", n_iter=1)
    peer.startprob_, peer.transmat_, peer.emissionprob_ = start, transitions, emissions
    peer.fit(symbols, lengths)
    before = DHRF.from_hmm(start, transitions, emissions).parameters_
    observed = Observations.of(symbols, lengths)
    rounds = Learner(observed, [4], start, transitions, before.final, 2, 5, 0, 1).rounds(before)
    next(rounds)
    _, after = next(rounds)
    assert_allclose(after.start, peer.startprob_)
    assert_allclose(after.transitions, peer.transmat_)
    assert_allclose([state[0].tables[0,] for state in after.networks], peer.emissionprob_)


def test_a_saved_model_gives_the_same_bits(tmp_path):
    random = np.random.default_rng(5)
    model = random_model(random, 3, [2, 3, 4] * 4)
    model.smoothing = 2.5
    model.save(tmp_path / "model.safetensors")
    loaded = DHRF.load(tmp_path / "model.safetensors")
    symbols = random.integers([2, 3, 4] * 4, size=(50, 12))
    assert_array_equal(loaded.predict_proba(symbols), model.predict_proba(symbols))
    assert (loaded.blankets_, loaded.smoothing) == (model.blankets_, 2.5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0}, "n_components must be at least 1"),
        ({"topology": "ring"}, "topology"),
        ({"n_symbols": 2}, "symbol 2 at step 2"),
        ({"n_symbols": 10**9}, "an alphabet may have"),
        ({"n_components": 3, "topology": "left-to-right"}, "sequence 1, of length 2"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        DHRF(**settings).fit([0, 1, 2, 0, 1], [3, 2])
