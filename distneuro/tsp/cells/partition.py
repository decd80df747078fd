"""Cutting the cities into cells of about equal size, and a tour into its paths through each."""

import itertools
from typing import TypedDict

import numpy as np

from distneuro.kernels.casts import unsigned
from distneuro.kernels.decorators import inline, kernel
from distneuro.tsp.local_search.tour import CITY, wrapped
from distneuro.tsp.pieces import in_pieces, looked_up

NUMBER, PLACE = range(2)
_COPIED_PER_ITEM = 65_536
_SAMPLES_PER_CELL = 32
_FEWEST_NODES = 12


class CutTour(TypedDict):
    order: np.ndarray
    heads: np.ndarray
    """The places where it enters another cell, then the first again, once around. Path k has ends 2k and 2k + 1."""
    on_border: np.ndarray
    """By node: whether one of its edges leaves its cell."""


class Cell(TypedDict):
    """The tour's paths through a cell, one after another. A node whose neighbours are both elsewhere is left out."""

    nodes: np.ndarray
    ends: np.ndarray
    """Of each path in turn, its first and its last, the terminals: the end's `NUMBER`, and its `PLACE` in `nodes`."""
    unsettled: np.ndarray
    """Whether the node was on a border in the pass before, where its edges could not all change."""


def label_cells(points: np.ndarray, size: int, count: int, draws: np.random.Generator) -> np.ndarray:
    """By node: its cell in a k-d partition whose cuts have random directions. Nodes without a point get `count`.

    The tree's first and last leaf share a cell in random proportions, so that the cuts move even along a line.
    """
    # The nodes are numbered along a curve, so even steps through them give a stratified sample.
    samples = count * _SAMPLES_PER_CELL
    sample = points[np.arange(samples) * len(points) // samples]
    normals, shift = draws.normal(size=(count, 3)), int(draws.integers(1, _SAMPLES_PER_CELL))
    offsets, middles = _fit_cuts(sample, normals, draws.uniform(0.35, 0.65, count), shift)
    labels = np.empty(size, np.int32)
    labels[len(points) :] = count
    in_pieces(lambda at: _classify(points[at], normals, offsets, middles, labels[at]), len(points), 16_000)
    return labels


@kernel
def _fit_cuts(sample: np.ndarray, normals: np.ndarray, shares: np.ndarray, shift: int) -> tuple[np.ndarray, np.ndarray]:
    """The tree's planes, in preorder: for each its offset along its normal, and the first leaf beyond it.

    Two steps of power iteration turn each random normal toward its points' longest axis, so cells stay compact.
    """
    cuts = len(normals)
    offsets, middles, ranges = np.empty(cuts), np.empty(cuts, np.int64), np.empty((cuts + 1, 2), np.int64)
    heights = np.empty(len(sample))
    ranges[0, 0], ranges[0, 1] = 0, cuts + 1
    for cut in range(cuts):
        low, high = ranges[cut, 0], ranges[cut, 1]
        first, end = max(0, low * _SAMPLES_PER_CELL - shift), min(len(sample), high * _SAMPLES_PER_CELL - shift)
        for step in range(3):
            mean = 0.0
            for row in range(first, end):
                heights[row] = _height(sample, row, normals, cut)
                mean += heights[row]
            mean /= end - first
            for axis in range(3 if step < 2 else 0):
                moment = 0.0
                for row in range(first, end):
                    moment += (heights[unsigned(row)] - mean) * (sample[unsigned(row), axis] - sample[first, axis])
                normals[cut, axis] = moment
        middle = low + max(1, min(high - low - 1, int(shares[cut] * (high - low) + 0.5)))
        offsets[cut] = _select(heights, sample, first, end - 1, middle * _SAMPLES_PER_CELL - shift)
        middles[cut] = middle
        if middle - low > 1:
            ranges[cut + 1, 0], ranges[cut + 1, 1] = low, middle
        if high - middle > 1:
            ranges[cut + middle - low, 0], ranges[cut + middle - low, 1] = middle, high
    return offsets, middles


@inline
def _select(heights: np.ndarray, sample: np.ndarray, first: int, last: int, border: int) -> float:
    """Swap rows of a range until none before `border` is higher and none after it lower (Hoare); return its height."""
    while first < last:
        pivot, i, j = heights[border], first, last
        while i <= j:
            while heights[i] < pivot:
                i += 1
            while heights[j] > pivot:
                j -= 1
            if i <= j:
                heights[i], heights[j] = heights[j], heights[i]
                for axis in range(3):
                    sample[i, axis], sample[j, axis] = sample[j, axis], sample[i, axis]
                i, j = i + 1, j - 1
        first, last = i if j < border else first, j if border < i else last
    return heights[border]


@inline
def _height(points: np.ndarray, row: int, normals: np.ndarray, cut: int) -> float:
    i, k = unsigned(row), unsigned(cut)
    return points[i, 0] * normals[k, 0] + points[i, 1] * normals[k, 1] + points[i, 2] * normals[k, 2]


@kernel(_nrt=False)
def _classify(
    points: np.ndarray, normals: np.ndarray, offsets: np.ndarray, middles: np.ndarray, labels: np.ndarray
) -> None:
    for row in range(len(points)):
        cut, low, high = 0, 0, len(normals) + 1
        while high - low > 1:
            middle = middles[unsigned(cut)]
            if _height(points, row, normals, cut) < offsets[unsigned(cut)]:
                cut, high = cut + 1, middle
            else:
                cut, low = cut + middle - low, middle
        labels[row] = low if low < len(normals) else 0


def split_tour(order: np.ndarray, labels: np.ndarray, count: int, unsettled: np.ndarray) -> tuple[CutTour, list[Cell]]:
    heads = np.concatenate(in_pieces(lambda at: _heads(order, labels, at.start, at.stop), len(order)))
    # Where the cities coincide, the whole tour is one path.
    heads = np.append(heads, heads[0] + len(order)) if len(heads) else np.array([0, len(order)])
    paths, ends, bounds, on_border = _group_paths(order, labels, count, heads)
    nodes = copy_paths(order, paths)
    flags = looked_up(unsettled, nodes)
    cells: list[Cell] = [
        {"nodes": nodes[first:end], "ends": ends[first_row:end_row], "unsettled": flags[first:end]}
        for (first_row, first), (end_row, end) in itertools.pairwise(bounds.tolist())
        if end - first >= _FEWEST_NODES
    ]
    return {"order": order, "heads": heads, "on_border": on_border}, cells


@kernel
def _heads(order: np.ndarray, labels: np.ndarray, first: int, end: int) -> np.ndarray:
    heads, count, last = np.empty(end - first, np.int64), 0, labels[order[first - 1]]
    for place in range(first, end):
        heads[unsigned(count)], label = place, labels[order[unsigned(place)]]
        count, last = count + (label != last), label
    return heads[:count]


@kernel
def _group_paths(order: np.ndarray, labels: np.ndarray, count: int, heads: np.ndarray) -> tuple[np.ndarray, ...]:
    """A counting sort by cell: the paths' first and last places, their ends, and where each cell's ends and nodes
    begin; and the nodes on a border."""
    size, bounds = len(order), np.zeros((count + 1, 2), np.int64)
    on_border, filled = np.zeros(size, np.bool_), np.zeros((count, 2), np.int64)
    for path in range(len(heads) - 1):
        node, length = order[heads[path]], heads[path + 1] - heads[path]
        on_border[node] = on_border[order[wrapped(heads[path + 1] - 1, size)]] = True
        if length > 1:
            bounds[labels[node] + 1, 0] += 2
            bounds[labels[node] + 1, 1] += length
    for cell in range(count):
        bounds[cell + 1, 0] += bounds[cell, 0]
        bounds[cell + 1, 1] += bounds[cell, 1]
    paths, ends = np.empty((bounds[count, 0] // 2, 2), np.int64), np.empty((bounds[count, 0], 2), np.int64)
    for path in range(len(heads) - 1):
        cell, length = labels[order[heads[path]]], heads[path + 1] - heads[path]
        if length > 1:
            row, place = bounds[cell, 0] + filled[cell, 0], filled[cell, 1]
            paths[row // 2, 0], paths[row // 2, 1] = heads[path], heads[path + 1] - 1
            ends[row, NUMBER], ends[row + 1, NUMBER] = 2 * path, 2 * path + 1
            ends[row, PLACE], ends[row + 1, PLACE] = place, place + length - 1
            filled[cell, 0], filled[cell, 1] = filled[cell, 0] + 2, place + length
    return paths, ends, bounds, on_border


def copy_paths(nodes: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """One after another, each from its first place to its last: backward if that is lower, and on past the end."""
    starts = np.append(0, np.cumsum(abs(paths[:, 1] - paths[:, 0]) + 1))
    copy, step = np.empty(starts[-1], CITY), 1 + _COPIED_PER_ITEM * len(paths) // len(nodes)
    in_pieces(lambda at: _copy_paths(nodes, paths[at], copy[starts[at.start] :]), len(paths), step)
    return copy


@kernel(_nrt=False)
def _copy_paths(nodes: np.ndarray, paths: np.ndarray, copy: np.ndarray) -> None:
    filled = 0
    for path in range(len(paths)):
        first, last = paths[path, 0], paths[path, 1]
        for place in range(first, last + 1 if first <= last else last - 1, 1 if first <= last else -1):
            copy[unsigned(filled)], filled = nodes[unsigned(wrapped(place, len(nodes)))], filled + 1
