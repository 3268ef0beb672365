import subprocess
import sys

import pytest

from tests.drawing.test_pictures import KNOT, texts

HAIRPIN = "GGGGCGAAAGCCCC"
KNOT_TEXT = f">knot\n{KNOT.sequence}\n{KNOT.dot_bracket}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "knot.dbn").write_text(KNOT_TEXT)
    return tmp_path


def pictures(folder):
    return {
        str(path.relative_to(folder)): texts(path.read_bytes()) for path in folder.rglob("*.svg")
    }


def test_a_typed_sequence_is_folded_and_coloured_by_confidence(cli, folder):
    assert cli("draw", HAIRPIN, "-o", "out.svg", "--title", "$5") == (0, "", "")
    assert {"$5", "confidence  0"} <= set(pictures(folder)["out.svg"])


def test_a_structure_is_drawn_as_given_even_from_a_pipe(cli, folder):
    assert cli("draw", "knot.dbn", "-o", "file.svg").code == 0
    command = [sys.executable, "-m", "rfold_fast", "draw", "-o", "pipe.svg"]
    subprocess.run(command, input=KNOT_TEXT, text=True, check=True)
    assert (folder / "pipe.svg").read_text() == (folder / "file.svg").read_text()
    assert (folder / "file.svg").read_text() == KNOT._repr_svg_()


@pytest.mark.parametrize(("output", "prefix"), [("all.svg", "all_"), ("new/", "new/")])
def test_records_never_share_a_file_or_leave_the_folder(cli, folder, output, prefix):
    names = ["same", "same", "SAME", "../../up"]
    (folder / "in.fa").write_text("".join(f">{name}\n{HAIRPIN}\n" for name in names))
    assert cli("draw", "in.fa", "-o", output).code == 0
    found = pictures(folder)
    assert all(path.startswith(prefix) for path in found)
    assert sorted(shown[0] for shown in found.values()) == sorted(names)


@pytest.mark.parametrize(("flags", "code"), [((), 1), (("--skip-invalid",), 0)])
def test_a_bad_record_does_not_cost_the_others(cli, folder, flags, code):
    (folder / "in.fa").write_text(f">gap\nAC-GU\n>long\n{'A' * 40_001}\n>good\n{HAIRPIN}\n")
    result = cli("draw", "in.fa", "-o", "out/", "--format", "pdf", *flags)
    assert result.code == code
    assert "'long': a picture holds 1 to 40,000 bases" in result.err
    assert "2 records were left out" in result.err
    assert [path.name for path in (folder / "out").iterdir()] == ["good.pdf"]


def test_a_failed_run_spares_the_earlier_picture(cli, folder):
    (folder / "out.svg").write_text("earlier")
    result = cli("draw", "knot.dbn", "--color", "confidence", "-o", "out.svg", "--skip-invalid")
    assert result.code == 1
    assert "no pair probabilities" in result.err
    assert (folder / "out.svg").read_text() == "earlier"


def test_the_reference_is_found_by_sequence(cli, folder):
    (folder / "known").mkdir()
    (folder / "known" / "a.dbn").write_text(f">other\n{HAIRPIN}\n(((((....)))))\n" + KNOT_TEXT)
    half = KNOT.dot_bracket.replace("[", ".").replace("]", ".")
    (folder / "guess.dbn").write_text(f">guess\n{KNOT.sequence.replace('U', 't')}\n{half}\n")
    assert cli("draw", "guess.dbn", "--reference", "known", "-o", "out.svg").code == 0
    assert "F1 0.706 (precision 1.000, recall 0.545)" in pictures(folder)["out.svg"]


@pytest.mark.parametrize(("option", "has_gaps"), [("--shape", False), ("--dms", True)])
def test_reactivities_colour_the_bases_that_they_probe(cli, folder, option, has_gaps):
    (folder / "data.txt").write_text("".join(f"{n} 0.5\n" for n in range(1, len(HAIRPIN) + 1)))
    assert cli("draw", HAIRPIN, option, "data.txt", "-o", "out.svg").code == 0
    assert "reactivity  0" in pictures(folder)["out.svg"]
    assert ("no data" in pictures(folder)["out.svg"]) == has_gaps


def test_an_input_is_never_overwritten(cli, folder):
    (folder / "odd.svg").write_text(KNOT_TEXT)
    assert "is also an input" in cli("draw", "odd.svg", "-o", "odd.svg").err
    assert (folder / "odd.svg").read_text() == KNOT_TEXT


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("knot.dbn -o out.jpg", "must end in .svg, .png or .pdf"),
        ("knot.dbn -o out.svg --format png", "contradicts"),
        ("knot.dbn -o nowhere/out.svg", "cannot be written"),
        ("missing.fa -o out.svg", "no such file"),
        ("knot.dbn -o out.svg --color reactivity", "needs --shape or --dms"),
        ("knot.dbn -o out.svg --color base --reference knot.dbn", "drop --color"),
        (f"{HAIRPIN} -o out.svg --reference knot.dbn", "no reference has this sequence"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(cli, folder, arguments, message):
    result = cli("draw", *arguments.split())
    assert result.code == 1
    assert message in result.err
    assert [path.name for path in folder.iterdir()] == ["knot.dbn"]


def test_a_table_of_sequences_is_folded(cli, tmp_path):
    (tmp_path / "t.csv").write_text("name,sequence\nhairpin,GGGGCGAAAGCCCC\n")
    assert cli("draw", tmp_path / "t.csv", "-o", tmp_path / "t.svg").code == 0
    assert "hairpin" in (tmp_path / "t.svg").read_text()


def test_processes_draw_the_same_pictures(cli, folder, monkeypatch):
    monkeypatch.setattr("rfold_fast.cli.processes._WITHOUT_PROCESSES", 1)
    monkeypatch.setattr("rfold_fast.cli.processes._BYTES_EACH", 1)
    monkeypatch.setattr("rfold_fast.cli.draw._LONGEST_TO_SEND", len(HAIRPIN) + 2)
    records = [f">r\n{HAIRPIN}{'A' * (number % 4)}\n" for number in range(7)]
    (folder / "in.fa").write_text("".join(records))
    drawn = []
    for threads in (1, 2):
        # The structure has no confidence to show, which only the worker finds out.
        options = "-o", f"{threads}/", "--threads", threads, "--color", "confidence"
        code, _, err = cli("draw", "in.fa", "knot.dbn", *options)
        assert (code, "record 'knot'" in err) == (1, True)
        drawn.append({path.name: path.read_bytes() for path in folder.glob(f"{threads}/*")})
    assert len(drawn[0]) == len(records)
    assert drawn[0] == drawn[1]
