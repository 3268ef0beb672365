import io

import numpy as np
import pybigtools
import pyBigWig
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfold_fast.scanning.bigwig import BigWigWriter


def write(path, tracks, width=1, at_once=16_000):
    """`tracks` has a value or NaN for each bin of each contig."""
    with path.open("wb") as file:
        lengths = {name: width * len(values) for name, values in tracks.items()}
        writer = BigWigWriter(file, io.BytesIO(), lengths, width)
        for name, values in tracks.items():
            known = np.flatnonzero(~np.isnan(values)).astype(np.int32)
            for at in range(0, len(known), at_once):
                part = known[at : at + at_once]
                writer.add(name, part * width, width, values[part])
        writer.finish()
    return str(path)


@given(
    st.dictionaries(
        st.text("abXY12_é", min_size=1, max_size=6),
        st.lists(st.floats(-9, 9, width=32) | st.just(np.nan), min_size=1, max_size=400),
        min_size=1,
        max_size=4,
    ),
    st.integers(1, 12),
    st.integers(1, 50),
)
def test_two_readers_get_back_what_was_written(tmp_path, lists, width, at_once):
    tracks = {name: np.float32(values) for name, values in lists.items()}
    path = write(tmp_path / "a.bw", tracks, width, at_once)
    with pyBigWig.open(path) as first, pybigtools.open(path) as second:
        for name, values in tracks.items():
            expected = values.repeat(width)
            assert first.chroms(name) == second.chroms(name) == len(expected)
            np.testing.assert_array_equal(first.values(name, 0, len(expected)), expected)
            np.testing.assert_array_equal(second.values(name, fillna=None), expected)


def test_zoom_levels_and_totals_summarise_the_values(tmp_path):
    random = np.random.default_rng(0)
    tracks = {"b": random.random(1 << 21, np.float32), "a": random.random(70_000, np.float32) + 1}
    tracks["b"][5000:9000] = np.nan
    every = np.concatenate([*tracks.values()]).astype(float)
    path = write(tmp_path / "a.bw", tracks)
    with pyBigWig.open(path) as file:
        header = file.header()
        assert header["nBasesCovered"] == np.isfinite(every).sum()
        assert header["sumData"] == pytest.approx(np.nansum(every), rel=1e-5)
        assert header["sumSquared"] == pytest.approx(np.nansum(every**2), rel=1e-5)
        for bins in (2, 32, 256):
            rows = tracks["b"].reshape(bins, -1)
            for kind, summary in (("mean", np.nanmean), ("max", np.nanmax), ("min", np.nanmin)):
                found = file.stats("b", type=kind, nBins=bins)
                np.testing.assert_allclose(found, summary(rows, axis=1), rtol=1e-4)
        np.testing.assert_array_equal(file.values("b", 2_000_000, 2_000_009), every[2_000_000:][:9])
    with pybigtools.open(path) as file:
        assert len(file.zooms()) == 7
        for zoom in file.zooms():
            records = list(file.zoom_records(zoom, "a"))
            assert sum(record[2]["bases_covered"] for record in records) == 70_000


def test_contigs_that_fill_three_levels_of_the_trees(tmp_path):
    tracks = {f"t{number}": np.float32([number]) for number in range(256 * 256 + 3)}
    with pyBigWig.open(write(tmp_path / "a.bw", tracks)) as file:
        assert len(file.chroms()) == len(tracks)
        for number in (0, 255, 256, 40_000, 65_535, 65_536, 65_538):
            assert list(file.values(f"t{number}", 0, 1)) == [number]
