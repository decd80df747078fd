"""The tours that one search holds, and the kernels' work on them, counted."""

from typing import Self, TypedDict

import numpy as np

from distneuro.engine.stop import UNLIMITED
from distneuro.kernels.decorators import kernel
from distneuro.tsp.eax.crossover import INCUMBENT, mate
from distneuro.tsp.eax.population import EdgeFrequencies, Members, index_member, new_frequencies, new_members, tour_of
from distneuro.tsp.graph.costs import NEVER, CandidateGraph, longer_edges, tour_length
from distneuro.tsp.local_search.any_tour import AnyTour
from distneuro.tsp.local_search.construction import nearest_neighbour_tour
from distneuro.tsp.local_search.lin_kernighan import (
    SINGLE_MOVES,
    THOROUGH,
    WIDE,
    ActiveQueue,
    ChainLimits,
    activate,
    descend,
    new_queue,
)
from distneuro.tsp.local_search.metropolis import cool
from distneuro.tsp.local_search.moves import QUEUED, WORK
from distneuro.tsp.local_search.two_level_tour import two_level
from distneuro.tsp.search.search_data import SearchData

TRIAL = 1
"""The row for a tour that is to be crossed with the incumbent."""
FIRST_MEMBER = 2
_KICK_SLICE = 1_500_000
_NO_FREQUENCIES = new_frequencies(0, 0)
_ANYWHERE = np.zeros(0, np.int64)
TWO_LEVEL_FROM = 50_000
"""Nodes from which reversals in a plain array cost more than the slower look-ups of a `TwoLevelTour`."""


class Lane(TypedDict):
    """What one thread needs of its own to work on a row."""

    queue: dict[str, np.ndarray]
    rng: np.ndarray


class PoolState(Lane):
    members: dict[str, np.ndarray]
    frequencies: dict[str, np.ndarray]


def new_lane(size: int, rng: np.ndarray) -> Lane:
    return {"queue": new_queue(size)._asdict(), "rng": rng}


def new_pool(size: int, rng: np.ndarray) -> PoolState:
    members = new_members(FIRST_MEMBER, size)
    members.lengths[:] = UNLIMITED
    return {**new_lane(size, rng), "members": members._asdict(), "frequencies": _NO_FREQUENCIES._asdict()}


class TourPool:
    """A view of a `PoolState`, for one round that may spend `work` and ends at the length `target`."""

    def __init__(self, data: SearchData, state: PoolState, work: int = UNLIMITED, target: int = -UNLIMITED) -> None:
        self.data, self.graph, self.target = data, data.graph, target
        self.hold(Members(**state["members"]), EdgeFrequencies(**state["frequencies"]))
        self._enter(state, work)

    def hold(self, members: Members, frequencies: EdgeFrequencies) -> None:
        self.members, self.frequencies = members, frequencies
        self.pairs = members.links.view(np.uint64)[:, :, 0]
        """The members' links, with each node's two seen as one number."""

    def _enter(self, lane: Lane, work: int) -> None:
        self.queue, self.rng, self.work = ActiveQueue(**lane["queue"]), lane["rng"], work
        self.queue.counters[WORK] = 0

    def in_lane(self, lane: Lane, work: int) -> Self:
        """A view of the same tours for another thread, which counts its own work."""
        view = object.__new__(type(self))  # copy.copy would hold the GIL several times as long
        vars(view).update(vars(self))
        view._enter(lane, work)
        return view

    @property
    def spent(self) -> int:
        return int(self.queue.counters[WORK])

    @property
    def over(self) -> bool:
        return self.spent >= self.work or self.best_length <= self.target

    @property
    def best_length(self) -> int:
        return int(self.members.lengths[INCUMBENT])

    @property
    def descending(self) -> bool:
        """Whether a descent has nodes left to try."""
        return bool(self.queue.counters[QUEUED])

    def charge(self, work: int) -> None:
        self.queue.counters[WORK] += work

    def put(self, row: int, order: np.ndarray) -> None:
        self.members.order[row] = order
        self.reindex(row)

    def reindex(self, row: int) -> None:
        """Work out a row's positions, links and length from its order."""
        _reindex(self.graph, self.members, row, self.queue.counters)

    def construct(self, row: int) -> None:
        """Fill a row with a nearest-neighbour tour from a random node."""
        nearest_neighbour_tour(self.graph, self.data.partners, self.data.reach, self.rng, self.members.order[row])
        self.charge(4 * self.data.size)
        self.reindex(row)

    def activate(self, nodes: np.ndarray | None = None) -> None:
        """Queue these nodes, or all, for the next descent."""
        activate(self.queue, _ANYWHERE if nodes is None else np.asarray(nodes, np.int64), nodes is None)

    def descend(
        self, row: int, limits: ChainLimits, kicks: int = 0, sites: np.ndarray = _ANYWHERE, grace: int = 0
    ) -> bool:
        """Work on the queued nodes, then on kicks; whether none is queued any more. It leaves the links stale."""
        enough, work = min(UNLIMITED, int(self.members.lengths[row]) - self.target), self.work + grace
        tour = self._tour(row)
        gain = descend(self.graph, tour, self.queue, self.rng, limits, kicks, sites, enough, work)
        self.members.lengths[row] -= gain
        return not self.descending

    def kick(self, row: int, long_edge: int = NEVER) -> None:
        """Kicks until the work is spent. Two thirds of it go to the edges that cost more than `long_edge`, if any.

        Between clusters, a few long edges hold most of what can be gained. A kick among several of them, far apart as
        they are, lets shallow moves trade them against each other, which no chain from one of them can.
        """
        if long_edge == NEVER:
            self.descend(row, THOROUGH, UNLIMITED)
        else:
            end = self.work
            while not self.over:
                share = min(end - self.spent, _KICK_SLICE) // 3 + 1
                sites = longer_edges(self.graph.costs, self.members.order[row], long_edge)[0][:, 0].copy()
                for limits, where in ((SINGLE_MOVES, sites), (WIDE, sites), (THOROUGH, _ANYWHERE)):
                    self.work = self.spent + share
                    self.descend(row, limits if len(where) else THOROUGH, UNLIMITED, where)
                self.work = end
        index_member(self.members, row)

    def cool(self, row: int, temperatures: np.ndarray) -> bool:
        """Sweep at each temperature, in units of the local spacing; whether all are done. `reindex` must follow."""
        return cool(self.graph, self._tour(row), self.queue, self.rng, self.data.spacing, temperatures, self.work)

    def mate(self, couples: np.ndarray, in_blocks: bool) -> None:
        self.charge(self.matings(couples, in_blocks, self.rng, UNLIMITED)[2])

    def matings(self, couples: np.ndarray, in_blocks: bool, rng: np.ndarray, quota: int) -> tuple[int, int, int]:
        """The couples crossed, the members replaced, and the work, which is not charged: threads may call this."""
        arrays = self.graph, self.members, self.pairs, self.frequencies, self.data.scratch
        return mate(*arrays, rng, couples, in_blocks, self.target, quota)

    def keep_if_best(self, row: int) -> None:
        """Copy a row to the incumbent's if it is shorter, and keep the old incumbent as the trial."""
        if self.members.lengths[row] < self.best_length:
            for array in self.members:
                array[TRIAL], array[INCUMBENT] = array[INCUMBENT], array[row].copy()

    def cross_trial(self, matings: int) -> None:
        """Let the shorter of incumbent and trial take what it can from the other, and be the incumbent."""
        self.keep_if_best(TRIAL)
        if self.members.lengths[TRIAL] < UNLIMITED:
            couples = np.array([[INCUMBENT, TRIAL]] * 4)
            for in_blocks in (False, True):
                for _ in range(0, matings, len(couples)):
                    before = self.best_length
                    self.mate(couples[: 1 if in_blocks else None], in_blocks)
                    if self.best_length == before:
                        break

    def _tour(self, row: int) -> AnyTour:
        tour = tour_of(self.members, row)
        return two_level(tour) if self.data.size >= TWO_LEVEL_FROM else tour


@kernel(_nrt=False)
def _reindex(graph: CandidateGraph, members: Members, row: int, counters: np.ndarray) -> None:
    index_member(members, row)
    members.lengths[row] = tour_length(graph.costs, members.order[row])
    counters[WORK] += members.order.shape[1]
