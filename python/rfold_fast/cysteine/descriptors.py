"""What a cysteine's neighbours, its chain and its profile say about it, as columns of numbers.

Nothing looks at the first residue: in solved structures it tells a mature secreted chain from a
cytosolic one, but in a proteome every chain starts with methionine.
"""

from __future__ import annotations

import numpy as np

from rfold_fast.cysteine.chains import AMINO_ACIDS, MARGIN, UNKNOWN, Chains, encode
from rfold_fast.cysteine.numerics import Array

_CYS, _HIS, _GLY, _ASN, _PRO, _SER, _THR = encode("CHGNPST")
_GROUP_LETTERS = ("AVILM", "FWY", "DE", "KR", "STNQ", "G", "P", "C", "H")
_GROUPS = np.array([[a in group for group in _GROUP_LETTERS] for a in AMINO_ACIDS + "X"], float)
# Kyte and Doolittle (1982)
_HYDROPATHY = np.array(
    [
        *(1.8, -4.5, -3.5, -3.5, 2.5, -3.5, -3.5, -0.4, -3.2, 4.5),
        *(3.8, -3.9, 1.9, 2.8, -1.6, -0.8, -0.7, -0.9, -1.3, 4.2, 0),
    ]
)
_FARTHEST_GAP = 200


def describe(chains: Chains) -> tuple[Array, Array]:
    """The descriptors of each cysteine, and those of each chain."""
    window = chains.windows(MARGIN)
    gaps = _gaps(chains)
    motifs = np.column_stack([*_metal_motifs(window), np.log(gaps[:, 2:4].min(axis=1))])
    close, region = _composition(_flanks(window, 7)), _composition(_flanks(window, MARGIN))
    to_end = np.minimum(chains.positions, chains.lengths[chains.owner] - 1 - chains.positions)
    in_cxxc = np.flatnonzero(motifs[:, 0])
    cxxc_bounds = np.searchsorted(
        chains.sites[in_cxxc], np.add.outer([-MARGIN, MARGIN + 1], chains.sites)
    )
    by_cysteine = [
        _GROUPS[_flanks(window, 5)].reshape(len(window), -1),
        _HYDROPATHY[_flanks(window, 4)],
        close,
        region / np.maximum(region.sum(axis=1, keepdims=True), 1),
        _HYDROPATHY[_flanks(window, 3)].mean(axis=1),
        _HYDROPATHY[_flanks(window, 10)].mean(axis=1),
        np.log(gaps),
        motifs,
        cxxc_bounds[1] - cxxc_bounds[0],
        _flanks(window, 8) == _CYS,
        np.log1p(np.minimum(to_end, 50)),
    ]
    # Two imagined cysteines shrink the means of chains that have few.
    surroundings = np.column_stack([close, _GROUPS[_flanks(window, 2)].sum(axis=1)])
    by_chain = [
        *_whole_chain(chains),
        chains.mean_over_cysteines(motifs),
        np.minimum(chains.sum_over_cysteines(motifs[:, 0]), 8),
        chains.sum_over_cysteines(surroundings) / (chains.counts[:, None] + 2),
    ]
    return np.column_stack(by_cysteine), np.column_stack(by_chain)


def describe_profiles(chains: Chains) -> tuple[Array, Array]:
    """The same from the profiles. Bonded cysteines are conserved, and conserved in pairs."""
    profiles = chains.profiles
    window = chains.windows(7, profiles)
    here = window[:, 7].astype(float)
    conservation = here[:, _CYS]
    mean_conservation = chains.mean_over_cysteines(conservation)
    lead = conservation - mean_conservation[chains.owner]
    own_scores = profiles[np.arange(len(profiles)), chains.residues % UNKNOWN]
    background = chains.mean_over_residues(own_scores * (chains.residues != UNKNOWN))
    conserved = chains.sum_over_cysteines(conservation >= 9)
    # One key for a chain and a score, so that sorting counts a cysteine's equals.
    keys = chains.owner * 256 + conservation
    equals = np.diff(np.searchsorted(np.sort(keys), np.add.outer([-1, 2], keys)), axis=0)[0]
    by_cysteine = [
        here,
        _flanks(window, 2).mean(axis=1),
        window.mean(axis=1),
        window[:, [4, 10], _CYS].max(axis=1),
        window[:, [3, 4, 10, 11], _HIS].max(axis=1),
        _flanks(window, 3).max(axis=2),
        lead,
        conservation - background[chains.owner],
        equals % 2,
        equals == 1,
    ]
    by_chain = [
        chains.mean_over_residues(profiles),
        np.sqrt(chains.mean_over_residues(np.exp2(profiles / 2) - 1) + 1),
        chains.mean_over_cysteines(here),
        np.minimum.reduceat(conservation, chains.firsts),
        np.maximum.reduceat(conservation, chains.firsts),
        np.sqrt(chains.mean_over_cysteines(lead**2)),
        background,
        np.minimum(conserved, 10),
        conserved % 2,
    ]
    return np.column_stack(by_cysteine), np.column_stack(by_chain)


def _flanks(window: Array, reach: int) -> Array:
    centre = window.shape[1] // 2
    return np.delete(window[:, centre - reach : centre + reach + 1], reach, axis=1)


def _count_by_row(row: Array, codes: Array, rows: int) -> Array:
    cells = (row * (UNKNOWN + 1) + codes).ravel()
    return np.bincount(cells, minlength=rows * (UNKNOWN + 1)).reshape(rows, -1)[:, :UNKNOWN]


def _composition(window: Array) -> Array:
    return _count_by_row(np.arange(len(window))[:, None], window, len(window))


def _gaps(chains: Chains) -> Array:
    """The distances to the three cysteines on either side."""
    apart = np.pad(chains.sites + chains.owner * _FARTHEST_GAP, 3, constant_values=-_FARTHEST_GAP)
    places = np.arange(3, len(apart) - 3)[:, None]
    gaps: Array = np.abs(apart[places + np.r_[-3:0, 1:4]] - apart[places])
    return gaps.clip(max=_FARTHEST_GAP)


def _metal_motifs(window: Array) -> list[Array]:
    """Spacings that hold zinc, haem and iron-sulphur clusters. The first is CxxC."""

    def at(residue: int, *offsets: int) -> Array:
        return np.asarray((window[:, np.add(offsets, MARGIN)] == residue).all(axis=1))

    paired = {gap: at(_CYS, -gap) | at(_CYS, gap) for gap in (3, 1, 2, 4, 5)}
    ahead = window[:, MARGIN + 10 : MARGIN + 27]
    ligand = (ahead == _HIS) | (ahead == _CYS)
    closes_finger = ((ahead[:, :12] == _HIS) & (ligand[:, 4:16] | ligand[:, 5:17])).any(axis=1)
    return [
        *paired.values(),
        closes_finger & (paired[3] | paired[5]),
        (_flanks(window, 4) == _HIS).sum(axis=1),
        at(_CYS, 3) & at(_GLY, 4) | at(_CYS, -3) & at(_GLY, 1),
        at(_CYS, 3, 6) | at(_CYS, -3, 3) | at(_CYS, -6, -3),
    ]


def _whole_chain(chains: Chains) -> list[Array]:
    residues, counts = chains.residues, chains.counts
    chain = np.repeat(np.arange(len(counts)), chains.lengths + MARGIN)
    shares = _count_by_row(chain, residues[MARGIN:], len(counts))
    shares = shares / shares.sum(axis=1, keepdims=True)
    next_one, next_two = np.roll(residues, -1), np.roll(residues, -2)
    sequons = (residues == _ASN) & (next_one != _PRO) & ((next_two == _SER) | (next_two == _THR))
    return [
        np.sqrt(shares),
        shares @ _GROUPS[:UNKNOWN],
        shares @ _HYDROPATHY[:UNKNOWN],
        chains.mean_over_residues(sequons),
        np.log(chains.lengths),
        np.log(counts),
        counts % 2,
        counts == 1,
        counts == 2,
    ]
