import numpy as np
import pytest

from rfold_fast import InputError, load_model, weights
from rfold_fast.weights import Weights, read_weights

EXAMPLE = Weights("ensemble", {"loop": np.eye(2, dtype=np.float32)}, {"threshold": 0.3}, "train")


def test_round_trip(tmp_path):
    (tmp_path / "w").write_bytes(EXAMPLE.to_bytes())
    assert read_weights(tmp_path / "w", "ensemble").to_bytes() == EXAMPLE.to_bytes()


def test_a_later_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(weights, "FORMAT_VERSION", weights.FORMAT_VERSION + 1)
        (tmp_path / "w").write_bytes(EXAMPLE.to_bytes())
    with pytest.raises(InputError, match="upgrade"):
        read_weights(tmp_path / "w")


@pytest.mark.parametrize(
    ("content", "message"),
    [(EXAMPLE.to_bytes()[:-3], "not an rfold_fast weights file"), (EXAMPLE.to_bytes(), "no table")],
)
def test_damaged_weights_are_refused(tmp_path, content, message):
    (tmp_path / "w").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "w")


def test_an_unknown_model_lists_the_known():
    with pytest.raises(InputError, match="ensemble, refined, rfold"):
        load_model("vienna")
