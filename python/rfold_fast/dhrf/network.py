"""The Bayesian network that gives one variable's probability in one state."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rfold_fast.dhrf.inputs import Floats, distributions, normalised
from rfold_fast.errors import InputError

Family = tuple[int, ...]
"""A node's parents, then the node."""


class Network:
    """The tables that mention `variable`: its own and its children's. The others would cancel.

    `tables` maps each family `(*parents, child)` to P(child | parents), with one axis a member.
    """

    def __init__(self, variable: int, tables: Mapping[Family, ArrayLike]) -> None:
        self.variable = variable
        self.tables = {
            family: distributions(table, f"the table of {family}")
            for family, table in sorted(tables.items())
        }
        self.sizes: dict[int, int] = {}
        for family, table in self.tables.items():
            if variable not in family or not table.ndim == len(family) == len(set(family)):
                raise InputError(f"the table of {family} needs an axis each, one for {variable}")
            for member, size in zip(family, table.shape, strict=True):
                if self.sizes.setdefault(member, size) != size:
                    raise InputError(f"the tables disagree on the alphabet of variable {member}")
        if [family[-1] for family in self.tables].count(variable) != 1:
            raise InputError(f"the network of variable {variable} needs one table for it")
        self.blanket = tuple(sorted(self.sizes.keys() - {variable}))
        """The variable's parents, its children and their other parents."""
        self.scope = (*self.blanket, variable)

    @cached_property
    def log_conditional(self) -> Floats:
        """log P(variable | blanket), with the axes of `scope`."""
        product = np.ones([self.sizes[member] for member in self.scope])
        for family, table in self.tables.items():
            aligned = table.transpose(np.argsort([self.scope.index(member) for member in family]))
            product *= aligned.reshape([self.sizes[v] if v in family else 1 for v in self.scope])
        if len(self.tables) > 1:
            product = normalised(product, otherwise=product)
        with np.errstate(divide="ignore"):
            return np.ascontiguousarray(np.log(product))

    def __repr__(self) -> str:
        return f"<Network of variable {self.variable}: families {list(self.tables)}>"
