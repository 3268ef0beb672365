import numpy as np
import pytest

from rfold_fast import Structure
from rfold_fast.evaluation import evaluate, is_valid, score

REFERENCE = Structure("GGGGAAAACCCC", "((((....))))")


def test_scores_are_strict():
    slipped = (3, 7)
    assert score([(0, 11), (10, 1), slipped], REFERENCE) == pytest.approx((2 / 3, 1 / 2, 4 / 7))


def test_empty_structures():
    assert score([], []) == (1, 1, 1)
    assert score([], REFERENCE) == score(REFERENCE, []) == (0, 0, 0)


def test_arrays_and_pairs_given_both_ways_round():
    assert score(np.array([[0, 11], [11, 0]]), [(0, 11)]) == (1, 1, 1)


def test_the_cells_of_a_contact_map_in_a_tensor_count_once():
    torch = pytest.importorskip("torch")
    cells = torch.tensor(REFERENCE.pairs + [(j, i) for i, j in REFERENCE.pairs])
    assert score(cells, REFERENCE) == (1, 1, 1)
    assert is_valid(REFERENCE.sequence, cells)


@pytest.mark.parametrize(
    ("pairs", "valid"),
    [
        ([], True),
        ([(0, 4), (1, 5)], True),
        ([(0, 4), (0, 5)], False),
        ([(1, 4)], False),
        ([(0, 6)], False),
        ([(0, 9)], False),
        ([(2, 2)], False),
    ],
)
def test_validity(pairs, valid):
    assert is_valid("GgAACtA", pairs) is valid


def test_means_are_over_sequences():
    local = Structure("GAAACAAAAAAA", "(...).......")
    summary = evaluate([[(0, 11), (3, 8)], [(0, 4), (0, 5)]], [REFERENCE, local])
    # Of the first reference's pairs, three span more than half its length; the second has none.
    assert summary == pytest.approx((2, (1 + 1 / 2) / 2, (1 / 2 + 1) / 2, 2 / 3, 1 / 2, 1 / 2))
    assert evaluate([local], [local]).long_range_f1 is None
