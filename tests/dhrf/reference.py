"""Slow, plain versions of the D-HRF's sums, and random models to try them on."""

import itertools

import numpy as np

from rfold_fast.dhrf import DHRF, Network


def random_shares(random, shape, zeros=0.0):
    shares = random.random(shape) * (random.random(shape) >= zeros)
    shares[..., 0] += shares.sum(axis=-1) == 0
    return shares / shares.sum(axis=-1, keepdims=True)


def random_model(random, states, sizes, zeros=0.0):
    """Each variable's network is cut from a random graph of its own."""

    def network(variable):
        order = random.permutation(len(sizes)).tolist()
        families = [
            (*(parent for parent in order[:rank] if random.random() < 0.5), child)
            for rank, child in enumerate(order)
        ]
        shapes = {family: [sizes[v] for v in family] for family in families if variable in family}
        return Network(
            variable, {f: random_shares(random, s, zeros / 3) for f, s in shapes.items()}
        )

    return DHRF.from_networks(
        random_shares(random, states, zeros),
        random_shares(random, (states, states), zeros),
        [[network(variable) for variable in range(len(sizes))] for _ in range(states)],
        final_states=random.permutation(states)[: random.integers(1, states + 1)],
    )


def emission(networks, row):
    def product(network, symbol):
        values = {**dict(enumerate(row)), network.variable: symbol}
        return np.prod([t[tuple(values[v] for v in f)] for f, t in network.tables.items()])

    result = 1.0
    for network in networks:
        products = [product(network, symbol) for symbol in range(network.sizes[network.variable])]
        result *= products[row[network.variable]] / (sum(products) or 1)
    return result


def path_weights(model, rows):
    """Every path of states, with its pseudo-likelihood."""
    emissions = np.array(
        [[emission(networks, row) for networks in model.networks_] for row in rows]
    )
    return {
        path: model.startprob_[path[0]]
        * model.transmat_[path[:-1], path[1:]].prod()
        * emissions[range(len(rows)), path].prod()
        * (path[-1] in model.final_states)
        for path in itertools.product(range(model.n_components), repeat=len(rows))
    }
