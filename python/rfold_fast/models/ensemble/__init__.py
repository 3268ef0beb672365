"""The default model: learned loop weights, inside-outside, then Row-Col Argmax."""

from rfold_fast.models.ensemble.model import Ensemble, Piece, Profile

__all__ = ["Ensemble", "Piece", "Profile"]
