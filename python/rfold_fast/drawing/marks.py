"""Many small lines or shapes, drawn a colour at a time.

Matplotlib's vector formats otherwise work out the style of every single one.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.artist import allow_rasterization
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, AffineDeltaTransform

from rfold_fast.drawing.colors import PAIR, Colors
from rfold_fast.drawing.layout import Points
from rfold_fast.drawing.overlays import xy

_FEWEST_OF_A_COLOR = 6
"""On average. With fewer, setting up each colour costs more than it saves."""


def add_lines(axes: Axes, rows: Points, colors: Colors | str, width: float) -> None:
    """A line through each row of points. Those of one colour are one path, broken by NaN."""
    broken = xy(np.column_stack([rows, np.full(len(rows), np.nan)]))
    groups = {colors: slice(None)} if isinstance(colors, str) else _by_color(colors)
    paths = [broken[chosen].reshape(-1, 2)[:-1] for chosen in groups.values()]
    lines = LineCollection(paths, colors=list(groups), linewidths=width, snap=False, clip_on=False)
    axes.add_collection(lines, autolim=False)


def add_stamps(axes: Axes, path: Path, points: Points, colors: Colors, outline: float) -> None:
    """Copies of a shape that scales with the axes. They must not overlap."""
    stamps = _Stamps(
        [path],
        offsets=xy(points),
        offset_transform=axes.transData,
        transform=AffineDeltaTransform(axes.transData),  # type: ignore[arg-type]
        facecolors=colors,
        zorder=3,
        clip_on=False,
        edgecolors=PAIR,
        linewidths=outline,
    )
    axes.add_collection(stamps, autolim=False)


class _Stamps(PathCollection):
    @allow_rasterization  # type: ignore[untyped-decorator]
    def draw(self, renderer: RendererBase) -> None:
        points, faces = np.asarray(self.get_offsets()), np.asarray(self.get_facecolor())
        edges = np.asarray(self.get_edgecolor())
        is_plain = self.get_visible() and len(faces) == len(points) and len(edges) == 1
        # Agg is quick as it is, and would move markers to whole pixels.
        groups = _by_color(faces) if is_plain and not isinstance(renderer, RendererAgg) else {}
        if not groups or len(points) < _FEWEST_OF_A_COLOR * len(groups):
            return super().draw(renderer)
        pen = renderer.new_gc()
        pen.set_snap(False)
        pen.set_foreground(tuple(edges[0].tolist()))
        pen.set_linewidth(np.ravel(self.get_linewidth())[0])
        shape, scale = self.get_paths()[0], Affine2D(self.get_transform().get_matrix())
        for color, chosen in groups.items():
            places = Path(points[chosen])
            renderer.draw_markers(pen, shape, scale, places, self.get_offset_transform(), color)
        pen.restore()


def _by_color(colors: Colors) -> dict[Any, Any]:
    """The indices of the items of each colour."""
    groups: dict[Any, list[int]] = {}
    for index, color in enumerate(map(tuple, colors.tolist())):
        groups.setdefault(color, []).append(index)
    return groups
