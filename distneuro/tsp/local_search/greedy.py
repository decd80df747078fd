"""The greedy-edge tour (Bentley, 1992): the shortest edges first, wherever they join the ends of two paths.

It goes in levels. In each, the ends that are left find their nearest few among each other, and an edge is tried only
if it is among those of both, so no much shorter one is overlooked.
"""

import numpy as np

from distneuro.engine.state import shared
from distneuro.engine.threads import should_stop
from distneuro.kernels.casts import signed
from distneuro.kernels.decorators import inline, kernel
from distneuro.tsp.graph.kdtree import box_tree, nearest_points
from distneuro.tsp.local_search.construction import plain_tour
from distneuro.tsp.pieces import in_pieces

_NEAREST = 4
_POINTS_PER_ITEM = 5000


def greedy_tour(points: np.ndarray, partners: np.ndarray, along_curve: np.ndarray) -> np.ndarray:
    """With the fixed edges. `along_curve` lists the nodes that have points. If the run ends, it joins what it has."""
    links, far_end = _fixed_paths(partners)
    ends, joined = _free_ends(links, along_curve), 1
    while joined and len(ends) > 2:
        found, squares = _nearest(points.take(ends, axis=0))
        joined = _join_ends(links, far_end, ends, found, np.sort(_mutual_edges(found, squares)))
        ends = _free_ends(links, ends)
    return plain_tour(shared(links), doubled=False)


def _nearest(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    boxes, found, squares = box_tree(points), np.full((len(points), _NEAREST), -1), np.zeros((len(points), _NEAREST))

    def find(rows: slice) -> None:
        if not should_stop():
            nearest_points(points, boxes, rows.start, rows.stop, found, squares)

    in_pieces(find, len(points), _POINTS_PER_ITEM)
    return found, squares


@kernel
def _free_ends(links: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    ends, count = np.empty(len(nodes), np.int64), 0
    for node in nodes:
        ends[count] = node
        count += links[node, 1] < 0
    return ends[:count]


@kernel
def _mutual_edges(found: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Keys that sort by length: its leading bits, then the index into `found`, which breaks ties."""
    keys, count = np.empty(found.size, np.int64), 0
    for a in range(len(found)):
        for rank in range(_NEAREST):
            b, square = found[a, rank], squares[a, rank]
            if b >= 0 and (square == squares[b, -1] or (a < b and square < squares[b, -1])):
                keys[count] = (np.float64(square).view(np.int64) >> 28 << 28) + a * _NEAREST + rank
                count += 1
    return keys[:count]


@kernel
def _fixed_paths(partners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By node: its links so far, as partners, and for a path's end the other end."""
    size = len(partners)
    links, far_end = np.empty((size, 2), np.int64), np.empty(size, np.int64)
    for node in range(size):
        links[node, 0], links[node, 1], far_end[node] = -1, -1, node
    for node in range(size):
        for side in range(2):
            if partners[node, side] > node:
                _join_paths(links, far_end, node, partners[node, side])
    return links, far_end


@kernel(_nrt=False)
def _join_ends(links: np.ndarray, far_end: np.ndarray, ends: np.ndarray, found: np.ndarray, keys: np.ndarray) -> int:
    joined = 0
    for key in keys:
        row, rank = divmod(key & (2**28 - 1), _NEAREST)
        a, b = ends[row], ends[found[row, rank]]
        if links[a, 1] < 0 and links[b, 1] < 0 and far_end[a] != b:
            _join_paths(links, far_end, a, b)
            joined += 1
    return joined


@inline
def _join_paths(links: np.ndarray, far_end: np.ndarray, a: int, b: int) -> None:
    links[a, signed(links[a, 0] >= 0)], links[b, signed(links[b, 0] >= 0)] = b, a
    first, last = far_end[a], far_end[b]
    far_end[first], far_end[last] = last, first
