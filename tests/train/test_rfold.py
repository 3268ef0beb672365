from unittest.mock import Mock

import numpy as np
import pytest
import torch

from rfold_fast import Structure, fold
from rfold_fast.alphabet import letters_of
from rfold_fast.evaluation import is_valid
from rfold_fast.models.rfold import RFold, StructureDataset, Trained
from rfold_fast.models.rfold.decoders import DECODERS
from rfold_fast.models.rfold.network import padded_size
from rfold_fast.ops import PADDING
from rfold_fast.train.muon import orthogonalise
from rfold_fast.train.rfold import Trainer
from rfold_fast.train.rfold_data import gpu_batch_cells, mutate, short_first_batches, shuffled
from rfold_fast.weights import read_weights

HAIRPIN = Structure("AAGGCAGCGAAAGCUGCCAA", "..((((((....))))))..")


def table(path, count):
    rows = (f"h{n}\tf{n % 2}\t{HAIRPIN.sequence}\t{HAIRPIN.dot_bracket}\n" for n in range(count))
    path.write_text("id\tfamily\tsequence\tstructure\n" + "".join(rows))
    return path


@pytest.fixture
def train(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(tmp_path / "known.tsv", 2)
    start = Trained(RFold(2, "ensemble"), "rowcol", 0.2)
    (tmp_path / "start").write_bytes(start.to_weights().to_bytes())
    return lambda options: cli("train", "rfold", "known.tsv", "--threads", 1, *options.split())


@pytest.mark.parametrize(("recipe", "records", "epochs"), [("fast", 1, 40), ("paper", 15, 2)])
def test_each_recipe_learns(train, tmp_path, recipe, records, epochs):
    table(tmp_path / "known.tsv", records)
    run = train(f"-o w --recipe {recipe} --width 4 --epochs {epochs} --learning-rate 0.01")
    assert run.code == 0, run.err
    assert set(HAIRPIN.pairs) <= set(fold(HAIRPIN.sequence, "w").pairs)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["known.tsv", "start", "w"]


@pytest.mark.parametrize(
    "variant",
    ["inputs ufold", "inputs concat", "inputs ensemble", "decoder e2efold", "decoder sigmoid"],
)
def test_ablations_train_and_are_scored(train, tmp_path, variant):
    with (tmp_path / "known.tsv").open("a") as file:
        file.write("unrelated\tf2\tGGGAAACCC\t(((...)))\n")
    run = train(f"-o w --width 2 --epochs 1 --{variant} --hold-out f1 --test known.tsv")
    assert "training on 1 structures, validating on 1" in run.err
    assert run.out.splitlines()[1].startswith("known.tsv\t3\t")
    setting, value = variant.split()
    assert read_weights(tmp_path / "w").settings[setting] == value


def test_a_killed_run_resumes_to_the_same_weights(train, tmp_path, monkeypatch):
    table(tmp_path / "known.tsv", 25)
    options = "--width 2 --epochs 2 --seed 3 --shuffled 0.3"
    assert train(f"-o broken {options}").code == 0  # The weights record the command.
    (tmp_path / "broken").rename(tmp_path / "whole")

    step = Trainer._step

    def dying(trainer, *arguments):
        if trainer.position.steps == 4:
            raise MemoryError
        return step(trainer, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr("rfold_fast.train.rfold._CHECKPOINT_SECONDS", -1)
        patch.setattr(Trainer, "_step", dying)
        assert train(f"-o broken {options}").code == 1
    assert "add --resume" in train(f"-o broken {options}").err
    assert "different seed" in train(f"-o broken {options} --seed 4 --resume").err
    assert "resuming after step 4" in train(f"-o broken {options} --resume").err
    assert (tmp_path / "whole").read_bytes() == (tmp_path / "broken").read_bytes()


def test_fine_tuning_resumes_after_the_shipped_weights_were_replaced(train, tmp_path, monkeypatch):
    options = "-o w --init refined --epochs 2 --resume"
    with monkeypatch.context() as earlier:
        earlier.setattr("rfold_fast.train.rfold_job.shipped_path", lambda name: tmp_path / "start")
        earlier.setattr(Trainer, "validate", Mock(side_effect=[None, MemoryError]))
        assert train(options).code == 1
    assert "resuming after step 1" in train(options).err
    assert read_weights(tmp_path / "w").settings["width"] == 2


def test_fine_tuning_keeps_the_best_network(train):
    run = train("-o w --init start --validation known.tsv --epochs 2 --learning-rate 5")
    assert run.err.count("the best so far") == 1
    assert fold(HAIRPIN.sequence, "w").pairs == HAIRPIN.pairs


def test_a_bad_record_is_named_and_left_out(train, tmp_path):
    with (tmp_path / "known.tsv").open("a") as file:
        file.write("broken\tf0\tGGGAAACCC\t(((...)).\n")
    run = train("-o w --width 2 --epochs 1")
    assert (run.code, "broken" in run.err, (tmp_path / "w").exists()) == (1, True, True)
    assert train("-o w --width 2 --epochs 1 --skip-invalid").code == 0


def test_a_time_budget_ends_the_run(train, tmp_path):
    assert train("-o w --width 2 --minutes 0.002").code == 0
    assert (tmp_path / "w").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o known.tsv", "also an input"),
        ("-o missing/w", "cannot be written"),
        ("-o .", "must name a file"),
        ("-o w --recipe slow", "fast, paper"),
        ("-o w --inputs x", "seq2map"),
        ("-o w --minutes nan", "positive"),
        ("-o w --shuffled 2", "between 0 and 1"),
        ("-o w --max-length 5", "no structure"),
        ("-o w --init start --width 3", "fixes the network"),
        ("-o w --init ensemble", "not for 'rfold'"),
        ("-o w --width 2 --hold-out f.", "no structure is left"),
        ("-o w --width 2 --hold-out (", "regular expression"),
    ],
)
def test_bad_requests_are_refused_before_anything_is_written(train, tmp_path, options, message):
    run = train(options)
    assert run.code == 1
    assert message in run.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["known.tsv", "start"]


def test_the_papers_loss_is_its_equation_15():
    torch.manual_seed(0)
    bases, partners = StructureDataset.collate(StructureDataset([HAIRPIN]).examples)
    scores, places = RFold(2)(bases), range(len(HAIRPIN))
    mask = torch.tensor([[is_valid(HAIRPIN.sequence, [(i, j)]) for j in places] for i in places])
    masked = scores[0, : len(places), : len(places)] * mask
    contacts = torch.from_numpy(HAIRPIN.partners[:, None] == np.array(places)).float()
    expected = ((masked.softmax(0) + masked.softmax(1)) / 2 - contacts).square().mean()
    assert torch.isclose(DECODERS["paper"].loss(scores, bases, partners), expected)


def test_mutants_keep_a_valid_structure():
    padded = StructureDataset.collate(StructureDataset([HAIRPIN] * 50).examples)
    bases, partners = (tensor.numpy() for tensor in padded)
    mutate(bases, partners, np.random.default_rng(0))
    assert (bases[:, len(HAIRPIN) :] == PADDING).all()
    mutants = {letters_of(row[: len(HAIRPIN)]) for row in bases}
    assert len(mutants) > 25
    assert all(is_valid(sequence, HAIRPIN) for sequence in mutants)


def test_shuffles_keep_the_bases_and_take_the_ensembles_pairs():
    example = StructureDataset([HAIRPIN])[0]
    shuffles = shuffled([example] * 20, np.random.default_rng(0), 1)
    assert len({letters_of(bases) for bases, _ in shuffles}) == 20
    for bases, partners in shuffles:
        assert sorted(bases) == sorted(example.bases)
        assert np.array_equal(partners, fold(letters_of(bases)).partners)


def test_a_gpus_batches_shrink_with_the_data_and_the_memory():
    many, few = np.full(30_000, 150), np.full(300, 150)
    assert gpu_batch_cells(many, 32, 80 << 30) == 1 << 19
    assert gpu_batch_cells(many, 32, 2 << 30) == 1 << 17
    assert gpu_batch_cells(few, 32, 80 << 30) == 1 << 16


def test_batches_hold_one_size_and_every_short_example():
    lengths = np.arange(20, 520)
    batches = short_first_batches(lengths, 5, np.random.default_rng(0), 1 << 16)
    drawn = [index for batch in batches for index in batch]
    assert len(drawn) == len(set(drawn))
    assert set(drawn) >= set(range(400))
    assert all(len({padded_size(lengths[index]) for index in batch}) == 1 for batch in batches)


def test_orthogonalising_evens_out_singular_values():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalise(torch.randn(8, 72) * torch.arange(1, 9)[:, None]))
    assert 0.6 < values.min() <= values.max() < 1.25
