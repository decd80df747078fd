"""The edges of the complete graph that a minimum spanning tree needs. The last node is left out of the tree."""

import math

import numpy as np

from distneuro.kernels.casts import unsigned
from distneuro.kernels.decorators import inline, kernel, subroutine
from distneuro.kernels.union_find import root_of
from distneuro.tsp.bounds.arcs import Arcs, arc_cost, least_of_row, priced_row
from distneuro.tsp.bounds.trees import Clusters
from distneuro.tsp.graph.kdtree import LEAF
from distneuro.tsp.metric import GREAT_CIRCLE, apart

_MIXED = -1


@kernel
def nearest_arcs(
    arcs: Arcs, leaving: np.ndarray, arriving: np.ndarray, clusters: Clusters, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """By node, the heads of the arcs that would add least to the tree, and how much.

    That is an arc's weight less the largest on the tree's path between its ends (Helsgaun's alpha, 2000). The tree is
    a minimum one if none is negative.
    """
    order, gaps, size = clusters.order, clusters.gaps, arcs.size - 1
    heads, alphas, row = np.empty((size, width), np.int64), np.empty((size, width)), np.empty(arcs.size)
    for place in range(size):
        tail = order[place]
        priced_row(arcs, tail, arriving, row)
        for step, end in ((1, size), (-1, -1)):
            largest = -math.inf
            for other in range(place + step, end, step):
                gap, head = gaps[unsigned(other - (step > 0))], unsigned(order[unsigned(other)])
                largest = gap if gap > largest else largest
                row[head] = row[head] + leaving[tail] - largest
        row[size] = math.inf
        least_of_row(row, tail, heads[tail], alphas[tail])
    return heads, alphas


@inline
def _least_distance(metric: int, radius: float, boxes: np.ndarray, box: int, x: float, y: float, z: float) -> float:
    k = unsigned(box)
    dx, dy = max(boxes[k, 0, 0] - x, x - boxes[k, 1, 0], 0.0), max(boxes[k, 0, 1] - y, y - boxes[k, 1, 1], 0.0)
    dz = max(boxes[k, 0, 2] - z, z - boxes[k, 1, 2], 0.0)
    if not radius:
        return apart(metric, dx, dy, dz)
    chord = max(0.0, math.sqrt(dx * dx + dy * dy + dz * dz) - 1e-15)
    along = 2 * radius * math.asin(min(1.0, chord / 2)) * (1 - 1e-7)
    return along if metric == GREAT_CIRCLE else np.floor(along)


@subroutine
def _summarise(label: np.ndarray, prices: np.ndarray, box_label: np.ndarray, box_price: np.ndarray) -> None:
    """By box: its least price, and the component of its points if they are all in one."""
    leaves = len(box_label) // 2
    for box in range(2 * leaves - 1, 0, -1):
        if box < leaves:
            box_price[box] = min(box_price[2 * box], box_price[2 * box + 1])
            alike = box_label[2 * box] == box_label[2 * box + 1] or box_price[2 * box + 1] == math.inf
            box_label[box] = box_label[2 * box] if alike else _MIXED
            continue
        first = (box - leaves) * LEAF
        box_label[box], box_price[box] = label[min(first, len(label) - 1)], math.inf
        for node in range(first, min(first + LEAF, len(label))):
            box_price[box] = min(box_price[box], prices[node])
            box_label[box] = box_label[box] if label[node] == box_label[box] else _MIXED


@kernel
def tree_of_points(arcs: Arcs, points: np.ndarray, boxes: np.ndarray, radius: float, prices: np.ndarray) -> np.ndarray:
    """(k, 2): the edges that make the fixed ones a minimum spanning tree, by Borůvka's rounds on a k-d tree.

    `radius` is 0 unless the points are unit vectors on a globe.
    """
    size, leaves, metric = arcs.size - 1, len(boxes) // 2, arcs.space.metric
    label, least, exits = np.arange(size), np.empty(size), np.empty((size, 2), np.int64)
    box_label, box_price, stack = np.empty(2 * leaves, np.int64), np.empty(2 * leaves), np.empty(128, np.int64)
    tree, taken, before = np.empty((size, 2), np.int64), 0, -1
    for edge in range(len(arcs.fixed)):
        if max(arcs.fixed[edge, 0], arcs.fixed[edge, 1]) < size:
            label[root_of(label, arcs.fixed[edge, 0])] = root_of(label, arcs.fixed[edge, 1])
    while taken > before:
        for node in range(size):
            label[node], least[node] = root_of(label, node), math.inf
        _summarise(label, prices, box_label, box_price)
        for node in range(size):
            own, x, y, z = label[node], points[node, 0], points[node, 1], points[node, 2]
            ancestor = leaves + node // LEAF
            stack[0], height = ancestor, 1
            while height or ancestor > 1:
                if height:
                    height -= 1
                    box = stack[height]
                else:
                    box, ancestor = ancestor ^ 1, ancestor >> 1
                if box_label[box] == own or box_price[box] == math.inf:
                    continue
                nearest = _least_distance(metric, radius, boxes, box, x, y, z)
                if nearest + box_price[box] + prices[node] >= least[own]:
                    continue
                if box < leaves:
                    later = _least_distance(metric, radius, boxes, 2 * box, x, y, z) > nearest
                    stack[height], stack[height + 1], height = 2 * box + 1 - later, 2 * box + later, height + 2
                    continue
                for other in range((box - leaves) * LEAF, min((box - leaves + 1) * LEAF, size)):
                    if label[other] != own:
                        weight = arc_cost(arcs, node, other) + prices[other] + prices[node]
                        if weight < least[own]:
                            least[own], exits[own, 0], exits[own, 1] = weight, node, other
        before = taken
        for own in range(size):
            if least[own] == math.inf:
                continue
            a, b = root_of(label, exits[own, 0]), root_of(label, exits[own, 1])
            if a != b:
                label[a], tree[taken, 0], tree[taken, 1], taken = b, exits[own, 0], exits[own, 1], taken + 1
    return tree[:taken]
