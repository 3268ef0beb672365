"""The same bytes however a scan is divided or interrupted, and no scan lost to another."""

import json
import resource
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest

from rfold_fast import InputError, RfoldError
from rfold_fast.scanning import merge_scan, plan, write_scan
from rfold_fast.scanning.folder import FORMAT_VERSION, ScanFolder
from rfold_fast.scanning.models import Models
from rfold_fast.scanning.scanner import Scanner
from rfold_fast.scanning.settings import Settings
from tests.scanning.genomes import contents, hairpin, random_bases, write_fasta

# Kills itself, with no chance to tidy up, when it has renamed so many files.
KILLED = """
import os, pathlib, signal, sys
from rfold_fast.cli import main
left, replace = int(sys.argv[1]), pathlib.Path.replace
def replace_until_killed(draft, target):
    global left
    if (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(draft, target)
pathlib.Path.replace = replace_until_killed
main(sys.argv[2:])
"""
FLAGS = ["--accessibility", "6", "--pairs", "--bedgraph", "--windows"]


@pytest.fixture
def small(tmp_path):
    return write_fasta(tmp_path / "small.fa", {"a": hairpin(1), "b": random_bases(200, 1)})


def parts(folder):
    return sorted(folder.glob("scan.parts/*.part"))


def test_threads_give_the_same_bytes(planted, tmp_path):
    write_scan(planted.genome, tmp_path, threads=3, **planted.options)
    assert contents(tmp_path) == contents(planted.folder)


def test_shards_give_the_same_bytes(planted, tmp_path, cli):
    def run(shard):
        assert cli("scan", planted.genome, "-o", tmp_path, *FLAGS, "--shard", shard).code == 0

    run("3/3")
    run("1/3")
    early = cli("merge", tmp_path)
    assert (early.code, "--shard 2/3" in early.err) == (1, True)
    run("2/3")
    assert cli("merge", tmp_path).code == cli("merge", tmp_path).code == 0
    assert contents(tmp_path) == contents(planted.folder)


def test_real_shuffles_do_not_depend_on_threads_but_on_the_seed(small, tmp_path):
    for name, options in {"a": {"threads": 1}, "b": {"threads": 2}, "c": {"seed": 1}}.items():
        write_scan(small, tmp_path / name, shuffles=10, **options)
    a, b, c = (contents(tmp_path / name) for name in "abc")
    assert a == b
    assert a["zscore.plus.bw"] != c["zscore.plus.bw"]


@pytest.mark.parametrize("renames", [4, 16], ids=["folding", "finishing"])
def test_a_killed_scan_resumes(planted, tmp_path, renames):
    arguments = ["scan", planted.genome, "-o", tmp_path, *FLAGS]
    killed = subprocess.run([sys.executable, "-c", KILLED, str(renames), *arguments], check=False)
    assert killed.returncode == -signal.SIGKILL
    whole = contents(planted.folder)
    visible = [path for path in tmp_path.iterdir() if path.is_file()]
    assert bool(visible) == (renames > 4)
    assert all(path.read_bytes() == whole[path.name] for path in visible)

    damaged = parts(tmp_path)[1]
    damaged.write_bytes(damaged.read_bytes()[:-100])
    totals = set()
    write_scan(planted.genome, tmp_path, progress=lambda _, n: totals.add(n), **planted.options)
    assert 0 < totals.pop() < sum(map(len, planted.contigs.values()))
    assert contents(tmp_path) == whole


@pytest.mark.parametrize("room", [20_000, 600_000])
def test_a_scan_resumes_after_the_disk_was_full(planted, tmp_path, cli, room):
    arguments = ["scan", planted.genome, "-o", tmp_path, *FLAGS]
    full = subprocess.run(
        [sys.executable, "-m", "rfold_fast", *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (full.returncode, full.stderr.count("\n")) == (1, 1)
    assert "the same command will resume" in full.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["scan.parts"]
    assert cli(*arguments).code == 0
    assert contents(tmp_path) == contents(planted.folder)


@pytest.mark.parametrize("shard", [None, (1, 2)], ids=["finished", "unfinished"])
def test_another_scan_is_refused_unless_forced(small, tmp_path, shard):
    folder = tmp_path / "out"
    write_scan(small, folder, shard=shard, pairs=True)
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    other = write_fasta(tmp_path / "other.fa", {"a": hairpin(2), "b": random_bases(200, 1)})
    for genome, options, message in [
        (small, {"step": 5}, r"other settings \(step 10, not 5\)"),
        (small, {"region": "a"}, "other regions"),
        (other, {}, "another input"),
    ]:
        with pytest.raises(InputError, match=message):
            write_scan(genome, folder, pairs=True, **options)
    assert contents(folder) == before
    write_scan(other, folder, force=True)
    write_scan(other, tmp_path / "fresh")
    assert contents(folder) == contents(tmp_path / "fresh") | {"notes.txt": b"mine"}


def test_a_finished_scan_is_left_alone_unless_a_file_is_lost(small, tmp_path):
    folder = tmp_path / "out"
    run = write_scan(small, folder)
    before = contents(folder)
    moved = shutil.copy(small, tmp_path / "moved.fa")
    assert write_scan(moved, folder, progress=lambda *_: pytest.fail("scanned again")) == run
    (folder / "paired.plus.bw").unlink()
    write_scan(small, folder)
    assert contents(folder) == before


def test_a_users_files_are_not_replaced(small, tmp_path):
    (bed := tmp_path / "hits.bed").write_text("a\t0\t50\n")
    with pytest.raises(InputError, match="in the way"):
        write_scan(small, tmp_path)
    with pytest.raises(InputError, match="both an input and an output"):
        write_scan(small, tmp_path, regions=bed, force=True)
    assert bed.read_text() == "a\t0\t50\n"


def test_shards_share_a_folder_but_a_merge_waits_for_them(small, tmp_path):
    folder = tmp_path / "out"
    write_scan(small, folder, shard=(1, 2))
    with ScanFolder(folder).held(alone=False):
        write_scan(small, folder, shard=(2, 2), force=True)
        with pytest.raises(RfoldError, match="in use"):
            merge_scan(folder)
    assert merge_scan(folder)["hits"] > 0


def test_a_damaged_part_is_not_merged(small, tmp_path):
    write_scan(small, tmp_path / "out", shard=(1, 1))
    parts(tmp_path / "out")[0].write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        merge_scan(tmp_path / "out")


def test_a_later_format_is_refused(small, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="upgrade"):
        write_scan(small, tmp_path)


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler on loopback, and its two worker processes."""
    distributed = pytest.importorskip("distributed")
    note, processes = tmp_path / "scheduler.json", []
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", note]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
    try:
        for role in (["scheduler", "--port", "0"], worker, worker):
            processes.append(subprocess.Popen([sys.executable, "-m", "dask", *role, *common]))
        with distributed.Client(scheduler_file=str(note), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_bytes_though_a_worker_dies(
    planted, tmp_path, cluster, monkeypatch
):
    monkeypatch.setattr("rfold_fast.scanning.workers._CONNECT_SECONDS", 5)
    address, (scheduler, worker, _) = cluster

    def killing(process):
        def progress(done, total):
            if done and process.poll() is None:
                process.kill()
                process.wait()

        return progress

    options = planted.options | {"scheduler": address}
    write_scan(planted.genome, tmp_path / "out", progress=killing(worker), **options)
    assert worker.returncode == -signal.SIGKILL
    assert contents(tmp_path / "out") == contents(planted.folder)

    with pytest.raises(RfoldError, match="Dask cluster"):
        write_scan(planted.genome, tmp_path / "cut", progress=killing(scheduler), **options)
    write_scan(planted.genome, tmp_path / "cut", **planted.options)
    assert contents(tmp_path / "cut") == contents(planted.folder)


def test_a_small_memory_limit_means_fewer_threads(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(plan, "memory_limit", lambda: 2 << 30)
    assert 8 <= plan.threads_for(Settings(), None) <= 16  # half of it, at 65 MB each
    assert plan.threads_for(Settings(span=600, accessibility=9), None) == 1
    assert plan.threads_for(Settings(), 20) == 20


@pytest.mark.parametrize("role", ["refold", "scan"])
@pytest.mark.parametrize("finish", ["resume", "merge"])
def test_a_retrained_network_finishes_a_scan_and_other_weights_do_not(
    tmp_path, monkeypatch, role, finish
):
    genome = write_fasta(tmp_path / "genome.fa", {"a": random_bases(300, 0)})
    checksums = Models.checksums
    with monkeypatch.context() as earlier:
        earlier.setattr(Models, "checksums", lambda models: checksums(models) | {role: "earlier"})
        write_scan(genome, tmp_path / "scan", shard=(1, 1))
    step = partial(write_scan, genome) if finish == "resume" else merge_scan
    if role == "scan":
        with pytest.raises(InputError, match="other weights"):
            step(tmp_path / "scan")
    else:
        monkeypatch.delattr(Scanner, "scan")
        weights = step(tmp_path / "scan")["weights"]
        assert weights["refold"] == weights["scan"]
