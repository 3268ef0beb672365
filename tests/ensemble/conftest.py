"""CUDA for the ensemble: a real device, or its own source under host emulation."""

import ctypes
from pathlib import Path
from types import SimpleNamespace

import pytest

from rfold_fast import cuda, models
from tests.ensemble.reference import model_with
from tests.ops import emulation


@pytest.fixture(scope="session")
def emulated_library():
    source = Path(__file__).with_name("emulated_device.cpp")
    library = ctypes.CDLL(str(emulation.build(source, "-shared", "-fPIC")))
    library.ensemble_opener.restype = ctypes.c_void_p
    library.exchange_free_bytes.restype = ctypes.c_size_t
    library.exchange_free_bytes.argtypes = (ctypes.c_size_t,)
    return library


@pytest.fixture
def emulated(emulated_library, monkeypatch):
    """Makes `cuda` the name of an emulated card."""
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    new_capsule = signature(("PyCapsule_New", ctypes.pythonapi))
    module = SimpleNamespace(
        OPEN_ENSEMBLE=new_capsule(emulated_library.ensemble_opener(), None, None),
        devices=lambda: [("emulated", "7.5", 2**30)],
    )
    monkeypatch.setattr(cuda, "kernels", lambda: module)
    yield emulated_library
    models._load_shipped.cache_clear()
    models._load_file.cache_clear()


@pytest.fixture
def gpu():
    if problem := cuda.status().problem:
        pytest.skip(problem)


@pytest.fixture(params=["emulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def card(request):
    """Runs a test under emulation and on a real device."""
    request.getfixturevalue(request.param)
    return request.param


@pytest.fixture
def build(card):
    """Makes models on the card. The test fails unless the card did work for each."""
    built = []

    def on_card(log_weights):
        built.append(model_with(log_weights, device="cuda"))
        return built[-1]

    yield on_card
    assert built
    assert all(model._engine.device_charts() for model in built)
