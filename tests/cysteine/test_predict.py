import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rfold_fast import InputError
from rfold_fast.cysteine import predict_cysteines, predict_cysteines_many
from tests.cysteine.examples import BPTI, FERREDOXIN, ZINC_FINGERS, profile_of, pssm_text

HEADER = "id\tposition\tprobability\tbonded\n"


def probabilities(*arguments, **options):
    return np.array([each.probability for each in predict_cysteines(*arguments, **options)])


def test_tells_disulfides_from_metal_sites():
    assert [each.position for each in predict_cysteines(BPTI)] == [4, 13, 29, 37, 50, 54]
    assert probabilities(BPTI).min() > 0.9
    assert probabilities(ZINC_FINGERS * 10).max() < 0.2
    assert probabilities(FERREDOXIN).max() < 0.2


@pytest.mark.parametrize("model", ["dhrf", "descriptors"])
@given(st.lists(st.text("CCCHKLSGXUBZ", max_size=80).map("E".__add__), max_size=5))
def test_every_cysteine_gets_the_probability_it_would_get_alone(model, sequences):
    for sequence, found in zip(sequences, predict_cysteines_many(sequences, model), strict=True):
        assert [each.position for each in found] == [i for i, a in enumerate(sequence) if a == "C"]
        assert all(0 <= p <= 1 and bonded == (p >= 0.5) for _, p, bonded in found)
        assert_allclose([p for _, p, _ in found], probabilities(sequence, model), atol=1e-9)


@pytest.mark.parametrize("sequence", ["C", "CC", "ACA", "C" * 3000, "XXXXCXXXX"], ids=len)
def test_odd_chains_work(sequence):
    assert np.isfinite(probabilities(sequence)).sum() == sequence.count("C")


def test_giant_chains_on_several_threads():
    chains = [(BPTI + ZINC_FINGERS) * 240, "MKL", BPTI] * 4
    one, three = (predict_cysteines_many(chains, threads=threads) for threads in (1, 3))
    assert one == three
    assert [len(found) for found in one] == [2880, 0, 6] * 4


def test_case_spaces_and_a_stop_change_nothing():
    assert predict_cysteines(f" {BPTI[:20].lower()}\n{BPTI[20:]}*\n") == predict_cysteines(BPTI)


def test_the_prior_multiplies_the_odds():
    usual, rare = probabilities(BPTI), probabilities(BPTI, prior=1 / 7)
    assert_allclose(rare / (1 - rare) / (usual / (1 - usual)), (1 / 6) / (0.386 / 0.614), rtol=0.01)


@pytest.mark.parametrize(
    ("sequence", "options", "message"),
    [
        ("ACGUACGUAGCUAGCUAGC", {}, "nucleotide"),
        ("MKC*LC", {}, "'\\*' at position 4"),
        (b"MKC", {}, "must be a string"),
        (BPTI, {"prior": 14}, "between 0 and 1"),
        (BPTI, {"prior": np.nan}, "between 0 and 1"),
        (BPTI, {"model": "svm"}, "neither a model"),
        (BPTI, {"model": __file__}, "not an rfold_fast weights file"),
        (BPTI, {"device": "cuda"}, "CPU only"),
        (BPTI, {"esm": "folder"}, "uses no language model"),
        (BPTI, {"model": "dhrf", "pssm": profile_of(BPTI)}, "without PSSMs"),
        (BPTI, {"pssm": profile_of(FERREDOXIN)}, "must be 58 × 20"),
        (BPTI, {"pssm": 8 * profile_of(BPTI)}, "not PSI-BLAST's"),
    ],
)
def test_bad_input_is_named(sequence, options, message):
    with pytest.raises(InputError, match=message):
        predict_cysteines(sequence, **options)


def test_prediction_imports_nothing_heavy():
    script = (
        "import sys, rfold_fast; rfold_fast.predict_cysteines('MKCLC');"
        "print(*{'torch', 'transformers', 'scipy', 'sklearn'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


def test_command_writes_one_row_a_cysteine(cli, tmp_path):
    fasta = tmp_path / "proteins.fa"
    fasta.write_text(f">none\nMKL\n>sp|P00974|BPT1_BOVIN Trypsin inhibitor\n{BPTI.lower()}*\n")
    rows = [
        f"sp|P00974|BPT1_BOVIN\t{position + 1}\t{probability:.4f}\t1\n"
        for position, probability, _ in predict_cysteines(BPTI, prior=0.3)
    ]
    assert cli("cysteine", fasta, "--prior", 0.3) == (0, HEADER + "".join(rows), "")
    assert cli("cysteine", "MKLV") == (0, HEADER, "")


def test_command_refuses_a_nucleotide_file_in_one_line(cli, tmp_path):
    fasta, table = tmp_path / "genes.fa", tmp_path / "earlier.tsv"
    fasta.write_text(">gene\nATGGCTTGCAAGTAA\n" * 50)
    table.write_text("kept")
    code, _, err = cli("cysteine", fasta, "-o", table)
    assert (code, err.count("\n"), table.read_text()) == (1, 1, "kept")
    assert "nucleotide" in err


def test_command_needs_the_right_pssm_for_each_chain(cli, tmp_path):
    fasta = tmp_path / "proteins.fa"
    fasta.write_text(f">sp|P00974|BPT1\n{BPTI}\n>lost\n{BPTI}\n>other\n{FERREDOXIN}\n")
    for name in ("P00974", "other"):
        (tmp_path / f"{name}.pssm").write_text(pssm_text(BPTI, profile_of(BPTI)))
    code, out, err = cli("cysteine", fasta, "--pssm", tmp_path)
    assert code == 1
    assert "lost.pssm is missing" in err
    assert "other.pssm is for another sequence" in err
    written = [float(row.split("\t")[2]) for row in out.splitlines()[1:]]
    assert_allclose(written, probabilities(BPTI, pssm=profile_of(BPTI)), atol=1e-4)
    assert not np.allclose(written, probabilities(BPTI), atol=1e-4)


def test_command_never_overwrites_a_pssm(cli, tmp_path):
    profile = tmp_path / "seq1.pssm"
    profile.write_text(pssm_text(BPTI, profile_of(BPTI)))
    assert "also an input" in cli("cysteine", BPTI, "--pssm", tmp_path, "-o", profile).err


def test_command_writes_a_table_that_other_programs_can_read(cli, tmp_path):
    fasta = tmp_path / "proteins.fa"
    fasta.write_text('>=A1\nMKCLLE\n>"q\nMKCLLE\n')
    rows = cli("cysteine", fasta).out.splitlines()[1:]
    assert [row.split("\t")[0] for row in rows] == ["'=A1", '"""q"']
    fasta.write_text(">gap\nMKC-LLE\n")
    assert cli("cysteine", fasta, "--skip-invalid")[:2] == (0, HEADER)
