import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rfold_fast import InputError
from rfold_fast.cysteine.chains import AMINO_ACIDS
from rfold_fast.cysteine.pssm import find_pssm, read_pssm
from tests.cysteine.examples import pssm_text

SCORES = np.random.default_rng(0).integers(-12, 13, size=(5, 20))
TEXT = pssm_text("MKCLX", SCORES)


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        pssm_text("MKCLX", SCORES, width=3),
        pssm_text("MKCLX", SCORES, columns=sorted(AMINO_ACIDS)),
        pssm_text("MKCLX", -SCORES) + TEXT,
        pssm_text("MKCLC*", np.vstack([SCORES, SCORES[0]])),
    ],
    ids=["plain", "crlf", "touching", "other-order", "two-iterations", "stop"],
)
def test_reads_the_scores(tmp_path, text):
    (tmp_path / "a.pssm").write_bytes(text.encode())
    assert_array_equal(read_pssm(tmp_path / "a.pssm", "MKCLU"), SCORES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("PssmWithParameters ::= {", "-out_ascii_pssm"),
        (TEXT.replace("2 K", "2 R"), "has R at position 2, not K"),
        (TEXT.partition("    5 X")[0], "4 residues, not 5"),
        (TEXT.partition("    3 C")[0] + "    3 C  1 2", "line 6"),
        (TEXT.replace("3 C", "3 C one"), "not a number"),
    ],
    ids=["binary-form", "other-residue", "short", "cut", "word"],
)
def test_names_what_is_wrong(tmp_path, text, message):
    (tmp_path / "a.pssm").write_text(text)
    with pytest.raises(InputError, match=message):
        read_pssm(tmp_path / "a.pssm", "MKCLU")


def test_an_id_stays_inside_the_folder(tmp_path):
    with pytest.raises(InputError, match="cannot name"):
        find_pssm(tmp_path, "../a")


def test_reads_a_file_from_psi_blast(public_data):
    path = public_data / "formats" / "psiblast_ascii.pssm"
    assert read_pssm(path, "MSKHK" + "X" * 67)[23, :5].tolist() == [-2, -6, -5, -6, 11]
