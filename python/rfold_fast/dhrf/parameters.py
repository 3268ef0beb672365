"""The parameters of a D-HRF, and their way to the kernels and to a file."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _dhrf
from rfold_fast.dhrf.inputs import Floats, Observations, distributions
from rfold_fast.dhrf.network import Network
from rfold_fast.errors import InputError

_MAX_JOINT_CELLS = 1 << 16


@dataclass(frozen=True)
class Parameters:
    start: Floats
    transitions: Floats
    final: NDArray[np.bool_]
    networks: Sequence[Sequence[Network]]
    """By state, then variable."""

    def __post_init__(self) -> None:
        states = len(self.networks)
        distributions(self.start, "startprob", (states,))
        distributions(self.transitions, "transmat", (states, states))
        if self.final.shape != (states,) or not self.final.any():
            raise InputError("at least one of the states must be final")
        sizes = dict(enumerate(self.sizes))
        for networks in self.networks:
            if not sizes or [network.variable for network in networks] != list(sizes):
                raise InputError("each state needs one network for each variable, in order")
            if not all(network.sizes.items() <= sizes.items() for network in networks):
                raise InputError("the networks disagree on the variables or their alphabets")

    @property
    def sizes(self) -> list[int]:
        return [network.sizes[network.variable] for network in self.networks[0]]

    def trellis(self, observed: Observations, threads: int) -> _dhrf.Trellis:
        sizes = self.sizes
        observed.check_width(sizes)
        factors = [
            (state, network.scope, network.log_conditional)
            for state, networks in enumerate(self.networks)
            for network in networks
        ]
        try:
            # With few joint outcomes, each is evaluated once and a step is one look-up.
            if math.prod(sizes) <= min(len(observed.symbols), _MAX_JOINT_CELLS):
                cells = np.arange(math.prod(sizes))[:, None]
                strides = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
                patterns = cells // strides % sizes
                codes = _dhrf.index(observed.symbols, range(len(sizes)), sizes, threads)
            else:
                patterns = observed.symbols
                codes = np.arange(len(patterns), dtype=np.uint32)
            emissions = _dhrf.emit(patterns, factors, len(self.networks), threads)
        except IndexError:
            observed.check_range(sizes)
            raise
        end = self.final.astype(np.float64)
        return _dhrf.Trellis(self.start, self.transitions, end, emissions, codes, observed.lengths)

    def to_tensors(self) -> dict[str, NDArray[Any]]:
        """Each table is named `table.<state>.<variable>.<family>`."""
        tables = {
            f"table.{state}.{network.variable}.{'-'.join(map(str, family))}": table
            for state, networks in enumerate(self.networks)
            for network in networks
            for family, table in network.tables.items()
        }
        return {"start": self.start, "transitions": self.transitions, "final": self.final, **tables}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, NDArray[Any]]) -> Parameters:
        tables: list[dict[int, dict[tuple[int, ...], Floats]]] = [{} for _ in tensors["start"]]
        for name, table in tensors.items():
            if name.startswith("table."):
                state, variable, *family = map(int, name.replace("-", ".").split(".")[1:])
                tables[state].setdefault(variable, {})[tuple(family)] = table
        networks = [[Network(v, state[v]) for v in sorted(state)] for state in tables]
        return cls(tensors["start"], tensors["transitions"], tensors["final"], networks)
