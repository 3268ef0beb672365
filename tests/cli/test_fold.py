import csv
import gzip
import json
import re

import numpy as np
import pytest
import typer

import rfold_fast
from rfold_fast.cli import fold, fold_job
from rfold_fast.io import read_structures
from rfold_fast.weights import shipped_path

HAIRPIN = "GGGGCGAAAGCCCC"
FOLDED = "(((((....)))))"
TRNA = "GCGGAUUUAGCUCAGUUGGGAGAGCGCCAGACUGAAGAUCUGGAGGUCCUGUGUUCGAUCCACAGAAUUCGCACCA"
FASTA = f">a 1\n{HAIRPIN}\n>b\n{TRNA}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.fa").write_text(FASTA)
    return tmp_path


def table(text):
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


def test_three_lines_a_record_and_no_file_unasked(cli, folder):
    expected = f">a 1\n{HAIRPIN}\n{FOLDED}\n>b\n{TRNA}\n{rfold_fast.fold(TRNA).dot_bracket}\n"
    assert cli("fold", "in.fa") == (0, expected, "")
    assert [path.name for path in folder.iterdir()] == ["in.fa"]


def test_typed_sequences(cli):
    assert cli("fold", HAIRPIN.lower(), "1 AAAT 4").out == (
        f">seq1\n{HAIRPIN.lower()}\n{FOLDED}\n>seq2\nAAAT\n....\n"
    )
    assert cli("fold", "A" * 300).out.endswith("." * 300 + "\n")
    assert "'-' at position 4" in cli("fold", "GGG-AAACCC").err


@pytest.mark.parametrize("name", ["data", "rna", "a.fa", "ACGU/ACGU", "README"])
def test_a_missing_file_is_not_folded_and_fails_before_the_work(cli, name):
    code, out, err = cli("fold", "in.fa", name)
    assert (code, out) == (1, "")
    assert "no such file" in err


@pytest.mark.parametrize("name", ["o.ct", "o.bpseq", "o.tsv", "o.jsonl", "o.dbn.gz", "o/"])
def test_the_ending_chooses_the_format(cli, name):
    assert cli("fold", "in.fa", "-o", name) == (0, "", "")
    assert list(read_structures(name)) == list(
        rfold_fast.fold_many([("a 1", HAIRPIN), ("b", TRNA)])
    )


def test_a_structure_file_is_folded_afresh(cli, folder):
    (folder / "known.dbn").write_text(f">k\n{HAIRPIN}\n{'.' * 14}\n")
    assert cli("fold", "known.dbn").out == f">k\n{HAIRPIN}\n{FOLDED}\n"


def test_bad_and_long_records_are_counted_and_spare_the_others(cli, folder):
    (folder / "mixed.fa").write_text(f">gap\nAC-GU\n>long\n{'A' * 200_000}\n{FASTA}")
    code, _, err = cli("fold", "mixed.fa", "-o", "out.dbn")
    assert code == 1
    assert re.search(r"mixed.fa.*'gap'.*\n.*mixed.fa.*'long'.*\n.*2 records were left out", err)
    assert (folder / "out.dbn").read_text() == cli("fold", "in.fa").out
    assert cli("fold", "mixed.fa", "--skip-invalid")[:2] == cli("fold", "in.fa")[:2]


@pytest.mark.parametrize(
    "content", [b"", b">x\n---\n", gzip.compress(FASTA.encode() * 9)[:-9]], ids=range(3)
)
def test_a_failed_run_leaves_the_earlier_output(cli, folder, content):
    (folder / "bad").write_bytes(content)
    (folder / "out").write_text("earlier")
    assert cli("fold", "bad", "-o", "out").code == 1
    assert (folder / "out").read_text() == "earlier"


def test_an_input_is_never_overwritten(cli, folder):
    assert "also an input" in cli("fold", "in.fa", "-o", "./in.fa").err
    assert (folder / "in.fa").read_text() == FASTA


def test_names_stay_inside_the_folder_and_apart(cli, folder):
    (folder / "odd.fa").write_text("".join(f">{n}\nACGU\n" for n in ("../x", "/x", "X", "..")))
    assert cli("fold", "odd.fa", "--format", "ct", "-o", "out/").code == 0
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.ct"))
    assert files == ["out/X_3.ct", "out/unnamed.ct", "out/x.ct", "out/x_2.ct"]


def test_scores_in_tsv_and_jsonl(cli):
    expected = rfold_fast.fold(TRNA)
    for row in (
        table(cli("fold", TRNA, "--format", "tsv").out)[0],
        json.loads(cli("fold", TRNA, "--format", "jsonl").out),
    ):
        assert row["structure"] == expected.dot_bracket
        assert float(row["confidence"]) == pytest.approx(expected.confidence, abs=1e-4)
        assert float(row["log_z"]) == pytest.approx(expected.log_z, abs=1e-4)


@pytest.mark.parametrize("span", [None, 30])
def test_probability_tables(cli, span):
    expected = rfold_fast.fold(TRNA, probabilities=True, max_span=span)
    dense = expected.probabilities.toarray() if span else expected.probabilities
    options = ["--max-span", span] if span else []
    found = np.zeros_like(dense)
    for row in table(cli("fold", TRNA, "--probabilities", *options).out):
        found[int(row["i"]) - 1, int(row["j"]) - 1] = float(row["probability"])
    np.testing.assert_allclose(found, np.triu(dense), atol=1e-3)
    bases = table(cli("fold", TRNA, "--format", "bases", *options).out)
    np.testing.assert_allclose([float(row["unpaired"]) for row in bases], expected.unpaired, 1e-4)


def test_accessibility(cli):
    cells = [row["accessibility"] for row in table(cli("fold", TRNA, "--accessibility", 4).out)]
    assert cells[-3:] == ["NA"] * 3
    expected = rfold_fast.fold(TRNA, accessibility=4).accessibility[:-3]
    np.testing.assert_allclose(list(map(float, cells[:-3])), expected, rtol=1e-4)


def test_samples_follow_the_structure(cli):
    lines = cli("fold", TRNA, "--samples", 5, "--seed", 3).out.splitlines()
    assert lines[3:] == rfold_fast.fold(TRNA, samples=5, seed=3).samples


def test_threshold(cli):
    strict = rfold_fast.fold(TRNA, threshold=0.95).dot_bracket
    assert strict != rfold_fast.fold(TRNA).dot_bracket
    assert cli("fold", TRNA, "--threshold", 0.95).out.endswith(f"\n{strict}\n")


@pytest.mark.parametrize(("flag", "pseudoknots"), [("--pseudoknots", True), ("--nested", False)])
def test_options_reach_the_model(cli, monkeypatch, flag, pseudoknots):
    seen = {}
    monkeypatch.setattr(fold_job, "fold_many", lambda *_, **options: seen.update(options) or [])
    cli("fold", HAIRPIN, flag, "--max-memory", "1.5GB", "--threads", 3)
    assert (seen["pseudoknots"], seen["max_memory"], seen["threads"]) == (pseudoknots, 3 << 29, 3)


def test_energy(cli):
    energy = pytest.importorskip("RNA").energy_of_struct(HAIRPIN, FOLDED)
    assert cli("fold", HAIRPIN, "--energy").out.endswith(f"{FOLDED} ({energy:6.2f})\n")


def test_constraints(cli, folder):
    constraint = "x" + "." * 13
    expected = rfold_fast.fold(HAIRPIN, constraint=constraint).dot_bracket
    assert expected.startswith(".(")
    (folder / "c.fa").write_text(f">c\n{HAIRPIN}\n{constraint}\n")
    (folder / "alone").write_text(f">c\n{constraint}\n")
    for arguments in (["-C", "c.fa"], [HAIRPIN, "-C", constraint], [HAIRPIN, "-C", "alone"]):
        assert cli("fold", *arguments).out.endswith(f"\n{expected}\n")
    assert "-C" in cli("fold", "c.fa").err
    assert re.search(r"positions? 1\b", cli("fold", "AAAAAAA", "-C", "(.....)").err)


@pytest.mark.parametrize("reagent", ["shape", "dms"])
def test_reactivities_match_by_name(cli, folder, reagent):
    (folder / "probed").mkdir()
    path = folder / "probed" / f"b.{reagent}"
    path.write_text("".join(f"{i} 2.5\n" for i in range(1, 73)))
    values = [2.5] * 72 + [np.nan] * 4
    expected = pytest.approx(rfold_fast.fold(TRNA, **{reagent: values}).log_z, abs=1e-4)
    assert rfold_fast.fold(TRNA).log_z != expected
    for source, given in (("in.fa", path), ("in.fa", "probed"), (TRNA, path)):
        code, out, _ = cli("fold", source, f"--{reagent}", given, "--format", "tsv")
        assert (code, float(table(out)[-1]["log_z"])) == (0, expected)


def test_reactivities_that_fit_no_record_are_an_error(cli, folder):
    for name in ("a.shape", "other.shape"):
        (folder / name).write_text("1 C 0.5\n")
    assert "matches no record" in cli("fold", "in.fa", "--shape", "other.shape").err
    code, out, err = cli("fold", "in.fa", "--shape", "a.shape")
    assert (code, out[:3]) == (1, ">b\n")
    assert "a.shape, line 1: base 1 is C here, but G" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--format", "ct", "--probabilities"], "--probabilities needs --format"),
        (["--format", "pairs", "--energy"], "--energy needs --format"),
        (["-o", "out.dbn", "--probabilities"], "--probabilities needs --format"),
        (["--format", "gff"], "the formats are"),
        (["--threshold", "nan"], "probability"),
        (["--max-memory", "4"], "unit"),
        (["--threads", "9" * 20], "--threads"),
        (["--model", shipped_path("cysteine_dhrf")], "'cysteine', which folds no RNA"),
        (["-o", "missing/out"], "cannot be written"),
        (["-o", ""], "name is empty"),
        (["-C"], "no sequence is followed by a constraint"),
        (["((...))"], "needs -C"),
    ],
)
def test_options_that_cannot_work(cli, arguments, message):
    code, _, err = cli("fold", "in.fa", *arguments)
    assert code != 0
    assert message in err


@pytest.mark.parametrize(
    ("line", "is_plain"),
    [
        ("", True),
        ("a.fa - b.fa -o x.ct --threads 2 --threads 3 --skip-invalid", True),
        ("--format tsv --model rfold --max-span 50 --output o ACGU", True),
        ("a.fa --threads 0", False),
        ("a.fa --max-span x", False),
        ("a.fa -o", False),
        ("a.fa --energy", False),
        ("--help", False),
    ],
)
def test_the_shortcut_reads_arguments_as_typer_does(monkeypatch, line, is_plain):
    jobs = []
    monkeypatch.setattr(fold_job.FoldJob, "run", lambda job: jobs.append(job))
    if is_plain:
        app = typer.Typer()
        app.command()(fold.command)
        app(line.split(), standalone_mode=False)
    assert fold_job.plain_job(line.split()) == (jobs[0] if is_plain else None)


@pytest.mark.parametrize(("sequence", "row"), [("GG-GG", "1 0.5"), (HAIRPIN, "99 0.5")])
def test_the_reactivities_of_a_bad_record_do_not_cost_the_others(cli, folder, sequence, row):
    (folder / "in.fa").write_text(f">a\n{HAIRPIN}\n>b 2\n{sequence}\n")
    for name, text in {"a.shape": "1 0", "a.dms": "1 0", "b.shape": row, "b.dms": "1 0"}.items():
        (folder / name).write_text(text)
    files = ["--shape", "a.shape", "--shape", "b.shape", "--dms", "a.dms", "--dms", "b.dms"]
    assert cli("fold", "in.fa", *files, "--skip-invalid", "-o", "out.dbn").code == 0
    assert [each.name for each in read_structures("out.dbn")] == ["a"]
    (folder / "stray.dms").write_text("1 0")
    assert "stray.dms matches no record" in cli("fold", "in.fa", *files, "--dms", "stray.dms").err


@pytest.mark.parametrize(("name", "column"), [("o.pairs.tsv", "j"), ("o.bases.tsv", "unpaired")])
def test_the_ending_chooses_a_table_of_probabilities(cli, folder, name, column):
    assert cli("fold", "in.fa", "-o", name).code == 0
    assert column in table((folder / name).read_text())[0]


def test_pair_probabilities_and_accessibility_are_both_written(cli):
    fields = json.loads(cli("fold", HAIRPIN, "--probabilities", "--accessibility", 3).out)
    assert {"probabilities", "accessibility"} <= fields.keys()


def test_a_wrong_instruction_set_is_named(cli, monkeypatch):
    monkeypatch.setenv("RFOLD_FAST_ISA", "sse9")
    code, _, err = cli("fold", "in.fa")
    assert code == 1
    assert "RFOLD_FAST_ISA is 'sse9'" in err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", f"ID,Sequence,note\nseq,{HAIRPIN},x\n"),
        ("t.tsv", f"name\tsequence\tstructure\nseq\t{HAIRPIN}\t\n"),
        ("t.jsonl", json.dumps({"name": "seq", "sequence": HAIRPIN})),
        ("t.csv", f">seq\n{HAIRPIN}\n"),
    ],
)
def test_a_table_needs_no_structures(cli, folder, name, text):
    (folder / name).write_text(text)
    assert cli("fold", name) == (0, f">seq\n{HAIRPIN}\n{FOLDED}\n", "")


@pytest.mark.parametrize("odd", ["", "x,GG-G,1", ",GGG,1", "x,GGG", '"a,b",GGG,1', "id,seq,note"])
def test_a_table_in_blocks_is_read_as_it_is_row_by_row(cli, folder, monkeypatch, odd):
    rows = [f" r{number},{'ACGU'[number % 4] * 5},{number}" for number in range(60)]
    (folder / "t.csv").write_text("\n".join(["id,seq,note", *rows[:40], odd, *rows[40:]]))
    whole = cli("fold", "t.csv")
    assert whole.out.count(">r") == len(rows)
    monkeypatch.setattr("rfold_fast.io.text.BLOCK_BYTES", 64)
    monkeypatch.setattr("rfold_fast.io.structures._HEAD_CHARACTERS", 1)
    assert cli("fold", "t.csv") == whole
