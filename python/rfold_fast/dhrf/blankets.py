"""One state's networks, learnt from steps weighted by that state's posterior."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from rfold_fast import _dhrf
from rfold_fast.dhrf.inputs import Floats, Observations, normalised
from rfold_fast.dhrf.network import Family, Network

MAX_CELLS = 1 << 20
"""The most joint outcomes that a variable and its blanket may have."""
_LEAST_GAIN = 1e-6

_Graph = dict[int, frozenset[int]]
"""Each node's parents."""


class StateLearner:
    def __init__(
        self, observed: Observations, sizes: Sequence[int], weights: Floats, smoothing: float
    ) -> None:
        self._symbols = observed.symbols
        self._sizes = sizes
        self._weights = np.ascontiguousarray(weights)
        self._smoothing = smoothing
        self._cost_per_parameter = math.log(max(self._weights.sum(), 2)) / 2
        self._family_scores: dict[tuple[int, frozenset[int]], float] = {}

    def refit(self, networks: Sequence[Network]) -> list[Network]:
        """The same graphs with new tables."""
        return [self._network(network.variable, network.tables) for network in networks]

    def by_chi_square(self, neighbours: int) -> list[Network]:
        """A network for each variable, over it and the others that depend on it most."""
        dependence = np.full((len(self._sizes),) * 2, -np.inf)
        for pair in itertools.combinations(range(len(self._sizes)), 2):
            if self._fits(pair):
                dependence[pair] = dependence[pair[::-1]] = _dependence(self._counts(pair))
        networks = []
        for variable, row in enumerate(dependence):
            nodes = {variable}
            for other in np.argsort(-row, kind="stable")[:neighbours].tolist():
                if self._fits({*nodes, other}):
                    nodes.add(other)
            networks.append(self._search(variable, nodes))
        return networks

    def merge(self, networks: Sequence[Network], max_blanket: int) -> list[Network]:
        """Markov blanket merging: offer each variable the union of the blankets that it is in."""
        merged = list(networks)
        scores = [self._pseudo_likelihood(network) for network in merged]
        tried = set()
        changed = True
        while changed:
            changed = False
            for variable in range(len(merged)):
                nodes = frozenset().union(*(n.scope for n in merged if variable in n.scope))
                if (variable, nodes) in tried or len(nodes) > max_blanket + 1:
                    continue
                tried.add((variable, nodes))
                if not self._fits(nodes):
                    continue
                candidate = self._search(variable, nodes)
                score = self._pseudo_likelihood(candidate)
                if score > scores[variable] + _LEAST_GAIN:
                    merged[variable], scores[variable], changed = candidate, score, True
        return merged

    def _fits(self, variables: Iterable[int]) -> bool:
        return math.prod(self._sizes[variable] for variable in variables) <= MAX_CELLS

    def _counts(self, variables: Sequence[int]) -> Floats:
        sizes = [self._sizes[variable] for variable in variables]
        return _dhrf.count(self._symbols, variables, sizes, self._weights)

    def _network(self, variable: int, families: Iterable[Family]) -> Network:
        return Network(
            variable,
            {family: normalised(self._counts(family) + self._smoothing) for family in families},
        )

    def _pseudo_likelihood(self, network: Network) -> float:
        counts = self._counts(network.scope)
        return float(counts[counts > 0] @ network.log_conditional[counts > 0])

    def _family_score(self, child: int, parents: frozenset[int]) -> float:
        """Minus the description length of one node's table and of its data."""
        if (child, parents) not in self._family_scores:
            counts = self._counts((*sorted(parents), child))
            shares = normalised(counts)
            fit = counts[shares > 0] @ np.log(shares[shares > 0])
            parameters = counts.size - counts.size // counts.shape[-1]
            self._family_scores[child, parents] = fit - self._cost_per_parameter * parameters
        return self._family_scores[child, parents]

    def _search(self, variable: int, nodes: Iterable[int]) -> Network:
        """Hill climbing on description length, from the graph with no edges."""
        graph: _Graph = dict.fromkeys(sorted(nodes), frozenset())

        def gain(move: _Graph) -> float:
            return sum(
                self._family_score(child, parents) - self._family_score(child, graph[child])
                for child, parents in move.items()
            )

        while gain(best := max(_moves(graph), key=gain, default={})) > _LEAST_GAIN:
            graph |= best
        families = [(*sorted(parents), child) for child, parents in graph.items()]
        return self._network(variable, [family for family in families if variable in family])


def _moves(graph: _Graph) -> Iterator[_Graph]:
    """The changed nodes of each acyclic graph that is one added, removed or reversed edge away."""
    for parent, child in itertools.permutations(graph, 2):
        if parent in graph[child]:
            removed = {child: graph[child] - {parent}}
            yield removed
            if not _descends(graph | removed, child, parent):
                yield removed | {parent: graph[parent] | {child}}
        elif not _descends(graph, parent, child):
            yield {child: graph[child] | {parent}}


def _descends(graph: _Graph, node: int, ancestor: int) -> bool:
    return any(parent == ancestor or _descends(graph, parent, ancestor) for parent in graph[node])


def _dependence(counts: Floats) -> float:
    """Chi-square as a normal deviate (Wilson-Hilferty), so alphabets of any size compare."""
    counts = counts[counts.sum(axis=1) > 1e-9][:, counts.sum(axis=0) > 1e-9]
    if min(counts.shape) < 2:
        return -math.inf
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = ((counts - expected) ** 2 / expected).sum()
    variance = 2 / (9 * freedom)
    return float(((statistic / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance))
