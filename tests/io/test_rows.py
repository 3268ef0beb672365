"""The compiled formatter against Python's `%`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfold_fast._text import rows


@pytest.mark.parametrize("field", ["%.3f", "%.4f", "%.9f", "%.1g", "%.4g", "%.5g", "%.9g"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_reals_are_written_as_python_writes_them(field, dtype):
    random = np.random.default_rng(0)
    powers = 10.0 ** np.arange(-15, 12)
    near_powers = np.outer(powers, 1 + np.array([0, 1e-16, -1e-16, -4e-6, -5e-6, -6e-6])).ravel()
    ties = np.arange(4096) / 4096, (np.arange(2000) + 0.5) / 1000
    spread = 10 ** random.uniform(-16, 12, 5000), random.random(5000), [np.inf, 3e38]
    values = np.concatenate([near_powers, *ties, *spread]).astype(dtype)
    values = np.concatenate([values, -values])
    assert rows(f"{field}\n", values).split() == [field % value for value in values.tolist()]


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-99, 200_000)), st.text())
def test_whole_numbers_and_any_text(numbers, text):
    template = text.replace("%", "%%") + "%d|%5d\n"
    column = np.array(numbers, np.int64)
    assert rows(template, column, column[::-1]) == "".join(
        template % pair for pair in zip(numbers, reversed(numbers), strict=True)
    )


def test_letters_flags_and_missing_values():
    columns = b"AC", np.array([True, False]), np.float32([np.nan, 0.5])
    assert rows("\udc80%c %d %.5g;", *columns) == "\udc80A 1 NA;\udc80C 0 0.5;"


@pytest.mark.parametrize(
    "arguments",
    [
        ("%d %d", np.arange(2), np.arange(3)),
        ("%d %d", np.arange(2)),
        ("%d", np.arange(2), np.arange(2)),
        ("%d", np.zeros(2)),
        ("%s", np.arange(2)),
        ("%.", np.zeros(2)),
        ("%d", np.zeros((2, 2), int)),
        ("%d", [1]),
    ],
)
def test_columns_must_suit_the_template(arguments):
    with pytest.raises((ValueError, TypeError)):
        rows(*arguments)
