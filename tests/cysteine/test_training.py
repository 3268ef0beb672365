import numpy as np
import pytest

from rfold_fast import InputError
from rfold_fast.cysteine import predict_cysteines, training
from rfold_fast.cysteine.dataset import read_examples
from rfold_fast.cysteine.predictor import Features
from tests.cysteine.examples import made_up_chain, profile_of, pssm_text, write_table


def accuracies(report):
    rows = [row.split("\t") for row in report.splitlines()]
    return {model: float(value) for model, measure, value, _ in rows if measure == "accuracy"}


@pytest.mark.parametrize(
    ("model", "reported"),
    [("descriptors", ["descriptors"]), ("dhrf", ["dhrf", "uncalibrated", "hmm"])],
)
def test_trains_a_model_that_predicts(cli, tmp_path, model, reported):
    table, weights = write_table(tmp_path / "chains.tsv"), tmp_path / "model.safetensors"
    done = cli("train", "cysteine", table, "--model", model, "--cross-validate", "-o", weights)
    assert done.code == 0
    assert list(accuracies(done.out)) == reported
    assert min(accuracies(done.out).values()) > 0.9
    for bonded in (False, True):
        found = predict_cysteines(made_up_chain(np.random.default_rng(7), bonded), weights)
        assert [each.bonded for each in found] == [bonded] * 4


def test_cross_validation_cannot_learn_meaningless_labels(cli, tmp_path):
    table = write_table(tmp_path / "chains.tsv", 100, labels_mean_nothing=True)
    assert accuracies(cli("train", "cysteine", table, "--cross-validate").out)["descriptors"] < 0.65


def test_folds_keep_clusters_whole(tmp_path):
    examples = [
        example._replace(fold=None, cluster=str(index // 3))
        for index, example in enumerate(read_examples(write_table(tmp_path / "chains.tsv")))
    ]
    folds = training.Labelled.of(examples, Features(), 1).folds(seed=0).reshape(-1, 3)
    assert (folds == folds[:, :1]).all()
    assert set(folds[:, 0]) == set(range(10))


def test_given_folds_may_not_split_a_cluster(tmp_path):
    examples = read_examples(write_table(tmp_path / "chains.tsv"))
    examples[2] = examples[2]._replace(cluster=examples[0].cluster)
    with pytest.raises(InputError, match="'chain2' has a relative in another fold"):
        training.Labelled.of(examples, Features(), 1).folds(seed=0)


def test_trains_on_profiles_from_a_folder_or_an_archive(cli, tmp_path):
    table, weights = write_table(tmp_path / "chains.tsv"), tmp_path / "model.safetensors"
    sequences = {example.name: example.protein.sequence for example in read_examples(table)}
    np.savez(tmp_path / "all.npz", **{name: 8 * profile_of(s) for name, s in sequences.items()})
    for name, sequence in sequences.items():
        (tmp_path / f"{name}.pssm").write_text(pssm_text(sequence, profile_of(sequence)))
    for source in (tmp_path, tmp_path / "all.npz"):
        for protein in (example.protein for example in read_examples(table, source)):
            assert (protein.profile == profile_of(protein.sequence)).all()
    assert cli("train", "cysteine", table, "--pssm", tmp_path, "-o", weights).code == 0
    assert predict_cysteines(sequences["chain1"], weights, pssm=tmp_path / "chain1.pssm")[0].bonded
    with pytest.raises(InputError, match="trained with PSSMs"):
        predict_cysteines(sequences["chain1"], weights)


def test_reads_a_table_as_spreadsheets_save_it(tmp_path):
    table = tmp_path / "chains.tsv"
    table.write_bytes(
        b'\xef\xbb\xbfID\tSequence\tBonds\r\n\ta\t\r\nb\tckccc*\t"1-3, 5-x"\r\nc\tMC\r\n'
    )
    assert [each.bonded for each in read_examples(table)] == [[True, True, False, True], [False]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,sequence,bonds\n", "must be tab-separated"),
        ("id\tsequence\tbonds\na\tMCKC\t1-3\n", "line 2: position 1 (counting from 1)"),
        ("id\tsequence\tbonds\na\tMCKC\t2-Apr\n", "'2-Apr' is not a bond"),
        ("id\tsequence\tbonds\na\tMCKC\t2-4\n", "at least 10 unrelated chains"),
    ],
)
def test_a_bad_table_is_named(cli, tmp_path, text, message):
    (tmp_path / "chains.tsv").write_text(text)
    code, _, err = cli("train", "cysteine", tmp_path / "chains.tsv", "--cross-validate")
    assert code == 1
    assert message in err
