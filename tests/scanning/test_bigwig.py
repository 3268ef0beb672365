import io
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pyBigWig
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfold_fast import InputError
from rfold_fast.ragged import ranks
from rfold_fast.scanning.bigwig import BigWigWriter, Track
from rfold_fast.scanning.bigwig_reader import open_bigwig


def write(path, tracks, width=1, at_once=16_000):
    """`tracks` has a value or NaN for each bin of each contig."""
    with path.open("wb") as file:
        lengths = {name: width * len(values) for name, values in tracks.items()}
        writer = BigWigWriter(file, io.BytesIO(), lengths, width)
        for name, values in tracks.items():
            known = np.flatnonzero(~np.isnan(values)).astype(np.int32)
            counts = np.diff([0, 0, *range(at_once, len(known), at_once), len(known)])
            runs = [name] * len(counts), counts, np.full(len(counts), width)
            writer.write(writer.encode(Track(*runs, known * width, values[known])))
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
    pybigtools = pytest.importorskip("pybigtools")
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
    with pytest.importorskip("pybigtools").open(path) as file:
        assert len(file.zooms()) == 7
        for zoom in file.zooms():
            records = list(file.zoom_records(zoom, "a"))
            assert sum(record[2]["bases_covered"] for record in records) == 70_000


def test_contigs_that_fill_three_levels_of_the_trees(tmp_path):
    tracks = {f"t{number}": 1 for number in range(256 * 256 + 3)}
    ones, values = np.ones(len(tracks), int), np.arange(len(tracks), dtype=np.float32)
    with (tmp_path / "a.bw").open("wb") as file:
        writer = BigWigWriter(file, io.BytesIO(), tracks, 1)
        writer.write(writer.encode(Track([*tracks], ones, ones, 0 * ones, values)))
        writer.finish()
    with pyBigWig.open(str(tmp_path / "a.bw")) as file:
        assert len(file.chroms()) == len(tracks)
        for number in (0, 255, 256, 40_000, 65_535, 65_536, 65_538):
            assert list(file.values(f"t{number}", 0, 1)) == [number]
    with open_bigwig(tmp_path / "a.bw") as ours:
        assert ours.lengths == tracks
        assert ours.binned("t65536", np.arange(2), "mean") == [65_536]


def check_bins(path, name, bases, edges):
    bins = np.ma.masked_invalid(bases)
    with open_bigwig(path) as file:
        for summary, plain in (("least", np.ma.min), ("mean", np.ma.mean)):
            expected = [np.ma.filled(plain(bins[a:b]), np.nan) for a, b in pairwise(edges)]
            np.testing.assert_allclose(file.binned(name, edges, summary), expected, atol=1e-4)


@given(st.integers(1, 300), st.integers(1, 12), st.integers(1, 50), st.data())
def test_bins_summarise_the_values_in_them(tmp_path, count, width, at_once, data):
    random = np.random.default_rng(count)
    tracks = {name: random.normal(size=count).astype(np.float32) for name in "céa"}
    tracks["é"][random.random(count) < data.draw(st.sampled_from([0, 0.3, 1]))] = np.nan
    write(tmp_path / "a.bw", tracks, width, at_once)
    edges = np.array(sorted(data.draw(st.sets(st.integers(0, count * width), min_size=2))))
    check_bins(tmp_path / "a.bw", "é", tracks["é"].repeat(width), edges)


@pytest.mark.parametrize("bins", [1, 8, 64])
def test_wide_bins_come_from_the_zoom_levels(tmp_path, bins):
    tracks = {name: np.random.default_rng(0).random(1 << 19, np.float32) for name in "abc"}
    tracks["b"] = tracks["b"] + 1
    tracks["b"][5000:30_000] = np.nan
    write(tmp_path / "a.bw", tracks)
    check_bins(tmp_path / "a.bw", "b", tracks["b"], np.arange(bins + 1) * (1 << 19) // bins)


@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
def test_a_truncated_file_is_named(tmp_path, kept):
    path = tmp_path / "a.bw"
    write(path, {"a": np.random.default_rng(0).random(9000, np.float32)})
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"a\.bw is damaged"), open_bigwig(path) as file:
        file.binned("a", np.arange(9), "mean")


def test_the_bytes_do_not_depend_on_the_thread():
    counts = np.arange(1, 500)
    values = np.random.default_rng(0).random(counts.sum(), np.float32).round(3)
    lengths = {f"c{count}": count for count in counts}
    track = Track([*lengths], counts, np.ones_like(counts), ranks(counts), values)
    writer = BigWigWriter(io.BytesIO(), io.BytesIO(), lengths, 1)
    together = threading.Barrier(100)

    def encode(_):
        together.wait()  # So that each has a stack of its own.
        return hash(writer.encode(track).data)

    with ThreadPoolExecutor(together.parties) as pool:
        assert len(set(pool.map(encode, range(together.parties)))) == 1
