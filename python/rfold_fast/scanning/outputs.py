"""The files of a scan, each in its own format's coordinates."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from rfold_fast.io.tables import table_cell
from rfold_fast.scanning.bigwig import BigWigWriter
from rfold_fast.scanning.results import Hit, Stretch, bins
from rfold_fast.scanning.settings import STRAND_NAMES, Settings

HIT_COLUMNS = (
    "contig start end name zscore strand best_start best_end mirrored sequence structure".split()  # noqa: SIM905
)
ARC_PROBABILITIES = (0.5, 0.7, 0.9)
"""The least probability of each colour of a `.bp` file."""

_ARC_COLORS = ("251\t224\t127", "143\t208\t216", "43\t108\t184")
_HIT_COLORS = {"+": "178,24,43", "-": "33,102,172", "mirrored": "170,170,170"}
_NUMBER_FORMATS = {"zscore": "%.3f", "paired": "%.3f", "accessibility": "%.4g"}
_HEADERS = {
    "hits.tsv": "\t".join(HIT_COLUMNS) + "\n",
    "windows.tsv": "contig\tstart\tend\tstrand\tzscore\tlog_z\trepeat\n",
    "pairs": "".join(
        f"color:\t{color}\tp>={least}\n"
        for color, least in zip(_ARC_COLORS, ARC_PROBABILITIES, strict=True)
    ),
}


class Extras(NamedTuple):
    """The text files that are written only on request."""

    bedgraph: bool = False
    windows: bool = False


def strand_file(kind: str, strand: str, ending: str) -> str:
    return f"{kind}.{STRAND_NAMES[strand]}.{ending}"


def file_names(settings: Settings, extras: Extras) -> list[str]:
    tracks = ["zscore", "paired"] + ["accessibility"] * (settings.accessibility > 0)
    endings = ["bw"] + ["bedgraph"] * extras.bedgraph
    kinds = [(track, ending) for track in tracks for ending in endings]
    kinds += [("pairs", "bp")] * settings.pairs
    return [
        *["hits.bed", "hits.tsv"] + ["windows.tsv"] * extras.windows,
        *(strand_file(kind, strand, end) for kind, end in kinds for strand in settings.strands),
    ]


class Outputs:
    """Open files in `folder`, which `stack` closes."""

    def __init__(
        self,
        stack: ExitStack,
        folder: Path,
        lengths: Mapping[str, int],
        settings: Settings,
        extras: Extras,
    ) -> None:
        self.hits = self.mirrored = 0
        self._step = settings.step
        self._tracks: dict[str, BigWigWriter] = {}
        self._texts: dict[str, TextIO] = {}
        for name in file_names(settings, extras):
            kind = name.partition(".")[0]
            if name.endswith(".bw"):
                file = stack.enter_context((folder / name).open("wb"))
                scratch = stack.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
                width = settings.step if kind == "zscore" else 1
                self._tracks[name] = BigWigWriter(file, scratch, lengths, width)
            else:
                text = stack.enter_context((folder / name).open("w", encoding="utf-8"))
                text.write(_HEADERS.get(name) or _HEADERS.get(kind, ""))
                self._texts[name] = text

    def add(self, strands: list[Stretch]) -> None:
        for stretch in strands:
            positions = np.arange(stretch.start, stretch.end, dtype=np.int32)
            self._add_values("paired", stretch, positions, 1, stretch.paired)
            self._add_values("accessibility", stretch, positions, 1, stretch.accessibility)
            # The bin of the window that ends with the contig would overlap the one before.
            on_grid = stretch.window_starts % self._step == 0
            starts, width = bins(stretch.window_starts[on_grid], stretch.window, self._step)
            self._add_values("zscore", stretch, starts, width, stretch.zscores[on_grid])
            if arcs := self._texts.get(strand_file("pairs", stretch.strand, "bp")):
                arcs.write(_helices(stretch))
        if table := self._texts.get("windows.tsv"):
            table.write(_window_rows(strands))
        hits = [hit for stretch in strands for hit in stretch.hits]
        for hit in sorted(hits, key=lambda hit: hit[:4]):
            self._add_hit(hit)

    def finish(self) -> None:
        for track in self._tracks.values():
            track.finish()

    def _add_values(
        self,
        kind: str,
        stretch: Stretch,
        starts: NDArray[np.int32],
        width: int,
        values: NDArray[np.float32],
    ) -> None:
        if not len(values):
            return
        if (missing := np.isnan(values)).any():
            starts, values = starts[~missing], values[~missing]
        name = strand_file(kind, stretch.strand, "")
        self._tracks[name + "bw"].add(stretch.contig, starts, width, values)
        if text := self._texts.get(name + "bedgraph"):
            template = f"%d\t%d\t{_NUMBER_FORMATS[kind]}"
            text.write(_rows(stretch.contig, template, starts, starts + width, values))

    def _add_hit(self, hit: Hit) -> None:
        self.hits += 1
        self.mirrored += hit.mirrored
        named = hit.start, hit.end, f"hit{self.hits}" + "_mirrored" * hit.mirrored
        placed = hit.strand, hit.best_start, hit.best_end
        score = min(1000, round(-100 * hit.zscore))
        color = _HIT_COLORS["mirrored" if hit.mirrored else hit.strand]
        print(hit.contig, *named, score, *placed, color, sep="\t", file=self._texts["hits.bed"])
        fold = int(hit.mirrored), hit.structure.sequence, hit.structure.dot_bracket
        row = table_cell(hit.contig), *named, f"{hit.zscore:.3f}", *placed, *fold
        print(*row, sep="\t", file=self._texts["hits.tsv"])


def _rows(contig: str, template: str, *columns: NDArray[Any]) -> str:
    line = f"{contig.replace('%', '%%')}\t{template}\n"
    cells = chain.from_iterable(zip(*(column.tolist() for column in columns), strict=True))
    return line * len(columns[0]) % tuple(cells)


def _window_rows(strands: list[Stretch]) -> str:
    """In order of position. A window without a z-score is left out."""
    fields = [
        (
            each.window_starts,
            [each.strand] * len(each.zscores),
            each.zscores,
            each.log_z,
            each.repeats,
        )
        for each in strands
    ]
    starts, *rest = (np.stack(column, axis=1).ravel() for column in zip(*fields, strict=True))
    known = ~np.isnan(rest[1])
    columns = (column[known] for column in (starts, starts + strands[0].window, *rest))
    return _rows(table_cell(strands[0].contig), "%d\t%d\t%s\t%.3f\t%.3f\t%d", *columns)


def _helices(stretch: Stretch) -> str:
    """Stacked pairs of one colour share a line: the 1-based ends of both sides, and the colour."""
    if not len(stretch.pairs):
        return ""
    left, right = stretch.pairs.T + 1
    colors = np.digitize(stretch.pair_probabilities, np.array(ARC_PROBABILITIES[1:], np.float32))
    stacked = (np.diff(left) == 1) & (np.diff(right) == -1) & (np.diff(colors) == 0)
    outer, inner = np.append(True, ~stacked), np.append(~stacked, True)
    columns = left[outer], left[inner], right[inner], right[outer], colors[outer]
    return _rows(stretch.contig, "%d\t%d\t%d\t%d\t%d", *columns)
