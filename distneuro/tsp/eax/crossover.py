"""Edge assembly crossover with entropy-preserving selection (Nagata and Kobayashi, 2013).

A child is its parent with one AB-cycle, or one block of them, taken from the other parent. Of the shorter children, the
parent adopts those that gain most length for the edge entropy that the population loses: one, or in a long tour a few.
Cycles are ranked by that ratio before their subtours are joined, so only a few children need to be built.
"""

from typing import NamedTuple

import numpy as np

from distneuro.kernels.casts import signed, unsigned
from distneuro.kernels.decorators import inline, kernel, subroutine
from distneuro.kernels.random import below
from distneuro.tsp.eax.ab_cycles import MOST_CYCLES, AbCycles, new_cycles, trace_cycles
from distneuro.tsp.eax.block2 import BEST, Blocks, choose_block, find_contacts, new_blocks
from distneuro.tsp.eax.population import EdgeFrequencies, Members, counter, entropy_lost, tour_of
from distneuro.tsp.eax.subtours import (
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
from distneuro.tsp.graph.costs import CandidateGraph, cost

INCUMBENT = 0
"""The row of the best tour. It takes whatever shortens it, gives nothing back, and its edges are not counted."""

_MIXER = 0x2545F4914F6CDD1D
_SINGLE_CYCLES = 100
_MOST_SINGLES, _MOST_BLOCKS = 20, 12
_PROMISING = 0.3
"""A cycle is passed over if its promise is below this share of the last leader's merit."""
_CYCLES_PER_LEADER, _MOST_LEADERS = 25, 12
"""A member adopts a child for each so many cycles, and the incumbent up to so many."""
_RETRY = 16
"""A cycle that has failed is tried again once in so many matings. Without that, such cycles are most of the work."""


class EaxScratch(NamedTuple):
    """One thread's work arrays. Nothing in them outlives a mating."""

    cycles: AbCycles
    child: Child
    blocks: Blocks
    gains: np.ndarray
    """By cycle: what the parent gains by taking it, before its subtours are joined."""
    promise: np.ndarray
    kept: np.ndarray
    """The changes of the leaders, the best children so far."""
    merits: np.ndarray
    leaders: np.ndarray
    """Of each, the best first: its gain, and where its changes begin and end."""


def new_scratch(size: int) -> EaxScratch:
    child, gains = new_child(size), np.zeros(MOST_CYCLES, np.int64)
    kept = np.zeros(child.changes.shape, child.changes.dtype)
    promise, merits, leaders = np.zeros(MOST_CYCLES), np.zeros(_MOST_LEADERS), np.zeros((_MOST_LEADERS, 3), np.int64)
    return EaxScratch(new_cycles(size), child, new_blocks(size), gains, promise, kept, merits, leaders)


@inline
def _merit(gain: int, lost: float) -> float:
    return gain / max(lost, 1e-3)


@inline
def _weigh(graph: CandidateGraph, cycles: AbCycles, cycle: int) -> int:
    gain, sign = 0, 1
    for index in range(cycles.starts[cycle], cycles.starts[cycle + 1] - 1):
        a, b = signed(cycles.cities[unsigned(index)]), signed(cycles.cities[unsigned(index + 1)])
        gain, sign = gain + sign * cost(graph.costs, a, b), -sign
    return gain


@inline
def _signature(cycles: AbCycles, cycle: int, slots: int) -> tuple[int, int]:
    """A slot and a mark for the table of failures, the same wherever the cycle begins and whichever way it runs."""
    total = 0
    for index in range(cycles.starts[cycle], cycles.starts[cycle + 1] - 1, 2):
        total += (signed(cycles.cities[unsigned(index)]) + 1) * (signed(cycles.cities[unsigned(index + 1)]) + 1)
    mixed = total * _MIXER
    return (((mixed >> 32) & 0xFFFFFFFF) * slots) >> 32, (mixed >> 16) & 0xFFFF


@inline
def _cycle_entropy(frequencies: EdgeFrequencies, cycles: AbCycles, cycle: int) -> float:
    lost, sign = 0.0, -1
    for index in range(cycles.starts[cycle], cycles.starts[cycle + 1] - 1):
        a, b = signed(cycles.cities[unsigned(index)]), signed(cycles.cities[unsigned(index + 1)])
        lost, sign = lost + entropy_lost(frequencies, a, b, sign), -sign
    return lost


@inline
def _child_entropy(frequencies: EdgeFrequencies, child: Child) -> float:
    lost = 0.0
    for index in range(child.tally[CHANGES]):
        city, old, new = entry_of(child.changes, index)
        lost += entropy_lost(frequencies, city, old, -1) + entropy_lost(frequencies, city, new, 1)
    return lost / 2


@inline
def _take_cycle(child: Child, links: np.ndarray, cycles: AbCycles, cycle: int) -> None:
    first, last = cycles.starts[cycle], cycles.starts[cycle + 1] - 1
    before = signed(cycles.cities[last - 1])
    for index in range(first, last):
        city, after = signed(cycles.cities[unsigned(index)]), signed(cycles.cities[unsigned(index + 1)])
        old, new = (before, after) if (index - first) & 1 else (after, before)
        change(child, links, city, old, new)
        before = city


@inline
def _rank_cycles(
    graph: CandidateGraph,
    failures: np.ndarray,
    frequencies: EdgeFrequencies,
    scratch: EaxScratch,
    rng: np.ndarray,
    count: int,
    slack: int,
    in_blocks: bool,
    greedy: bool,
) -> None:
    """Large cycles are the centres of blocks. Single ones that lose less than `slack` come last: joining may gain."""
    cycles = scratch.cycles
    for cycle in range(count):
        slot, mark = _signature(cycles, cycle, len(failures))
        if not in_blocks and failures[slot] == mark and below(rng, _RETRY):
            scratch.promise[cycle] = 0.0
            continue
        gain = _weigh(graph, cycles, cycle)
        if in_blocks:
            promise = float(cycles.starts[cycle + 1] - cycles.starts[cycle] + below(rng, 4))
        elif gain > 0:
            promise = _merit(gain, 1.0 if greedy else _cycle_entropy(frequencies, cycles, cycle))
        else:
            promise = 1e-6 * (gain + slack) / (slack + 1)
        scratch.gains[cycle], scratch.promise[cycle] = gain, promise


@inline
def _keep(scratch: EaxScratch, most: int, merit: float, gain: int, first: int) -> int:
    """Put the child among the `most` leaders, with its changes from row `first` of `kept`; return the row after."""
    child, merits, leaders, rank = scratch.child, scratch.merits, scratch.leaders, most - 1
    while rank and merits[rank - 1] < merit:
        merits[rank] = merits[rank - 1]
        leaders[rank, 0], leaders[rank, 1], leaders[rank, 2] = entry_of(leaders, rank - 1)
        rank -= 1
    end = first + child.tally[CHANGES]
    merits[rank], leaders[rank, 0], leaders[rank, 1], leaders[rank, 2] = merit, gain, first, end
    for row in range(first, end):
        scratch.kept[row, 0], scratch.kept[row, 1], scratch.kept[row, 2] = entry_of(child.changes, row - first)
    return end


@subroutine
def _find_children(
    graph: CandidateGraph,
    members: Members,
    frequencies: EdgeFrequencies,
    scratch: EaxScratch,
    rng: np.ndarray,
    row: int,
    count: int,
    in_blocks: bool,
    most: int,
) -> None:
    """Build a few children, the most promising first, and make the best `most` the leaders."""
    cycles, child, blocks, gains, promise, _, merits, _ = scratch
    tour, links, greedy = tour_of(members, row), members.links[row], row == INCUMBENT
    slack, filled = members.lengths[row] // len(links), 0
    _rank_cycles(graph, members.failures[row], frequencies, scratch, rng, count, slack, in_blocks, greedy)
    if in_blocks:
        find_contacts(tour, cycles, count, blocks)
    for rank in range(most):
        merits[rank] = 0.0
    for tried in range(_MOST_BLOCKS if in_blocks else count):
        pick, highest = 0, promise[0]
        for cycle in range(count):
            if promise[cycle] > highest:
                pick, highest = cycle, promise[cycle]
        if highest <= (0.0 if in_blocks else _PROMISING * merits[most - 1]):
            break
        if gains[pick] <= 0 and merits[0] > 0 and not in_blocks:
            break
        # Cycles that promise much but cannot be joined cheaply must not crowd out the modest ones.
        if tried >= _MOST_SINGLES and (merits[0] > 0 or gains[pick] <= 0):
            break
        promise[pick] = 0.0
        first, end, gain, taken = pick, pick + 1, 0, 0
        if in_blocks:
            child.tally[WORK] += choose_block(cycles, count, blocks, pick, rng) * (5 + count // 3) + count
            first, end = 0, count
        for cycle in range(first, end):
            if not in_blocks or blocks.table[BEST, cycle]:
                gain, taken = gain + gains[cycle], taken + 1
        # A copy of the other parent is no child.
        if gain + slack <= 0 or (in_blocks and taken == count and not greedy):
            continue
        for cycle in range(first, end):
            if not in_blocks or blocks.table[BEST, cycle]:
                _take_cycle(child, links, cycles, cycle)
        gain -= join_subtours(graph, tour, links, child, gain, slack)
        if gain <= 0 and not in_blocks:
            slot, mark = _signature(cycles, pick, members.failures.shape[1])
            members.failures[row, slot] = mark
        merit = _merit(gain, 1.0 if greedy or gain <= 0 else _child_entropy(frequencies, child))
        if merit > merits[most - 1]:
            filled = _keep(scratch, most, merit, gain, signed(0) if in_blocks else filled)
        take_back(child, links)


@inline
def _make_again(child: Child, links: np.ndarray, kept: np.ndarray, first: int, end: int) -> bool:
    """Whether a leader's changes still fit the links."""
    for entry in range(first, end):
        city, old, new = entry_of(kept, entry)
        low, high = signed(links[city, 0]), signed(links[city, 1])
        if (old != low and old != high) or low + high - old == new:
            return False
        change(child, links, city, old, new)
    return True


@subroutine
def _adopt_leaders(
    graph: CandidateGraph,
    members: Members,
    frequencies: EdgeFrequencies,
    scratch: EaxScratch,
    row: int,
    most: int,
    counted: bool,
) -> None:
    """Each after the other, as far as they still shorten the tour, which those before them may have reordered."""
    child, tour, links = scratch.child, tour_of(members, row), members.links[row]
    for rank in range(most):
        if scratch.merits[rank] <= 0:
            break
        gain, first, end = entry_of(scratch.leaders, rank)
        if not _make_again(child, links, scratch.kept, first, end):
            gain = 0
        elif rank:
            gain -= join_subtours(graph, tour, links, child, gain // 2, signed(0))
        if gain <= 0:
            take_back(child, links)
            continue
        for entry in range(child.tally[CHANGES] if counted else 0):
            city, old, new = entry_of(child.changes, entry)
            frequencies.counts[counter(city, old)] -= city < old
            frequencies.counts[counter(city, new)] += city < new
        adopt(tour, links, child)
        members.lengths[row] -= gain


@kernel(_nrt=False)
def mate(
    graph: CandidateGraph,
    members: Members,
    pairs: np.ndarray,
    frequencies: EdgeFrequencies,
    scratch: EaxScratch,
    rng: np.ndarray,
    couples: np.ndarray,
    in_blocks: bool,
    target: int,
    quota: int,
) -> tuple[int, int, int]:
    """Let the first of each couple of rows adopt its best children, until one is as short as `target`.

    A row's couples follow each other, and those after it has spent `quota` are skipped. Published donors leave the
    frequencies alone too. It returns the matings, the members (the incumbent aside) shortened, and the work.
    """
    cycles, child, matings, replaced, began = scratch.cycles, scratch.child, 0, 0, 0
    child.tally[WORK] = 0
    for index in range(len(couples)):
        row, wanted = couples[index, 0], MOST_CYCLES if in_blocks else _SINGLE_CYCLES
        if index == 0 or row != couples[index - 1, 0]:
            began = child.tally[WORK]
        elif child.tally[WORK] - began >= quota:
            continue
        matings += 1
        count = trace_cycles(members.links, pairs, row, couples[index, 1], cycles, rng, wanted)
        child.tally[WORK] += 20 + 3 * cycles.starts[count] + (0 if count == wanted else pairs.shape[1] // 12)
        if count:
            most = 1 if in_blocks else _MOST_LEADERS if row == INCUMBENT else max(1, count // _CYCLES_PER_LEADER)
            before = members.lengths[row]
            counted = row != INCUMBENT and couples[index, 1] < len(members.lengths)
            _find_children(graph, members, frequencies, scratch, rng, row, count, in_blocks, most)
            _adopt_leaders(graph, members, frequencies, scratch, row, most, counted)
            replaced += row != INCUMBENT and members.lengths[row] < before
        if members.lengths[row] <= target:
            break
    return matings, replaced, child.tally[WORK]
