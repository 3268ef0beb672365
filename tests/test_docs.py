"""Runs the manual's examples, page by page, in a folder with the files that they name."""

import gzip
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import rfold_fast
from tests.cysteine.examples import pssm_text
from tests.models.rfold.reference import seeded_release

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# What needs the public data, a genome, a cluster, a GPU, a download, or minutes.
OUT_OF_REACH = re.compile(
    r"data/|ecoli|hg38|scheduler|://|cuda|esm|--minutes|train cysteine|mine\.cysteine"
)


def write_inputs(folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    known = list(rfold_fast.fold_many(rfold_fast.read_sequences(ROOT / "examples/rna.fa")))
    trna = known[0]
    (folder / "known").mkdir()
    for name in ("known.ct", "known.tsv.gz", "known/all.bpseq"):
        rfold_fast.write_structures(known, folder / name)
    stockholm = f"# STOCKHOLM 1.0\ntRNA {trna.sequence}\n#=GC SS_cons {trna.dot_bracket}\n//\n"
    texts = {
        "genes.fa": f">tRNA\n{trna.sequence}\n",
        "rna.fa": f">tRNA\n{trna.sequence}\n",
        "one-a-line.txt": f"{trna.sequence}\n",
        "constrained.fa": f">tRNA\n{trna.sequence}\n{trna.dot_bracket}\n",
        "rnafold.out": f">tRNA\n{trna.sequence}\n{trna.dot_bracket} (-22.40)\n",
        "rna.shape": "".join(f"{t} {p:.2f}\n" for t, p in enumerate(trna.unpaired, 1)),
        "seed.sto": stockholm,
        "known.sto": stockholm,
    }
    (folder / "profiles").mkdir()
    for name, sequence, *_ in rfold_fast.read_sequences(
        ROOT / "examples/proteins.fa", protein=True
    ):
        scores = np.zeros((len(sequence), 20), int)
        texts[f"profiles/{name.split()[0]}.pssm"] = pssm_text(sequence, scores)
    for name, text in texts.items():
        (folder / name).write_text(text)
    torch.save(seeded_release(4), folder / "their_checkpoint.pth")
    (folder / "reads.fq.gz").write_bytes(gzip.compress(b"@read\nGGGAAACCC\n+\nIIIIIIIII\n"))


def run_commands(block):
    launcher = f'rfold-fast() {{ {shlex.quote(sys.executable)} -m rfold_fast "$@"; }}'
    for command in block.replace("\\\n", " ").splitlines():
        if command.startswith(("rfold-fast ", "cat ")) and not OUT_OF_REACH.search(command):
            script = f"set -o pipefail; {launcher}; {command}"
            done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
            assert done.returncode == 0, f"{command}\n{done.stderr}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {"rfold_fast": rfold_fast}
    for language, block in BLOCK.findall(page.read_text()):
        if language == "sh":
            run_commands(block)
        elif not OUT_OF_REACH.search(block):
            exec(compile(block, str(page), "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_shows_what_the_first_command_prints():
    trna = next(rfold_fast.fold_many(rfold_fast.read_sequences(ROOT / "examples/rna.fa")))
    assert f">{trna.name}\n{trna.sequence}\n{trna.dot_bracket}\n" in PAGES[0].read_text()
