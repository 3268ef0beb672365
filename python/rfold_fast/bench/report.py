"""Measurements as a table and as a plot."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from rfold_fast.bench.measure import Measurement


def _duration(seconds: float) -> str:
    for unit, scale in (("µs", 1e6), ("ms", 1e3)):
        if seconds * scale < 999.5:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.2f} s"


def _aligned(rows: list[dict[str, str]]) -> str:
    cells = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in cells)


def _by_setting(measurements: Sequence[Measurement]) -> dict[str, list[Measurement]]:
    groups = defaultdict(list)
    for each in measurements:
        groups[f"{each.model}, {each.threads} thread{'s' * (each.threads > 1)}"].append(each)
    return groups


def describe(hardware: Mapping[str, object], measurements: Sequence[Measurement]) -> str:
    parts = [", ".join(f"{key.replace('_', ' ')}: {value}" for key, value in hardware.items())]
    for setting, group in _by_setting(measurements).items():
        overall = [
            {
                "nt": each.length,
                **{rank: _duration(time) for rank, time in each.latency.items()},
                "folds/s": f"{each.sequences_per_second:,.{each.sequences_per_second < 100:d}f}",
                "cold start": _duration(each.cold_start),
                "peak memory": f"{each.peak_memory_bytes / 1e6:,.0f} MB",
            }
            for each in group
        ]
        stages = [
            {"nt": each.length, **{stage: _duration(time) for stage, time in each.stages.items()}}
            for each in group
        ]
        parts += [f"{setting}\n{_aligned(overall)}", f"time in each stage\n{_aligned(stages)}"]
        if group[0].speed_up:
            parts.append(f"peers, and how many times faster we are\n{_aligned(_versus(group))}")
    return "\n\n".join(parts)


def _versus(group: list[Measurement]) -> list[dict[str, str]]:
    return [
        {"nt": each.length}
        | {
            peer: f"{_duration(each.peer_latency[peer])} ({ratio:.{1 + (ratio < 1)}f}×)"
            for peer, ratio in each.speed_up.items()
        }
        for each in group
    ]


def plot(measurements: Sequence[Measurement], title: str, format: str) -> bytes:
    from rfold_fast.drawing.canvas import new_figure, plain_text, render

    figure = new_figure(6, 4)
    axes = figure.add_subplot(xscale="log", yscale="log")
    groups = _by_setting(measurements)
    for setting, group in groups.items():
        lengths = [each.mean_length for each in group]
        median, slow = ([each.latency[rank] * 1e3 for each in group] for rank in ("p50", "p99"))
        axes.plot(lengths, median, "o-", label=plain_text(setting))
        axes.fill_between(lengths, median, slow, alpha=0.2)
    first = next(iter(groups.values()))
    lengths = [each.mean_length for each in first]
    for peer in first[0].peer_latency:
        axes.plot(lengths, [each.peer_latency[peer] * 1e3 for each in first], "s--", label=peer)
    axes.set_xticks(lengths, [f"{length:,.0f}" for length in lengths])
    axes.set_xticks([], minor=True)
    axes.set(xlabel="length (nt)", ylabel="ms a sequence (median, shaded to p99)")
    axes.set_title(plain_text(title), parse_math=False)
    axes.grid(alpha=0.3)
    for label in axes.legend().get_texts():
        label.set_parse_math(False)
    return render(figure, format)
