"""The ensemble model written plainly from its definition: by enumeration, and as a recursion."""

from functools import cache

import numpy as np
import pytest

from rfold_fast import _ensemble
from rfold_fast.alphabet import encode
from rfold_fast.models.ensemble import Ensemble
from rfold_fast.models.ensemble.evidence import neutral_evidence
from rfold_fast.models.ensemble.tables import tables_of
from rfold_fast.weights import Weights

PAIR, HAIRPIN, MULTI, EXTERIOR, BRANCH, CLOSE, INNER, STACK, LEFT, RIGHT, MISMATCH = range(11)
CONTINUATIONS = {(0, 0): STACK, (1, 0): LEFT, (0, 1): RIGHT, (1, 1): MISMATCH}
WINDOW_STARTS = (-4, -2, -1, 1)


def random_log_weights(seed):
    """Weights under which every kind of loop is common."""
    flat = np.random.default_rng(seed).normal(0, 0.25, _ensemble.PARAMETERS).astype(np.float32)
    tables = tables_of(flat)
    tables["loop"] -= 2
    tables["context"][:, LEFT - 1 :] -= 1
    tables["context"][:, BRANCH - 1] -= 0.5
    tables["open_ended"] -= 2
    tables["loose_base"][...] = -0.1
    return flat


def model_with(flat, threshold=0.2, device="cpu"):
    return Ensemble(Weights("ensemble", tables_of(flat), {"threshold": threshold}, ""), device)


class Reference:
    """`role[r][i, j]` is the weight of the pair (i, j) in role r."""

    def __init__(self, flat, sequence, evidence=None, span=None):
        tables = tables_of(np.asarray(flat, dtype=np.float64))
        codes = encode(sequence).astype(int)
        self.length = n = len(codes)
        padded = np.pad(codes % 4, 4)

        def mer(first, size):
            return sum(padded[4 + first + k :][:n] * 4 ** (size - 1 - k) for k in range(size))

        place = np.arange(n)
        features = sum(tables["window"][w, mer(first, 4)] for w, first in enumerate(WINDOW_STARTS))
        distance = place - place[:, None]
        self.role = []
        for role in range(11):
            log_weight = np.zeros((n, n))
            if role != PAIR:
                outward = role in (EXTERIOR, BRANCH, INNER)
                neighbour = mer(1 if outward else -2 if role == RIGHT else -1, 1)
                rows = tables["context"][mer(-2 if outward else 0, 3), role - 1]
                log_weight += rows[:, (codes % 4 >= 2) * 4 + neighbour]
            if role <= STACK:
                log_weight += features[:, role, None] + features[:, 8 + role]
            if role < len(tables["span"]):
                log_weight += tables["span"][role, np.clip(distance, 0, 639)]
            if role == HAIRPIN:
                log_weight += tables["hairpin"][mer(0, 5)[:, None], np.clip(distance - 4, 0, 7)]
            self.role.append(np.exp(log_weight))

        evidence = neutral_evidence(n) if evidence is None else evidence
        letters = np.array(list("ACGUN"))[codes]
        allowed = np.isin(
            np.char.add(letters[:, None], letters), ["AU", "UA", "GC", "CG", "GU", "UG"]
        )
        self.role[PAIR] *= (allowed & (distance >= 4) & (distance <= (span or n))) * np.where(
            evidence["partner"][:, None] == place,
            evidence["partner_weight"][:, None],
            np.outer(evidence["opens"], evidence["closes"]),
        )
        for role in range(HAIRPIN, STACK):
            self.role[role] *= np.outer(evidence["borders"], evidence["borders"])
        self.unpaired = evidence["unpaired"].astype(np.float64)
        self.loop = np.exp(tables["loop"])
        self.loop[:2, :2] = 0
        self.loose, self.open_ended = np.exp([tables["loose_base"], tables["open_ended"]]).tolist()

    def structures(self):
        """Every structure of non-zero weight, as {dot-bracket: weight}."""

        @cache
        def forests(i, end):
            if i >= end:
                return [((), "")]
            found = [(rest, "." + text) for rest, text in forests(i + 1, end)]
            for j in np.flatnonzero(self.role[PAIR][i, :end]).tolist():
                found += [
                    (((i, j, inner), *rest), f"({within}){after}")
                    for inner, within in forests(i + 1, j)
                    for rest, after in forests(j + 1, end)
                ]
            return found

        weighed = {
            text: np.prod([self._as(tree, EXTERIOR) for tree in forest])
            * np.prod(self.unpaired[[symbol == "." for symbol in text]])
            for forest, text in forests(0, self.length)
        }
        return {text: weight for text, weight in weighed.items() if weight > 0}

    def _as(self, tree, role):
        return self.role[role][tree[:2]] * self._pair(tree)

    def _pair(self, tree):
        i, j, children = tree
        weight = [table[i, j] for table in self.role]
        branches = np.prod([self._as(child, BRANCH) for child in children])
        loose = self.loose ** (j - i - 1 - sum(q - p + 1 for p, q, _ in children))
        continued = 0
        if not children:
            loop = weight[HAIRPIN]
        elif len(children) > 1:
            loop = weight[MULTI] * branches * loose
        else:
            sides = (children[0][0] - i - 1, j - children[0][1] - 1)
            loop = weight[CLOSE] * self.open_ended * branches * loose
            if sides in CONTINUATIONS:
                continued = weight[CONTINUATIONS[sides]] * self._pair(children[0])
            elif max(sides) < len(self.loop):
                loop += weight[CLOSE] * self.loop[sides] * self._as(children[0], INNER)
        return weight[PAIR] * (continued + loop)

    def log_z(self):
        torch = pytest.importorskip("torch")
        with torch.no_grad():
            return self._inside(torch.zeros(self.length, 1)).item()

    def inside_outside(self):
        """log Z and the pair probabilities in fp64, the latter as derivatives by autograd."""
        torch = pytest.importorskip("torch")
        probes = torch.zeros(self.length, self.length, dtype=torch.float64, requires_grad=True)
        log_z = self._inside(probes.unbind())
        log_z.backward()
        return log_z.item(), (probes.grad + probes.grad.T).numpy()

    def _inside(self, probes):
        import torch

        n, tensor = self.length, torch.from_numpy
        # Any scale per base gives the same result; this one keeps a few hundred bases in range.
        scale = 0.7
        skip = self.unpaired * scale
        run = np.zeros((n + 2, n + 1))  # run[i, j] is over the bases from i up to j, exclusive
        for i in range(n + 1):
            run[i, i:] = np.cumprod([1, *skip[i:]])
        place = np.arange(n)
        trailing = tensor(run[1 : n + 1, 1:] * self.loose ** np.maximum(place - place[:, None], 0))
        role = [tensor(table) for table in self.role]
        sides = len(self.loop)
        # step[b] moves a row by b + 1 columns, over b unpaired bases.
        source = tensor(np.maximum(place - 1 - np.arange(sides)[:, None], -1))
        passed = tensor(np.array([run[np.maximum(place - b, 0), place] for b in range(sides)]))
        zero = torch.zeros(n, dtype=torch.float64)

        def step(row):
            return torch.cat([row, zero[:1]])[source] * passed

        paired, inner = [step(zero)] * 2, [step(zero)] * sides
        one, two, multi, suffix = zero, zero, zero[None], zero[:1] + 1
        for i in reversed(range(n)):
            left = [run[i + 1, min(i + 1 + a, n)] for a in range(sides)]
            continued = sum(
                role[kind][i] * left[a] * paired[a][b] for (a, b), kind in CONTINUATIONS.items()
            )
            interior = sum(left[a] * tensor(self.loop[a]) @ inner[a] for a in range(sides))
            loops = (
                role[HAIRPIN][i] * tensor(run[i + 1, :n])
                + role[MULTI][i] * step(two)[0]
                + role[CLOSE][i] * (interior + self.open_ended * step(one)[0])
            )
            pair = role[PAIR][i] * scale**2 * probes[i].exp() * (continued + loops)
            branch = pair * role[BRANCH][i]
            paired = [step(pair), paired[0]]
            inner = [step(pair * role[INNER][i]), *inner[:-1]]
            one = one * self.loose * skip[i] + branch @ trailing
            two = two * self.loose * skip[i] + branch[i:] @ multi
            multi = torch.cat([(one + two)[None], multi])
            exterior = skip[i] * suffix[0] + (pair * role[EXTERIOR][i])[i:] @ suffix
            suffix = torch.cat([exterior[None], suffix])
        return suffix[0].log() - n * np.log(scale)
