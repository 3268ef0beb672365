"""The esm model's plumbing, with a tiny random language model in place of a download."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfold_fast import InputError
from rfold_fast.cysteine import predict_cysteines
from rfold_fast.cysteine.chains import AMINO_ACIDS, Chains, Protein
from tests.cysteine.examples import BPTI, made_up_chain, write_table

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
esm = pytest.importorskip("rfold_fast.cysteine.esm")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("esm")
    vocabulary = ["<cls>", "<pad>", "<eos>", "<unk>", *sorted(AMINO_ACIDS), "X", "<mask>"]
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    transformers.EsmTokenizer(str(folder / "vocab.txt")).save_pretrained(folder)
    config = transformers.EsmConfig(
        vocab_size=len(vocabulary),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=64,
        position_embedding_type="rotary",
        pad_token_id=1,
        mask_token_id=len(vocabulary) - 1,
    )
    torch.manual_seed(0)
    transformers.EsmForMaskedLM(config).save_pretrained(folder)
    return folder


def test_vectors_are_the_language_models_own(folder):
    by_cysteine, by_chain = esm.Embedder(str(folder), "cpu").describe(Chains([Protein(BPTI)]), 1)
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(BPTI, return_tensors="pt")
    model = transformers.EsmModel.from_pretrained(folder)
    states = model(**tokens).last_hidden_state[0, 1:-1].detach().numpy()
    np.testing.assert_allclose(by_cysteine, states[[4, 13, 29, 37, 50, 54]], atol=0.02)
    np.testing.assert_allclose(by_chain[0], states.mean(axis=0), atol=0.02)


@given(st.integers(1, 40_000))
def test_windows_cover_a_chain_once_and_avoid_their_own_edges(length):
    covered = []
    for start, keep in esm.overlapping_windows(length, 1022):
        covered += range(start + keep.start, start + keep.stop)
        assert start == 0 or keep.start >= 127
        assert start + keep.stop == length or keep.stop <= 1022 - 127
    assert covered == list(range(length))


def test_trains_and_predicts_past_the_context(cli, folder, tmp_path):
    table, weights = write_table(tmp_path / "chains.tsv"), tmp_path / "model.safetensors"
    assert cli("train", "cysteine", table, "--model=esm", "--esm", folder, "-o", weights).code == 0
    found = predict_cysteines(made_up_chain(np.random.default_rng(7), True) * 9, weights)
    assert [each.bonded for each in found] == [True] * 36


def test_shipped_weights_refuse_another_language_model(folder):
    with pytest.raises(InputError, match="not the language model"):
        predict_cysteines(BPTI, "esm", esm=folder)
    with pytest.raises(InputError, match="not the language model"):
        predict_cysteines(BPTI, folder)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot load the language model"):
        predict_cysteines(BPTI, "esm", esm=tmp_path)
