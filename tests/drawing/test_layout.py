import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from rfold_fast import Structure, read_structures
from rfold_fast.drawing.layout import lay_out
from rfold_fast.drawing.layout.contacts import _overlapping
from rfold_fast.drawing.layout.relax import _Springs
from rfold_fast.drawing.layout.spread import spread
from rfold_fast.drawing.layout.tree import CLEARANCE, HALF_PAIR, Shape, Tree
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


@pytest.mark.parametrize(("length", "seed"), [(400, 0), (1500, 1), (1500, 2), (3000, 3), (5000, 4)])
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


def test_derivatives_match_differences():
    text = random_brackets(400, random.Random(5))
    tree = Tree(pairs_of(text), len(text))
    springs, shape = _Springs(tree), np.array(spread(tree))
    state = springs.measure(Shape(*shape))
    assert len(state.contacts.room) > 5
    move = np.random.default_rng(0).normal(size=shape.shape) * 1e-8
    move[1, 0] = 0  # The exterior loop has no angle.
    gradient = 2 * springs.jacobian(state).T @ state.strain
    ahead, behind = (springs.measure(Shape(*(shape + sign * move))).energy for sign in (1, -1))
    assert (ahead - behind) / 2 == pytest.approx(gradient @ move.ravel(), rel=1e-4)


def test_known_structures(public_data):
    for structure in list(read_structures(public_data / "rna" / "archiveii.tsv.gz"))[::60]:
        checked_layout(structure.nested().dot_bracket)


@pytest.mark.parametrize("seed", range(4))
def test_the_sweep_finds_every_overlap_once(seed):
    generator = np.random.default_rng(seed)
    centres = generator.normal(0, 60, (400, 2)) @ [1, 1j]
    radii = generator.lognormal(0.7, 1, 400)
    expected = np.triu(abs(centres - centres[:, None]) < radii + radii[:, None], 1).nonzero()
    found = _overlapping(centres, radii)
    assert sorted(zip(*found, strict=True)) == sorted(zip(*expected, strict=True))
