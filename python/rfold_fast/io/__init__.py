"""Reading and writing sequences, structures and reactivities."""

from rfold_fast.io.destination import FileNames, output, output_folder, output_path
from rfold_fast.io.reactivities import read_reactivities
from rfold_fast.io.sequences import read_sequences
from rfold_fast.io.structures import read_structures
from rfold_fast.io.writing import write_structures

__all__ = [
    "FileNames",
    "output",
    "output_folder",
    "output_path",
    "read_reactivities",
    "read_sequences",
    "read_structures",
    "write_structures",
]
