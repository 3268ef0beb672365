import csv
import json

import numpy as np
import pytest
from scipy.sparse import csr_array

from rfold_fast import InputError, Structure
from rfold_fast.io import energy, write_structures

MATRIX = np.zeros((5, 5), dtype=np.float32)
MATRIX[0, 4] = MATRIX[4, 0] = 0.75
MATRIX[1, 3] = MATRIX[3, 1] = 0.0005


def hairpin(**details):
    return Structure("GAAAC", "(...)", "h", **details)


@pytest.fixture
def written(tmp_path):
    def run(structures, format, **options):
        write_structures(structures, tmp_path / "out", format, **options)
        return (tmp_path / "out").read_text()

    return run


def test_ct_and_bpseq(written):
    assert written(hairpin(), "bpseq") == "#Name: h\n1 G 5\n2 A 0\n3 A 0\n4 A 0\n5 C 1\n"
    lines = written(hairpin(), "ct").splitlines()
    assert [line.split() for line in (lines[0], lines[1], lines[-1])] == [
        ["5", "h"],
        ["1", "G", "0", "2", "5", "1"],
        ["5", "C", "4", "0", "1", "5"],
    ]


@pytest.mark.parametrize("matrix", [MATRIX, csr_array(MATRIX)])
def test_pair_table(written, matrix):
    structure = hairpin(probabilities=matrix)
    assert written(structure, "pairs") == "name\ti\tj\tprobability\nh\t1\t5\t0.75\n"
    assert written(structure, "pairs", min_probability=0).endswith("0.75\nh\t2\t4\t0.0005\n")
    assert written(structure, "pairs", min_probability=1).count("\n") == 1


def test_base_table_and_json(written):
    structure = hairpin(
        probabilities=MATRIX,
        unpaired=1 - MATRIX.sum(axis=0),
        accessibility=np.array([0.25, 0.5, 0.5, 0.25, np.nan], dtype=np.float32),
    )
    lines = written(structure, "bases").splitlines()
    assert lines[0] == "name\tposition\tbase\tpartner\tunpaired\tpaired\taccessibility"
    assert (lines[1], lines[5]) == ("h\t1\tG\t5\t0.25\t0.75\t0.25", "h\t5\tC\t1\t0.25\t0.75\tNA")
    fields = json.loads(written(structure, "jsonl"))
    assert fields["probabilities"] == [[1, 5, 0.75]]
    assert fields["accessibility"] == [0.25, 0.5, 0.5, 0.25, None]


def test_tables_of_probabilities_need_them(written):
    with pytest.raises(InputError, match="no probabilities"):
        written(hairpin(), "bases")


def test_names_stay_text_in_tables(written):
    names = ["a\tb", '"q"', "=SUM(A1)", "-1", "two\nlines", ""]
    table = written([Structure("A", ".", name) for name in names], "tsv")
    found = [row["name"] for row in csv.DictReader(table.splitlines(), delimiter="\t")]
    assert found == ["a\tb", '"q"', "'=SUM(A1)", "-1", "two lines", "seq6"]


def test_energy_is_viennas_for_the_nested_pairs(written):
    vienna = pytest.importorskip("RNA")
    brackets, minimum = vienna.fold("GGGGAAAACCCCAAUU")
    assert brackets == "((((....))))...."
    knotted = Structure("ggggaaaaccccaatt", "((((.[[.))))..]]", "k")
    line = written(knotted, "dbn", energy=True).splitlines()[2]
    assert line == f"((((.[[.))))..]] ({minimum:6.2f})"


def test_energy_adds_up_over_the_domains_of_a_long_sequence(monkeypatch):
    pytest.importorskip("RNA")
    sequence, brackets = (
        "GGGAAAACCCAGGAAACUUUA" * 3 + "GAAAC",
        "(((....)))(((...))).." * 3 + "(...)",
    )
    whole = energy.turner_energy(sequence, brackets)
    monkeypatch.setattr(energy, "_LONGEST", 20)
    assert energy.turner_energy(sequence, brackets) == pytest.approx(whole, abs=1e-4)


def test_an_ending_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot write 'sto'"):
        write_structures(hairpin(), tmp_path / "a.sto")
    assert not list(tmp_path.iterdir())
