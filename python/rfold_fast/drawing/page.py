"""Panels side by side under a title and over a key, on a figure that just holds them.

Lengths are in points.
"""

from __future__ import annotations

import textwrap
import warnings
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, Transform

from rfold_fast.drawing.canvas import FAINT, INK, Picture, new_figure, plain_text
from rfold_fast.drawing.colors import Key

CENTRED: dict[str, Any] = {"ha": "center", "va": "center_baseline"}

_MARGIN, _GUTTER = 8, 20
_LONGEST_TITLE, _LONGEST_LINE = 300, 100
_LINE = 1.5


class Panel(NamedTuple):
    width: float
    height: float
    paint: Callable[[Axes], None]
    caption: str = ""
    border: tuple[float, float] = (0, 0)
    """Room for the axes' labels, at each side and below."""


class _Sheet(NamedTuple):
    """Where the title and key go. Axes would do, but are slow to make."""

    figure: Picture
    points: Transform


def compose(panels: Sequence[Panel], title: str, note: str, key: Key) -> Picture:
    """`note` is a second, smaller title."""
    span = sum(panel.width + 2 * panel.border[0] + _GUTTER for panel in panels) - _GUTTER
    size = float(np.clip(span / 55, 8, 16))
    name = plain_text(title[:_LONGEST_TITLE]) + "…" * (len(title) > _LONGEST_TITLE)
    lines = [(line, 1.2 * size) for line in textwrap.wrap(name, _LONGEST_LINE)]
    lines += [(note, size)] if note else []
    width = max(span, _key_width(key, size), *starmap(_text_width, lines)) + 2 * _MARGIN

    floor = _MARGIN + (2.5 * size if key.swatches or key.scale else 0)
    tallest = max(panel.height + panel.border[1] for panel in panels)
    ceiling = floor + tallest + (2 * size if panels[0].caption else 0)
    height = ceiling + sum(_LINE * line[1] for line in lines) + _MARGIN * (1 + bool(lines) / 2)
    figure = new_figure(width / 72, height / 72, layout="none")
    sheet = _Sheet(figure, Affine2D().scale(1 / width, 1 / height) + figure.transFigure)

    y = height - _MARGIN
    for line, line_size in lines:
        _write(sheet, width / 2, y - line_size / 2, line, line_size)
        y -= _LINE * line_size
    x = (width - span) / 2
    for panel in panels:
        x += panel.border[0]
        y = floor + (tallest - panel.height + panel.border[1]) / 2
        box = (x / width, y / height, panel.width / width, panel.height / height)
        panel.paint(figure.add_axes(box, facecolor="none"))
        _write(sheet, x + panel.width / 2, ceiling - size, panel.caption, size)
        x += panel.width + panel.border[0] + _GUTTER
    _draw_key(sheet, key, (width - _key_width(key, size)) / 2, _MARGIN + size / 2, size)
    return figure


def number_axis(axes: Axes, axis: Axis, length: int) -> None:
    """Mark round positions from 1 to `length`."""
    marks = MaxNLocator(10, integer=True, steps=[1, 2, 5, 10]).tick_values(0, length)
    axis.set_ticks([1, *(mark for mark in marks if 1 < mark <= length)])
    axes.tick_params(labelsize=7, color=FAINT, labelcolor=INK, length=2.5, width=0.6)
    axes.spines[:].set(color=FAINT, linewidth=0.6)


def _write(
    sheet: _Sheet, x: float, y: float, text: str, size: float, align: str = "center"
) -> None:
    style: dict[str, Any] = CENTRED | {"ha": align, "parse_math": False, "usetex": False}
    style |= {"transform": sheet.points, "zorder": -1}  # The title is a file's first text.
    if text:
        sheet.figure.text(x, y, text, size=size, color=INK, **style)


def _fill(sheet: _Sheet, x: float, y: float, width: float, size: float, colors: Any) -> None:
    """A bar beside a line of text, with a stripe for each colour."""
    corners = np.array([(0, -0.4), (1, -0.4), (1, 0.4), (0, 0.4)]) * (width / len(colors), size)
    stripes = [np.add(corners, (x + width * k / len(colors), y)) for k in range(len(colors))]
    bar = PolyCollection(stripes, color=colors, linewidth=0.3, transform=sheet.points)
    sheet.figure.add_artist(bar)


def _text_width(text: str, size: float) -> float:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Saving tells of missing glyphs, where they matter.
        return text_to_path.get_text_width_height_descent(text, FontProperties(size=size), False)[0]


def _key_width(key: Key, size: float) -> float:
    swatches = sum(_text_width(label, size) + 2.5 * size for label in key.swatches)
    return swatches + (_text_width(key.scale[0], size) + 13 * size if key.scale else 0)


def _draw_key(sheet: _Sheet, key: Key, x: float, y: float, size: float) -> None:
    if key.scale:
        label, colors = key.scale
        x += _text_width(label, size) + 2 * size
        _write(sheet, x - size * 0.3, y, f"{label}  0", size, "right")
        _fill(sheet, x, y, 8 * size, size, colors(np.linspace(0, 1, 32)))
        _write(sheet, x + 8.3 * size, y, key.top, size, "left")
        x += 11 * size
    for label, color in key.swatches.items():
        _fill(sheet, x, y, 0.8 * size, size, [color])
        _write(sheet, x + 1.2 * size, y, label, size, "left")
        x += _text_width(label, size) + 2.5 * size
