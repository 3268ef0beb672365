"""Every model gives the same answers from threads, after pickling, and in other processes."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch

from rfold_fast import DHRF, fold_many, load_model
from rfold_fast.cysteine import load_predictor
from rfold_fast.cysteine.chains import Protein
from rfold_fast.torch_runtime import torch_threads
from tests.cysteine.examples import BPTI, FERREDOXIN, ZINC_FINGERS
from tests.sequences import random_rna

RNAS = [random_rna(length, length) for length in (30, 90)]
# Past 512 nt a network shares one sequence among torch's own threads.
LONG_RNA = random_rna(520, 0)
STEPS = np.random.default_rng(0).integers(4, size=(300, 9, 2))
NAMES = ("ensemble", "rfold", "refined", "cysteine-descriptors", "cysteine-dhrf", "DHRF")


def folded(model, sequences=RNAS):
    results = fold_many(sequences, model, threads=2)
    return np.concatenate([structure.unpaired for structure in results])


def bonded(predictor):
    proteins = [Protein(chain) for chain in (BPTI, FERREDOXIN, ZINC_FINGERS)]
    found = predictor.predict_many(proteins, threads=2)
    return np.array([cysteine.probability for chain in found for cysteine in chain])


def job_of(name):
    """A call that carries its model."""
    if name == "DHRF":
        return partial(DHRF(n_components=2, n_iter=2, threads=2).fit(STEPS).predict_proba, STEPS)
    if name.startswith("cysteine-"):
        return partial(bonded, load_predictor(name.removeprefix("cysteine-"), False, None, "cpu"))
    return partial(folded, load_model(name))


@pytest.fixture(autouse=True)
def several_torch_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module", params=NAMES)
def job(request):
    return job_of(request.param)


@pytest.fixture(scope="module")
def spawned():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield pool


def in_a_fork(job):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(job).get(timeout=60)


def test_threads_share_a_model(job):
    expected = job()
    with ThreadPoolExecutor(4) as threads:
        for result in [threads.submit(job) for _ in range(12)]:
            np.testing.assert_array_equal(result.result(), expected)


def test_a_model_is_pickled(job):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(job))(), job())


def test_a_used_model_goes_to_other_processes(job, spawned):
    expected = job()
    np.testing.assert_array_equal(in_a_fork(job), expected)
    np.testing.assert_array_equal(spawned.apply_async(job).get(timeout=120), expected)


@pytest.mark.parametrize("name", ["ensemble", "rfold"])
def test_a_fork_does_not_wait_for_its_parents_threads(name):
    job = partial(folded, load_model(name), [LONG_RNA])
    expected = job()
    np.testing.assert_allclose(in_a_fork(job), expected, atol=0.1)


def test_calls_that_overlap_leave_torchs_setting_alone():
    def in_a_new_thread(call):
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(call).result()

    first, second = torch_threads(1), torch_threads(1)
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        other.submit(second.__exit__, None, None, None).result()
    assert (torch.get_num_threads(), in_a_new_thread(torch.get_num_threads)) == (2, 2)
