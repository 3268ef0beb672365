import csv
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfold_fast import InputError, Structure
from rfold_fast.io import read_structures, text, write_structures

SEQUENCE, BRACKETS = "GGAAGGACCAACC", "((..[[.))..]]"
KNOT = Structure(SEQUENCE, BRACKETS, "knot")
PARTNERS = (KNOT.partners + 1).tolist()


def rows(template):
    return "".join(
        template.format(i=i, base=base, before=i - 1, after=i + 1, j=j)
        for i, (base, j) in enumerate(zip(SEQUENCE, PARTNERS, strict=True), 1)
    )


CT = rows("{i:4} {base} {before:4} {after:4} {j:4} {i:4}\n")
BPSEQ = rows("{i} {base} {j}\n")
AS_OTHERS_WRITE_IT = {
    "plain": f">knot\n{SEQUENCE}\n{BRACKETS}\n",
    "angles and letters": f">knot\n{SEQUENCE}\n<<,,AA_>>::aa\n",
    "letters alone": f">knot\n{SEQUENCE}\nAA..BB.aa..bb\n",
    "energy": f">knot\n{SEQUENCE}\n{BRACKETS} ( -1.20)\n",
    "energy attached": f">knot\n{SEQUENCE}\n{BRACKETS}(-1.20)\n",
    "energy in the header": f">ENERGY = -1.2  knot\n{SEQUENCE}\n{BRACKETS}\t-1.2\n",
    "partition function": f">knot\n{SEQUENCE}\n{BRACKETS} (-1.20)\n{{(,,...|))... [ -2.00]\n"
    "............. {  0.00 d=1.10}\n frequency of mfe structure in ensemble 0.1; diversity 2\n",
    "RNAsubopt": f">knot\n{SEQUENCE}  -1.20   1.00\n{BRACKETS}  -1.20\n",
    "CONTRAfold": f">knot\n{SEQUENCE}\n>structure\n{BRACKETS}\n",
    "wrapped": ">knot\nGGAAGGA\nCCAACC\n<<..AA.\n>>..\naa (-1.20)\n",
    "interleaved": ">knot\nGGAAGGA\n((..[[.\n\nCCAACC\n))..]]\n",
    "spaced": ">knot\n1 GGAAG GACCA ACC\n((..[ [.)). .]]\n",
    "no mark": f"knot\n{SEQUENCE}\n{BRACKETS}\n",
    "CRW": f"Filename: knot.dbn\nOrganism: Some thing\n{SEQUENCE}\n{BRACKETS}\n",
    "st": f"#Name: knot\n#Length: 13\n{SEQUENCE}\n{BRACKETS}\nSSHHHHHSSEEEE\nNNNNKKNNNNNKK\n"
    'S1 1..2 "GG" 8..9 "CC"\nPK1.1 5 G 13 C\n',
    "ct": f"13 knot\n{CT}",
    "ct energy": f"   13  ENERGY = -1.2  knot\n{CT}",
    "ct mfold": "13\tdG = -1.2\t[initially -2.0]\tknot\n"
    + rows("{i}\t{base}\t{before}\t{after}\t{j}\t{i}\t0\t0\n"),
    "ct CRW": f"Filename: knot.ct\nAccession Number: 1\n13 dG = 0.00 [initially 0.0]\n{CT}",
    "ct five columns": "# made by hand\n13 knot\n" + rows("{i} {base} {before} {after} {j}\n"),
    "bpseq": f"#knot\n{BPSEQ}",
    "bpseq with notes": "#knot\n" + BPSEQ.replace("1 G 9", "1 G 9" + " a" * 13),
    "bpseq CRW": "Filename: knot.bpseq\nOrganism: 16S thing\n" + rows(" {i}\t{base}  {j} \n\n"),
    "stockholm": "# STOCKHOLM 1.0\nknot GGAA-GGA\n#=GC SS_cons <<..<AA.\n\n"
    "knot -CCA.ACC\n#=GC SS_cons >>>...aa\n//\n",
    "stockholm own structure": f"# STOCKHOLM 1.0\nknot {SEQUENCE}\n#=GR knot SS {BRACKETS}\n//\n",
    "tsv": f"\tid\tsequence\tstructure\n\tknot\t{SEQUENCE}\t{BRACKETS}\n\t\t\t\n",
    "csv": f'"Name","Sequence","Structure"\n"knot",{SEQUENCE},"{BRACKETS}"\n',
}


@pytest.fixture
def read(tmp_path):
    def run(content, name="in.txt", **options):
        (tmp_path / name).write_bytes(content.encode())
        return list(read_structures(tmp_path / name, **options))

    return run


@pytest.mark.parametrize("content", AS_OTHERS_WRITE_IT.values(), ids=AS_OTHERS_WRITE_IT)
def test_as_other_programs_write_them(read, monkeypatch, content):
    assert read(content) == [KNOT]
    assert read("\ufeff" + content.replace("\n", " \r\n").rstrip()) == [KNOT]
    monkeypatch.setattr(text, "BLOCK_BYTES", 16)
    assert read(content * 3) == [KNOT] * 3


@pytest.mark.parametrize("content", [BPSEQ, CT, f"13\n{CT}", f"{SEQUENCE}\n{BRACKETS} (-1.20)\n"])
def test_records_without_a_name_take_the_files(read, content):
    found = read(content * 2, "x.1.txt")
    assert [(each.name, each.pairs) for each in found] == [
        ("x.1", KNOT.pairs),
        ("x.1_2", KNOT.pairs),
    ]


def test_further_structures_of_a_sequence_are_records_too(read):
    found = read(">a\nGGGAAACCC\n(((...))) -1.2\n.((...)). 0.3\n")
    assert [each.dot_bracket for each in found] == ["(((...)))", ".((...))."]


def test_the_consensus_loses_pairs_at_gaps(read):
    found = read(
        "# STOCKHOLM 1.0\n#=GF AC RF1\na GGGAAACCC\nb G-GAAACC.\n#=GC SS_cons <<<___>>>\n//\n"
    )
    assert [(each.sequence, each.dot_bracket) for each in found] == [
        ("GGGAAACCC", "(((...)))"),
        ("GGAAACC", ".(...)."),
    ]
    assert (found[1].family, found[1].source) == ("RF1", "rfam")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (">a\nGGGAAACCC\n(((....))\n", r"line 3.*'\(' at position 1 is never closed"),
        (">a\nGGGAAACCC\n((....)))\n", r"line 3.*position 9 closes no bracket"),
        (">a\nGGGAAACCC\n((....)) (-1.00)\n", "line 3.*8 symbols for 9 bases"),
        (">a\nGGG-AACCC\n(((...)))\n", "line 2.*gaps"),
        (">a\nGGGA&ACCC\n(((.&.)))\n", "line 2.*strands"),
        (">a\nGGGAAACCC\n", "line 1, record 1 'a': there is no structure"),
        (">a\n(((...)))\n", "there is no sequence"),
        ("#a\n" + BPSEQ.replace("9 C 1", "9 C 0"), "line 2.*line 10 says that base 9 is unpaired"),
        (BPSEQ.replace("3 A 0", "3 A 3"), "line 3.*itself"),
        (BPSEQ.replace("3 A 0", "3 A 99"), "line 3.*there are 13 bases"),
        (BPSEQ.replace("3 A 0", "3 A"), "line 3.*not a whole row"),
        ("1 A 0\n2 A 0\n3 A", "line 3.*not a whole row"),
        ("1 A 0\n3 A 0\n", "line 2.*expected base 2"),
        (f"14 a\n{CT}", "line 1.*gives 14 bases, but 13 rows"),
        (f"13 a\n{CT}13 b\n", "line 15.*0 rows"),
        ("# STOCKHOLM 1.0\na GGAAACC\n#=GC SS_cons <<....>>\n//\n", "line 2.*7 columns"),
        ("# STOCKHOLM 1.0\na GGAAACC\n#=GC SS_cons <<....>\n//\n", "line 3.*never closed"),
        ("# STOCKHOLM 1.0\na GGAAACC\n//\n", "SS_cons"),
        ("id\tsequence\tstructure\na\tACGU\n", "line 2.*missing"),
        ("Just some words.\n", "holds no structure"),
    ],
)
def test_errors_name_the_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        (AS_OTHERS_WRITE_IT["plain"], ">bad\nACGU\n((.\n"),
        (AS_OTHERS_WRITE_IT["ct"], f"12 bad\n{CT}"),
        (AS_OTHERS_WRITE_IT["bpseq"], "#bad\n1 A 2\n2 U 0\n"),
    ],
)
def test_a_bad_record_spares_the_others(read, good, bad):
    errors = []
    assert read(good + bad + good, on_error=errors.append) == [KNOT] * 2
    assert ["record 2 'bad'" in str(error) for error in errors] == [True]


def test_a_folder(tmp_path):
    (tmp_path / "tRNA").mkdir()
    (tmp_path / "tRNA" / "b.BPSEQ.gz").write_bytes(gzip.compress(BPSEQ.encode()))
    (tmp_path / "a.ct").write_text(f"13 knot\n{CT}")
    for other in ("README.txt", "a.seq", "._a.ct", "a.png"):
        (tmp_path / other).write_text("Nothing to read.\n")
    found = [(each.name, each.family, each.pairs) for each in read_structures(tmp_path)]
    assert found == [("knot", None, KNOT.pairs), ("b", "tRNA", KNOT.pairs)]


@st.composite
def structures(draw):
    sequence = draw(st.text("ACGUTacguN", min_size=1, max_size=40))
    order = draw(st.permutations(range(len(sequence))))[: draw(st.integers(0, 40))]
    name = draw(st.text("aE 1\t/|.:#>é\"'=-,", min_size=1, max_size=8).map(str.strip).filter(bool))
    return Structure(sequence, zip(order[::2], order[1::2], strict=False), name)


@pytest.mark.parametrize("ending", ["dbn", "ct", "bpseq", "tsv", "jsonl", "ct.gz"])
@given(written=st.lists(structures(), min_size=1, max_size=4))
def test_names_and_pairs_survive_a_round_trip(tmp_path, ending, written):
    path = tmp_path / f"out.{ending}"
    assert write_structures(written, path) == len(written)
    assert list(read_structures(path)) == written


def test_the_counts_of_real_files(public_data):
    with (public_data / "formats" / "index.tsv").open() as index:
        files = [row for row in csv.DictReader(index, delimiter="\t") if row["pairs"]]
    assert len(files) > 10
    for row in files:
        found = list(read_structures(public_data / "formats" / row["file"]))
        counts = len(found), len(found[0]), len(found[0].pairs)
        assert counts == tuple(int(row[key]) for key in ("records", "length", "pairs")), row["file"]
