"""One tour from the changes of many cells. It works on the ends of paths, and only copies the nodes between them.

Each change keeps the tour whole by itself, but two cells that both reconnect their paths can split it. The subtours
are then merged by the cheapest of the exchanges that the cells have offered, as in Kruskal's algorithm.
"""

from collections.abc import Sequence

import numpy as np

from distneuro.kernels.casts import signed
from distneuro.kernels.decorators import kernel, subroutine
from distneuro.kernels.union_find import root_of
from distneuro.tsp.cells.partition import NUMBER, PLACE, CutTour, copy_paths
from distneuro.tsp.cells.subproblem import CellChange
from distneuro.tsp.graph.costs import NEVER

_AT, _ALONG, _ACROSS, _SUBTOUR = range(4)
"""Of an end: its place among the nodes, its path's other end, the end that it is joined to, and its subtour from 1."""


def join_cells(tour: CutTour, changes: Sequence[CellChange]) -> tuple[np.ndarray, int]:
    """A tour that is no longer than the one that was cut, and its gain.

    If merging the subtours costs more than the cells have gained, only the better half of the cells is taken.
    """
    order, heads = tour["order"], tour["heads"]
    ranked = sorted(changes, key=lambda change: -change["gain"])
    count = sum(change["gain"] > 0 for change in ranked)
    while count:
        taken = ranked[:count] + [change for change in ranked[count:] if not change["gain"]]
        nodes = [order, order[: heads[0]], *(change["nodes"] for change in taken)]
        changed = np.concatenate([change["ends"] for change in taken])
        changed[:, PLACE] += np.cumsum([len(each) for each in nodes])[1:-1].repeat([len(c["ends"]) for c in taken])
        ends, subtours = _subtours(heads, changed)
        joins = np.concatenate([change["joins"] for change in taken])
        joins = joins[ends[joins[:, 1], _SUBTOUR] != ends[joins[:, 3], _SUBTOUR]]
        paths, price = _merge(ends, 2 * len(heads) - 2, subtours, joins[np.argsort(joins[:, 0], kind="stable")])
        if (gain := sum(change["gain"] for change in taken) - price) > 0:
            return copy_paths(np.concatenate(nodes), paths), gain
        count //= 2
    return order, 0


@kernel
def _subtours(heads: np.ndarray, changed: np.ndarray) -> tuple[np.ndarray, int]:
    """The table of ends, with room for those that merging makes, and the number of subtours."""
    count = 2 * len(heads) - 2
    ends = np.empty((3 * count, 4), np.int32)
    for end in range(count):
        side = end & 1
        ends[end, _AT], ends[end, _ALONG] = heads[(end + 1) >> 1] - side, end ^ 1
        ends[end, _ACROSS], ends[end, _SUBTOUR] = (end + count + 2 * side - 1) % count, 0
    for row in range(len(changed)):
        end = changed[row, NUMBER]
        ends[end, _AT], ends[end, _ALONG] = changed[row, PLACE], changed[row ^ 1, NUMBER]
    subtours = 0
    for first in range(count):
        subtours += not ends[first, _SUBTOUR]
        end = first
        while not ends[end, _SUBTOUR]:
            ends[end, _SUBTOUR] = ends[ends[end, _ALONG], _SUBTOUR] = subtours
            end = signed(ends[ends[end, _ALONG], _ACROSS])
    return ends, subtours


@kernel
def _merge(ends: np.ndarray, count: int, subtours: int, joins: np.ndarray) -> tuple[np.ndarray, int]:
    """The first and last place of each path of the whole tour, and the cost; NEVER if the joins do not suffice."""
    parents, price = np.arange(subtours + 1), 0
    for row in range(len(joins)):
        one, other, crossed = joins[row, 1], joins[row, 3], joins[row, 5]
        first, second = root_of(parents, ends[one, _SUBTOUR]), root_of(parents, ends[other, _SUBTOUR])
        at, other_at = ends[one, _AT] + joins[row, 2], ends[other, _AT] + joins[row, 4]
        one, other = _piece_around(ends, one, at), _piece_around(ends, other, other_at)
        if first != second and one >= 0 and other >= 0:
            _cut(ends, one, at, count, count + 2 + crossed)
            _cut(ends, other, other_at, count + 2, count + crossed)
            parents[first], subtours, price, count = second, subtours - 1, price + joins[row, 0], count + 4
    paths, end = np.empty((count // 2, 2), np.int64), 0
    for path in range(len(paths)):
        paths[path, 0], paths[path, 1] = ends[end, _AT], ends[ends[end, _ALONG], _AT]
        end = signed(ends[ends[end, _ALONG], _ACROSS])
    return paths, price if subtours == 1 else NEVER


@subroutine
def _piece_around(ends: np.ndarray, first: int, at: int) -> int:
    """The first end of the piece of a path that holds the edge after a place; -1 if that edge has been cut."""
    while ends[ends[first, _ALONG], _AT] < at:
        first = ends[first, _ALONG] + 1
    return first if ends[ends[first, _ALONG], _AT] > at else -1


@subroutine
def _cut(ends: np.ndarray, first: int, at: int, new: int, joined_to: int) -> None:
    """Cut a piece after a place. Its two `new` ends are joined to another such pair, the first to `joined_to`."""
    last = ends[first, _ALONG]
    ends[first, _ALONG], ends[last, _ALONG] = new, new + 1
    ends[new, _AT], ends[new, _ALONG], ends[new, _ACROSS] = at, first, joined_to
    ends[new + 1, _AT], ends[new + 1, _ALONG], ends[new + 1, _ACROSS] = at + 1, last, joined_to ^ 1
