import os
import subprocess
import sys

import pytest

from rfold_fast import resources

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity")


def test_the_default_threads_follow_the_affinity():
    code = """
import os
from rfold_fast.resources import thread_count
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(thread_count())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"


@pytest.mark.parametrize(
    ("membership", "files", "threads"),
    [
        (
            "0::/job/step",
            {
                "job/cpu.max": "250000 100000",
                "job/memory.max": "5000",
                "job/step/cpu.max": "max 100000",
                "job/step/memory.max": "max",
            },
            3,
        ),
        (
            "5:cpu,cpuacct:/docker/hidden\n4:memory:/docker/hidden\n1:name=systemd:/",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "50000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "5000",
            },
            1,
        ),
        (
            "5:cpu:/\n4:memory:/",
            {
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "5000",
            },
            64,
        ),
    ],
)
def test_a_containers_limits_are_obeyed(tmp_path, monkeypatch, membership, files, threads):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_core_quota", resources._core_quota.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    assert (resources.thread_count(), resources.memory_limit()) == (threads, 5000)
    assert resources.thread_count(8) == 8
