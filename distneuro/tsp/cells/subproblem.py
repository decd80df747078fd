"""A cell as a closed problem of its own, in which a fixed edge stands for each stretch of the tour outside it."""

from typing import TypedDict

import numpy as np

from distneuro.engine.state import shared
from distneuro.kernels.casts import signed, unsigned
from distneuro.kernels.decorators import inline, kernel, subroutine
from distneuro.tsp.cells.partition import NUMBER, PLACE, Cell
from distneuro.tsp.graph.candidates import Candidates
from distneuro.tsp.graph.costs import FIXED, NEVER, CandidateGraph, PlaneCosts, RuledCosts, cost, memoised, neighbour
from distneuro.tsp.local_search.tour import CITY, Tour, city_at, wrapped

_JOINS_PER_PATH = 8


class CellChange(TypedDict):
    """What a search has made of a cell, in the whole problem's numbers."""

    gain: int
    nodes: np.ndarray
    ends: np.ndarray
    """Its paths now, as in a `Cell`."""
    joins: np.ndarray
    """Exchanges of edges ab and cd of two paths. A row has the cost; for each edge, the number of its path's first end
    and the steps from there; and 0 for the new edges ac and bd, or 1 for ad and bc."""


class Subproblem:
    """Its nodes are the terminals, each odd one fixed to the one before it, and then the others along the curve.

    `nodes` has their numbers in the whole problem, and `order` is the cell's share of the tour.
    """

    def __init__(self, candidates: Candidates, partners: np.ndarray, cell: Cell) -> None:
        whole = candidates.graph_of(cell["nodes"])
        self._ends = cell["ends"]
        self.nodes, self.order, own, *lists = _gather(
            cell["nodes"], self._ends, partners, whole.neighbours, whole.neighbour_costs
        )
        self.partners = shared(own)
        costs: PlaneCosts | RuledCosts
        if isinstance(whole.costs, PlaneCosts):
            points = shared(whole.costs.points.take(self.nodes, axis=0))
            costs = PlaneCosts(whole.costs.metric, points, len(self._ends))
        else:
            rules = whole.costs.rules
            cities, potentials = shared(rules.cities[self.nodes]), shared(rules.potentials[self.nodes])
            costs = memoised(
                rules._replace(cities=cities, partners=self.partners, potentials=potentials), 64 * len(own)
            )
        self.graph = CandidateGraph(costs, *lists)

    def change(self, order: np.ndarray, gain: int) -> CellChange:
        """For a tour of the subproblem. One that gains nothing is dropped: it could only split the whole tour."""
        nodes, ends, joins = _describe(self.graph, order if gain else self.order, self.nodes, self._ends)
        return {"gain": gain, "nodes": nodes, "ends": ends, "joins": joins}


@inline
def _own_number(numbers: np.ndarray, lowest: int, node: int) -> int:
    """-1 for a node outside the cell. `numbers` begins at the node `lowest`, and its last entry is -1."""
    return signed(numbers[min(unsigned(node - lowest), unsigned(len(numbers) - 1))])


@kernel
def _gather(
    paths: np.ndarray, ends: np.ndarray, partners: np.ndarray, neighbours: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, ...]:
    """A subproblem's nodes, order, partners, candidates and their costs."""
    size, width, lowest, highest, terminals = len(paths), neighbours.shape[1], len(partners), 0, len(ends)
    for place in range(size):
        lowest, highest = min(lowest, signed(paths[place])), max(highest, signed(paths[place]))
    numbers, count = np.full(highest - lowest + 2, -1, np.int32), terminals
    nodes, order = np.empty(size, CITY), np.empty(size, CITY)
    for place in range(size):
        numbers[paths[place] - lowest] = size
    for number in range(terminals):
        nodes[number] = paths[ends[(number + 1) % terminals, PLACE]]
        numbers[nodes[number] - lowest] = number
    for offset in range(len(numbers)):
        if numbers[unsigned(offset)] == size:
            nodes[count], numbers[offset], count = lowest + offset, count, count + 1
    own, kept, kept_costs = np.full((size, 2), -1), np.empty((size, width), CITY), np.empty((size, width), np.int64)
    for node in range(size):
        order[node] = numbers[paths[node] - lowest]
        row, count, twin = nodes[node], 0, node ^ 1 if node < terminals else -1
        for other in (
            _own_number(numbers, lowest, partners[row, 0]),
            _own_number(numbers, lowest, partners[row, 1]),
            twin,
        ):
            if other >= 0:
                own[node, signed(own[node, 0] >= 0)] = other
        for rank in range(width):
            other = _own_number(numbers, lowest, signed(neighbours[row, rank]))
            kept[node, unsigned(count)], kept_costs[node, unsigned(count)] = other, costs[row, rank]
            count += (other >= 0) & (other != twin)
        for rank in range(count, width):
            kept[node, rank], kept_costs[node, rank] = node, NEVER
    return nodes, order, own, kept, kept_costs


@kernel
def _describe(
    graph: CandidateGraph, order: np.ndarray, nodes: np.ndarray, old_ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arrays of a `CellChange`, from a tour of the subproblem."""
    size, terminals = len(nodes), len(old_ends)
    start = 0
    while order[start] >= terminals or order[start - 1] != order[start] ^ 1:
        start += 1
    tour, ends = Tour(np.empty(size, CITY), np.empty(size, CITY)), np.empty((terminals, 2), np.int64)
    paths, visited, row = np.empty(size, np.int32), np.empty(size, CITY), 0
    for place in range(size):
        node = signed(order[unsigned(wrapped(start + place, size))])
        tour.order[place], tour.position[node], visited[place], paths[node] = node, place, nodes[node], row >> 1
        if node < terminals:
            ends[row, NUMBER], ends[row, PLACE], row = old_ends[(node + 1) % terminals, NUMBER], place, row + 1

    joins = np.empty((terminals // 2 * (_JOINS_PER_PATH + 1), 6), np.int64)
    for row in range(len(joins)):
        joins[row, 0] = NEVER
    for a in range(size):
        for rank in range(5):
            c = neighbour(graph, a, rank)[0]
            if paths[c] != paths[a]:
                _offer_join(graph, tour, a, c, joins, paths[a] * _JOINS_PER_PATH + paths[c] % _JOINS_PER_PATH)
    # Where no candidate leads from one path to another, their terminals still do.
    for pair in range(terminals // 2):
        _offer_join(graph, tour, 2 * pair, 2 * pair + 1, joins, len(joins) - 1 - pair)
    offered = 0
    for row in range(len(joins)):
        if joins[row, 0] < NEVER:
            joins[offered, 0], joins[offered, 5] = joins[row, 0], joins[row, 5]
            for column in (1, 3):
                place = joins[row, column]
                head = 2 * paths[tour.order[place]]
                joins[offered, column], joins[offered, column + 1] = ends[head, NUMBER], place - ends[head, PLACE]
            offered += 1
    return visited, ends, joins[:offered]


@subroutine
def _offer_join(graph: CandidateGraph, tour: Tour, a: int, c: int, joins: np.ndarray, row: int) -> None:
    """Keep in a row the cheapest exchange of one edge of a and one of c, neither of them fixed, by their places."""
    costs = graph.costs
    for side in range(4):
        i, j = signed(tour.position[a]) - (side & 1), signed(tour.position[c]) - (side >> 1)
        tail, head = city_at(tour, i), city_at(tour, i + 1)
        removed = cost(costs, tail, head), cost(costs, city_at(tour, j), city_at(tour, j + 1))
        for crossed in range(2 if min(removed) != FIXED else 0):
            added = cost(costs, tail, city_at(tour, j + crossed)), cost(costs, head, city_at(tour, j + 1 - crossed))
            price = added[0] + added[1] - removed[0] - removed[1]
            if price < joins[row, 0] and min(added) != FIXED:
                joins[row, 0], joins[row, 1], joins[row, 3], joins[row, 5] = price, i, j, crossed
