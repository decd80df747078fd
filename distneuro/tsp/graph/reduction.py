"""Every kind of instance as one kind: a closed, symmetric tour over nodes, some of whose edges are fixed.

An open path gets an extra city, at no cost from any other and fixed to the path's given ends. An asymmetric city
becomes an arrival and a departure, fixed to each other (Jonker and Volgenant, 1983). Nodes are numbered along a Hilbert
curve, or for a matrix a nearest-neighbour walk: that is a first tour, and puts near cities near in memory.
"""

import copy
import math
from typing import Self, TypedDict

import numpy as np

from distneuro.engine.state import shared
from distneuro.kernels.decorators import kernel
from distneuro.tsp import metric
from distneuro.tsp.graph.costs import CostRules, PlaneCosts, RuledCosts, memoised
from distneuro.tsp.graph.points import corners, curve_order, gathered
from distneuro.tsp.instance import Instance
from distneuro.tsp.local_search.tour import CITY
from distneuro.tsp.pieces import looked_up

_PLANAR = (metric.EUC_2D, metric.CEIL_2D, metric.ATT, metric.MAN_2D, metric.MAX_2D)
_ROUNDED = {metric.EUCLIDEAN: metric.EUC_2D, metric.MANHATTAN: metric.MAN_2D, metric.CHEBYSHEV: metric.MAX_2D}
_TOUR_UNITS = 2.0**50
"""No feasible tour costs more, so float64 holds every length exactly."""
_MEMO_ENTRIES = 2**22


class Pricing(TypedDict):
    """What dual prices say of a problem. Both go by city, and an open path's extra one is last."""

    prices: np.ndarray
    """(2, cities): added to the cost of leaving each, and of arriving. They are whole if the costs are, and leave no
    cost negative."""
    candidates: np.ndarray | None
    """The cities that may follow each, and in a second layer, if costs are asymmetric, those that may come before it.
    None if the prices are too rough to choose them: better ones follow."""
    long_moves: bool
    """Whether alternating cycles gain more than kicks."""


class Reduction:
    def __init__(self, instance: Instance) -> None:
        space = instance.space
        self.instance = instance
        self.doubled = not instance.symmetric
        self._sorted = _walk_order(space.matrix) if space.metric == metric.MATRIX else curve_order(space.points)
        self._heads = self._distinct()
        cities = self._sorted if self._heads is None else self._sorted[self._heads]
        if not instance.closed:
            cities = np.append(cities, -1)
        self.cities = shared(np.repeat(cities, 2) if self.doubled else cities, np.int64)
        self.size = len(self.cities)
        self.partners = shared(self._partners())
        flat = space.metric in _ROUNDED and np.equal(*corners(space.points))[2]
        free = instance.closed and not len(instance.fixed) and not len(instance.forbidden)
        plain = free and (flat or (space.metric in _PLANAR and instance.integral))
        self.scale = 1.0
        self.pricing: Pricing | None = None
        self.proportional = plain
        """A tour's cost over `scale` is its length, but for the rounding of real distances."""
        self._costs = self._plane() if plain else self._rules()

    def priced(self, pricing: Pricing | None) -> Self:
        """The same nodes, with these prices in their costs."""
        priced = copy.copy(self)
        priced.pricing = pricing
        priced._costs = priced._rules()
        return priced

    def priced_candidates(self) -> np.ndarray | None:
        """By node, if the pricing has them."""
        if not self.pricing or self.pricing["candidates"] is None:
            return None
        arrives = self._arrives()
        return self._arrivals()[self.pricing["candidates"][arrives, self.cities]] + arrives[:, None]

    def costs(self) -> PlaneCosts | RuledCosts:
        """With a memo of its own, if it needs one."""
        return self._costs if isinstance(self._costs, PlaneCosts) else memoised(self._costs, _MEMO_ENTRIES)

    def nodes_of(self, tour: np.ndarray) -> np.ndarray:
        """A tour of the instance as a tour of the nodes."""
        arrivals = self._arrivals()[tour if self.instance.closed else np.append(tour, -1)]
        arrivals = arrivals[arrivals >= 0]
        return (np.column_stack([arrivals, arrivals + 1]).ravel() if self.doubled else arrivals).astype(CITY)

    def tour_of(self, order: np.ndarray) -> np.ndarray:
        """The reverse of `nodes_of`."""
        if self.doubled:
            first = int(np.argmax(order == 0))
            forward = order[(first + 1) % self.size] == 1
            order = order[order % 2 == 0][:: 1 if forward else -1] // 2
        if not self.instance.closed:
            order = np.roll(order, -int(order.argmax()))[1:]
        if self._heads is None:
            return looked_up(self._sorted, order)
        turns = np.empty_like(order)
        turns[order] = np.arange(len(order))
        return self._sorted[np.argsort(turns.repeat(np.diff(self._heads, append=len(self._sorted))), kind="stable")]

    def _distinct(self) -> np.ndarray | None:
        """Where in the sorted cities each node's begin; None if each city is a node.

        Cities at one spot would fill each other's candidate lists. Where distances are not rounded and no edge is
        constrained, some best tour visits them in a row, so they are one node.
        """
        instance = self.instance
        if instance.space.metric not in metric.UNROUNDED or len(instance.fixed) or len(instance.forbidden):
            return None
        x, y, z = gathered(instance.space.points, self._sorted, np.zeros(3), 1.0).T
        given = [city for city in (instance.start, instance.end) if city is not None]
        ends, fresh = np.isin(self._sorted, given), np.ones(instance.size, bool)
        fresh[1:] = (x[1:] != x[:-1]) | (y[1:] != y[:-1]) | (z[1:] != z[:-1]) | ends[1:] | ends[:-1]
        return None if fresh.all() else np.flatnonzero(fresh)

    def _arrivals(self) -> np.ndarray:
        """By city, the extra one last: its node, or the first of its two; -1 if it shares another's."""
        stride = 1 + self.doubled
        arrivals = np.full(self.instance.size + 1, -1)
        arrivals[self.cities[::stride]] = np.arange(0, self.size, stride)
        return arrivals

    def _arrives(self) -> np.ndarray:
        """By node: 1 for the first of a city's two, else 0."""
        return (1 - np.arange(self.size) % 2) * self.doubled

    def _partners(self) -> np.ndarray:
        instance, partners = self.instance, np.full((self.size, 2), -1, np.int64)
        edges = instance.fixed.tolist()
        if not instance.closed:
            edges += [edge for edge in ([-1, instance.start], [instance.end, -1]) if None not in edge]
        if self.doubled:
            partners[:, 0] = np.arange(self.size) ^ 1
        if edges:
            for a, b in (self._arrivals()[np.array(edges)] + [self.doubled, 0]).tolist():
                partners[a, int(partners[a, 0] >= 0)] = b
                partners[b, int(partners[b, 0] >= 0)] = a
        return partners

    def _plane(self) -> PlaneCosts:
        space = self.instance.space
        if space.metric not in _ROUNDED:
            return PlaneCosts(int(space.metric), shared(gathered(space.points, self.cities, np.zeros(2), 1.0)))
        low, high = corners(space.points)
        self.scale = _power_of_two(_TOUR_UNITS / self.size, 2 * max(high - low))
        return PlaneCosts(_ROUNDED[space.metric], shared(gathered(space.points, self.cities, low[:2], 1 / self.scale)))

    def _rules(self) -> CostRules:
        instance, space = self.instance, self.instance.space
        potentials, typical, longest = self._measure()
        # All of a tour's edges may be forbidden ones, and their penalties must still add up within int64.
        ceiling = min(_TOUR_UNITS, 2.0**61 / self.size) / (2 * self.size)
        self.scale = max(_power_of_two(ceiling, longest), _power_of_two(min(2.0**24, ceiling / 1024), typical))
        if instance.integral:
            self.scale = min(self.scale, 1.0)
        codes = np.sort((instance.forbidden[:, 0] << 32) + instance.forbidden[:, 1])
        penalty = int(2 * self.size * min(ceiling, longest * self.scale + 1))
        return CostRules(
            space,
            self.cities,
            self.partners,
            shared(codes),
            shared(potentials),
            self.doubled,
            self.scale,
            ceiling,
            penalty,
        )

    def _measure(self) -> tuple[np.ndarray, float, float]:
        """Potentials that leave no cost negative, a short edge's length, and a bound on the longest."""
        space, potentials = self.instance.space, np.zeros(self.size)
        if self.pricing:
            potentials = -self.pricing["prices"][self._arrives(), self.cities]
        if space.metric != metric.MATRIX:
            longest = metric.longest_edge(space) - 2 * potentials.min(initial=0.0)
            return potentials, longest, longest
        matrix, (leaving, longest, _) = space.matrix, self.instance.survey
        if self.doubled and not self.pricing:
            # Each city's cheapest way out and in is paid by every tour, and would only mislead the candidate lists.
            leaving = np.nan_to_num(leaving, posinf=0.0)
            arriving = np.nan_to_num(_least_reduced_costs(matrix, leaving), posinf=0.0)
            potentials[0::2] = np.append(arriving, -leaving.max())[self.cities[::2]]
            potentials[1::2] = np.append(leaving, -arriving.max())[self.cities[::2]]
        elif leaving.min() < 0 and not self.pricing:
            potentials[:] = leaving.min()
        longest -= 2 * potentials.min(initial=0.0)
        sample = np.abs(matrix[:: 1 + len(matrix) // 64])
        typical = float(np.median(sample.min(axis=1, where=sample > 0, initial=longest)))
        return potentials, typical, longest


@kernel
def _least_reduced_costs(matrix: np.ndarray, leaving: np.ndarray) -> np.ndarray:
    """By column: its least entry off the diagonal, once each row has had `leaving` taken off."""
    least = np.full(len(matrix), np.inf)
    for row in range(len(matrix)):
        own, paid = least[row], leaving[row]
        for column in range(len(matrix)):
            reduced = matrix[row, column] - paid
            least[column] = reduced if reduced < least[column] else least[column]
        least[row] = own
    return least


def _walk_order(matrix: np.ndarray) -> np.ndarray:
    order, barred, city = np.empty(len(matrix), np.int64), np.zeros(len(matrix)), 0
    for index in range(len(matrix)):
        order[index], barred[city] = city, np.inf
        city = int((matrix[city] + barred).argmin())
        city = int(barred.argmin()) if barred[city] else city
    return order


def _power_of_two(units: float, length: float) -> float:
    """The largest power of two that takes `length` to no more than `units`. Scaling by it rounds nothing."""
    return math.ldexp(1.0, min(1000, math.floor(math.log2(units) - math.log2(length)))) if length > 0 else 1.0
