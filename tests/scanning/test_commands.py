"""`scan`, `merge` and `plot` as users call them."""

import os
import pty
import subprocess
import sys
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
import pytest

from rfold_fast.scanning import plot_scan, write_scan
from tests.scanning.genomes import hairpin, table, write_fasta


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--span", "0"], "span must be"),
        (["--window", "100000"], "window must be"),
        (["--step", "121"], "would skip bases"),
        (["--strand", "forward"], "strand must be"),
        (["--cutoff", "3"], "negative"),
        (["--cutoff", "nan"], "negative"),
        (["--shuffles", "2"], "at least 10"),
        (["--shard", "0/4"], "count from 1"),
        (["--shard", "two"], "I/N"),
        (["--region", "chr3"], "the genome has 'chr2'"),
        (["--regions", "absent.bed"], "absent.bed"),
        (["--model", "absent"], "neither a model"),
        (["--device", "tpu"], "tpu"),
    ],
)
def test_bad_options_get_one_line_and_leave_nothing(planted, tmp_path, cli, options, message):
    code, _, err = cli("scan", planted.genome, "-o", tmp_path / "out", *options)
    assert (code, err.count("\n")) == (1, 1)
    assert message in err
    assert not (tmp_path / "out").exists()


def test_a_terminal_shows_speed_and_time_left(planted, tmp_path):
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "rfold_fast", "scan", "-", "-o", tmp_path, "--strand", "-"]
    shown = b""
    with (
        planted.genome.open() as genome,
        subprocess.Popen(
            command, stdin=genome, stderr=terminal, env=os.environ | {"TERM": "xterm"}
        ),
    ):
        os.close(terminal)
        with suppress(OSError):
            while data := os.read(reader, 65536):
                shown += data
    os.close(reader)
    assert b"kb/s" in shown
    assert b"left" in shown
    assert f"{len(table(tmp_path / 'hits.tsv'))} hits".encode() in shown


@pytest.mark.parametrize("command", [["merge"], ["plot", "-o", "a.png"]])
def test_a_folder_without_a_scan_is_refused(tmp_path, cli, command):
    code, _, err = cli(*command, tmp_path)
    assert (code, "holds no" in err) == (1, True)


@pytest.mark.parametrize("pairs", [False, True])
def test_the_plot_puts_a_minus_hairpin_in_its_place(planted, tmp_path, pairs):
    write_scan(planted.genome, tmp_path, region="chr2:3201-3600", strand="-", pairs=pairs)
    zscores, paired, arcs = plot_scan(tmp_path).axes
    assert arcs.get_xlim() == (3200.5, 3600.5)
    values, edges, _ = zscores.patches[0].get_data()
    assert 3300 < edges[np.nanargmin(values)] < 3430
    values, edges, _ = paired.patches[0].get_data()
    assert (values[(edges[1:] > 3338) & (edges[1:] < 3358)] > 0.9).all()
    boxes = [path.get_extents() for path in arcs.collections[-1].get_paths()]
    assert all(box.y1 <= 1e-9 for box in boxes)
    assert (3334 + 5, 3393 - 5) in {(round(box.x0), round(box.x1)) for box in boxes}


@pytest.mark.parametrize("region", ["chr2", "gap:1-9000", "one"])
def test_plot_draws_any_region(planted, tmp_path, cli, region):
    assert cli("plot", planted.folder, "--region", region, "-o", tmp_path / "a.svg") == (0, "", "")
    assert "accessibility" in [*ElementTree.parse(tmp_path / "a.svg").getroot().itertext()]


def test_a_name_in_a_plot_stays_text(tmp_path, cli):
    write_scan(write_fasta(tmp_path / "a.fa", {"=$<a>_$": hairpin(1)}), tmp_path / "out")
    assert cli("plot", tmp_path / "out", "-o", tmp_path / "a.svg").code == 0
    assert "=$<a>_$:1–60" in [*ElementTree.parse(tmp_path / "a.svg").getroot().itertext()]
