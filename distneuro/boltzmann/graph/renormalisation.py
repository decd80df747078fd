"""Genetic renormalisation (Houdayer and Martin, 2001): merging many states into one that is no worse than the best.

Neighbours that have the same relative orientation in all parents become one spin. The smaller model is reduced exactly
and annealed, and the replicas of that run are the parents of the next level, until nothing is left.
"""

from collections.abc import Sequence

import numpy as np

from distneuro.boltzmann.graph.bonds import Bonds, contract, row
from distneuro.boltzmann.graph.quick_anneal import LANES, anneal, sweep_nanoseconds
from distneuro.boltzmann.graph.reduction import lift, reduce
from distneuro.kernels.decorators import kernel, subroutine
from distneuro.kernels.simd import trailing_zeros
from distneuro.kernels.union_find import root_of

MOST_PARENTS = 63
_SHRINK = 0.4
"""A level takes as many parents as leave this share of the sites."""
_STUCK = 0.8
"""A level that leaves more than this share is the last."""
_FIRST_SWEEPS, _GROWTH = 40, 1.5
"""Of the annealing at the first level, and from level to level."""
_BOND_NANOSECONDS = 14


def as_parents(states: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """By site, a word with a bit for each state, which is 1 for spin -1."""
    return np.bitwise_or.reduce([(spins < 0).astype(np.uint64) << np.uint64(bit) for bit, spins in enumerate(states)])


@kernel
def improve(bonds: Bonds, spins: np.ndarray, sweeps: int, reheat: float, rng: np.ndarray) -> float:
    """Run `quick_anneal.anneal`, and merge all its replicas into `spins`. Returns an estimate of the nanoseconds."""
    if not len(bonds.ends):
        return 1000.0
    parents = anneal(bonds, spins, sweeps, reheat, rng)
    return (1.125 * sweeps + 20) * sweep_nanoseconds(len(spins), len(bonds.ends)) + merge(
        bonds, spins, parents, np.int64(LANES), rng
    )


@kernel
def merge(bonds: Bonds, spins: np.ndarray, parents: np.ndarray, count: int, rng: np.ndarray) -> float:
    """Improve `spins` by `count` parents, a few at a time. `parents` is used up, and the ghost may end at -1.

    Returns an estimate of the nanoseconds.
    """
    spent = 0.0
    while count:
        taken, nanoseconds = _descend_levels(bonds, spins, parents, count, rng)
        for site in range(len(parents)):
            parents[site] >>= np.uint64(taken)
        count, spent = count - taken, spent + nanoseconds
    return spent


@subroutine(_nrt=True)
def _descend_levels(
    bonds: Bonds, spins: np.ndarray, parents: np.ndarray, count: int, rng: np.ndarray
) -> tuple[int, float]:
    """Returns how many of the first parents took part, and an estimate of the nanoseconds."""
    groups, size, taken = _groups(bonds, spins, parents, count)
    reduction = reduce(contract(bonds, spins, groups, size))
    levels, sweeps, spent = [(spins, groups, reduction)], int(np.int64(_FIRST_SWEEPS)), 0.0
    while True:
        spent += _BOND_NANOSECONDS * len(bonds.ends) + 2000
        is_stuck = len(reduction.kept) > _STUCK * len(spins)
        bonds, spins = reduction.bonds, np.ones(len(reduction.kept), np.int8)
        if not len(bonds.ends):
            break
        parents = anneal(bonds, spins, sweeps, 0.0, rng)
        spent += (1.125 * sweeps + 50) * sweep_nanoseconds(len(spins), len(bonds.ends))
        if is_stuck:
            break
        groups, size, _ = _groups(bonds, spins, parents, np.int64(LANES))
        reduction, sweeps = reduce(contract(bonds, spins, groups, size)), min(400, int(sweeps * _GROWTH))
        levels.append((spins, groups, reduction))
    for level in range(len(levels) - 1, -1, -1):
        larger, groups, reduction = levels[level]
        flips = lift(reduction, spins)
        for site in range(len(larger)):
            larger[site] *= flips[groups[site]]
        spins = larger
    return taken, spent


@subroutine(_nrt=True)
def _groups(bonds: Bonds, spins: np.ndarray, parents: np.ndarray, count: int) -> tuple[np.ndarray, int, int]:
    """Each site's group, the number of groups, and how many of the first parents these can express.

    As in Kruskal's algorithm, bonds join their sites in order: first those on which most parents agree with `spins`.
    """
    size, beyond = len(spins), np.uint64(1) << np.uint64(count)
    first = np.full(count + 1, -1, np.int32)
    following, owners = np.empty(len(bonds.ends), np.int32), np.empty(len(bonds.ends), np.int32)
    for site in range(size):
        for bond in row(bonds, site):
            other = bonds.ends[bond]
            if other > site:
                opposed = np.uint64(np.int64(spins[site] * spins[other]) >> 1)
                agreeing = trailing_zeros(parents[site] ^ parents[other] ^ opposed | beyond)
                following[bond], first[agreeing], owners[bond] = first[agreeing], bond, site
    roots, groups, taken = np.arange(size), size, count + 1
    while taken > count or (taken > 1 and groups > _SHRINK * size):
        taken -= 1
        link = first[taken]
        while link >= 0:
            one, another = root_of(roots, owners[link]), root_of(roots, bonds.ends[link])
            roots[min(one, another)] = max(one, another)
            groups, link = groups - (one != another), following[link]
    labels, label = np.empty(size, np.int32), groups
    for site in range(size - 1, -1, -1):  # a site's root is never before it
        label -= roots[site] == site
        labels[site] = label if roots[site] == site else labels[roots[site]]
    return labels, groups, taken
