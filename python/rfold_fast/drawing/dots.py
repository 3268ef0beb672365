"""The dot plot: pair probabilities over the diagonal, and the structure's pairs under it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from numpy.typing import ArrayLike

from rfold_fast.drawing.canvas import CONFIDENCE, FAINT, INK
from rfold_fast.drawing.colors import BLANK, Layer
from rfold_fast.drawing.page import Panel, number_axis

_LEAST_PROBABILITY = 0.01
_SMALLEST_SIDE, _LARGEST_SIDE, _SMALLEST_DOT = 260, 500, 2.2


def dot_panel(layers: Sequence[Layer]) -> Panel:
    """The first layer gives the probabilities. Only a comparison colours the pairs, and then the
    probabilities are black, so that no colour has two meanings.
    """
    matrix, length = layers[0].structure.probabilities, len(layers[0].structure)
    compared = len(layers) > 1
    side = np.clip(4 * length, _SMALLEST_SIDE, _LARGEST_SIDE)
    cell = max(1, _SMALLEST_DOT * length / side)

    def paint(axes: Axes) -> None:
        if matrix is not None:
            from scipy.sparse import coo_array, triu

            rows, columns = triu(coo_array(matrix >= _LEAST_PROBABILITY), 1).nonzero()
            values = matrix[rows, columns] if rows.size else np.empty(0)
            order = np.argsort(values)
            cells, values = np.column_stack([columns, rows])[order], values[order]
            _squares(axes, cells, cell * np.sqrt(values), INK if compared else CONFIDENCE(values))
        for structure, coloring, _ in reversed(layers):
            _squares(axes, structure.pairs, cell, coloring.pairs if compared else INK)
        limits = (0.5, length + 0.5)
        axes.plot(limits, limits, color=FAINT, linewidth=0.5)
        axes.set(xlim=limits, ylim=limits[::-1], axisbelow=True)
        axes.grid(color=BLANK, linewidth=0.5)
        for axis in axes.xaxis, axes.yaxis:
            number_axis(axes, axis, length)

    caption = "" if matrix is None else "probabilities above the diagonal, pairs below"
    return Panel(side, side, paint, caption, border=(28, 16))


def _squares(axes: Axes, cells: ArrayLike, sides: ArrayLike, colors: Any) -> None:
    """`cells` are 0-based (x, y)."""
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
    squares = np.reshape(cells, (-1, 1, 2)) + 1 + corners * np.reshape(sides, (-1, 1, 1))
    axes.add_collection(PolyCollection(list(squares), facecolors=colors, linewidths=0, snap=False))
