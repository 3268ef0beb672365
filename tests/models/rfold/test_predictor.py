import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rfold_fast import InputError, Record, RfoldError, Structure, fold, load_model, read_structures
from rfold_fast.evaluation import evaluate, is_valid, score
from rfold_fast.models.base import FoldOptions
from rfold_fast.models.rfold import RFold, Trained, load_predictor
from rfold_fast.weights import shipped_path
from tests.models.rfold.reference import seeded_release

TRNA = Structure(
    "GCGGAUUUAGCUCAGUUGGGAGAGCGCCAGACUGAAGAUCUGGAGGUCCUGUGUUCGAUCCACAGAAUUCGCACCA",
    "(((((((..((((........)))).(((((.......))))).....(((((.......))))))))))))....",
)
shipped = pytest.mark.parametrize("model", ["rfold", "refined"])


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    path = tmp_path_factory.mktemp("release") / "theirs.pth"
    torch.save(seeded_release(4), path)
    return path


@shipped
def test_a_trna_folds_however_it_is_typed(model):
    folded = fold(TRNA.sequence, model, name="phe")
    assert score(folded, TRNA).f1 > 0.9
    assert folded.name == "phe"
    assert 0.5 < folded.confidence <= 1
    assert fold(TRNA.sequence.lower().replace("u", "t"), model).pairs == folded.pairs


@shipped
@settings(max_examples=25)
@given(sequence=st.text("ACGUN", max_size=100))
def test_structures_and_probabilities_are_valid(model, sequence):
    folded = fold(sequence, model, probabilities=True)
    assert is_valid(sequence, folded)
    assert folded.probabilities.shape == (len(sequence),) * 2
    assert np.allclose(folded.probabilities, folded.probabilities.T, atol=1e-6)
    assert np.allclose(folded.probabilities.sum(1) + folded.unpaired, 1, atol=1e-5)


@shipped
def test_company_and_threads_do_not_change_a_result(model):
    records = [Record("", TRNA.sequence[cut:] * times) for cut in (0, 9) for times in (1, 2, 3)]
    options = FoldOptions(threads=2, probabilities=True)
    before = torch.get_num_threads()
    together = load_model(model).fold_batch(records, options)
    assert torch.get_num_threads() == before
    for record, folded in zip(records, together, strict=True):
        alone = fold(record.sequence, model, threads=1, probabilities=True)
        assert np.array_equal(alone.probabilities, folded.probabilities)


def test_stages_are_timed(release):
    stages = load_model(release).stage_seconds(TRNA.sequence, FoldOptions())
    assert list(stages) == ["input", "network", "decode"]


def test_threshold_and_nesting(release):
    sequence = TRNA.sequence * 2
    crossing = fold(sequence, release)
    assert crossing != crossing.nested()
    assert fold(sequence, release, pseudoknots=False) == crossing.nested()
    strict, loose = (set(fold(sequence, "rfold", threshold=t).pairs) for t in (0.95, 0.05))
    assert strict < loose


def test_a_bad_record_does_not_cost_the_others():
    records = [
        Record("", "ACGU-"),
        Record("", TRNA.sequence),
        Record("", "A" * 10**6),
        Record("", "ACGU", constraint="...."),
        Record("", "A" * 2000),
    ]
    gap, good, long, constrained, large = load_model("rfold").fold_batch(
        records, FoldOptions(max_memory=10**8)
    )
    assert good == fold(TRNA.sequence, "rfold")
    assert "position 5" in str(gap)
    assert "2,992 nt" in str(long)
    assert "ensemble" in str(constrained)
    assert "100 MB" in str(large)


@pytest.mark.parametrize("option", ["max_span", "samples", "accessibility"])
def test_the_ensembles_options_are_refused(option):
    with pytest.raises(InputError, match="ensemble"):
        fold(TRNA.sequence, "rfold", **{option: 20})


def test_what_other_decoders_cannot_give_is_refused(release, tmp_path):
    with pytest.raises(InputError, match="no probabilities"):
        fold(TRNA.sequence, release, probabilities=True)
    (tmp_path / "s").write_bytes(Trained(RFold(2), "sigmoid", 0.5).to_weights().to_bytes())
    with pytest.raises(InputError, match="ablation"):
        fold(TRNA.sequence, tmp_path / "s")


@pytest.mark.parametrize("content", [b"", b">a\nACGU\n", [1], {"a": torch.ones(1)}, Structure("A")])
def test_other_files_are_refused(tmp_path, content):
    path = tmp_path / "model.pth"
    path.write_bytes(content) if isinstance(content, bytes) else torch.save(content, path)
    with pytest.raises(InputError, match=r"model\.pth"):
        load_model(path)


@pytest.mark.parametrize("device", ["tpu", "cuda:x", "cuda:99"])
def test_a_missing_device_is_refused(release, device):
    with pytest.raises(RfoldError, match=r"device|CUDA"):
        load_predictor(release, device)


@shipped
def test_bf16_keeps_the_probabilities(model):
    exact, fast = (
        fold(TRNA.sequence, load_predictor(shipped_path(model), precision=p), probabilities=True)
        for p in ("fp32", "bf16")
    )
    assert 0 < np.abs(exact.probabilities - fast.probabilities).max() < 0.05


@pytest.mark.parametrize(("model", "floor"), [("rfold", 0.6), ("refined", 0.78)])
def test_accuracy_on_solved_structures(public_data, model, floor):
    known = list(read_structures(public_data / "rna" / "pdb_ts1.tsv.gz"))
    assert evaluate((fold(one.sequence, model) for one in known), known).f1 > floor


@shipped
def test_a_pickled_model_gives_the_same_bits(model):
    copy = pickle.loads(pickle.dumps(load_model(model)))
    assert fold(TRNA.sequence, copy).confidence == fold(TRNA.sequence, model).confidence
