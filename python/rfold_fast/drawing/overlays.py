"""Where pseudoknot lines and position numbers go, around bases that are already placed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rfold_fast._layout import CLEARANCE, Obstacles
from rfold_fast.drawing.layout import Floats, Indices, Points

_BOWS = np.array([0, 0.1, -0.1, 0.2, -0.2, 0.3, -0.3, 0.45, -0.45])
"""How far a line's middle may stray from straight, as a share of its length."""
_DIRECTIONS = np.exp(2j * np.pi * np.arange(24) / 24)
_HALF_DIGIT = 0.32
_NEAR = 8
"""A label further than this from a base cannot touch that base's own."""


class Label(NamedTuple):
    text: str
    base: complex
    spot: complex
    size: float


def xy(points: Points) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


def route_knots(bases: Points, pairs: Indices) -> Points:
    """A row of points for each pair. Stacked pairs share the bow that crosses the fewest bases."""
    obstacles, t = Obstacles(bases, CLEARANCE), np.linspace(0, 1, 49)
    breaks = np.flatnonzero(np.abs(np.diff(pairs, axis=0) - (1, -1)).sum(axis=1) > 2) + 1
    lines = [np.empty((0, len(t)), dtype=np.complex128)]
    for helix in np.split(pairs, breaks) if len(pairs) else []:
        start, chord = bases[helix[:, :1]], np.diff(bases[helix])
        choices = start + chord * (t + 4j * _BOWS[:, None, None] * t * (1 - t))
        hidden = (obstacles.distances(choices) < CLEARANCE).mean(axis=(1, 2))
        lines.append(choices[np.argmin(hidden + 0.25 * np.abs(_BOWS))])
    return np.concatenate(lines)


def place_labels(bases: Points, ink: Points) -> list[Label]:
    """The two ends, and round numbers where they keep clear of `ink`, outside for choice."""
    every, size = (10, 0.68) if len(bases) <= 200 else (20, 0.8) if len(bases) <= 600 else (50, 1)
    enough = 0.4 + size / 2
    heading = np.gradient(bases) if len(bases) > 1 else np.ones(1)
    # The backbone runs clockwise, so the outside is on its left.
    wanted = [("5′", 0, -heading[0]), ("3′", len(bases) - 1, heading[-1])]
    wanted += [(str(n), n - 1, 1j * heading[n - 1]) for n in range(every, len(bases) - 1, every)]
    obstacles = Obstacles(ink, enough + 0.1)
    labels: list[Label] = []
    spots_taken = np.empty(len(wanted), np.complex128)
    for text, index, outward in wanted:
        overhang = _HALF_DIGIT * size * (len(text) - 1)
        reach = (0.8 if text.isdigit() else 0.5) + 0.65 * size + overhang * abs(_DIRECTIONS.real)
        spots = bases[index] + _DIRECTIONS * reach
        extent = spots[:, None] + np.array([-overhang, 0, overhang])
        taken = spots_taken[: len(labels)]
        taken = np.append(taken[np.abs(taken - bases[index]) < _NEAR], np.inf)
        room = np.minimum(
            obstacles.distances(extent), np.abs(extent[..., None] - taken).min(axis=2) - 0.3
        ).min(axis=1)
        askew = np.abs(np.angle(_DIRECTIONS * np.conj(outward)))
        best = np.argmax(room - 0.03 * askew)
        if room[best] > enough or not text.isdigit():
            spots_taken[len(labels)] = spots[best]
            labels.append(Label(text, bases[index], spots[best], size))
    return labels
