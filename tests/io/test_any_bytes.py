"""Any bytes give a result or an `InputError`."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from rfold_fast import InputError
from rfold_fast.alphabet import check_bases
from rfold_fast.io import read_reactivities, read_sequences, read_structures

PIECES = [
    *(bytes([byte]) for byte in b'\n\n\n\r\t >@+#;,"().<x1230GA\xff'),
    *(b"ACGU", b"(..)", b"1 G 0\n", b"2 C 1\n", b"1 G 0 2 0 1\n", b"# STOCKHOLM 1.0\n", b"//\n"),
    *(b"#=GC SS_cons ", b"sequence\tstructure\n", b'{"sequence":"A","structure":', b"LOCUS  "),
    *(b"ORIGIN\n", b"\x1f\x8b\x08", b"BZh", b"-999", b"1e999", b"\xc2\xb2", b"\xc2\x85"),
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join) | st.binary(), st.booleans())
def test_readers(tmp_path, content, constraints):
    path = tmp_path / "any"
    path.write_bytes(content)
    found, errors = [], []
    with suppress(InputError):
        found += read_sequences(path, constraints=constraints, on_error=errors.append)
    with suppress(InputError):
        found += read_structures(path, on_error=errors.append)
    with suppress(InputError):
        assert read_reactivities(path, "ACGU").shape == (4,)
    for record in found:
        assert record.name
        assert record.sequence
        check_bases(record.sequence)
    assert all(str(error).startswith(str(path)) for error in errors)
