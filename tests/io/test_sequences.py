import bz2
import gzip
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfold_fast import InputError, Record
from rfold_fast.io import read_sequences, text
from rfold_fast.io.sequences import SequenceParser

CLEAN = ">a first\nGGGAAACCCA\n>b\nACGUACGUAC\n>c\nUUUUGGGGCC\n>d\nNNRYACGUAA\n"
RECORDS = [
    Record("a first", "GGGAAACCCA"),
    Record("b", "ACGUACGUAC"),
    Record("c", "UUUUGGGGCC"),
    Record("d", "NNRYACGUAA"),
]


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "in.fa"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_sequences(path, **options))

    return run


def laid_out(template):
    return "".join(template.format(name, bases[:5], bases[5:]) for name, bases, *_ in RECORDS)


@pytest.mark.parametrize("block_bytes", [1, 7, 1 << 20])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace(">", "\ufeff>"),
        CLEAN.replace("\n", " \t\n\n"),
        CLEAN.replace(">", "  > "),
        CLEAN.rstrip(),
        "; notes\n" + laid_out(">{}\n;more\n{}\n# and more\n{}\n"),
        laid_out(">{}\n{}\n{}\n"),
        laid_out(">{}\nORIGIN\n     1 {}\n     6 {}\n//\n"),
        laid_out(">{}\n{}\u00a0{}   10\n"),
        laid_out("@{}\n{}{}\n+\n@>IIIIIII+\n"),
        laid_out("@{0}\r\n{1}\r\n{2} \r\n+{0}\r\n@IIII\r\n+IIII\r\n\r\n"),
        gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
        bz2.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
    ],
    ids=range(17),
)
def test_every_way_to_save_a_file_gives_the_clean_records(read, monkeypatch, content, block_bytes):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    assert read(content) == RECORDS


@pytest.mark.parametrize(
    "name", ["12", "chr1:10-20(+)", "../x/y.1", "sp|P1|é β", "a\tb", "=1+1", ">x", "a;b #c"]
)
def test_names_stay_whole(read, name):
    assert [record.name for record in read(f">{name}\nACGU\n" * 4)] == [name] * 4


def test_letters_stay_as_written(read):
    assert read(">a\nacgTn\n") == [Record("a", "acgTn")]


def test_bare_lines_are_a_sequence_each(read):
    expected = [Record("seq1", "ACGU"), Record("seq2", "GGCC")]
    assert read("ACGU\nGGCC\n") == read("\nAC GU \n\nGGCC") == read("1 ACGU\n2 GGCC") == expected


@pytest.mark.parametrize(
    "pasted", ["1 acg uac\n7 ggg\n", "acg uac 6\nggg 9\n", "61 acguac\n67 ggg"]
)
def test_numbered_lines_without_a_header_are_one_sequence(read, pasted):
    assert read(pasted) == [Record("seq1", "acguacggg")]


def test_genbank(read):
    entry = "LOCUS       X1   6 bp  RNA\nDEFINITION  (a) gene.\nORIGIN      \n  1 acg tac\n//\n"
    assert read(entry * 2) == [Record("X1", "acgtac")] * 2


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("AC-GU", "'-' at position 3 .*gaps"),
        ("ACG\nU&AC", "'&' at position 5 .*strands"),
        ("AC1GU", "'1' at position 3"),
        ("MKLFEQPLE", "'L' at position 3 .*protein"),
        ("", "there is no sequence"),
        ("GGGAAACCC\n(((...)))", "line 11 is a structure.*-C"),
    ],
)
def test_a_bad_record_is_located_and_spares_the_others(read, bad, message):
    content = f"{CLEAN}>bad one\n{bad}\n{CLEAN}"
    with pytest.raises(InputError, match=f"in.fa, line 9, record 5 'bad one': {message}"):
        read(content)
    errors = []
    assert read(content, on_error=errors.append) == RECORDS * 2
    assert len(errors) == 1


def test_records_before_an_error_are_delivered(tmp_path):
    (tmp_path / "a.fa").write_text(CLEAN + ">bad\n-\n" + CLEAN)
    records = read_sequences(tmp_path / "a.fa")
    assert [next(records) for _ in RECORDS] == RECORDS


@pytest.mark.parametrize("line", ["tat\tGGGAAACCC", "tRNA GGGAAACCCGGGAAACCC"])
def test_a_name_before_a_sequence_is_not_taken_for_bases(read, line):
    with pytest.raises(InputError, match="name"):
        read(line)


@pytest.mark.parametrize(
    ("bad", "message"),
    [("ACGU\n+\nIII\n", "differ in length"), ("ACGU\n", "qualities are missing")],
)
def test_a_bad_read_spares_the_next(read, bad, message):
    errors = []
    assert read(f"@x\n{bad}@y\nGG\n+\nII\n", on_error=errors.append) == [Record("y", "GG")]
    assert message in str(errors[0])


def test_fastq_cut_short(read):
    with pytest.raises(InputError, match=r"record 2 'y': the file ends"):
        read("@x\nAC\n+\nII\n@y\nGG\n")


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_truncated_archive_is_an_error_even_when_skipping(read, compress):
    with pytest.raises(InputError, match="cut short"):
        read(compress(CLEAN.encode() * 50)[:-5], on_error=lambda error: None)


def test_utf16_is_named(read):
    with pytest.raises(InputError, match="UTF-16"):
        read(CLEAN.encode("utf-16"))


def test_proteins(read):
    assert read(">p\n1 MKC EF\nlq*\n", protein=True) == [Record("p", "MKCEFlq")]
    with pytest.raises(InputError, match=r"'\*' at position 3 is not an amino acid"):
        read(">p\nMK*C\n", protein=True)


def test_constraints(read):
    content = ">a\nGGGAA\nACCC\n(<|..x\n>.)\n>b\nACGU\n>c\nACGU\nxxxx\n"
    assert read(content, constraints=True) == [
        Record("a", "GGGAAACCC", "(<|..x>.)"),
        Record("b", "ACGU"),
        Record("c", "ACGU", "xxxx"),
    ]
    assert read("ACGU\n.x..\nGG\n", constraints=True)[0].constraint == ".x.."
    with pytest.raises(InputError, match="3 symbols for 4 bases"):
        read(">a\nACGU\n...\n", constraints=True)


LINES = [
    ">a",
    "> b ",
    ">",
    "@r",
    "+",
    "ACGU",
    "ACGU",
    "IIII",
    "ac gu",
    "",
    ";c",
    "//",
    "ORIGIN",
    "A-",
]


@given(st.lists(st.sampled_from(LINES), max_size=24), st.booleans())
def test_the_bulk_path_agrees_with_the_line_by_line_one(lines, protein):
    def parse(blocks):
        errors = []
        batches = SequenceParser("x", protein, on_error=errors.append).batches(blocks)
        return [record for batch in batches for record in batch], list(map(str, errors))

    blocks = [line + "\n" for line in lines]
    assert parse(["".join(blocks)]) == parse(blocks)


def test_rows_of_a_name_and_a_sequence(tmp_path):
    path, errors = tmp_path / "rows.txt", []
    path.write_text("Name\tSequence\nmRNA\tGGGAAACCC\t\ngag\tGGGAAACCC\n5S a\tAC GU\n1\tAAA\n")
    found = [record[:2] for record in read_sequences(path, on_error=errors.append)]
    assert found == [("mRNA", "GGGAAACCC"), ("5S a", "ACGU"), ("seq4", "AAA")]
    assert ["could be a name" in str(error) for error in errors] == [True]


@pytest.mark.parametrize("line", ["GGGG CCCC\tAAAA", "1 acgtacgtac\tgggg"])
def test_blocks_of_bases_before_a_tab_are_not_lost_as_a_name(read, line):
    with pytest.raises(InputError, match="could be a name or part of the sequence"):
        read(line)


@pytest.mark.parametrize("line", ["5'-GGA CC-3'", "5′ GGACC 3′", "5'GGACC3'"])
def test_the_labels_of_the_ends_are_passed_over(tmp_path, line):
    (tmp_path / "a.fa").write_text(f"{line}\n>a\n{line}\n", "utf-8")
    assert [record.sequence for record in read_sequences(tmp_path / "a.fa")] == ["GGACC"] * 2
