"""The stem-and-loop drawing."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from rfold_fast.brackets import largest_nested
from rfold_fast.drawing.canvas import FAINT
from rfold_fast.drawing.colors import KNOT, PAIR, Coloring, Layer
from rfold_fast.drawing.layout import Points, lay_out
from rfold_fast.drawing.marks import add_lines, add_stamps
from rfold_fast.drawing.overlays import place_labels, route_knots, xy
from rfold_fast.drawing.page import CENTRED, Panel
from rfold_fast.structure import Structure

# In backbone steps.
_BASE_RADIUS, _LETTER_SIZE, _BORDER = 0.43, 0.62, 1.0
# In points.
_LARGEST_STEP, _SMALLEST_STEP, _USUAL_SIDE, _LARGEST_SIDE = 13, 5.5, 500, 3600


class _Stems:
    """One structure with all its parts placed."""

    def __init__(self, structure: Structure, like: _Stems | None) -> None:
        pairs = np.array(structure.pairs, dtype=np.intp).reshape(-1, 2)
        nested = largest_nested(structure.pairs)
        layout = lay_out(nested, len(structure), like.bases if like else None)
        self.letters = np.array(list(structure.sequence))
        self.bases: Points = layout.bases
        self.backbone = layout.backbone
        self.is_knot = ~np.isin(pairs[:, 0], [i for i, _ in nested])
        self.rungs = self.bases[pairs[~self.is_knot]]
        self.knots = route_knots(self.bases, pairs[self.is_knot])
        ink = np.concatenate([self.backbone, self.rungs.mean(axis=1), self.knots.ravel()])
        self.labels = place_labels(self.bases, ink)
        edges = [label.spot + side * label.size for label in self.labels for side in (-0.7, 0.7)]
        points = xy(np.concatenate([ink, edges]))
        self.low, self.high = points.min(axis=0) - _BORDER, points.max(axis=0) + _BORDER

    def paint(self, axes: Axes, coloring: Coloring, step: float) -> None:
        """`step` is the length in points of a backbone step."""
        axes.set(xlim=(self.low[0], self.high[0]), ylim=(self.low[1], self.high[1]), aspect=1)
        axes.set_axis_off()
        colors = coloring.pairs
        add_lines(axes, self.backbone[None], FAINT, 0.1 * step)
        add_lines(axes, self.rungs, PAIR if colors is None else colors[~self.is_knot], 0.14 * step)
        add_lines(axes, self.knots, KNOT if colors is None else colors[self.is_knot], 0.08 * step)

        add_stamps(axes, Path.circle(radius=_BASE_RADIUS), self.bases, coloring.bases, 0.025 * step)
        inks = coloring.inks
        for letter in np.unique(self.letters):
            chosen = self.letters == letter
            add_stamps(axes, _glyph(letter), self.bases[chosen], inks[chosen], outline=0)

        ticks = []
        for text, base, spot, size in self.labels:
            axes.text(spot.real, spot.imag, text, size=size * step, color=PAIR, **CENTRED)
            if text.isdigit():
                ticks.append(base + np.array([0.5, 0.8]) * (spot - base) / abs(spot - base))
        add_lines(axes, np.reshape(ticks, (-1, 2)), PAIR, 0.05 * step)


def stem_panels(layers: Sequence[Layer]) -> list[Panel]:
    """A panel for each layer, all at one scale and turned the same way."""
    drawings: list[_Stems] = []
    for layer in layers:
        drawings.append(_Stems(layer.structure, drawings[0] if drawings else None))
    side = max((stems.high - stems.low).max() for stems in drawings)
    step = min(max(_USUAL_SIDE / side, _SMALLEST_STEP), _LARGEST_STEP, _LARGEST_SIDE / side)
    panels = []
    for stems, layer in zip(drawings, layers, strict=True):
        width, height = (stems.high - stems.low) * step
        paint = partial(stems.paint, coloring=layer.coloring, step=step)
        panels.append(Panel(width, height, paint, layer.caption))
    return panels


@cache
def _glyph(letter: str) -> Path:
    font = FontProperties(family="DejaVu Sans")
    outline = TextPath((0, 0), letter, size=_LETTER_SIZE, prop=font)
    box = outline.get_extents()
    return outline.transformed(Affine2D().translate(-(box.x0 + box.x1) / 2, -(box.y0 + box.y1) / 2))
