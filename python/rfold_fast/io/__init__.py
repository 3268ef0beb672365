"""Reading and writing sequences, structures and reactivities."""

from rfold_fast.io.destination import FileNames, output, output_path
from rfold_fast.io.sequences import read_sequences
from rfold_fast.io.structures import read_structures

__all__ = [
    "FileNames",
    "output",
    "output_path",
    "read_sequences",
    "read_structures",
]
