"""A travelling salesman problem, with the user's constraints."""

import functools
import math
from dataclasses import dataclass, field

import numpy as np

from distneuro.engine.state import digest, shared
from distneuro.errors import InputError
from distneuro.tsp.cities import Cities
from distneuro.tsp.metric import CHEBYSHEV, MANHATTAN, MATRIX, UNROUNDED, Space, legs, longest_edge, survey
from distneuro.tsp.pieces import in_pieces

_EXACT = 2.0**53


def _no_edges() -> np.ndarray:
    return np.zeros((0, 2), np.int64)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Instance:
    """Cities count from 0. A tour is a permutation of them; a closed one also goes from its last to its first."""

    name: str
    space: Space
    symmetric: bool = True
    closed: bool = True
    start: int | None = None
    """The first city. It only turns a closed tour, and does not change its length."""
    end: int | None = None
    """The last city of an open path; None if the tour is closed."""
    fixed: np.ndarray = field(default_factory=_no_edges)
    """(k, 2) distinct edges that every tour uses: from and to, or if symmetric the lower city first."""
    forbidden: np.ndarray = field(default_factory=_no_edges)
    """Likewise, edges that no tour uses, apart from those that are +inf in the matrix."""
    warm_start: np.ndarray | None = None
    """A tour that keeps `start`, `end` and `fixed`. It may use forbidden edges."""
    cities: Cities = field(default_factory=Cities)
    report_bound: bool | None = None
    """Whether a result's summary gives the lower bound; None: where that is quick."""

    def __post_init__(self) -> None:
        for name in ("fixed", "forbidden"):
            edges = np.asarray(getattr(self, name), np.int64).reshape(-1, 2)
            codes = np.unique(self._codes(edges[:, 0], edges[:, 1])) if len(edges) else edges[:, 0]
            object.__setattr__(self, name, shared(np.column_stack(np.divmod(codes, self.size))))
        if self.warm_start is not None:
            if fault := self.fault(self.warm_start):
                raise InputError(f"warm_start {fault}.")
            object.__setattr__(self, "warm_start", shared(self.canonical(self.warm_start)))

    def __repr__(self) -> str:
        return f"Instance(name={self.name!r}, size={self.size}, symmetric={self.symmetric}, closed={self.closed})"

    @property
    def size(self) -> int:
        return max(len(self.space.points), len(self.space.matrix))

    @functools.cached_property
    def integral(self) -> bool:
        """Every distance is a whole number, and every tour's length is exact in float64."""
        if self.space.metric == MATRIX:
            _, longest, whole = self.survey
        elif self.space.metric in (MANHATTAN, CHEBYSHEV):
            # The searches scale such points by a power of two, which must not be below 1.
            longest, whole = 16 * longest_edge(self.space), not (self.space.points % 1).any()
        else:
            longest, whole = longest_edge(self.space), self.space.metric not in UNROUNDED
        return bool(whole and longest * self.size < _EXACT)

    @functools.cached_property
    def survey(self) -> tuple[np.ndarray, float, bool]:
        """Of a matrix: each city's cheapest way out, the largest size of a finite cost, and whether all are whole."""
        return survey(self.space.matrix)

    def input_hash(self) -> str:
        """The same for all runs whose lengths can be compared."""
        ends = None if self.closed else (self.start, self.end)
        return digest(*self.space, self.symmetric, ends, self.fixed, self.forbidden)

    def fingerprint(self) -> str:
        return digest(self.input_hash(), self.start, self.warm_start)

    def find(self, city: int | str, key: str) -> int:
        """The index of a city that the setting `key` gives by name, or by index."""
        return self.cities.find(city, self.size, key)

    def edges(self, tour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each leg of a tour starts, and where it ends."""
        cities = np.asarray(tour, np.int64)
        return (cities, np.roll(cities, -1)) if self.closed else (cities[:-1], cities[1:])

    def costs(self, origins: np.ndarray, destinations: np.ndarray) -> np.ndarray:
        """The cost of each edge; inf if it is forbidden."""
        tails, heads = (np.require(each, np.int64, ["C", "W"]) for each in (origins, destinations))
        costs = np.concatenate(in_pieces(lambda at: legs(self.space, tails[at], heads[at]), max(1, len(tails))))
        if len(self.forbidden):
            costs[np.isin(self._codes(origins, destinations), self._codes(*self.forbidden.T))] = math.inf
        return costs

    def length(self, tour: np.ndarray) -> float:
        """An int if the instance is integral, else the correctly rounded sum; inf if an edge is forbidden."""
        costs = self.costs(*self.edges(tour))
        if self.integral and math.isfinite(total := costs.sum()):
            return int(total)
        return math.fsum(costs.data)

    def canonical(self, tour: np.ndarray) -> np.ndarray:
        """The same tour from `start` (or city 0); where the direction is free, toward the lower city."""
        tour = np.asarray(tour, np.int64)
        if self.closed:
            first = int(np.argmax(tour == (self.start or 0)))
            if self.symmetric and tour[first + 1 - len(tour)] > tour[first - 1]:
                return np.roll(tour[::-1], first + 1)
            return np.roll(tour, -first)
        if self.start is None and self.end is None:
            backward = tour[0] > tour[-1]
        else:
            backward = tour[-1] == self.start or tour[0] == self.end
        return np.array(tour[::-1] if self.symmetric and backward else tour)

    def fault(self, tour: np.ndarray) -> str | None:
        """Why this is not a tour that keeps `start`, `end` and `fixed`, as the end of a sentence; None if it is."""
        tour, describe = np.asarray(tour), self.cities.describe
        if tour.ndim != 1 or tour.dtype.kind not in "iu":
            return "must be a list of city indices"
        if len(outside := tour[(tour < 0) | (tour >= self.size)]):
            return f"has the index {outside[0]}, but indices run from 0 to {self.size - 1}"
        visited = np.zeros(self.size, bool)
        visited[tour] = True
        if np.count_nonzero(visited) < len(tour):
            return f"visits {describe(int(np.bincount(tour.astype(np.int64)).argmax()))} more than once"
        if len(tour) < self.size:
            return f"has {len(tour)} of the {self.size} cities: it leaves out {describe(int(visited.argmin()))}"
        if not self.closed:
            first, last = self.canonical(tour)[[0, -1]]
            if self.start is not None and first != self.start:
                return f"does not start at {describe(self.start)}"
            if self.end is not None and last != self.end:
                return f"does not end at {describe(self.end)}"
        if len(self.fixed):
            kept = np.isin(self._codes(*self.fixed.T), self._codes(*self.edges(tour)))
            if not kept.all():
                return f"lacks the fixed edge {self.describe_edge(*self.fixed[kept.argmin()])}"
        return None

    def describe_edge(self, origin: int, destination: int) -> str:
        ends = self.cities.describe(origin), self.cities.describe(destination)
        return ("between {} and {}" if self.symmetric else "from {} to {}").format(*ends)

    def _codes(self, origins: np.ndarray, destinations: np.ndarray) -> np.ndarray:
        """One integer for each edge, the same in both directions if the instance is symmetric."""
        if self.symmetric:
            origins, destinations = np.minimum(origins, destinations), np.maximum(origins, destinations)
        return np.asarray(origins, np.int64) * self.size + destinations
