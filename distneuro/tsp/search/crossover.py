"""Edge assembly crossover with entropy-preserving selection (Nagata and Kobayashi, 2013).

A child is its parent with one loop, or one block of loops, taken from the other parent. Of the shorter children, the
one that gains most length for the edge entropy that the population loses replaces its parent.
"""

from typing import NamedTuple

import numpy as np

from distneuro.engine.kernels import kernel, routine, step
from distneuro.engine.streams import below
from distneuro.tsp.search.blocks import BEST, Blocks, choose_block, find_contacts, new_blocks
from distneuro.tsp.search.costs import NEVER, Graph, cost
from distneuro.tsp.search.loops import MOST_LOOPS, Loops, new_loops, trace_loops
from distneuro.tsp.search.members import Census, Members, counter, entropy_lost, tour_of
from distneuro.tsp.search.subtours import (
    CHANGES,
    WORK,
    Child,
    adopt,
    change,
    entry_of,
    join_subtours,
    new_child,
    take_back,
)

CHAMPION = 0
"""The row of the best tour. It takes whatever shortens it, gives nothing back, and is not in the census."""


class Nursery(NamedTuple):
    """Room to work in. Nothing in it outlives a mating."""

    loops: Loops
    child: Child
    blocks: Blocks
    gains: np.ndarray
    """By loop: what the first parent gains by taking it, before its subtours are joined. The second loses as much."""
    promise: np.ndarray
    kept: np.ndarray
    """The changes of the best child so far."""


def new_nursery(size: int) -> Nursery:
    child, gains = new_child(size), np.zeros(MOST_LOOPS, np.int64)
    return Nursery(new_loops(size), child, new_blocks(size), gains, np.zeros(MOST_LOOPS), np.zeros_like(child.changes))


@step
def _merit(gain: int, lost: float, knobs: np.ndarray) -> float:
    return gain / max(lost, knobs[5] * 1e-3)


@step
def _weigh(graph: Graph, loops: Loops, loop: int) -> int:
    gain, sign = 0, 1
    for index in range(loops.starts[loop], loops.starts[loop + 1] - 1):
        a, b = np.int64(loops.cities[np.uint64(index)]), np.int64(loops.cities[np.uint64(index + 1)])
        gain, sign = gain + sign * cost(graph.costs, a, b), -sign
    return gain


@step
def _loop_entropy(census: Census, loops: Loops, loop: int, side: int) -> float:
    lost, sign = 0.0, 2 * side - 1
    for index in range(loops.starts[loop], loops.starts[loop + 1] - 1):
        a, b = np.int64(loops.cities[np.uint64(index)]), np.int64(loops.cities[np.uint64(index + 1)])
        lost, sign = lost + entropy_lost(census, a, b, sign), -sign
    return lost


@step
def _take_loop(child: Child, links: np.ndarray, loops: Loops, loop: int, side: int) -> None:
    first, last = loops.starts[loop], loops.starts[loop + 1] - 1
    before = np.int64(loops.cities[last - 1])
    for index in range(first, last):
        city, after = np.int64(loops.cities[np.uint64(index)]), np.int64(loops.cities[np.uint64(index + 1)])
        old, new = (after, before) if (index - first) & 1 == side else (before, after)
        change(child, links, city, old, new)
        before = city


@routine
def _breed(
    graph: Graph,
    members: Members,
    census: Census,
    nursery: Nursery,
    rng: np.ndarray,
    row: int,
    side: int,
    count: int,
    in_blocks: bool,
    knobs: np.ndarray,
) -> bool:
    """Replace a parent by the best of a few children, the most promising tried first; whether there was one."""
    loops, child, blocks, gains, promise, kept = nursery
    tour, links, sign, greedy = tour_of(members, row), members.links[row], 1 - 2 * side, row == CHAMPION
    for loop in range(count):
        gain = sign * gains[loop]
        if in_blocks:
            promise[loop] = loops.starts[loop + 1] - loops.starts[loop] + below(rng, 4)
        elif gain > 0 and not greedy:
            promise[loop] = _merit(gain, _loop_entropy(census, loops, loop, side), knobs)
        else:
            promise[loop] = gain
    if in_blocks:
        find_contacts(tour, loops, count, side, blocks)
    best_merit, best_gain, best_changes = 0.0, 0, 0
    for _ in range(knobs[7] if in_blocks else knobs[6]):
        pick = 0
        for loop in range(count):
            pick = loop if promise[loop] > promise[pick] else pick
        if promise[pick] <= (0.0 if in_blocks else best_merit * knobs[8] * 0.1):
            break
        promise[pick] = 0.0
        first, end, gain, taken = pick, pick + 1, 0, 0
        if in_blocks:
            child.tally[WORK] += choose_block(loops, count, side, blocks, pick, rng) * (4 + count // 4) + count
            first, end = 0, count
        for loop in range(first, end):
            if not in_blocks or blocks.table[BEST, loop]:
                gain, taken = gain + sign * gains[loop], taken + 1
        # A copy of the other parent is no child.
        if gain <= 0 or (taken == count and in_blocks and not greedy):
            continue
        for loop in range(first, end):
            if not in_blocks or blocks.table[BEST, loop]:
                _take_loop(child, links, loops, loop, side)
        price = join_subtours(graph, tour, links, child, gain, knobs)
        if price < NEVER:
            lost = 1.0 if greedy else 0.0
            for index in range(0 if greedy else child.tally[CHANGES]):
                city, old, new = entry_of(child.changes, index)
                lost += 0.5 * (entropy_lost(census, city, old, -1) + entropy_lost(census, city, new, 1))
            merit = _merit(gain - price, lost, knobs)
            if merit > best_merit:
                best_merit, best_gain, best_changes = merit, gain - price, child.tally[CHANGES]
                for index in range(best_changes):
                    kept[index, 0], kept[index, 1], kept[index, 2] = entry_of(child.changes, index)
        take_back(child, links)
    for index in range(best_changes):
        city, old, new = entry_of(kept, index)
        change(child, links, city, old, new)
        if not greedy:
            census.counts[counter(city, old)] -= city < old
            census.counts[counter(city, new)] += city < new
    if best_changes:
        adopt(tour, links, child)
        members.lengths[row] -= best_gain
    return best_changes > 0


@kernel(_nrt=False)
def mate(
    graph: Graph,
    members: Members,
    pairs: np.ndarray,
    census: Census,
    nursery: Nursery,
    rng: np.ndarray,
    couples: np.ndarray,
    in_blocks: bool,
    target: int,
    work: int,
    knobs: np.ndarray,
) -> tuple[int, int]:
    """Cross each couple of rows, until a tour is as short as `target` or `work` is spent.

    Both parents may be replaced, since a loop that lengthens one shortens the other. It returns the number of
    couples that were crossed, and of members (the champion aside) that were replaced.
    """
    loops, tally, replaced = nursery.loops, nursery.child.tally, 0
    for index in range(len(couples)):
        a, b = couples[index, 0], couples[index, 1]
        count = trace_loops(members.links, pairs, a, b, loops, rng, MOST_LOOPS if in_blocks else knobs[9])
        tally[WORK] += 20 + 3 * loops.starts[count] + (0 if count == knobs[9] else pairs.shape[1] // 12)
        for loop in range(count):
            nursery.gains[loop] = _weigh(graph, loops, loop)
        for side in range(0 if count == 0 else 1 if a == CHAMPION else knobs[10]):
            row = b if side else a
            replaced += (
                _breed(graph, members, census, nursery, rng, row, side, count, in_blocks, knobs) and a != CHAMPION
            )
        if tally[WORK] >= work or min(members.lengths[a], members.lengths[b]) <= target:
            return index + 1, replaced
    return len(couples), replaced
