"""What colour each base and pair gets, and the key that explains it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_rgba_array
from numpy.typing import ArrayLike, NDArray

from rfold_fast.alphabet import as_rna
from rfold_fast.drawing.canvas import CONFIDENCE, INK
from rfold_fast.errors import InputError
from rfold_fast.structure import Structure

Color = Literal["confidence", "reactivity", "base", "plain"]
Colors = NDArray[np.float64]
"""One RGBA row per item."""

RIGHT, WRONG, MISSED = "#2b6cb8", "#e2572f", "#f0b429"
PAIR, KNOT, BLANK, NO_DATA = "#4a5560", "#a23b9c", "#eef0f3", "#b9bec5"
_PAIRED = "#bcd7f0"
_BASES = {"A": "#9fd89b", "C": "#8fc1ef", "G": "#fbd872", "U": "#f4a08c"}
_REACTIVITY = LinearSegmentedColormap.from_list(
    "reactivity", ["#f7f7f2", "#fbe07f", "#f59a42", "#c62828"]
).with_extremes(bad=NO_DATA)


class Key(NamedTuple):
    swatches: Mapping[str, str] = {}
    """Each label's colour."""
    scale: tuple[str, Colormap] | None = None
    """A label and the colours from 0 to 1."""
    top: str = "1"


class Coloring(NamedTuple):
    bases: Colors
    pairs: Colors | None
    """In the order of `Structure.pairs`; None where the colours say nothing about pairs."""
    key: Key

    @property
    def inks(self) -> Colors:
        """For each base, a colour of letter that can be read on it."""
        is_dark = self.bases[:, :3] @ [0.3, 0.59, 0.11] < 0.52
        return np.where(is_dark[:, None], _rgba(["white"]), _rgba([INK]))


class Layer(NamedTuple):
    """One of the structures in a picture."""

    structure: Structure
    coloring: Coloring
    caption: str = ""


def color_structure(
    structure: Structure, color: Color | None, reactivity: ArrayLike | None
) -> Coloring:
    """None chooses the most telling colours that there are data for."""
    if color == "reactivity" or (color is None and reactivity is not None):
        return _by_reactivity(structure, reactivity)
    if color == "confidence" or (color is None and structure.probabilities is not None):
        colors = CONFIDENCE(base_confidence(structure))
        opening = structure.partners > np.arange(len(structure))
        return Coloring(colors, colors[opening], Key(scale=("confidence", CONFIDENCE)))
    if color == "base":
        letters, which = np.unique(list(as_rna(structure.sequence)), return_inverse=True)
        colors = _rgba([_BASES.get(letter, BLANK) for letter in letters])
        return Coloring(colors[which], None, Key())
    if color in ("plain", None):
        return Coloring(_rgba([BLANK, _PAIRED])[(structure.partners >= 0) * 1], None, Key())
    raise InputError(f"color is confidence, reactivity, base or plain, not {color!r}")


def color_agreement(structure: Structure, other: Structure, unshared: str) -> Coloring:
    """The pairs that `other` has too, and in the colour `unshared` those that it lacks."""
    partners = structure.partners
    state = np.where(partners < 0, 0, np.where(partners == other.partners, 1, 2))
    colors = _rgba([BLANK, RIGHT, unshared])[state]
    key = Key({"in both": RIGHT, "predicted only": WRONG, "reference only": MISSED})
    return Coloring(colors, colors[partners > np.arange(len(partners))], key)


def base_confidence(structure: Structure) -> NDArray[np.float64]:
    """Each base's probability of the state that it is drawn in: that partner, or none."""
    matrix, partners = structure.probabilities, structure.partners
    if matrix is None:
        raise InputError(
            "there are no pair probabilities to show; they come from folding a sequence"
            " (in Python, with probabilities=True)"
        )
    unpaired = 1 - matrix.sum(axis=1) if structure.unpaired is None else structure.unpaired
    confidence = np.array(unpaired, dtype=np.float64)
    if (paired := np.flatnonzero(partners >= 0)).size:
        confidence[paired] = matrix[paired, partners[paired]]
    return confidence.clip(0, 1)


def _by_reactivity(structure: Structure, reactivity: ArrayLike | None) -> Coloring:
    if reactivity is None:
        raise InputError("there are no reactivities to colour by")
    values = np.asarray(reactivity, dtype=np.float64)
    if values.shape != (len(structure),):
        raise InputError(f"there are {values.size} reactivities for {len(structure)} bases")
    swatches = {"no data": NO_DATA} if np.isnan(values).any() else {}
    key = Key(swatches, ("reactivity", _REACTIVITY), "≥1")
    return Coloring(_REACTIVITY(values.clip(0, 1)), None, key)


def _rgba(colors: Sequence[str]) -> Colors:
    return np.asarray(to_rgba_array(colors))
