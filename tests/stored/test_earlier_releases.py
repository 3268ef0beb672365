"""What earlier releases stored must open, and give what it gave then."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from rfold_fast.weights import read_weights
from tests.scanning.genomes import table, track
from tests.stored.archive import ANSWERS, RECIPES, SCAN, training

ARCHIVES = sorted(Path(__file__).parent.glob("version*.tar.xz"))


@pytest.fixture(autouse=True, params=ARCHIVES, ids=lambda path: path.name.split(".")[0])
def unpacked(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RFOLD_FAST_PRECISION", "fp32")
    subprocess.run(["tar", "-xf", request.param], check=True)


@pytest.mark.parametrize("name", ANSWERS)
def test_weights_give_the_same_answers(name):
    np.testing.assert_allclose(ANSWERS[name](name), np.load(f"{name}.npy"), atol=1e-4)


@pytest.mark.parametrize("recipe", RECIPES)
def test_training_resumes(cli, recipe):
    stored = torch.load(f"{recipe}.checkpoint", weights_only=True)["network"]
    run = cli(*training(recipe).split(), "--resume")
    assert run.code == 0, run.err
    assert "resuming after step 1" in run.err
    trained = read_weights(Path(recipe)).tensors
    moved = max(np.abs(trained[name] - stored[name].numpy()).max() for name in stored)
    assert 0.0005 < moved < 0.05


def test_a_finished_scan_is_plotted(cli):
    assert cli("plot", "finished", "--region", "chr2:1-200", "-o", "plot.svg").code == 0
    assert "chr2" in Path("plot.svg").read_text()


@pytest.mark.parametrize("release", [None, "99.0"])
@pytest.mark.parametrize(
    ("folder", "command"), [("half", f"{SCAN} -o"), ("unmerged", "merge")], ids=["resume", "merge"]
)
def test_an_unfinished_scan_is_finished(cli, monkeypatch, folder, command, release):
    if release:
        for module in ("rfold_fast", "rfold_fast.scanning.writing", "rfold_fast.scanning.workers"):
            monkeypatch.setattr(f"{module}.__version__", release)
    if folder == "half":
        # Were the stored part thrown away, the scan would start again and still end the same.
        (kept,) = Path("half/scan.parts").glob("*.part")
        assert cli(*SCAN.split(), "-o", folder, "--shard", "2/2").code == 0
        assert kept.exists()
    run = cli(*command.split(), folder)
    assert run.code == 0, run.err
    now, then = Path(folder), Path("finished")
    hits = table(then / "hits.tsv")
    assert hits
    assert table(now / "hits.tsv") == [pytest.approx(hit, abs=0.02) for hit in hits]
    for name in ("paired.plus", "zscore.minus", "accessibility.plus"):
        for contig in ("chr1", "chr2"):
            np.testing.assert_allclose(
                track(now, name, contig), track(then, name, contig), atol=0.02
            )
