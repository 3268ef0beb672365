import pytest

KNOT = ">k\nGGGAGGACCCACC\n(((.[[.))).]]\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.dbn").write_text(KNOT * 2)
    return tmp_path


def test_a_chain_of_formats_ends_where_it_began(cli):
    source = "in.dbn"
    for target in ("a.ct", "b.bpseq.gz", "c.tsv", "d.jsonl", "e/"):
        assert cli("convert", source, "-o", target) == (0, "", "")
        source = target
    assert cli("convert", source).out == KNOT * 2


def test_nested(cli):
    assert cli("convert", "in.dbn", "--nested").out == ">k\nGGGAGGACCCACC\n(((....)))...\n" * 2


def test_no_file_of_an_input_folder_is_overwritten(cli, folder):
    assert "also an input" in cli("convert", ".", "-o", "in.dbn").err
    assert (folder / "in.dbn").read_text() == KNOT * 2


def test_a_bad_record_is_counted(cli, folder):
    (folder / "bad.dbn").write_text(">x\nACGU\n(...\n" + KNOT)
    code, out, err = cli("convert", "bad.dbn")
    assert (code, out) == (1, KNOT)
    assert "bad.dbn, line 3" in err
    assert "1 record was left out" in err
    assert cli("convert", "bad.dbn", "--skip-invalid").code == 0


def test_a_record_with_too_many_crossings_does_not_cost_the_others(cli, folder):
    rows = "".join(f"{i} G {(i + 39) % 80 + 1}\n" for i in range(1, 81))
    (folder / "tangle.bpseq").write_text(rows)
    code, out, err = cli("convert", "tangle.bpseq", "in.dbn")
    assert (code, out) == (1, KNOT * 2)
    assert "'tangle': the pairs cross too much" in err
    assert cli("convert", "tangle.bpseq", "--format", "bpseq").out.endswith(rows)


def test_probabilities_are_refused_before_anything_is_written(cli):
    assert cli("convert", "in.dbn", "--format", "pairs")[:2] == (1, "")
