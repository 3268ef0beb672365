"""`draw` and `notebook_svg`."""

from __future__ import annotations

import os
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rfold_fast.alphabet import encode
from rfold_fast.drawing.arcs import arc_panel
from rfold_fast.drawing.canvas import CONFIDENCE, Picture, save_figure
from rfold_fast.drawing.colors import (
    MISSED,
    WRONG,
    Color,
    Key,
    Layer,
    color_agreement,
    color_structure,
)
from rfold_fast.drawing.dots import dot_panel
from rfold_fast.drawing.page import compose
from rfold_fast.drawing.stems import stem_panels
from rfold_fast.errors import InputError
from rfold_fast.evaluation import score
from rfold_fast.structure import Structure

Kind = Literal["stems", "arcs", "dots"]

_LONGEST = 40_000
_LONGEST_IN_NOTEBOOK = 5_000


def draw(
    structure: Structure,
    path: str | os.PathLike[str] | None = None,
    *,
    kind: Kind = "stems",
    color: Color | None = None,
    reactivity: ArrayLike | None = None,
    reference: Structure | None = None,
    title: str | None = None,
) -> Picture:
    """A Matplotlib figure of a structure, also saved if `path` (.svg, .png or .pdf) is given.

    kind: `stems` and loops, `arcs` over the sequence, or `dots` for a plot of probabilities.
    color: `reactivity`, `confidence`, `base` or `plain`. By default reactivity if it is given,
        else confidence if the structure was folded with `probabilities=True`, else plain.
    reactivity: one normalised value per base, NaN where there is none.
    reference: a known structure to show beside this one, with the F1. The colours then tell
        which pairs agree.
    title: by default the structure's name.
    """
    _check(structure, reference)
    if reference is None:
        layers, note = [Layer(structure, color_structure(structure, color, reactivity))], ""
    elif color is None and reactivity is None:
        layers = [
            Layer(structure, color_agreement(structure, reference, WRONG), "prediction"),
            Layer(reference, color_agreement(reference, structure, MISSED), "reference"),
        ]
        precision, recall, f1 = score(structure, reference)
        note = f"F1 {f1:.3f} (precision {precision:.3f}, recall {recall:.3f})"
    else:
        raise InputError("with a reference, the colours show which pairs agree, and nothing else")

    key = layers[0].coloring.key
    if kind == "stems":
        panels = stem_panels(layers[::-1])
    elif kind == "arcs":
        panels = [arc_panel(layers)]
    elif kind == "dots":
        panels = [dot_panel(layers)]
        if reference is None:
            scale = None if structure.probabilities is None else ("probability", CONFIDENCE)
            key = Key(scale=scale)
    else:
        raise InputError(f"kind is stems, arcs or dots, not {kind!r}")
    figure = compose(panels, str(structure.name) if title is None else title, note, key)
    if path is not None:
        save_figure(figure, path)
    return figure


def notebook_svg(structure: Structure) -> str | None:
    """None where a picture would be empty or would swamp the notebook, which then shows text."""
    if not 0 < len(structure) <= _LONGEST_IN_NOTEBOOK:
        return None
    return draw(structure)._repr_svg_()


def check_length(sequence: str) -> None:
    if not 0 < len(sequence) <= _LONGEST:
        raise InputError(f"a picture holds 1 to {_LONGEST:,} bases, not {len(sequence):,}")


def _check(structure: Structure, reference: Structure | None) -> None:
    if not isinstance(structure, Structure):
        raise TypeError("draw takes a Structure, such as `fold(sequence, probabilities=True)`")
    check_length(structure.sequence)
    codes = encode(structure.sequence)
    if reference is not None and not np.array_equal(codes, encode(reference.sequence)):
        raise InputError("the reference has another sequence")
