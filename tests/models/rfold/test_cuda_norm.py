"""The fused norm's CUDA kernels: under host emulation, and on a real device."""

import ctypes
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from rfold_fast import _unet, cuda
from rfold_fast.models.rfold import norm as norm_module
from tests.models.rfold.test_norm import check_against_the_plain_steps, plain, seeded
from tests.ops import emulation

SOURCE = Path(__file__).with_name("emulated_norm.cpp")
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


class NormCall(ctypes.Structure):
    """The fields of csrc/unet/cuda.h, by position."""

    _fields_ = (
        ("layout", ctypes.c_int * 4),
        ("epsilon", ctypes.c_float),
        ("buffers", ctypes.c_size_t * 7),
    )


@pytest.fixture(scope="module")
def emulated_module():
    library = ctypes.CDLL(str(emulation.build(SOURCE, "-shared", "-fPIC")))
    library.norm_workspace.restype = ctypes.c_size_t

    def norm_relu(layout, epsilon, buffers, place):
        call = ctypes.byref(NormCall(layout, epsilon, buffers))
        library.norm_relu(call, emulation.workspace(library.norm_workspace(call)))

    return SimpleNamespace(norm_relu=norm_relu)


@pytest.fixture(params=["emulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """Where to put tensors so that the CUDA kernels, and no others, get them."""
    monkeypatch.delattr(_unet, "norm_relu")
    monkeypatch.setattr(norm_module, "F", None)
    if request.param == "gpu":
        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
        return "cuda"
    module = request.getfixturevalue("emulated_module")
    monkeypatch.setattr(cuda, "kernels", lambda: module)
    monkeypatch.setattr(norm_module, "_on_device", lambda maps: True)
    monkeypatch.setattr(norm_module, "place_of", lambda maps: None)
    return "cpu"


@each_dtype
@pytest.mark.parametrize("shape", [(1, 16, 5, 5), (3, 48, 37, 29), (2, 32, 9, 2), (2, 128, 24, 24)])
def test_values_and_gradients_match_the_plain_steps(device, shape, dtype):
    check_against_the_plain_steps(shape, dtype, device)


def test_a_large_mean_and_company_do_not_change_a_result(device):
    norm, maps, _ = (each.to(device) for each in seeded((2, 16, 90, 90)))
    maps += 3000
    with torch.no_grad():
        together = norm(maps)
        assert torch.allclose(together.double(), plain(norm, maps).relu(), atol=2e-3)
        assert torch.equal(norm(maps[1:]), together[1:])


@pytest.mark.parametrize("sanitizers", ["thread", "address,undefined"])
def test_sanitizers_find_nothing(sanitizers):
    finished = emulation.run_sanitized(SOURCE, sanitizers)
    assert (finished.returncode, finished.stderr) == (0, "")


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["gpu"], indirect=True)
@each_dtype
@pytest.mark.parametrize("shape", [(1, 32, 1000, 1000), (70, 512, 8, 8), (2, 2048, 40, 40)])
def test_large_maps(device, shape, dtype):
    check_against_the_plain_steps(shape, dtype, device)
