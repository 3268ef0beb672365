"""Training on a real device, where steps are replayed from graphs."""

import pytest
import torch

from rfold_fast import fold
from rfold_fast.models.rfold import RFold
from rfold_fast.train.muon import Muon
from rfold_fast.train.rfold import Plan, Trainer
from tests.sequences import random_rna
from tests.train.test_rfold import HAIRPIN

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


def trainer(path, device, inputs="seq2map", recipe="fast", decoder="rowcol", **budget):
    torch.manual_seed(0)
    network, plan = RFold(16, inputs).to(device), Plan(recipe, decoder, 0.005, **budget)
    return Trainer(network, plan, [HAIRPIN] * 2, [[HAIRPIN]], path, report=len)


@pytest.mark.parametrize(("recipe", "decoder"), [("fast", "rowcol"), ("paper", "paper")])
def test_each_recipe_learns(tmp_path, recipe, decoder):
    trainer(tmp_path / "w", "cuda", recipe=recipe, decoder=decoder, epochs=40).run()
    assert set(HAIRPIN.pairs) <= set(fold(HAIRPIN.sequence, tmp_path / "w").pairs)


@pytest.mark.parametrize(
    ("inputs", "decoder"), [("seq2map", "rowcol"), ("ufold", "sigmoid"), ("ensemble", "paper")]
)
def test_replayed_gradients_are_those_of_the_cpu(tmp_path, inputs, decoder):
    def gradients(device):
        run = trainer(tmp_path / "w", device, inputs, "paper", decoder, epochs=1)
        torch.nn.init.constant_(run.network.readout.weight, 0.1)
        for seed in range(5):  # two shapes, in turns
            examples = type(run.dataset)([fold(random_rna(70 + seed % 2 * 20, seed))])
            bases, partners = examples.collate(examples.examples)
            run._replay(run._find_gradients, [partners, *run.network.arguments(bases)])
        return torch.cat([weight.grad.flatten().cpu() for weight in run.network.parameters()])

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        found, expected = gradients("cuda"), gradients("cpu")
    assert (found - expected).norm() < 0.02 * expected.norm()


def test_a_run_resumes_from_its_checkpoint(tmp_path):
    stopped = trainer(tmp_path / "w", "cuda", epochs=40)
    stopped.report = lambda _: 1 / (stopped.position.epoch < 10)
    with pytest.raises(ZeroDivisionError):
        stopped.run()
    resumed = trainer(tmp_path / "w", "cuda", epochs=40)
    resumed.resume()
    assert resumed.position.steps == 9
    resumed.run()
    assert set(HAIRPIN.pairs) <= set(fold(HAIRPIN.sequence, tmp_path / "w").pairs)


def test_replayed_updates_are_those_of_the_cpu():
    torch.manual_seed(0)
    start = [torch.randn(8, 4 + n, 3, 3).to(memory_format=torch.channels_last) for n in range(8)]
    gradients = [[torch.randn_like(kernel) for kernel in start] for _ in range(4)]

    def trained(device):
        kernels = [kernel.to(device, copy=True) for kernel in start]
        for kernel in kernels:
            kernel.grad = torch.zeros_like(kernel)
        muon = Muon(kernels, 0, 0.1, torch.float32)
        for step, values in enumerate(gradients):
            for kernel, gradient in zip(kernels, values, strict=True):
                kernel.grad.copy_(gradient)
            muon.param_groups[0]["lr"] = 0.1 * (step + 1)
            muon.step()
        return [kernel.cpu() for kernel in kernels]

    torch.testing.assert_close(trained("cuda"), trained("cpu"), atol=1e-4, rtol=0)
