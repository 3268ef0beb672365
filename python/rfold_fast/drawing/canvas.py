"""Figures that need no pyplot, their colours, and saving them."""

from __future__ import annotations

import io
import os
import unicodedata
import warnings
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from rfold_fast.errors import InputError
from rfold_fast.io import output

INK, FAINT = "#22272e", "#9aa3ad"
CONFIDENCE = LinearSegmentedColormap.from_list(
    "confidence", ["#e2572f", "#f7a44e", "#fbe07f", "#8fd0d8", "#2b6cb8"]
)
"""Warm for doubtful and blue for sure, which readers with red–green blindness can tell apart."""

# Without dates, and with fixed ids, the same picture gives the same bytes.
_METADATA: dict[str, Any] = {"svg": {"Date": None}, "png": {}, "pdf": {"CreationDate": None}}
_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "rfold_fast", "pdf.fonttype": 42}
_DPI, _MOST_PIXELS = 300, 30e6


class Picture(Figure):
    """A figure that shows itself in a notebook even if pyplot was never imported."""

    def _repr_svg_(self) -> str:
        return render(self, "svg").decode()


def new_figure(width: float, height: float, layout: Any = "constrained") -> Picture:
    """Sizes are in inches."""
    return Picture((width, height), facecolor="white", layout=layout)


def check_picture_path(path: str | os.PathLike[str]) -> str:
    """The format that the ending of `path` names."""
    ending = Path(path).suffix[1:].lower()
    if ending not in _METADATA:
        raise InputError(f"{os.fspath(path)}: a picture's name must end in .svg, .png or .pdf")
    return ending


def render(figure: Figure, format: str) -> bytes:
    dpi = min(_DPI, (_MOST_PIXELS / figure.get_size_inches().prod()) ** 0.5)
    file = io.BytesIO()
    with rc_context(_SETTINGS), warnings.catch_warnings():
        if format == "svg":  # The viewer's fonts draw the text.
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(file, format=format, dpi=dpi, facecolor="auto", metadata=_METADATA[format])
    return file.getvalue()


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """The file appears whole or not at all."""
    format = check_picture_path(path)
    with output(path, "wb") as file:
        file.write(render(figure, format))


def plain_text(text: str) -> str:
    """`text` on one line that XML can hold. Show it with `parse_math=False`."""
    return "".join(map(_printable, unicodedata.normalize("NFC", " ".join(text.split()))))


def _printable(character: str) -> str:
    unfit = unicodedata.category(character) in ("Cc", "Cs") or character in "\ufffe\uffff"
    return character.encode("unicode_escape").decode() if unfit else character
