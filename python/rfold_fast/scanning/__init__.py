"""Genome scans: pairing probabilities, z-scores and hits along both strands."""

from typing import TYPE_CHECKING

from rfold_fast.lazy import lazy_attributes

# Imported on first use, so that the command's help, and each command, load only what they need.
_HOMES = {
    "Hit": "results",
    "Stretch": "results",
    "merge_scan": "writing",
    "plot_scan": "plotting",
    "scan": "stream",
    "write_scan": "writing",
}

if TYPE_CHECKING:
    from rfold_fast.scanning.plotting import plot_scan
    from rfold_fast.scanning.results import Hit, Stretch
    from rfold_fast.scanning.stream import scan
    from rfold_fast.scanning.writing import merge_scan, write_scan
else:
    __getattr__ = lazy_attributes(globals(), _HOMES)

__all__ = ["Hit", "Stretch", "merge_scan", "plot_scan", "scan", "write_scan"]
