import numpy as np
import pytest

from rfold_fast import InputError
from rfold_fast.io import read_reactivities

SEQUENCE = "GaCUA"
EXPECTED = [0.5, np.nan, -0.1, 2.0, np.nan]


@pytest.fixture
def read(tmp_path):
    def run(content):
        (tmp_path / "a.shape").write_bytes(content.encode())
        return read_reactivities(tmp_path / "a.shape", SEQUENCE)

    return run


@pytest.mark.parametrize(
    "content",
    [
        "1\t0.5\n2\t-999\n3\t-0.1\n4\t2\n5\t-999.0\n",
        "\ufeff# probed\r\n 1  .5\r\n2 NA\r\n3 -1e-1\r\n\r\n4 2.0\r\n5 nan",
        "4 2\n1 0.5\n3 -0.1\n",
        "1 0.5\n2 -10\n3 -0.1\n4 2\n5 -1\n",
        "1 G 0.5\n2 A\n3 c -0.1\n4 T 2\n5 N NA\n",
        "1\t0.5\t0.01\tG\n2\t-999\t0\tA\n3\t-0.1\t0.2\tC\n4\t2\t0.3\tU\n",
        'position,reactivity\n"1","0.5"\n2,\n3,-0.1\n4,2\n,\n',
        "1, 0.5\n3, -0.1\n4, 2\n",
        "1;0,5\n2;\n3;-0,1\n4;2\n",
        "0.5\nNA\n-0.1\n2\n-999\n",
        "Nucleotide\tSequence\tStd_err\tNorm_profile\n1\tG\t9\t0.5\n2\ta\t9\tnan\n3\tC\t9\t-0.1\n"
        "4\tU\t9\t2\n",
    ],
)
def test_layouts(read, content):
    np.testing.assert_allclose(read(content), EXPECTED, rtol=1e-6)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 G 0.5\n2 C 0.1\n", "line 2: base 2 is C here, but a in the sequence"),
        ("0 0.5\n", "line 1: position 0 is not among the bases, 1 to 5"),
        ("6 0.5\n", "position 6"),
        ("1 0.5\n1 0.7\n", "line 2: line 1 has position 1"),
        ("1 high\n", "'high' is not a reactivity"),
        ("1 inf\n", "'inf' is not a reactivity"),
        ("1,0,5\n", "expected position and value"),
        ("1\t0.5\t0.1\tG\n2\t\t0.1\tA\n", "line 2: a column is missing"),
        ("0.1\n0.2\n", "5 values"),
        ("1,\n2,\n3,\n4,\n5,\n", "holds no reactivities"),
        (">a\nGACUA\n", "holds no reactivities"),
    ],
)
def test_errors(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("name", "length", "missing"), [("missing999", 75, 3), ("missing_minus10", 188, 45)]
)
def test_real_files(public_data, name, length, missing):
    values = read_reactivities(public_data / "formats" / f"shape_2col_{name}.shape", "N" * length)
    assert np.isnan(values).sum() == missing
