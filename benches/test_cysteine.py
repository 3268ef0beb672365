"""Forward-backward beside hmmlearn, and the default predictor on a proteome's worth of chains."""

import numpy as np
import pytest
from hmmlearn import _hmmc
from hmmlearn.hmm import CategoricalHMM

from rfold_fast.dhrf import DHRF, Network

WINDOWS, WINDOW, BINS = 100_000, 31, 12
LEFT_TO_RIGHT = [1.0, 0, 0], [[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1.0]]
ERGODIC = [0.5, 0.3, 0.2], [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.2, 0.2, 0.6]]
CASES = {
    "windows": (LEFT_TO_RIGHT, [WINDOW] * WINDOWS),
    "one-long-ergodic": (ERGODIC, [1_000_000]),
    "one-long-left-to-right": (LEFT_TO_RIGHT, [1_000_000]),
}


class Case:
    """Three variables of 12 symbols, and the HMM with the same emissions over 1,728 symbols."""

    def __init__(self, chain, lengths):
        random = np.random.default_rng(0)
        tables = random.dirichlet(np.full(BINS, 5.0), size=(3, 3))
        networks = [[Network(v, {(v,): table}) for v, table in enumerate(row)] for row in tables]
        self.ours = DHRF.from_networks(*chain, networks)
        self.ours.threads = 1
        self.peer = CategoricalHMM(3, n_features=BINS**3, implementation="scaling")
        self.peer.startprob_, self.peer.transmat_ = map(np.array, chain)
        self.peer.emissionprob_ = np.einsum("qa,qb,qc->qabc", *tables.swapaxes(0, 1)).reshape(3, -1)
        self.lengths = np.array(lengths)
        self.symbols = random.integers(BINS, size=(self.lengths.sum(), 3))
        self.joint = self.symbols @ [[BINS**2], [BINS], [1]]
        self.score = self.ours.score(self.symbols, self.lengths)


@pytest.fixture(scope="module", params=CASES)
def prepared(request):
    return request.param, Case(*CASES[request.param])


@pytest.fixture
def case(prepared, benchmark):
    benchmark.group = f"forward-backward {prepared[0]}"
    return prepared[1]


def test_dhrf(benchmark, case):
    score, _ = benchmark(case.ours.score_samples, case.symbols, case.lengths)
    assert score == case.score


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_hmmlearn_score_samples(benchmark, case):
    score, _ = benchmark.pedantic(case.peer.score_samples, (case.joint, case.lengths), rounds=3)
    assert score == pytest.approx(case.score)


def test_hmmlearn_compiled_routines(benchmark, case):
    """Only the two recursions: the emissions are looked up beforehand, and no posterior is made."""
    start, transitions = case.peer.startprob_, case.peer.transmat_
    emissions = np.ascontiguousarray(case.peer.emissionprob_.T[case.joint[:, 0]])
    sequences = np.split(emissions, np.cumsum(case.lengths)[:-1])

    def run():
        total = 0
        for sequence in sequences:
            score, _, scales = _hmmc.forward_scaling(start, transitions, sequence)
            _hmmc.backward_scaling(start, transitions, sequence, scales)
            total += score
        return total

    assert benchmark(run) == pytest.approx(case.score)


@pytest.mark.benchmark(group="cysteines of 20,000 proteins")
def test_default_predictor(benchmark, cli, tmp_path):
    """Chains as long as human ones (560 on average) and as rich in cysteine (2.3%)."""
    random = np.random.default_rng(0)
    letters = np.frombuffer(b"CARNDQEGHILKMFPSTWYV", dtype=np.uint8)
    shares = [0.023] + [0.977 / 19] * 19
    lengths = random.lognormal(6.05, 0.75, size=20_000).astype(int) + 1
    chains = [random.choice(letters, length, p=shares).tobytes().decode() for length in lengths]
    proteome, table = tmp_path / "proteome.fa", tmp_path / "cysteines.tsv"
    proteome.write_text("".join(f">p{index}\n{chain}\n" for index, chain in enumerate(chains)))
    benchmark.pedantic(cli, ("cysteine", proteome, "--threads", 1, "-o", table), rounds=3)
    assert table.read_text().count("\n") == 1 + sum(chain.count("C") for chain in chains)
