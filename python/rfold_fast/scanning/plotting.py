"""A picture of a region of a finished scan."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from numpy.typing import NDArray

from rfold_fast.drawing.arcs import draw_arcs
from rfold_fast.drawing.canvas import CONFIDENCE, FAINT, INK, new_figure, plain_text
from rfold_fast.errors import InputError
from rfold_fast.io.tables import split_cells, table_cell
from rfold_fast.io.text import Source
from rfold_fast.scanning.bigwig_reader import Summary, open_bigwig
from rfold_fast.scanning.folder import Run, ScanFolder
from rfold_fast.scanning.outputs import ARC_PROBABILITIES, HIT_COLUMNS, strand_file
from rfold_fast.scanning.regions import parse_region
from rfold_fast.scanning.settings import STRAND_NAMES
from rfold_fast.structure import Structure

_COLORS = {"+": "#b2182b", "-": "#2166ac"}
_LEGEND: Any = {
    "loc": "lower right",
    "bbox_to_anchor": (1, 1),
    "ncols": 3,
    "frameon": False,
    "fontsize": 8,
}
_MOST_BINS = 1500
_WIDEST_WITH_ARCS = 10_000


class _View(NamedTuple):
    """The x axis is 1-based: base k lies between k - 0.5 and k + 0.5."""

    folder: Path
    contig: str
    start: int
    end: int

    def track(self, kind: str, strand: str, summary: Summary) -> tuple[NDArray[Any], NDArray[Any]]:
        """The edges of the bins, and their values."""
        count = min(self.end - self.start, _MOST_BINS)
        edges = np.linspace(self.start, self.end, count + 1).round().astype(np.int64)
        with open_bigwig(self.folder / strand_file(kind, strand, "bw")) as track:
            return edges + 0.5, track.binned(self.contig, edges, summary)

    def rows(self, name: str, first_cell: str) -> Iterator[str]:
        with (self.folder / name).open(encoding="utf-8") as file:
            yield from (line for line in file if line.startswith(first_cell + "\t"))

    def hits(self) -> Iterator[dict[str, Any]]:
        for line in self.rows("hits.tsv", table_cell(self.contig)):
            hit: dict[str, Any] = dict(zip(HIT_COLUMNS, split_cells(line, "\t"), strict=False))
            if hit["start"].isdigit():
                hit.update(start=int(hit["start"]), end=int(hit["end"]))
                if hit["start"] < self.end and hit["end"] > self.start:
                    yield hit


def plot_scan(folder: Source, region: str | None = None) -> Figure:
    """Z-scores, pairing and arcs of `contig` or `contig:start-end`, 1-based and inclusive.

    By default, of the scan's first region or contig.
    """
    run = ScanFolder(folder).finished()
    if run is None:
        raise InputError(f"{folder} holds no finished scan")
    strands = [each for each in STRAND_NAMES if strand_file("zscore", each, "bw") in run["files"]]
    view = _view(Path(folder), run, strands[0], region)
    hits = [*view.hits()]
    is_close = view.end - view.start <= _WIDEST_WITH_ARCS
    kinds = ["paired"] + ["accessibility"] * (run["settings"]["accessibility"] > 0)
    heights = [1.5, *[1.0] * len(kinds), 1.8 if is_close else 0.45]
    figure = new_figure(10, sum(heights) + 0.9)
    top, *middle, bottom = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    _draw_zscores(top, view, strands, run["settings"]["cutoff"])
    for axes, kind in zip(middle, kinds, strict=True):
        _draw_probabilities(axes, view, strands, kind)
    _draw_hits(bottom, hits, 0.05 if is_close else 0.45)
    if is_close:
        _draw_pairs(bottom, view, strands, hits, run["settings"]["pairs"])
    bottom.set_xlim(view.start + 0.5, view.end + 0.5)
    bottom.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    bottom.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    title = f"{plain_text(view.contig)}:{view.start + 1:,}–{view.end:,}"
    top.set_title(title, loc="left", size=11, color=INK, parse_math=False)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.yaxis.label.set_fontsize(9)
    figure.align_ylabels()
    return figure


def _view(folder: Path, run: Run, strand: str, region: str | None) -> _View:
    with open_bigwig(folder / strand_file("zscore", strand, "bw")) as track:
        lengths = track.lengths
    contig, interval = parse_region(region or run["source"]["regions"][0]).resolve(lengths)
    return _View(folder, contig, *interval)


def _draw_zscores(axes: Axes, view: _View, strands: list[str], cutoff: float) -> None:
    for strand in strands:
        edges, values = view.track("zscore", strand, "least")
        label = f"{STRAND_NAMES[strand]} strand"
        style: Any = {"color": _COLORS[strand], "linewidth": 0.8, "alpha": 0.8}
        axes.stairs(values, edges, baseline=None, label=label, **style)
    axes.axhline(0, color=FAINT, linewidth=0.5)
    axes.axhline(cutoff, color=INK, linewidth=0.6, linestyle="--", label="cut-off")
    axes.legend(**_LEGEND)
    axes.set_ylabel("z-score" if view.end - view.start <= _WIDEST_WITH_ARCS else "lowest z-score")


def _draw_probabilities(axes: Axes, view: _View, strands: list[str], kind: str) -> None:
    """With both strands, the minus strand points down."""
    for sign, strand in zip((1, -1), strands, strict=False):
        edges, values = view.track(kind, strand, "mean")
        axes.stairs(sign * values, edges, fill=True, color=_COLORS[strand], alpha=0.7, linewidth=0)
    ticks = [-1, 0, 1][2 - len(strands) :]
    axes.set_yticks(ticks, [str(abs(tick)) for tick in ticks])
    axes.set(ylim=(ticks[0], 1), ylabel=kind)


def _draw_hits(axes: Axes, hits: list[dict[str, Any]], height: float) -> None:
    for strand, low in (("+", 1 - height), ("-", 0)):
        own = [hit for hit in hits if hit["strand"] == strand]
        axes.broken_barh(
            [(hit["start"] + 0.5, hit["end"] - hit["start"]) for hit in own],
            (low, height),
            color=[FAINT if hit["mirrored"] == "1" else _COLORS[strand] for hit in own],
            linewidth=0.3,
            transform=axes.get_xaxis_transform(),
        )
    axes.set(yticks=[], ylabel="hits")


def _draw_pairs(
    axes: Axes, view: _View, strands: list[str], hits: list[dict[str, Any]], has_pairs: bool
) -> None:
    """Every confident pair if the scan kept them, or else the hits' structures."""
    tallest = 1.0
    for strand in strands:
        colors: Any = _COLORS[strand]
        if has_pairs:
            table = _confident_pairs(view, strand)
            pairs, colors = table[:, :2], CONFIDENCE(np.take(ARC_PROBABILITIES, table[:, 2]))
        else:
            pairs = _pairs_of([hit for hit in hits if hit["strand"] == strand])
        draw_arcs(axes, pairs, colors, below=strand == "-", linewidth=0.6)
        tallest = np.diff(pairs).max(initial=2 * tallest) / 2
    if has_pairs:
        keys = [Line2D([], [], color=CONFIDENCE(p), label=f"p ≥ {p}") for p in ARC_PROBABILITIES]
        axes.legend(handles=keys, **_LEGEND)
    axes.axhline(0, color=FAINT, linewidth=0.5)
    low, high = (tallest * (1.25 if strand in strands else 0.02) for strand in "-+")
    axes.set(ylim=(-low, high), ylabel="hits and pairs")


def _confident_pairs(view: _View, strand: str) -> NDArray[np.int64]:
    """Rows of both 1-based positions and the colour's number."""
    pairs = []
    for line in view.rows(strand_file("pairs", strand, "bp"), view.contig):
        outer, inner, _, partner, color = map(int, line.split()[1:])
        if outer > view.end:
            break
        if partner > view.start:
            pairs += [(outer + k, partner - k, color) for k in range(inner - outer + 1)]
    return np.array(pairs, np.int64).reshape(-1, 3)


def _pairs_of(hits: list[dict[str, Any]]) -> NDArray[np.int64]:
    pairs = [
        (hit["start"] + 1 + i, hit["start"] + 1 + j)
        if hit["strand"] == "+"
        else (hit["end"] - j, hit["end"] - i)
        for hit in hits
        for i, j in Structure(hit["sequence"], hit["structure"]).pairs
    ]
    return np.array(pairs, np.int64).reshape(-1, 2)
