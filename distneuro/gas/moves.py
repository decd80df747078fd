"""Moves: a prototype that is hardly missed goes to split the cell where that gains most.

The idea is Fritzke's (LBG-U, 1997). Here both the loss and the gain are sums over rows, so shards can add them.
"""

from typing import NamedTuple

import numpy as np

from distneuro.gas.frame import identity_frame
from distneuro.gas.sums import SIZES, UTILITY, Planes, Sums, new_summer, quotient


class Splits(NamedTuple):
    """Each cell as two halves. From pass to pass, the planes between them settle as in 2-means."""

    low: np.ndarray
    high: np.ndarray
    """The halves' means, in the frame."""
    gains: np.ndarray
    """How much the error would fall: n_low n_high / n times the squared distance between the means."""


def find_splits(sums: Sums, prototypes: np.ndarray) -> Splits:
    sizes, width = sums.tallies[:, SIZES : SIZES + 2], prototypes.shape[1]
    low, high = (prototypes + quotient(sums.halves[side::2, :width], sizes[:, side]) for side in (0, 1))
    gaps = high - low
    shares = quotient(sizes, sums.sizes)
    return Splits(low, high, sizes[:, 0] * shares[:, 1] * np.einsum("ij,ij->i", gaps, gaps))


def choose_moves(
    prototypes: np.ndarray, sums: Sums, splits: Splits, resting: np.ndarray, boldness: float
) -> list[tuple[int, int]]:
    """Pairs of a prototype that leaves and a cell that it splits, while the gain is above `boldness` times the loss.

    Below 1, `boldness` counts on the neighbours closing the gap. The nearest of them has to stay for that.
    """
    losses = np.where(resting, np.inf, np.maximum(sums.tallies[:, UTILITY], 0) * boldness)
    gains = np.where(resting, 0, splits.gains)
    leavers = losses.argsort(kind="stable")[: np.count_nonzero(losses < gains.max())]
    if not len(leavers):
        return []
    nearest = new_summer(identity_frame(prototypes.shape[1]), prototypes).add(prototypes[leavers])
    heirs = np.where(nearest.winners == leavers, nearest.seconds, nearest.winners)
    cells = gains.argsort(kind="stable").tolist()
    pairs: list[tuple[int, int]] = []
    busy, staying = set(), set()
    for leaver, heir in zip(leavers.tolist(), heirs.tolist(), strict=True):
        if leaver in busy or leaver in staying:
            continue
        while cells and (cells[-1] in busy or cells[-1] == leaver):
            cells.pop()
        if not cells or gains[cells[-1]] <= losses[leaver]:
            break
        pairs.append((leaver, cells.pop()))
        busy.update(pairs[-1])
        if losses[leaver]:
            staying.add(heir)
    return pairs


def next_planes(prototypes: np.ndarray, splits: Splits, fresh: np.ndarray, rng: np.random.Generator) -> Planes:
    """Midway between the halves' means; at random through the prototype where the cell is `fresh` or was not cut."""
    normals = splits.high - splits.low
    offsets = np.einsum("ij,ij->i", normals, (splits.high + splits.low) / 2 - prototypes)
    lacking = fresh | (splits.gains <= 0)
    normals[lacking], offsets[lacking] = random_planes(np.count_nonzero(lacking), prototypes.shape[1], rng)
    return Planes(normals, offsets)


def random_planes(count: int, width: int, rng: np.random.Generator) -> Planes:
    return Planes(rng.random((count, width)) - 0.5, np.zeros(count))
