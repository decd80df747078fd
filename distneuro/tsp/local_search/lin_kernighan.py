"""Local search by chains of 3-opt moves (Lin and Kernighan; Helsgaun, 2000), and double-bridge kicks out of it."""

from typing import NamedTuple

import numpy as np

from distneuro.kernels.casts import signed, unsigned
from distneuro.kernels.decorators import inline, kernel, subroutine
from distneuro.kernels.random import below
from distneuro.tsp.graph.costs import FIXED, NEVER, CandidateGraph, cost, neighbour
from distneuro.tsp.local_search.any_tour import AnyTour, beside, flatten, place, split
from distneuro.tsp.local_search.moves import (
    MOST_REVERSALS,
    QUEUE_HEAD,
    QUEUED,
    REVERSALS,
    WORK,
    exchange,
    find_move,
    make,
    new_counters,
    undo,
)
from distneuro.tsp.local_search.tour import CITY, wrapped


class ChainLimits(NamedTuple):
    depth: int
    """The most moves in a chain."""
    breadth: int
    """Candidates tried after its first move."""
    reserve: int = 0
    """A chain goes on only if its credit covers so many sixteenths of the edge that would close it."""


SINGLE_MOVES, QUICK, THOROUGH = ChainLimits(1, 0), ChainLimits(8, 8, 3), ChainLimits(25, 8, 3)
WIDE = ChainLimits(3, 10)
_DEEPEST = THOROUGH.depth
_NEAR_SITES = 6
_WALK = 50
"""Steps from one of a kick's edges to the next."""


class ActiveQueue(NamedTuple):
    """The cities whose edges are still to be tried, and what a chain of moves needs to remember."""

    counters: np.ndarray
    ring: np.ndarray
    queued: np.ndarray
    added: np.ndarray
    """By city: the city to which the chain has joined it, or -1."""
    touched: np.ndarray


def new_queue(size: int) -> ActiveQueue:
    flags, added = np.zeros(size, np.uint8), np.full(size, -1, np.int32)
    return ActiveQueue(new_counters(), np.zeros(size, CITY), flags, added, np.zeros(5 * _DEEPEST, np.int64))


@kernel(_nrt=False)
def activate(queue: ActiveQueue, cities: np.ndarray, everywhere: bool) -> None:
    for index in range(len(queue.ring) if everywhere else len(cities)):
        _push(queue, index if everywhere else cities[index])


@inline
def _push(queue: ActiveQueue, city: int) -> None:
    if not queue.queued[unsigned(city)]:
        queue.queued[unsigned(city)] = 1
        queue.ring[wrapped(queue.counters[QUEUE_HEAD] + queue.counters[QUEUED], len(queue.ring))] = city
        queue.counters[QUEUED] += 1


@inline
def _pop(queue: ActiveQueue) -> int:
    counters = queue.counters
    city = signed(queue.ring[counters[QUEUE_HEAD]])
    counters[QUEUE_HEAD], counters[QUEUED] = wrapped(counters[QUEUE_HEAD] + 1, len(queue.ring)), counters[QUEUED] - 1
    queue.queued[city] = 0
    return city


@inline
def _chain(graph: CandidateGraph, tour: AnyTour, queue: ActiveQueue, t1: int, t2: int, limits: ChainLimits) -> int:
    """Make the most promising moves from (t1, t2) until the tour is shorter; else take them back and return 0."""
    counters, added, touched = queue.counters, queue.added, queue.touched
    credit, reversals, count, gain = cost(graph.costs, t1, t2), counters[REVERSALS], 0, 0
    for level in range(limits.depth):
        breadth = graph.neighbours.shape[1] if level == 0 else limits.breadth
        move = find_move(graph, tour, counters, added, t1, t2, credit, breadth)
        spare = -move.gain - (cost(graph.costs, move.t6, t1) >> 4) * limits.reserve
        if move.gain <= 0 and (level == limits.depth - 1 or spare <= neighbour(graph, move.t6, 0)[1] or move.t6 == t1):
            break
        make(tour, counters, t1, t2, move)
        for city in (t2, move.t3, move.t4, move.t5, move.t6):
            touched[count], count = city, count + 1
        if move.gain > 0:
            gain = move.gain
            break
        added[t2], added[move.t3], added[move.t4], added[move.t5] = move.t3, t2, move.t5, move.t4
        t2, credit = move.t6, -move.gain
    for index in range(count):
        added[touched[index]] = -1
        if gain:
            _push(queue, touched[index])
    if gain:
        _push(queue, t1)
    else:
        undo(tour, counters, reversals)
    return gain


@inline
def _site_near(graph: CandidateGraph, rng: np.ndarray, sites: np.ndarray, city: int) -> int:
    """One of the nearest few others, by a tournament."""
    nearest, lowest = city, NEVER
    for _ in range(1 + len(sites) // _NEAR_SITES):
        other = signed(sites[below(rng, len(sites))])
        price = cost(graph.costs, city, other)
        if 0 < price < lowest:
            nearest, lowest = other, price
    return nearest


@subroutine
def _kick(graph: CandidateGraph, tour: AnyTour, queue: ActiveQueue, rng: np.ndarray, sites: np.ndarray) -> int:
    """A double bridge between four edges that a random walk over the candidates finds; return its gain.

    With `sites`, the first edge and about half of the others are the longer ones of sites near each other.
    """
    size, width = graph.neighbours.shape
    ends = queue.touched
    first = city = signed(sites[below(rng, len(sites))]) if len(sites) else below(rng, size)
    for index in range(4):
        behind = cost(graph.costs, city, beside(tour, city, -1)) if len(sites) else FIXED + 1
        tail = beside(tour, city, -1) if cost(graph.costs, city, beside(tour, city, 1)) < behind else city
        slot = index
        while slot > 0 and place(tour, ends[slot - 1]) > place(tour, tail):
            ends[slot], slot = ends[slot - 1], slot - 1
        ends[slot] = tail
        if len(sites) and below(rng, 2):
            city = _site_near(graph, rng, sites, first)
            queue.counters[WORK] += len(sites) // _NEAR_SITES
        elif index < 3:
            for _ in range(_WALK):
                city = neighbour(graph, city, below(rng, width))[0]
    queue.counters[WORK] += 10 + _WALK
    gain = 0
    for index in range(4):
        ends[4 + index] = beside(tour, ends[index], 1)
        removed = cost(graph.costs, ends[index], ends[4 + index])
        if removed == FIXED or ends[index] == ends[(index + 1) & 3]:
            return 0
        gain += removed - cost(graph.costs, ends[index ^ 2], ends[4 + index])
    for index in range(8):
        _push(queue, ends[index])
    a, b_tail, c_tail, d_tail, b_head, c_head, d_head = ends[0], ends[1], ends[2], ends[3], ends[4], ends[5], ends[6]
    # A B C D becomes A D C B.
    exchange(tour, queue.counters, a, b_head, d_tail)
    exchange(tour, queue.counters, a, d_tail, d_head)
    exchange(tour, queue.counters, d_tail, c_tail, c_head)
    exchange(tour, queue.counters, c_tail, b_tail, b_head)
    return gain


@kernel(_nrt=False)
def descend(
    graph: CandidateGraph,
    tour: AnyTour,
    queue: ActiveQueue,
    rng: np.ndarray,
    limits: ChainLimits,
    kicks: int,
    sites: np.ndarray,
    enough: int,
    work: int,
) -> int:
    """Improve the tour from the queued cities, then try `kicks` kicks, keeping those that lose nothing.

    Kicks start at the cities in `sites`, or anywhere if it is empty. It returns the gain, and ends early once that is
    `enough` or the counted work reaches `work`.
    """
    counters = queue.counters
    total, gain, kicked_at = 0, 0, -1
    split(tour)
    while kicked_at >= 0 or counters[WORK] < work:
        if counters[QUEUED]:
            t1 = _pop(queue)
            if kicked_at < 0 or counters[REVERSALS] - kicked_at < MOST_REVERSALS - 3 * _DEEPEST:
                for direction in (1, -1):
                    found = _chain(graph, tour, queue, t1, beside(tour, t1, direction), limits)
                    if found:
                        gain += found
                        break
            continue
        if gain < 0:
            undo(tour, counters, kicked_at)
        total, gain = total + max(gain, 0), 0
        if kicks == 0 or total >= enough or counters[WORK] >= work:
            break
        kicks, kicked_at = kicks - 1, counters[REVERSALS]
        gain = _kick(graph, tour, queue, rng, sites)
    flatten(tour)
    return total + gain
