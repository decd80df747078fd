"""Minimum spanning trees of a list of edges, and the clusters that a tree shows."""

import math
from typing import NamedTuple

import numpy as np

from distneuro.kernels.decorators import kernel
from distneuro.kernels.union_find import root_of

NODE = np.uint32


class Clusters(NamedTuple):
    """Single linkage: the nodes come first, and then each union of two earlier clusters."""

    parent: np.ndarray
    """The cluster itself, if it is the last of its tree."""
    height: np.ndarray
    """The weight of the edge that made it; 0 for a node."""
    order: np.ndarray
    """The nodes, with each cluster's in a row."""
    gaps: np.ndarray
    """By place in `order`: the height at which that node joins the next."""


@kernel
def spanning_tree(size: int, tails: np.ndarray, heads: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The indices of a minimum spanning forest's edges: each component takes its cheapest, in rounds (Borůvka)."""
    a, b, weight, edges = tails.copy(), heads.copy(), weights.copy(), np.empty(len(tails), NODE)
    for index in range(len(edges)):
        edges[index] = index
    tree, parent, label = np.empty(size, np.int64), np.empty(size, NODE), np.empty(size, NODE)
    least, choice, count, taken = np.empty(size), np.empty(size, NODE), len(edges), 0
    while count:
        for node in range(size):
            parent[node], least[node] = node, math.inf
        for index in range(count):
            value = weight[index]
            for end in (a[index], b[index]):
                # Written as selects: a branch here would be mispredicted a third of the time.
                choice[end] ^= (choice[end] ^ NODE(index)) * NODE(value < least[end])
                least[end] = min(least[end], value)
        for node in range(size):
            if least[node] < math.inf:
                first, second = root_of(parent, a[choice[node]]), root_of(parent, b[choice[node]])
                if first != second:
                    parent[max(first, second)], tree[taken], taken = min(first, second), edges[choice[node]], taken + 1
        components = 0
        for node in range(size):
            label[node] = components if parent[node] == node else label[parent[node]]
            components += parent[node] == node
        kept = 0
        for index in range(count):
            first, second, value = label[a[index]], label[b[index]], weight[index]
            place = NODE(kept)
            a[place], b[place], weight[place], edges[place] = first, second, value, edges[index]
            kept += (first != second) & (value < math.inf)
        size, count = components, kept
    return tree[:taken]


def clusters_of(size: int, tails: np.ndarray, heads: np.ndarray, weights: np.ndarray) -> Clusters:
    """Of a forest's edges."""
    rising = np.argsort(weights, kind="stable")
    return Clusters(*_linked(size, tails[rising], heads[rising], weights[rising]))


@kernel
def _linked(size: int, tails: np.ndarray, heads: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    total = size + len(tails)
    parent, top, first, last = np.arange(total), np.arange(total), np.arange(total), np.arange(total)
    height, following, gap = np.zeros(total), np.full(size, -1), np.full(size, math.inf)
    for edge in range(len(tails)):
        a, b, union = root_of(top, tails[edge]), root_of(top, heads[edge]), size + edge
        parent[a] = parent[b] = top[a] = top[b] = union
        following[last[a]], gap[last[a]], height[union] = first[b], weights[edge], weights[edge]
        first[union], last[union] = first[a], last[b]
    order, gaps, place = np.empty(size, np.int64), np.empty(size), 0
    for cluster in range(total):
        node = first[cluster] if parent[cluster] == cluster else -1
        while node >= 0:
            order[place], gaps[place], place = node, gap[node], place + 1
            node = following[node]
    return parent, height, order, gaps
