"""Fixtures that the tests and the benchmarks share."""

from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from rfold_fast import _cpu
from rfold_fast.cli import main

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(params=_cpu.supported_isas())
def isa(request, monkeypatch):
    """Runs a test once at every instruction set that this CPU has."""
    monkeypatch.setenv("RFOLD_FAST_ISA", request.param)
    return request.param


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets beside the checkout; skips the test where there is none."""
    folder = Path(__file__).parent.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


class Finished(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Runs `rfold-fast` in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code, *capfd.readouterr())

    return run
