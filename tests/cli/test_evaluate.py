import json

import pytest

REFERENCE = (
    "id\tfamily\tsequence\tstructure\n"
    "a\tstem\tGGGGCGAAAGCCCC\t(((((....)))))\n"
    "b\tstem\tGGGGCGAAAGCCCC\t((..........))\n"
    "c\tflat\tAAAAAAAA\t(......)\n"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ref.tsv").write_text(REFERENCE)
    return tmp_path


def test_the_default_model_overall_and_by_family(cli):
    result = json.loads(cli("evaluate", "ref.tsv", "--json").out)
    assert (result["sequences"], result["validity"], result["left_out"]) == (3, 1, 0)
    assert result["f1"] == pytest.approx((1 + 4 / 7 + 0) / 3)
    assert result["families"]["stem"]["precision"] == pytest.approx((1 + 2 / 5) / 2)


def test_the_table_and_each_sequences_scores(cli, folder):
    out = cli("evaluate", "ref.tsv", "--predictions", "ref.tsv", "--per-sequence", "each.tsv").out
    assert [line.split() for line in out.splitlines()] == [
        ["family", "sequences", "precision", "recall", "f1", "long_range_f1", "validity"],
        ["flat", "1", *["1.000"] * 4, "0.000"],
        ["stem", "2", *["1.000"] * 5],
        ["overall", "3", *["1.000"] * 4, "0.667"],
    ]
    assert (folder / "each.tsv").read_text().endswith("c\tflat\t8\t1.0000\t1.0000\t1.0000\n")


def test_predictions_match_in_any_order_and_under_other_names(cli, folder):
    (folder / "p.dbn").write_text(
        ">other\naaaaaaaa\n(......)\n>b x\nGGGGCGAAAGCCCC\n((..........))\n"
        ">a\nGGGGCGAAAGCCCC\n(((((....)))))\n"
    )
    assert json.loads(cli("evaluate", "ref.tsv", "--predictions", "p.dbn", "--json").out)["f1"] == 1


def test_a_missing_prediction_fails_the_run(cli, folder):
    (folder / "p.dbn").write_text(">c\nAAAAAAAA\n........\n>a\nACGU\n....\n")
    code, out, err = cli("evaluate", "ref.tsv", "--predictions", "p.dbn", "--json")
    assert (code, json.loads(out)["left_out"]) == (1, 2)
    assert "'a': its prediction is of another sequence" in err
    assert "'b': there is no prediction" in err


def test_a_reference_too_long_to_fold_does_not_shift_the_others(cli, folder):
    (folder / "long.dbn").write_text(f">long\n{'A' * 200_000}\n{'.' * 200_000}\n")
    code, out, err = cli("evaluate", "long.dbn", "ref.tsv")
    assert (code, out) == (1, cli("evaluate", "ref.tsv").out)
    assert "'long'" in err


def test_a_model_or_predictions_but_not_both(cli):
    assert cli("evaluate", "ref.tsv", "--predictions", "ref.tsv", "--model", "rfold").code == 1
