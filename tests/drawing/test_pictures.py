import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import to_rgba
from scipy.sparse import csr_array

from rfold_fast import InputError, Structure, draw
from rfold_fast.drawing import colors
from rfold_fast.drawing.arcs import draw_arcs
from rfold_fast.drawing.canvas import CONFIDENCE, new_figure, plain_text, render

KINDS = ["stems", "arcs", "dots"]
SEQUENCE = "GGCGCAGUGGGCUAGCGCCACUCAAAAGGCCCAU"
KNOT = Structure(SEQUENCE, "(((((..[[[[[[.)))))........]]]]]].", "knot")


def predicted(as_matrix=np.asarray):
    structure = Structure(SEQUENCE, "(((((((....)).)))))...............", "guess")
    matrix = np.zeros((len(SEQUENCE),) * 2, dtype=np.float32)
    matrix[tuple(np.transpose(structure.pairs))] = 0.64
    matrix[8, 31] = 0.25
    structure.probabilities = as_matrix(matrix + matrix.T)
    return structure


def texts(svg):
    root = ElementTree.fromstring(svg)
    return [text.text for text in root.iter("{http://www.w3.org/2000/svg}text")]


def lines_of(collection):
    (path,) = collection.get_paths()
    points = np.vstack([[np.nan, np.nan], path.vertices])
    return [line[1:] for line in np.split(points, np.flatnonzero(np.isnan(points[:, 0])))[1:]]


def base_colors(axes):
    discs = next(item for item in axes.collections if isinstance(item, PathCollection))
    return discs.get_facecolors()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("ending", "start"), [("svg", b"<?xml"), ("PNG", b"\x89P"), ("pdf", b"%PDF")]
)
def test_files_have_their_format_and_repeat_exactly(tmp_path, kind, ending, start):
    first, second = tmp_path / f"a.{ending}", tmp_path / f"b.{ending}"
    for path in first, second:
        draw(predicted(), path, kind=kind)
    assert first.read_bytes().startswith(start)
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("pairs", [".", "..", "()", "([)]", "......"])
def test_the_smallest_structures(kind, pairs):
    matrix = np.zeros((len(pairs),) * 2)
    structure = Structure("N" * len(pairs), pairs, "tiny", probabilities=csr_array(matrix))
    assert "tiny" in texts(render(draw(structure, kind=kind), "svg"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (r"$\frac{a$ costs \$5 & $x^2$", None),
        ('<script>alert("x")</script> ]]> -->', None),
        ("Müller’s tRNA 転移 chr1:5-9|+", None),  # noqa: RUF001
        ("e\u0301\ta\nb", "é a b"),
        ("bell\a \udcff \uffff", r"bell\x07 \udcff \uffff"),
    ],
)
def test_names_stay_text(name, shown):
    assert (shown or name) in texts(Structure("GAAAC", "(...)", name)._repr_svg_())


@settings(max_examples=300)
@given(st.text(st.characters(exclude_characters="<&>")))
def test_any_name_fits_in_xml(name):
    assert (ElementTree.fromstring(f"<a>{plain_text(name)}</a>").text or "") == plain_text(name)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("title", ["", "W" * 90, "long " * 1000])
def test_all_text_is_on_the_page(kind, title):
    figure = draw(predicted(), kind=kind, reference=KNOT, title=title)
    figure.draw_without_rendering()
    assert figure.texts
    for holder in figure, *figure.axes:
        for text in holder.texts:
            assert all(figure.bbox.contains(*point) for point in text.get_window_extent().corners())


@pytest.mark.parametrize("as_matrix", [np.asarray, csr_array])
def test_confidence_is_the_probability_of_the_drawn_state(as_matrix):
    shown = base_colors(draw(predicted(as_matrix)).axes[0])
    np.testing.assert_array_equal(shown[[0, 18, 8, 9]], CONFIDENCE([0.64, 0.64, 0.75, 1.0]))


def test_reactivity_outranks_confidence_and_marks_gaps():
    values = np.array([np.nan, -0.1, 0, 1, 3] + [0.5] * (len(SEQUENCE) - 5))
    figure = draw(predicted(), reactivity=values)
    gap, negative, none, full, beyond = map(tuple, base_colors(figure.axes[0])[:5])
    assert gap == to_rgba(colors.NO_DATA)
    assert negative == none != full == beyond
    assert "no data" in texts(render(figure, "svg"))


def test_bases_drawn_a_colour_at_a_time_keep_their_places_and_colours(monkeypatch):
    def stamps(fewest):
        monkeypatch.setattr("rfold_fast.drawing.marks._FEWEST_OF_A_COLOR", fewest)
        root = ElementTree.fromstring(render(draw(predicted()), "svg"))
        uses = root.iter("{http://www.w3.org/2000/svg}use")
        return [(use.get("x"), use.get("y"), use.get("style")) for use in uses]

    grouped, single = stamps(0), stamps(1000)
    assert len(grouped) == 2 * len(SEQUENCE)
    assert grouped != single
    assert sorted(grouped) == sorted(single)


def test_pseudoknot_lines_join_their_bases():
    _, rungs, knots, discs, *_ = draw(KNOT).axes[0].collections
    bases = discs.get_offsets()
    assert len(lines_of(rungs)) == 6
    ends = [line[[0, -1]] for line in lines_of(knots)]
    np.testing.assert_allclose(ends, bases[np.array(KNOT.pairs[:5])], atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_a_comparison_gives_its_f1(kind):
    shown = texts(render(draw(predicted(), kind=kind, reference=KNOT), "svg"))
    assert f"F1 {10 / 18:.3f} (precision {5 / 7:.3f}, recall {5 / 11:.3f})" in shown


def test_a_comparison_colours_what_differs():
    reference, prediction = draw(predicted(), reference=KNOT).axes
    for axes, expected in (reference, colors.MISSED), (prediction, colors.WRONG):
        assert tuple(base_colors(axes)[0]) == to_rgba(colors.RIGHT)
        assert tuple(base_colors(axes)[11]) == to_rgba(expected)


@pytest.mark.parametrize("as_matrix", [np.asarray, csr_array])
def test_a_dots_area_is_its_probability(as_matrix):
    axes = draw(predicted(as_matrix), kind="dots").axes[0]
    above, below = (
        {tuple((box.min + box.max).round() / 2): box.width * box.height for box in boxes}
        for item in axes.collections
        if isinstance(item, PolyCollection)
        for boxes in [[path.get_extents() for path in item.get_paths()]]
    )
    pairs = [(i + 1, j + 1) for i, j in predicted().pairs]
    assert above == pytest.approx({(j, i): 0.64 for i, j in pairs} | {(32, 9): 0.25})
    assert below == pytest.approx(dict.fromkeys(pairs, 1))


def test_arcs_span_their_pairs_on_any_axes():
    axes = new_figure(4, 2).add_subplot()
    arcs = draw_arcs(axes, [(1000, 1040), (1010, 1020)], below=True)
    np.testing.assert_allclose(
        arcs.get_paths()[1].get_extents().extents, [1010, -5, 1020, 0], atol=1e-6
    )
    np.testing.assert_allclose(axes.dataLim.extents, [1000, -20, 1040, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "circle"}, "stems, arcs or dots"),
        ({"color": "red"}, "confidence, reactivity, base or plain"),
        ({"color": "confidence"}, "probabilities=True"),
        ({"color": "reactivity"}, "no reactivities"),
        ({"reactivity": [1, 2]}, "2 reactivities for 34 bases"),
        ({"reference": Structure("A" * 34)}, "another sequence"),
        ({"reference": KNOT, "color": "base"}, "which pairs agree"),
        ({"path": "out.jpg"}, r"\.svg, \.png or \.pdf"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        draw(KNOT, **options)


@pytest.mark.parametrize("length", [0, 40_001])
def test_lengths_that_no_picture_holds(length):
    assert Structure("A" * length)._repr_svg_() is None
    with pytest.raises(InputError, match="1 to 40,000 bases"):
        draw(Structure("A" * length))


def test_matplotlibs_settings_are_left_alone(tmp_path):
    before = dict(dict.items(matplotlib.rcParams))
    draw(KNOT, tmp_path / "knot.svg")
    assert dict(dict.items(matplotlib.rcParams)) == before


def test_stems_import_neither_pyplot_nor_scipy():
    code = (
        "import sys, rfold_fast; rfold_fast.Structure('GAAAC', '(...)')._repr_svg_();"
        "print('matplotlib' in sys.modules, {'matplotlib.pyplot', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True set()\n"
