"""The stem-and-loop layout and a whole SVG picture, beside those of ViennaRNA's RNAplot.

RNAplot's default layout lets parts overlap, and its picture has no colours, numbers or key.
"""

from functools import cache

import numpy as np
import pytest

import rfold_fast
from rfold_fast.drawing.layout import lay_out

LENGTHS = [100, 1000, 10_000]


@cache
def folded(length):
    bases = "".join(np.random.default_rng(length).choice(list("ACGU"), length))
    return rfold_fast.fold(bases, max_span=600, threshold=0.1, threads=1)


@pytest.mark.parametrize("program", ["rfold_fast", "RNAplot"])
@pytest.mark.parametrize("length", LENGTHS)
def test_layout(benchmark, length, program):
    benchmark.group, structure = f"lay out {length:,} nt", folded(length)
    if program == "RNAplot":
        job, arguments = pytest.importorskip("RNA").get_xy_coordinates, (structure.dot_bracket,)
    else:
        job, arguments = lay_out, (structure.pairs, length)
    benchmark.pedantic(job, arguments, rounds=3, warmup_rounds=1)


@pytest.mark.parametrize("program", ["rfold_fast", "RNAplot"])
@pytest.mark.parametrize("length", LENGTHS)
def test_picture(benchmark, tmp_path, length, program):
    benchmark.group, structure = f"draw {length:,} nt as SVG", folded(length)
    if program == "RNAplot":
        job, arguments = (
            pytest.importorskip("RNA").svg_rna_plot,
            (structure.sequence, structure.dot_bracket),
        )
    else:
        job, arguments = rfold_fast.draw, (structure,)
    benchmark.pedantic(job, (*arguments, str(tmp_path / "picture.svg")), rounds=3, warmup_rounds=1)
