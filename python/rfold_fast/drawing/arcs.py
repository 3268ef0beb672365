"""Pairs as arcs over a line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path
from numpy.typing import ArrayLike

from rfold_fast.brackets import largest_nested
from rfold_fast.drawing.canvas import INK
from rfold_fast.drawing.colors import KNOT, PAIR, Coloring, Layer, color_structure
from rfold_fast.drawing.page import CENTRED, Panel, number_axis
from rfold_fast.structure import Structure

_NARROWEST, _WIDEST, _TALLEST, _LARGEST_STEP, _STRIP = 200, 640, 210, 8, 9
_HALF_CIRCLE = Path.arc(0, 180)


def draw_arcs(
    axes: Axes,
    pairs: ArrayLike,
    colors: Any = "0.3",
    *,
    below: bool = False,
    linewidth: float = 0.8,
    baseline: float = 0,
) -> PathCollection:
    """Join each two x positions by an arc half as high as it is wide, in one colour or one each."""
    ends = np.asarray(pairs, dtype=np.float64).reshape(-1, 2)
    middles, radii = ends.mean(axis=1), np.abs(ends[:, 1] - ends[:, 0]) / 2
    unit = _HALF_CIRCLE.vertices * np.array([1, -1 if below else 1])
    paths = [
        Path(unit * radius + (middle, baseline), _HALF_CIRCLE.codes)
        for middle, radius in zip(middles, radii, strict=True)
    ]
    arcs = PathCollection(paths, facecolors="none", edgecolors=colors, linewidths=linewidth)
    axes.add_collection(arcs, autolim=False)
    if paths:
        top = baseline + radii.max() * (-1 if below else 1)
        axes.update_datalim([(ends.min(), baseline), (ends.max(), top)])
        axes.autoscale_view()
    return arcs


def arc_panel(layers: Sequence[Layer]) -> Panel:
    """The first layer over the sequence, and any second one under it."""
    sequence, coloring = layers[0].structure.sequence, layers[0].coloring
    if len(layers) > 1:
        coloring = color_structure(Structure(sequence), "plain", None)
    width = np.clip(len(sequence) * _LARGEST_STEP, _NARROWEST, _WIDEST)
    step = width / len(sequence)
    spans = [max((j - i for i, j in layer.structure.pairs), default=1) for layer in layers]
    # The points to a unit of y: fewer than to a unit of x if long arcs must be flattened.
    rise = min(step, 2 * _TALLEST / max(spans))
    strip = _STRIP / 2 / rise
    tops = [strip + span / 2 + (12 if len(layers) > 1 else 3) / rise for span in spans]
    low, high = -tops[1] if len(layers) > 1 else -strip, tops[0]

    def paint(axes: Axes) -> None:
        for sign, top, layer in zip((1, -1), tops, layers, strict=False):
            draw_arcs(
                axes,
                np.array(layer.structure.pairs) + 1,
                _arc_colors(layer.structure, layer.coloring),
                below=sign < 0,
                linewidth=np.clip(0.55 * step, 0.35, 2.2),
                baseline=sign * strip,
            )
            axes.text(0.5, sign * (top - 7 / rise), layer.caption, size=9, color=INK, va="center")
        edges = np.arange(len(sequence) + 1) + 0.5
        axes.pcolormesh(edges, [-strip, strip], coloring.bases[None], ec="face", linewidth=0.05)
        if step >= 5:
            for position, (letter, ink) in enumerate(zip(sequence, coloring.inks, strict=True), 1):
                axes.text(position, 0, letter, size=min(step, 7), color=ink, **CENTRED)
        axes.set(xlim=edges[[0, -1]], ylim=(low, high), yticks=[])
        axes.spines[["left", "right", "top"]].set_visible(False)
        number_axis(axes, axes.xaxis, len(sequence))

    return Panel(width, (high - low) * rise, paint, border=(10, 16))


def _arc_colors(structure: Structure, coloring: Coloring) -> Any:
    if coloring.pairs is not None:
        return coloring.pairs
    nested = set(largest_nested(structure.pairs))
    return [PAIR if pair in nested else KNOT for pair in structure.pairs]
