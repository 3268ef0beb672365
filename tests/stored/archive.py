"""Small files in every stored format, and what they give when used.

Before a release that raises a format's version, keep its files for all later ones to open:

    python -m tests.stored.archive tests/stored/version2.tar.xz

Never write an existing archive again.
"""

import os
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

import rfold_fast
from rfold_fast.cli import main
from rfold_fast.weights import read_weights, shipped_path
from tests.cysteine.examples import BPTI, ZINC_FINGERS, profile_of
from tests.scanning.genomes import hairpin, plant, random_bases, write_fasta
from tests.sequences import YEAST_TRNA_PHE

HAIRPIN = "AAGGCAGCGAAAGCUGCCAA", "..((((((....)))))).."
STEPS = np.random.default_rng(0).integers(3, size=(20, 6, 2))
RNA_MODELS = ("ensemble", "rfold", "refined")
RECIPES = ("fast", "paper")
SCAN = "scan genome.fa --pairs --accessibility 4 --threads 1"


def training(recipe):
    options = f"--recipe {recipe} --width 1 --inputs concat --epochs 3 --threads 1"
    return f"train rfold known.dbn {options} -o {recipe}"


def _fold(model):
    return rfold_fast.fold(YEAST_TRNA_PHE, f"./{model}", probabilities=True).unpaired


def _cysteines(model, pssm):
    found = (
        rfold_fast.predict_cysteines(chain, f"./{model}", pssm=profile_of(chain) if pssm else None)
        for chain in (BPTI, ZINC_FINGERS)
    )
    return np.array([cysteine.probability for chain in found for cysteine in chain])


ANSWERS = {
    **dict.fromkeys(RNA_MODELS, _fold),
    "cysteine_dhrf": lambda name: _cysteines(name, pssm=False),
    "cysteine_descriptors_pssm": lambda name: _cysteines(name, pssm=True),
    "dhrf": lambda name: rfold_fast.DHRF.load(name).score_sequences(np.load("steps.npy")),
}
"""For each weights file in the working folder, numbers that depend on all of it."""


def _run(command):
    try:
        main(command.split())
    except SystemExit as stop:
        if stop.code:
            raise


def _repeated(array):
    """Its first values over and over, which keeps the archive small. Doubles are probabilities."""
    return array if array.dtype == np.float64 else np.resize(array.flat[:101], array.shape)


def _repeating(weights):
    # A repeated range of the cysteine descriptors would clip them all, and hide their values.
    tensors = {
        name: tensor if tensor.ndim == 1 else _repeated(tensor)
        for name, tensor in weights.tensors.items()
    }
    return replace(weights, tensors=tensors, command="")


def _write_weights():
    import torch

    from rfold_fast.models.rfold import RFold, Trained

    torch.manual_seed(0)
    for name in ("ensemble", "cysteine_dhrf", "cysteine_descriptors_pssm"):
        Path(name).write_bytes(_repeating(read_weights(shipped_path(name))).to_bytes())
    for name, inputs in (("rfold", "seq2map"), ("refined", "ensemble")):
        network = RFold(2, inputs)
        torch.nn.init.normal_(network.readout.weight)
        Path(name).write_bytes(_repeating(Trained(network, "rowcol", 0.2).to_weights()).to_bytes())
    np.save("steps.npy", STEPS)
    rfold_fast.DHRF(n_components=2, n_iter=2).fit(STEPS).save("dhrf")
    for name, answer in ANSWERS.items():
        np.save(f"{name}.npy", answer(name))


def _write_checkpoints():
    from rfold_fast.train.rfold import Trainer

    def stop_after_one_epoch(trainer):
        if trainer.position.epoch > 1:
            raise SystemExit
        states = [each for one in trainer.recipe.optimisers for each in one.state.values()]
        for tensors in (trainer.network.state_dict(), *states):
            for array in (tensor.numpy() for tensor in tensors.values()):
                array[...] = _repeated(array)

    Path("known.dbn").write_text(">hairpin\n{}\n{}\n".format(*HAIRPIN))
    with patch.object(Trainer, "validate", stop_after_one_epoch):
        for recipe in RECIPES:
            _run(training(recipe))


def _write_scans():
    contigs = {f"chr{n}": plant(random_bases(200, n), 70, hairpin(n)) for n in (1, 2)}
    write_fasta(Path("genome.fa"), contigs)
    _run(f"{SCAN} -o finished")
    _run(f"{SCAN} -o half --shard 1/2")
    _run(f"{SCAN} -o unmerged --shard 1/1")


if __name__ == "__main__":
    os.environ["RFOLD_FAST_PRECISION"] = "fp32"
    with tarfile.open(sys.argv[1], "x:xz") as archive, tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        _write_weights()
        _write_checkpoints()
        _write_scans()
        archive.add(".")
