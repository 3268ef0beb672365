"""The ensemble's tables as sums of coarse and fine terms.

The kernels read large tables. Training writes each as a sum, such as pair type + pair and its
neighbours + whole context, and shrinks the finer terms more, so that a rare context falls back on
what commoner ones taught.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rfold_fast import _ensemble
from rfold_fast.models.ensemble.tables import tables_of

Floats = NDArray[np.float32]

# Roles, as csrc/ensemble/parameters.h numbers them. The context table has no row for role 0.
_HAIRPIN = 1
_OUTWARD_ROLES = (3, 4, 6)
_STARTING_CONTEXT = (-2.5, -3, -1, -1, -1.5, -1, 1, -2.5, -2.5, -2)

_SHORT_SPANS = (4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 17, 21, 26)
_LONG_SPANS = (32, 45, 65, 100, 160, 260, 400)
_MOST_LOOSE_BASE = -0.01


@dataclass
class Term:
    """Values that spread over some cells of the flat weights, constant along some of their axes."""

    cells: NDArray[np.intp]
    shared_axes: tuple[int, ...] = ()
    shrinkage: float = 0.0
    pace: float = 1.0
    """Scales the learning rate."""
    basis: Floats | None = None
    """If given, the last axis is a mix of these curves."""

    def gather(self, flat: Floats) -> Floats:
        """The gradient of the values, from that of the flat weights."""
        summed: Floats = flat[self.cells].sum(self.shared_axes, keepdims=True)
        return summed if self.basis is None else summed @ self.basis.T

    def spread(self, values: Floats, flat: Floats) -> None:
        flat[self.cells] += values if self.basis is None else values @ self.basis

    def bound(self, values: Floats, start: Floats) -> None:
        """Move `values`, which add to the weights `start`, back to where they are allowed."""


class _LooseBase(Term):
    """A base must gain nothing by lying in a loop, or long sequences would close one around all."""

    def bound(self, values: Floats, start: Floats) -> None:
        np.minimum(values, _MOST_LOOSE_BASE - start[self.cells], out=values)


class _Spans(Term):
    """Consensus labels leave long inserts unpaired; unchecked, that rewards huge hairpins."""

    def bound(self, values: Floats, start: Floats) -> None:
        base = start[self.cells[_HAIRPIN, _LONG_SPANS]]
        long = values[_HAIRPIN, len(_SHORT_SPANS) :]
        long[:] = np.minimum.accumulate(base + long) - base


def terms() -> list[Term]:
    cells = tables_of(np.arange(_ensemble.PARAMETERS))
    # Axes: role; base i and its neighbours by distance; which partner; the partner's neighbour.
    context = cells["context"].reshape(4, 4, 4, -1, 2, 4).transpose(3, 0, 1, 2, 4, 5).copy()
    for role in _OUTWARD_ROLES:
        context[role - 1] = context[role - 1].transpose(2, 1, 0, 3, 4).copy()
    window = cells["window"].reshape(-1, 4, 4, 4, 4, cells["window"].shape[-1])
    hairpin = cells["hairpin"].reshape(4, 4, 4, 4, 4, -1)
    knots, spans = _SHORT_SPANS + _LONG_SPANS, np.arange(cells["span"].shape[-1])
    ramps = np.array([np.interp(spans, knots, unit) for unit in np.eye(len(knots))], np.float32)
    return [
        Term(context, (1, 2, 3, 4, 5)),
        Term(context, (2, 3, 5)),
        Term(context, (3,), 1e-4),
        Term(context, (), 0.03, pace=0.3),
        *(Term(window, axes, 0.05, pace=0.3) for axes in ((3, 4), (1, 4), (1, 2))),
        *(Term(window, axes, 0.2, pace=0.3) for axes in ((1,), (4,))),
        Term(window, (), 0.5, pace=0.3),
        *(Term(hairpin, axes, 3e-3) for axes in ((0, 3, 4), (0, 1, 2), (0,), ())),
        _Spans(cells["span"], (), 4e-3, basis=ramps),
        Term(cells["loop"]),
        Term(cells["open_ended"][None]),
        _LooseBase(cells["loose_base"][None], pace=0.1),
    ]


def untrained() -> Floats:
    """A start at which stacks are likelier than loops, and every weight is within range."""
    flat = np.zeros(_ensemble.PARAMETERS, dtype=np.float32)
    tables = tables_of(flat)
    tables["context"][:] = np.array(_STARTING_CONTEXT)[:, None]
    sides = np.arange(len(tables["loop"]))
    tables["loop"][:] = -0.15 * (sides + sides[:, None]) - 0.2 * abs(sides - sides[:, None])
    tables["loose_base"][...] = -0.05
    tables["open_ended"][...] = -2
    return flat
