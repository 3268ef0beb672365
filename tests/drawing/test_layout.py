import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from rfold_fast import Structure, read_structures
from rfold_fast._layout import CLEARANCE, HALF_PAIR, Obstacles, place
from rfold_fast.drawing.layout import lay_out
from rfold_fast.drawing.overlays import xy

CLOVERLEAF = "(((((((..((((........)))).(((((.......))))).....(((((.......))))))))))))...."

unpaired = st.sampled_from([0, 0, 0, 1, 1, 2, 3, 4, 7, 15, 60]).map(lambda count: "." * count)
brackets = st.recursive(
    unpaired,
    lambda inner: st.builds(
        lambda before, size, parts: before + "(" * size + "".join(parts) + ")" * size,
        unpaired,
        st.sampled_from([1, 1, 2, 3, 6, 12]),
        st.lists(inner, min_size=1, max_size=6),
    ),
    max_leaves=40,
)


def random_brackets(length, generator):
    """Helices and loops of about the sizes that ribosomal RNA has."""
    if length < 16:
        return "." * length
    if generator.random() < 0.3:
        cut = generator.randrange(length)
        return random_brackets(cut, generator) + random_brackets(length - cut, generator)
    size = generator.randint(1, min(9, length // 2 - 5))
    left, right = generator.choices([0, 0, 1, 2, 3], k=2)
    inside = random_brackets(length - 2 * size - left - right, generator)
    return "." * left + "(" * size + inside + ")" * size + "." * right


def pairs_of(text):
    return Structure("N" * len(text), text).pairs


def crossings(starts, ends):
    """How many pairs of segments cross, other than at their ends."""
    near = KDTree(xy((starts + ends) / 2)).query_pairs(abs(ends - starts).max(initial=0) + 0.1)
    a, b = np.array(list(near), dtype=int).reshape(-1, 2).T

    def straddles(line, other):
        along = np.conj(ends[line] - starts[line])
        sides = [(along * (points[other] - starts[line])).imag for points in (starts, ends)]
        return sides[0] * sides[1] < -1e-9

    return (straddles(a, b) & straddles(b, a)).sum()


def checked_layout(text):
    pairs = pairs_of(text)
    layout = lay_out(pairs, len(text))
    bases, line = layout.bases, layout.backbone
    i, j = np.array(pairs, dtype=int).reshape(-1, 2).T
    assert len(bases) == len(text)
    assert not KDTree(xy(bases)).query_pairs(CLEARANCE - 1e-6)
    np.testing.assert_allclose(abs(bases[i] - bases[j]), 2 * HALF_PAIR)
    assert crossings(np.append(line[:-1], bases[i]), np.append(line[1:], bases[j])) == 0
    return bases


def test_crossings_are_seen():
    assert crossings(np.array([0, 1, 1 + 1j]), np.array([1 + 1j, 1j, 2])) == 1


@given(st.lists(brackets, min_size=1, max_size=4).map("".join), unpaired)
def test_nothing_overlaps(text, tail):
    checked_layout(text + tail or ".")


@pytest.mark.parametrize(
    ("length", "seed"), [(400, 0), (1500, 1), (1500, 2), (3000, 3), (5000, 4), (12_000, 5)]
)
def test_long_structures_are_hardly_stretched(length, seed):
    bases = checked_layout(random_brackets(length, random.Random(seed)))
    assert abs(np.diff(bases)).mean() < 1.15


def forks(depth):
    return "((" + (2 * forks(depth - 1) if depth else "...") + "))"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(".", id="one base"),
        pytest.param("()", id="one pair"),
        pytest.param("." * 300, id="no pairs"),
        pytest.param("()" * 100, id="empty hairpins"),
        pytest.param("((....." * 60 + "))" * 60, id="a coil of bulges"),
        pytest.param("(." * 1100 + ".)" * 1100, id="deeper than the recursion limit"),
        pytest.param("(" + "." * 50 + "(" + "." * 50 + "))", id="a lone pair between large loops"),
        pytest.param("((((...))" * 50 + "))" * 50, id="a comb"),
        pytest.param("(((." * 2000 + "..." + ")))" * 2000, id="a long bulged helix"),
        pytest.param(forks(7), id="forks"),
    ],
)
def test_extreme_structures(text):
    checked_layout(text)


def test_a_cloverleaf_stands_upright_with_even_steps():
    bases = checked_layout(CLOVERLEAF)
    np.testing.assert_allclose(np.diff(bases[:7]), 1j, atol=1e-9)
    np.testing.assert_allclose(np.diff(bases[-5:]), -1j, atol=1e-9)
    assert bases[0].real < bases[-1].real
    assert abs(np.diff(bases)).max() < 1.7


def test_a_long_layout_turns_to_match_another():
    pairs, length = pairs_of(CLOVERLEAF * 2 + "." * 60), 2 * len(CLOVERLEAF) + 60
    turned = lay_out(pairs, length).bases * np.exp(2j)
    np.testing.assert_allclose(lay_out(pairs, length, like=turned).bases, turned, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_tightening_takes_few_rounds(seed):
    """A wrong derivative or solve would cost rounds, or leave the steps long."""
    text = random_brackets(400, random.Random(seed))
    points, positions, _, rounds = place(np.array(pairs_of(text)), len(text))
    assert rounds <= 15
    assert abs(np.diff(points[positions % 1 == 0])).mean() < 1.06


@pytest.mark.parametrize(
    "pairs",
    [[(0, 5), (3, 8)], [(4, 8), (0, 3)], [(0, 3), (3, 8)], [(0, 8), (1, 8)], [(5, 2)], [(0, 9)]],
)
def test_pairs_that_form_no_tree_are_refused(pairs):
    with pytest.raises(ValueError, match="sorted, nested and within"):
        lay_out(pairs, 9)


def test_known_structures(public_data):
    for structure in list(read_structures(public_data / "rna" / "archiveii.tsv.gz"))[::60]:
        checked_layout(structure.nested().dot_bracket)


@pytest.mark.parametrize("count", [0, 1, 2, 64, 400])
def test_the_nearest_obstacle_is_found(count):
    generator = np.random.default_rng(count)
    points, probes = (generator.normal(0, 5, (*shape, 2)) @ [1, 1j] for shape in [[count], [9, 50]])
    expected = abs(probes[..., None] - points).min(axis=-1, initial=1.5)
    np.testing.assert_allclose(Obstacles(points, 1.5).distances(probes), expected)
