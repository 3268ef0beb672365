"""The U-Net at full width on one core, against the same network in eager fp32."""

import random

import pytest
import torch

from rfold_fast import fold
from rfold_fast.models.rfold import load_predictor
from rfold_fast.models.rfold.network import FULL_WIDTH
from rfold_fast.torch_runtime import torch_threads
from tests.models.rfold.reference import eager_scores, seeded_release

ROUNDS = {"rounds": 5, "warmup_rounds": 1}


@pytest.fixture(params=[64, 128, 256, 512])
def sequence(request, benchmark):
    benchmark.group = f"rfold, {request.param} nt"
    with torch_threads(1), torch.no_grad():
        yield "".join(random.Random(0).choices("ACGU", k=request.param))


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("rfold") / "full_width.pth"
    torch.save(seeded_release(FULL_WIDTH), path)
    return path


def test_eager_fp32(benchmark, sequence, checkpoint):
    """The scores alone: the peer is not charged for decoding."""
    benchmark.pedantic(eager_scores, (torch.load(checkpoint), sequence), **ROUNDS)


@pytest.mark.parametrize("precision", ["bf16", "fp32"])
def test_full_width(benchmark, sequence, checkpoint, precision):
    benchmark.pedantic(fold, (sequence, load_predictor(checkpoint, precision=precision)), **ROUNDS)


@pytest.mark.parametrize("model", ["rfold", "refined"])
def test_shipped(benchmark, sequence, model):
    benchmark.pedantic(fold, (sequence, model), **ROUNDS)
