"""The report's shape and arithmetic. Nothing here asserts a speed."""

import json
from xml.etree import ElementTree

import pytest

from rfold_fast.bench import measure
from rfold_fast.bench.workloads import Workload, cut_workload, whole_workloads
from tests.sequences import random_rna


def test_json_has_a_result_for_each_setting(cli):
    done = cli("bench", "--lengths", "20,40", "--threads", "1,2", "--seconds", 0, "--json")
    report = json.loads(done.out)
    assert report["hardware"]["instruction_set"] in ("baseline", "avx2", "avx512")
    settings = [(each["threads"], each["length"]) for each in report["results"]]
    assert settings == [(1, "20"), (1, "40"), (2, "20"), (2, "40")]
    for each in report["results"]:
        assert 0 < each["latency"]["p50"] <= each["latency"]["p95"] <= each["latency"]["p99"]
        assert list(each["stages"]) == ["encode", "inside", "outside", "decode"]
        assert each["peak_memory_bytes"] > 10**7


def test_a_users_sequences_beside_the_peers_with_a_plot(cli, tmp_path):
    pytest.importorskip("RNA")
    (tmp_path / "in.fa").write_text(f">a\n{random_rna(40, 0)}\n>b\n{random_rna(50, 0)}\n")
    done = cli("bench", tmp_path / "in.fa", "--peers", "--seconds", 0, "--plot", tmp_path / "p.svg")
    assert done.code == 0
    assert "40-50" in done.out
    assert "RNAfold" in done.out
    assert "RNAfold" in "".join(ElementTree.parse(tmp_path / "p.svg").getroot().itertext())


def test_a_ratio_compares_the_same_sequences(monkeypatch):
    now = [0.0]

    def costing(per_base):
        return lambda sequence, **_: now.__setitem__(0, now[0] + per_base * len(sequence))

    monkeypatch.setattr(
        measure, "perf_counter", lambda: now.__setitem__(0, now[0] + 1e-3) or now[0]
    )
    monkeypatch.setattr(measure, "fold", costing(0.1))
    work = Workload("mixed", ["A" * length for length in range(10, 50)])
    result = measure.measure("ensemble", work, 1, "cpu", 5, {"slow": costing(0.7)})
    assert result.speed_up["slow"] == pytest.approx(7, rel=0.01)


def test_workloads_come_from_the_input():
    sources = [random_rna(length, length) for length in (30, 64, 65, 100, 400)]
    assert [each.label for each in whole_workloads(sources)] == ["30", "64", "65-100", "400"]
    assert all(
        len(cut) == 200 and cut in sources[-1] for cut in cut_workload(sources, 200).sequences
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--lengths", "64", "128"], "commas"),
        (["--lengths", "0"], "from 1 to"),
        (["--lengths", "20000"], "limit"),
        (["GGGAAACCC", "--lengths", "64"], "no input sequence is 64"),
        (["--plot", "latency.txt"], "svg"),
    ],
)
def test_bad_arguments(cli, arguments, message):
    done = cli("bench", *arguments)
    assert done.code == 1
    assert message in done.err


def test_a_bad_or_over_long_record_does_not_cost_the_others(cli, tmp_path):
    (tmp_path / "in.fa").write_text(f">a\nGGGAAACCC\n>gap\nGG-G\n>long\n{'A' * 20_000}\n")
    code, out, err = cli("bench", tmp_path / "in.fa", "--seconds", 0, "--json")
    assert [each["length"] for each in json.loads(out)["results"]] == ["9"]
    assert code == 1
    assert "2 records were left out" in err


def test_the_gpu_that_was_asked_for_is_named(monkeypatch):
    devices = [measure.cuda.Device(name, "9.0", 1) for name in ("first", "second")]
    monkeypatch.setattr(measure.cuda, "require_device", lambda: devices)
    assert measure.hardware("cuda:1")["device"] == "second"
