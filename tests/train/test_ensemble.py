import numpy as np
import pytest

from rfold_fast import Structure, _ensemble, fold, fold_many, load_model, write_structures
from rfold_fast.evaluation import evaluate
from rfold_fast.models.ensemble import Ensemble
from rfold_fast.train.ensemble import train_ensemble
from rfold_fast.train.ensemble_terms import terms
from tests.sequences import random_rna


@pytest.fixture(scope="module")
def taught():
    """Structures that the shipped model labelled."""
    return list(fold_many((f"r{seed}", random_rna(50, seed)) for seed in range(500)))


def test_gathering_is_the_transpose_of_spreading():
    random = np.random.default_rng(0)
    gradient = random.normal(size=_ensemble.PARAMETERS)
    for term in terms():
        values, flat = random.normal(size=term.gather(gradient).shape), np.zeros_like(gradient)
        term.spread(values, flat)
        assert flat @ gradient == pytest.approx(np.sum(values * term.gather(gradient)))


def test_training_from_scratch_learns_what_holds_for_other_sequences(taught):
    def f1(steps):
        model = Ensemble(train_ensemble(taught[:400], steps=steps))
        return evaluate(fold_many(taught[400:], model), taught[400:]).f1

    assert f1(250) > max(0.65, f1(1) + 0.2)


def test_threads_change_no_bit(taught):
    alone, shared = (train_ensemble(taught, steps=5, threads=threads) for threads in (1, 3))
    assert alone.to_bytes() == shared.to_bytes()


def test_the_command_fine_tunes_on_a_users_structures(cli, tmp_path):
    wanted = Structure("GGGGAAACCCCAUAUAUUCGUAUAU", "...........(((((....)))))", "mine")
    assert fold(wanted.sequence).dot_bracket != wanted.dot_bracket
    write_structures([wanted] * 30, tmp_path / "mine.ct")
    weights = tmp_path / "mine.safetensors"
    done = cli("train", "ensemble", tmp_path / "mine.ct", "-o", weights, "--init", "ensemble")
    assert done.code == 0
    model = load_model(weights)
    assert fold(wanted.sequence, model).dot_bracket == wanted.dot_bracket
    typed = f"train ensemble {tmp_path / 'mine.ct'} -o {weights} --init ensemble"
    assert model.weights.command == f"rfold-fast {typed}"


def test_a_failed_run_leaves_earlier_weights(cli, tmp_path):
    (tmp_path / "open.dbn").write_text(">x\nAAAAAA\n......\n")
    (tmp_path / "weights").write_text("earlier")
    done = cli("train", "ensemble", tmp_path / "open.dbn", "-o", tmp_path / "weights")
    assert (done.code, (tmp_path / "weights").read_text()) == (1, "earlier")
    assert "no base pairs" in done.err


def test_a_bad_or_over_long_record_does_not_cost_the_others(cli, tmp_path):
    known, weights = tmp_path / "known.dbn", tmp_path / "mine.safetensors"
    known.write_text(
        f">a\nGGGAAACCC\n(((...)))\n>open\nGGGA\n(...\n>long\n{'A' * 4001}\n{'.' * 4001}\n"
    )
    code, _, err = cli("train", "ensemble", known, "-o", weights, "--steps", 1)
    assert code == 1
    assert "2 records were left out" in err
    assert cli("fold", "GGGAAACCC", "--model", weights).code == 0
