"""The files of a scan, each in its own format's coordinates."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from rfold_fast._text import rows
from rfold_fast.io.tables import table_cell
from rfold_fast.ragged import Integers, count_marked, ranks, slices
from rfold_fast.scanning.background import Floats
from rfold_fast.scanning.bigwig import BigWigWriter, Encoded, Track
from rfold_fast.scanning.results import Folded, Hit, Stretch, bins
from rfold_fast.scanning.settings import STRAND_NAMES, Settings
from rfold_fast.scanning.workers import in_order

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
        self._needs_stretches = extras.windows or settings.pairs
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

    def add(self, batches: Iterable[tuple[Folded, dict[int, list[Hit]]]], threads: int) -> None:
        """Threads compress and format, so that this one only has to write."""
        for tracks, texts, hits in in_order(self._encode, batches, threads):
            for name, encoded in tracks.items():
                self._tracks[name].write(encoded)
            for name, pieces in texts.items():
                self._texts[name].writelines(pieces)
            for hit in hits:
                self._add_hit(hit)

    def finish(self) -> None:
        for track in self._tracks.values():
            track.finish()

    def _encode(
        self, batch: tuple[Folded, dict[int, list[Hit]]]
    ) -> tuple[dict[str, Encoded], dict[str, list[str]], list[Hit]]:
        folded, hits = batch
        tracks, texts = {}, {}
        for kind, strand, track in _tracks(folded, self._step):
            name = strand_file(kind, strand, "")
            tracks[name + "bw"] = self._tracks[name + "bw"].encode(track)
            if name + "bedgraph" in self._texts:
                texts[name + "bedgraph"] = [*_bedgraph(track, _NUMBER_FORMATS[kind])]
        for strands in folded.stretches({}) if self._needs_stretches else ():
            if "windows.tsv" in self._texts:
                texts.setdefault("windows.tsv", []).append(_window_rows(strands))
            for stretch in strands:
                if len(stretch.pairs):
                    name = strand_file("pairs", stretch.strand, "bp")
                    texts.setdefault(name, []).append(_helices(stretch))
        in_place = [hit for own in hits.values() for hit in sorted(own, key=lambda hit: hit[:4])]
        return tracks, texts, in_place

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


def _tracks(folded: Folded, step: int) -> Iterator[tuple[str, str, Track]]:
    """Each with its kind and strand."""

    def track(counts: Integers, widths: Integers, starts: Integers, values: Floats) -> Track:
        if (missing := np.isnan(values)).any():
            ends = counts.cumsum()
            counts = counts - count_marked(missing, ends - counts, ends)
            starts, values = starts[~missing], values[~missing]
        return Track(folded.contigs, counts, widths, starts, values)

    bases, windows = folded.base_counts, folded.window_counts
    by_base = bases, np.ones_like(bases), ranks(bases, folded.starts)
    centres, _ = bins(folded.window_starts, folded.window_sizes.repeat(windows), step)
    by_window = windows, bins(folded.starts, folded.window_sizes, step)[1], centres
    # The bin of the window that ends with the contig would overlap the one before.
    on_grid = folded.window_starts % step == 0
    for each in folded.strands:
        yield "paired", each.strand, track(*by_base, each.paired)
        if len(each.accessibility):
            yield "accessibility", each.strand, track(*by_base, each.accessibility)
        yield "zscore", each.strand, track(*by_window, np.where(on_grid, each.zscores, np.nan))


def _bedgraph(track: Track, number_format: str) -> Iterator[str]:
    for contig, width, own in zip(track.contigs, track.widths, slices(track.counts), strict=True):
        starts = track.starts[own]
        yield _rows(contig, f"%d\t%d\t{number_format}", starts, starts + width, track.values[own])


def _rows(contig: str, template: str, *columns: NDArray[Any]) -> str:
    return rows(f"{contig.replace('%', '%%')}\t{template}\n", *columns)


def _window_rows(strands: list[Stretch]) -> str:
    """In order of position. A window without a z-score is left out."""
    first, signs = strands[0], "".join(each.strand for each in strands).encode()
    zscores = np.array([each.zscores for each in strands]).T
    log_z = np.array([each.log_z for each in strands]).T
    window, strand = known = (zscores == zscores).nonzero()
    starts, sign = first.window_starts[window], np.frombuffer(signs, np.uint8)[strand]
    columns = starts + first.window, sign, zscores[known], log_z[known], first.repeats[window]
    return _rows(table_cell(first.contig), "%d\t%d\t%c\t%.3f\t%.3f\t%d", starts, *columns)


def _helices(stretch: Stretch) -> str:
    """Stacked pairs of one colour share a line: the 1-based ends of both sides, and the colour."""
    left, right = stretch.pairs.T + 1
    colors = np.digitize(stretch.pair_probabilities, np.array(ARC_PROBABILITIES[1:], np.float32))
    stacked = (np.diff(left) == 1) & (np.diff(right) == -1) & (np.diff(colors) == 0)
    outer, inner = np.append(True, ~stacked), np.append(~stacked, True)
    columns = left[outer], left[inner], right[inner], right[outer], colors[outer]
    return _rows(stretch.contig, "%d\t%d\t%d\t%d\t%d", *columns)
