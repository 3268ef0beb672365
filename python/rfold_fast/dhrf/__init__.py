"""Dynamic hybrid random fields: hidden Markov chains that emit several dependent symbols a step."""

from rfold_fast.dhrf.model import DHRF
from rfold_fast.dhrf.network import Network

__all__ = ["DHRF", "Network"]
