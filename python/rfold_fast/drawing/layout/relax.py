"""Tightens a shape without ever letting two of its parts touch.

Three kinds of spring act: backbone steps tend to unit length, helices tend to even angles round
their loop, and parts that come near each other push apart. The energy is infinite at the
clearance, and only moves that lower it are taken (Levenberg–Marquardt), so every shape on the way
is as free of overlap as the first.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags
from scipy.sparse.linalg import splu

from rfold_fast.drawing.layout.contacts import Contacts, Discs, Entries
from rfold_fast.drawing.layout.tree import HALF_PAIR, Floats, Pose, Shape, Tree

_SHORTEST_STEP = 0.85
_REACH = 2.5
"""Parts push each other from this far beyond the clearance."""
_PULL, _SQUEEZE, _PUSH, _EVEN = 0.3, 0.15, 0.12, 1.4
_MOST_ROUNDS, _MOST_HALVINGS = 300, 16
_PATIENCE, _LEAST_GAIN = 5, 0.005


class _State(NamedTuple):
    shape: Shape
    pose: Pose
    step: Floats
    contacts: Contacts
    strain: Floats
    """One value per gap, node and contact. The energy is the sum of their squares."""

    @property
    def energy(self) -> float:
        return float(self.strain @ self.strain)


class _Springs:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.discs = tree, Discs(tree)
        gaps = tree.gaps
        # A hairpin of fewer than three bases is drawn at the size of one with three.
        self.steps = np.where(gaps.before + gaps.after, gaps.steps, np.maximum(gaps.steps, 4))
        self.even = np.full(tree.nodes, np.pi)
        for children in tree.children:
            self.even[children] = np.linspace(0, 2 * np.pi, len(children) + 2)[1:-1]

    def measure(self, shape: Shape) -> _State | None:
        """None if anything overlaps."""
        tree = self.tree
        pose = tree.pose(shape)
        step = tree.gap_angles(shape)[1] * pose.radius[tree.gaps.loop] / self.steps
        if step.min() <= _SHORTEST_STEP or shape.apothem.min() <= 0:
            return None
        contacts = self.discs.contacts(pose, _REACH)
        if (contacts.room <= 0).any():
            return None
        squeeze = np.log((step - _SHORTEST_STEP) / (1 - _SHORTEST_STEP))
        strain = [
            np.sqrt(self.steps) * (_PULL * (step - 1) + _SQUEEZE * squeeze),
            _EVEN * (shape.angle - self.even),
            _PUSH * (_REACH / contacts.room - 1),
        ]
        return _State(shape, pose, step, contacts, np.concatenate(strain))

    def jacobian(self, state: _State) -> csr_array:
        """The strains' derivatives by each apothem, then by each angle."""
        nodes, gaps = self.tree.nodes, self.tree.gaps
        apothem, radius = state.shape.apothem[gaps.loop], state.pose.radius[gaps.loop]
        gap, node = np.arange(len(gaps.loop)), np.arange(nodes)
        widen = state.step * apothem / radius**2 + 2 * HALF_PAIR / radius / self.steps
        entries: Entries = [
            (gap, gaps.loop, widen),
            (gap, nodes + gaps.after, (gaps.after > 0) * radius / self.steps),
            (gap, nodes + gaps.before, (gaps.before > 0) * -radius / self.steps),
            (len(gap) + node, nodes + node, np.ones(nodes)),
        ]
        for row, column, value in self.discs.slopes(state.shape, state.pose, state.contacts):
            entries.append((len(gap) + nodes + row, column, value))
        stiffness = np.concatenate(
            [
                np.sqrt(self.steps) * (_PULL + _SQUEEZE / (state.step - _SHORTEST_STEP)),
                np.full(nodes, _EVEN),
                -_PUSH * _REACH / state.contacts.room**2,
            ]
        )
        rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
        return csr_array((values * stiffness[rows], (rows, columns)), (len(stiffness), 2 * nodes))


def relax(tree: Tree, shape: Shape) -> Shape:
    """`shape` must have no overlap."""
    springs = _Springs(tree)
    state = springs.measure(shape)
    assert state is not None
    damping, energies = 1.0, [np.inf] * _PATIENCE
    for _ in range(_MOST_ROUNDS):
        energies.append(state.energy)
        if energies[-1 - _PATIENCE] - state.energy < _LEAST_GAIN * (state.energy + 0.01):
            break
        jacobian = springs.jacobian(state)
        scale = np.concatenate([state.pose.radius**-2, np.ones(tree.nodes)])
        system = (jacobian.T @ jacobian + diags(damping * scale)).tocsc()
        # The system is positive definite, so it needs no pivoting, which would fill its factors.
        factors = splu(system, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        move = factors.solve(-(jacobian.T @ state.strain)).reshape(2, -1)
        for halvings in range(_MOST_HALVINGS):
            moved = springs.measure(Shape(*(np.array(state.shape) + move / 2**halvings)))
            if moved is not None and moved.energy <= state.energy:
                state = moved
                break
        damping *= 1.5**halvings if halvings else 0.5
    return state.shape
