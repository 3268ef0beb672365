import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfold_fast import InputError, Structure
from rfold_fast.brackets import largest_nested


def cross(a, b):
    return a[0] < b[0] < a[1] < b[1] or b[0] < a[0] < b[1] < a[1]


def is_nested(pairs):
    return not any(itertools.starmap(cross, itertools.combinations(pairs, 2)))


@st.composite
def matchings(draw):
    order = draw(st.permutations(range(20)))
    return sorted(tuple(sorted(order[2 * k : 2 * k + 2])) for k in range(draw(st.integers(0, 9))))


@given(matchings())
def test_any_pairs_survive_dot_bracket(pairs):
    assert Structure("A" * 20, Structure("A" * 20, pairs).dot_bracket).pairs == pairs


@given(matchings())
def test_the_nested_subset_is_a_largest_one(pairs):
    kept = largest_nested(pairs)
    assert set(kept) <= set(pairs)
    assert is_nested(kept)
    assert not any(map(is_nested, itertools.combinations(pairs, len(kept) + 1)))


def test_nested_keeps_the_other_attributes():
    knot = Structure("A" * 13, "[[.(((.]].)))", "knot", family="F")
    assert knot.nested() == Structure("A" * 13, "...(((....)))", "knot")
    assert knot.nested().family == "F"
    assert len(knot.pairs) == 5


@pytest.mark.parametrize("pairs", ["((.)", "(.))", "(?.)", "...", [(0, 4)], [(0, 2), (2, 3)]])
def test_what_is_no_structure_is_refused(pairs):
    with pytest.raises(InputError):
        Structure("ACGU", pairs)


def test_from_partners():
    assert Structure.from_partners("GAAAC", np.array([4, -1, -1, -1, 0])).dot_bracket == "(...)"


@pytest.mark.parametrize("partners", [[1, 2, 0], [0, -1, -1], [3, -1, -1]])
def test_partners_that_disagree_are_refused(partners):
    with pytest.raises(InputError):
        Structure.from_partners("AAA", np.int32(partners))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(([)]", "'(' at position 1 is never closed"),
        ("()a..", "'a' at position 3 closes no bracket"),
        ("(.é.)", "'é' at position 3 is not a dot"),
    ],
)
def test_a_wrong_symbol_is_named(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Structure("AAAAA", text)
