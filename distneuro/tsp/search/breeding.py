"""One population: its starts, and its generations of edge assembly crossover. Threads share both where it is large."""

import math

import numpy as np

from distneuro.engine.stop import UNLIMITED
from distneuro.engine.threads import parallel_map
from distneuro.kernels.decorators import kernel
from distneuro.kernels.random import bits, shuffle
from distneuro.tsp.eax.crossover import INCUMBENT
from distneuro.tsp.eax.population import count_member, new_frequencies, new_members, publish
from distneuro.tsp.local_search.lin_kernighan import QUICK, ChainLimits
from distneuro.tsp.pieces import in_pieces
from distneuro.tsp.search.search_data import SearchData
from distneuro.tsp.search.tour_pool import FIRST_MEMBER, TRIAL, Lane, PoolState, TourPool, new_lane, new_pool
from distneuro.tsp.search.tuning import TUNING

_CONSTRUCTING, _COOLING, _QUENCHING, READY = range(4)
_BRIEF = ChainLimits(4, 5, 4)
"""Enough for the starts of a tiny problem."""
_LINKS_PER_ITEM = 50_000


class Start(Lane):
    """A member in the making."""

    row: int
    stage: int


class PopulationState(PoolState):
    made: int
    """Members that are ready, or are among the `unfinished`."""
    unfinished: list[Start]
    starts: np.ndarray
    """The last population's members as they began."""
    batches: list[list[int]]
    """The latest ones' numbers of matings, and of those that gave a child."""


def new_population(size: int, rng: np.ndarray) -> PopulationState:
    return {**new_pool(size, rng), "made": 0, "unfinished": [], "starts": np.zeros((0, size)), "batches": []}


class TourPopulation(TourPool):
    """A round can end between any two of its steps. Whether it is divided depends on its size, never on the threads."""

    least_item, longest_batch, most_lanes = TUNING.least_item, TUNING.longest_batch, TUNING.most_lanes
    start_temperatures: tuple[float, ...] = ()
    """Of the sweeps that a nearest-neighbour tour gets before its quench."""

    def __init__(self, data: SearchData, state: PopulationState, work: int, target: int) -> None:
        super().__init__(data, state, work, target)
        self.state = state

    @property
    def count(self) -> int:
        return len(self.members.lengths) - FIRST_MEMBER

    @property
    def divided(self) -> bool:
        return len(self.members.links) > len(self.members.lengths)

    def make_room(self, count: int, divided: bool) -> None:
        """For a new population. The incumbent stays."""
        old, size = self.members, self.data.size
        self.hold(new_members(FIRST_MEMBER + count, size, divided), new_frequencies(count, size))
        for kept, array in zip(old, self.members, strict=True):
            array[:FIRST_MEMBER] = kept[:FIRST_MEMBER]
        self.state["members"], self.state["frequencies"] = self.members._asdict(), self.frequencies._asdict()
        self.state["made"], self.state["batches"] = 0, []

    def new_lanes(self, count: int) -> list[Lane]:
        return [new_lane(self.data.size, rng) for rng in _streams(self.rng, count)]

    def fill(self, reheats: bool) -> bool:
        """Whether all members are made. A larger population begins with the last one's starts, much of its cost.

        With `reheats`, every second new member is a replica of the incumbent.
        """
        state = self.state
        while (state["made"] < self.count or state["unfinished"]) and not self.over:
            row = FIRST_MEMBER + state["made"]
            if state["unfinished"]:
                self._advance_starts(reheats)
            elif state["made"] < len(state["starts"]) < self.count:
                self.put(row, state["starts"][state["made"]])
                self._count(row)
                state["made"] += 1
            else:
                self.begin_members(row)
        if done := state["made"] == self.count and not state["unfinished"]:
            state["starts"] = self.members.order[FIRST_MEMBER:].copy()
            if self.divided:
                self._publish()
        return done

    def admit(self, row: int) -> None:
        """Count a new member, and let the incumbent take from it, unless threads would wait or the starts are quick."""
        self.keep_if_best(row)
        if not self.divided and self.data.size > TUNING.tiny:
            self.mate(np.array([[INCUMBENT, row]]), in_blocks=False)
        self._count(row)

    def _count(self, row: int) -> None:
        """In a divided population, threads do that for all members at once, as they first publish them."""
        if not self.divided:
            count_member(self.members, self.frequencies, row, 1)

    def begin_members(self, row: int) -> None:
        """Take up the next member or, if divided, the next wave of them."""
        missing = self.count - self.state["made"]
        count = math.ceil(missing / math.ceil(missing / self.most_lanes)) if self.divided else 1
        lanes = enumerate(self.new_lanes(count), row)
        self.state["unfinished"] = [{**lane, "row": row, "stage": _CONSTRUCTING} for row, lane in lanes]
        self.state["made"] += count

    def _advance_starts(self, reheats: bool) -> None:
        starts = self.state["unfinished"]
        share = max(self.work - self.spent, 0) // len(starts) + 1
        if reheats or self.start_temperatures:
            _ = self.data.spacing  # made once, before the threads ask for it
        self.charge(sum(parallel_map(lambda start: self.advance_start(start, share, reheats), starts)))
        for start in starts:
            if start["stage"] == READY:
                self.admit(start["row"])
        self.state["unfinished"] = [start for start in starts if start["stage"] != READY]

    def advance_start(self, start: Start, work: int, reheats: bool) -> int:
        """Go on with the sweeps and the quench of a nearest-neighbour tour, or of the incumbent; return the work."""
        pool, row = self.in_lane(start, work), start["row"]
        is_replica = reheats and row % 2 == 1
        if start["stage"] == _CONSTRUCTING:
            if is_replica:
                pool.put(row, pool.members.order[INCUMBENT])
            else:
                pool.construct(row)
            start["stage"] = _COOLING
        temperatures = TUNING.reheat_temperatures if is_replica else self.start_temperatures
        if start["stage"] == _COOLING and (not temperatures or pool.cool(row, np.array(temperatures))):
            pool.activate()
            start["stage"] = _QUENCHING
        if start["stage"] == _QUENCHING and pool.descend(row, QUICK if self.data.size > TUNING.tiny else _BRIEF):
            pool.reindex(row)
            start["stage"] = READY
        return pool.spent

    def breed(self, in_blocks: bool, most_generations: int = UNLIMITED) -> tuple[int, bool]:
        """Batches of matings; return the generations that they amount to, and whether the population has stalled."""
        generations, lengths = 0, self.members.lengths[FIRST_MEMBER:]
        while generations < most_generations and not self.over:
            matings, children = self._mate_ring(in_blocks, most_generations - generations)
            generations += max(1, round(matings / (self.count + 1)))
            stalled = self._stalls(matings, children)
            leader = FIRST_MEMBER + int(lengths.argmin())
            if stalled or self.members.lengths[leader] < self.best_length:
                self.put(TRIAL, self.members.order[leader])
                self.cross_trial(32)
            if stalled:
                self.state["batches"] = []
                return generations, True
        return generations, False

    def _mate_ring(self, in_blocks: bool, most_donors: int) -> tuple[int, int]:
        """Each member mates with the next few in a shuffled ring, until it has used its quota of work.

        So does the incumbent. A mating changes a few edges, so in a long tour several do what one does in a short
        one. Divided, all read the donors and the edge frequencies as they were before the batch.
        """
        count, size = self.count, self.data.size
        donors = min(most_donors, TUNING.most_donors, 1 + size // TUNING.nodes_per_donor)
        quota = min(TUNING.quota_per_node * size, self.longest_batch // count)
        couples = _ring_couples(self.rng, count, donors, len(self.members.links) - len(self.members.lengths))
        if not self.divided:
            matings, children, work = self.matings(couples, in_blocks, self.rng, quota)
        else:
            step = donors * max(1, self.least_item // quota)
            groups = [couples[first : first + step] for first in range(0, len(couples), step)]
            items = list(zip(groups, _streams(self.rng, len(groups)), strict=True))
            done = parallel_map(lambda item: self.matings(item[0], in_blocks, item[1], quota), items)
            matings, children, work = map(sum, zip(*done, strict=True))
            self._publish()
        self.charge(work)
        return matings, children

    def _publish(self) -> None:
        arrays, step = (self.members, self.pairs, self.frequencies, FIRST_MEMBER), _LINKS_PER_ITEM // self.count
        in_pieces(lambda cities: publish(*arrays, cities.start, cities.stop), self.data.size, max(256, step))

    def _stalls(self, matings: int, children: int) -> bool:
        """Whether too few of the last generations' matings gave a child."""
        batches, window = [*self.state["batches"], [matings, children]], TUNING.stall_generations * (self.count + 1)
        while sum(batch[0] for batch in batches[1:]) >= window:
            del batches[0]
        self.state["batches"] = batches
        matings, children = map(sum, zip(*batches, strict=True))
        return matings >= window and children <= TUNING.stall_rate * matings


@kernel
def _ring_couples(rng: np.ndarray, count: int, donors: int, published: int) -> np.ndarray:
    """Each row of a shuffled ring with those after it, whose links are `published` rows on; but first the incumbent."""
    ring, couples = np.empty(count, np.int64), np.empty(((count + 1) * donors, 2), np.int64)
    for place in range(count):
        ring[place] = FIRST_MEMBER + place
    shuffle(rng, ring)
    for index in range(len(couples)):
        place, ahead = index // donors - 1, 1 + index % donors % (count - 1)
        couples[index, 0] = ring[place] if place >= 0 else INCUMBENT
        couples[index, 1] = ring[(place + ahead) % count] + published
    return couples


@kernel
def _streams(rng: np.ndarray, count: int) -> np.ndarray:
    """One in each row, and each in a cache line of its own, since threads will draw from them."""
    streams = np.empty((count, 8), np.uint64)
    for index in range(streams.size):
        streams[index // 8, index % 8] = bits(rng)
    return streams
