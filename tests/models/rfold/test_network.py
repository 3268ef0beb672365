import csv
import math
import zlib

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from rfold_fast import Structure, fold
from rfold_fast.models.rfold import RFold, StructureDataset, Trained, load_trained, pad_batch
from rfold_fast.models.rfold.decoders import DECODERS
from rfold_fast.models.rfold.inputs import UFoldFeatures
from rfold_fast.models.rfold.network import INPUTS
from tests.models.rfold.reference import eager_scores, seeded_release

SEQUENCE = "GGGAUCGNCAUGCUUCGGCAUGACGAUCCC"


def assert_close(found, expected):
    expected = torch.as_tensor(expected)
    assert (found - expected).abs().max() < 1e-3 * expected.abs().max()


@pytest.mark.parametrize(("width", "prefix"), [(4, ""), (16, "module.")])
def test_a_release_checkpoint_gives_the_eager_scores(tmp_path, width, prefix):
    state = seeded_release(width)
    torch.save({prefix + name: value for name, value in state.items()}, tmp_path / "theirs.pth")
    network = load_trained(tmp_path / "theirs.pth").network
    for sequence in (SEQUENCE, SEQUENCE * 3):
        for form in (network, network.frozen(torch.float32)):
            assert_close(form(pad_batch([sequence]))[0], eager_scores(state, sequence))


def test_parity_with_the_released_network(public_data, tmp_path):
    state = {}
    with (public_data / "parity" / "tensors.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            shape = [int(side) for side in row["shape"].split("x") if side]
            noise = np.random.RandomState(zlib.crc32(row["key"].encode())).standard_normal(shape)
            state[row["key"]] = torch.tensor(float(row["mean"]) + float(row["std"]) * noise).float()
    torch.save(state, path := tmp_path / "theirs.pth")
    network = load_trained(path).network
    outputs = np.load(public_data / "parity" / "outputs.npz")
    for length in (37, 96, 150):
        sequence = str(outputs[f"sequence_{length}"])
        bases = pad_batch([sequence])
        assert_close(network.inputs.attention(bases)[0], outputs[f"attention_{length}"])
        assert_close(network(bases)[0], outputs[f"symmetric_{length}"])
        assert fold(sequence, path).pairs == sorted(map(tuple, outputs[f"pairs_{length}"].tolist()))


@pytest.mark.parametrize("inputs", INPUTS)
def test_every_input_gives_symmetric_scores_that_survive_saving(tmp_path, inputs):
    torch.manual_seed(0)
    network = RFold(4, inputs)
    torch.nn.init.normal_(network.readout.weight)
    network.half().float()
    (tmp_path / "w").write_bytes(Trained(network, "paper", 0.5).to_weights().to_bytes())
    loaded = load_trained(tmp_path / "w")
    bases = pad_batch([SEQUENCE, "ACGU"])
    scores = network(bases)
    assert scores.shape == (2, 80, 80)
    assert torch.equal(scores, scores.mT)
    assert torch.equal(loaded.network(bases), scores)
    assert (loaded.decoder, loaded.threshold) == ("paper", 0.5)


def test_an_untrained_refiner_gives_the_ensembles_probabilities():
    bases, length = pad_batch([SEQUENCE]), len(SEQUENCE)
    found = DECODERS["rowcol"].probabilities(RFold(4, "ensemble")(bases), bases)
    prior = fold(SEQUENCE, probabilities=True)
    expected = prior.probabilities + np.diag(prior.unpaired)
    assert np.allclose(found[0, :length, :length].detach(), expected, atol=5e-3)


def test_ufold_scores_a_cell_by_the_run_through_it():
    def strength(i, j):
        inside = 0 <= i < len(SEQUENCE) and 0 <= j < len(SEQUENCE)
        pair = "".join(sorted(SEQUENCE[i] + SEQUENCE[j])) if inside else ""
        return {"CG": 3, "AU": 2, "GU": 0.8}.get(pair, 0)

    def run(i, j, direction, step=0):
        here = strength(i + direction * step, j - direction * step)
        return here and here * math.exp(-step * step / 2) + run(i, j, direction, step + 1)

    places = range(len(SEQUENCE))
    expected = [[run(i, j, 1) + run(i, j, -1) - strength(i, j) for j in places] for i in places]
    found = UFoldFeatures()(pad_batch([SEQUENCE]))[0, -1, : len(places), : len(places)]
    assert np.allclose(found, expected, atol=1e-5)


def test_the_dataset_feeds_a_data_loader():
    dataset = StructureDataset([Structure("ggaaaatc", "((....))"), Structure("A" * 81)])
    ((bases, partners),) = DataLoader(dataset, batch_size=2, collate_fn=dataset.collate)
    assert bases.shape == partners.shape == (2, 96)
    assert bases[0, :8].tolist() == [2, 2, 0, 0, 0, 0, 3, 1]
    assert partners[0].tolist() == [7, 6, -1, -1, -1, -1, 1, 0] + [-1] * 88


def test_the_ablation_decoders_differ_in_what_they_enforce():
    bases = pad_batch(["GAAAAAACCA"])
    scores = torch.full((1, 80, 80), -9.0)
    for i, j, value in [(0, 7, 12), (0, 8, 4), (1, 9, 9), (2, 40, 9)]:
        scores[0, i, j] = scores[0, j, i] = value

    def pairs(name):
        decoder = DECODERS[name]
        return decoder.pairs(*decoder.decode(scores, bases, [decoder.threshold]))

    assert pairs("sigmoid") == [[(0, 7), (0, 8), (1, 9)]]
    assert pairs("e2efold") == pairs("paper") == [[(0, 7)]]
