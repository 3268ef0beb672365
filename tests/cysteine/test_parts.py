import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import expit

from rfold_fast.cysteine import parity
from rfold_fast.cysteine.autoencoder import BIN_EDGES, Autoencoder
from rfold_fast.cysteine.chains import Chains, Protein
from rfold_fast.cysteine.metrics import measure

SHAPES = [(20,), (20,), (20, 3), (20, 3), (3,), (3, 20)]


def chains_of(*sequences):
    return Chains([Protein(sequence) for sequence in sequences])


def test_autoencoder_follows_the_recurrence():
    random = np.random.default_rng(0)
    network = Autoencoder(*(random.uniform(-1, 1, s) * (1 + 3 * (len(s) - 1)) for s in SHAPES))
    window = random.integers(21, size=31, dtype=np.uint8)
    context, hidden = np.zeros(20), []
    for inputs in np.eye(21, 20)[window]:
        drive = inputs @ network.from_input + context @ network.from_context + network.bias
        hidden.append(expit(drive))
        context = network.lateral * inputs + network.recurrent * context
    assert_array_equal(network.encode(window[None])[0], np.digitize(hidden, BIN_EDGES))


@pytest.mark.parametrize("index", range(len(SHAPES)))
def test_back_propagation_through_time(index):
    random = np.random.default_rng(index)
    network = Autoencoder(*(random.random(shape) for shape in SHAPES))
    windows = random.integers(21, size=(3, 8), dtype=np.uint8)

    def loss(flat):
        changed = network._replace(**{network._fields[index]: flat.reshape(SHAPES[index])})
        return changed.loss_and_gradients(windows)[0]

    gradient = network.loss_and_gradients(windows)[1][index]
    assert_allclose(gradient.ravel(), approx_fprime(network[index].ravel(), loss), atol=1e-5)


def test_parity_posteriors_agree_with_enumeration():
    random = np.random.default_rng(1)
    chain = parity.Parity(random.normal(size=5), chains_of("CCCCC"))
    weights = random.normal(size=(9, 3))
    labellings = np.array(list(itertools.product((False, True), repeat=5)))
    shares = np.exp([-chain.loss_and_gradient(weights, labels)[0] for labels in labellings])
    assert shares.sum() == pytest.approx(1)
    assert_allclose(chain.probabilities(weights), shares @ labellings)


def test_parity_gradient():
    random = np.random.default_rng(2)
    chain = parity.Parity(random.normal(size=8), chains_of("C", "CKCC", "CCCC"))
    weights, bonded = random.normal(size=27), random.random(8) < 0.5
    expected = approx_fprime(weights, lambda w: chain.loss_and_gradient(w.reshape(9, 3), bonded)[0])
    gradient = chain.loss_and_gradient(weights.reshape(9, 3), bonded)[1]
    assert_allclose(gradient.ravel(), expected, atol=1e-5)


def test_parity_settles_a_doubtful_cysteine_but_allows_a_sure_odd_one():
    weights = np.zeros((9, 3))
    weights[1:3], weights[8] = 1, -3
    logits = np.array([9, 9, 0, 9, 0, 9, 9, 9.0])
    found = parity.Parity(logits, chains_of("CCC", "CC", "CCC")).probabilities(weights)
    assert found[2] < 0.1 < 0.9 < found[4]
    assert found[5:].min() > 0.99


def test_measures_on_a_case_worked_by_hand():
    probabilities = np.array([0.95, 0.65, 0.25, 0.85, 0.05, 0.05, 0.05, 0.05])
    bonded, owner = np.arange(8) < 3, np.arange(8) // 2
    assert measure(probabilities, bonded, owner, {"cxxc": owner == 1}, 0.375) == pytest.approx(
        {
            "accuracy": 6 / 8,
            "sensitivity": 2 / 3,
            "specificity": 4 / 5,
            "mcc": 7 / 15,
            "chains_right": 3 / 4,
            "calibration_error": (0.05 + 0.35 + 0.75 + 0.85 + 0.2) / 8,
            "cxxc_specificity": 0,
            "precision_1_in_7_no_prior": 5 / 14,
            "precision_1_in_7": 5 / 23,
            "sensitivity_1_in_7": 1 / 3,
        }
    )
