"""One island of the hybrid, and what it does in a round of each phase."""

import dataclasses
from typing import TypedDict

import numpy as np

from distneuro.engine.stop import UNLIMITED
from distneuro.engine.threads import parallel_map
from distneuro.islands.island_model import Emigrants, IslandModel
from distneuro.tsp.eax.crossover import INCUMBENT
from distneuro.tsp.eax.population import count_member, index_member
from distneuro.tsp.graph.reduction import Reduction
from distneuro.tsp.local_search.alternating_cycles import exchange_cycles
from distneuro.tsp.local_search.lin_kernighan import QUICK, SINGLE_MOVES
from distneuro.tsp.search.breeding import PopulationState, TourPopulation, new_population
from distneuro.tsp.search.method import TourOrders, TourReport
from distneuro.tsp.search.search_data import SearchData
from distneuro.tsp.search.settings import NETWORK_SOURCES, HybridSettings
from distneuro.tsp.search.tour_pool import FIRST_MEMBER, TRIAL, Lane
from distneuro.tsp.search.tuning import TUNING

DESCENT, KICKS, STARTS, SINGLE, BLOCKS = "descent", "kicks", "starts", "single loops", "blocks"
CYCLES = "long moves"


class IslandState(TypedDict):
    population: PopulationState
    phase: str | None
    progress: int
    """In the descent, the stages begun; in the kicks and long moves, their work."""


class IslandOrders(TourOrders):
    phase: str
    work: int
    """For this round."""
    kick_work: int
    """For the whole phase."""
    members: int
    reheats: bool
    generations: int
    migrants: int
    places: int
    """How many members the island sends to the driver's migration."""


class IslandReport(TourReport):
    done: bool
    """The island has no more to gain from this phase."""
    work: int
    generations: int
    mean_length: float
    emigrants: Emigrants | None


def new_island(size: int, rng: np.ndarray) -> IslandState:
    return {"population": new_population(size, rng), "phase": None, "progress": 0}


class Island(TourPopulation):
    def __init__(
        self, reduction: Reduction, data: SearchData, settings: HybridSettings, state: IslandState, orders: IslandOrders
    ) -> None:
        super().__init__(data, state["population"], orders["work"], orders["target_length"])
        self.reduction, self.settings, self.island, self.orders = reduction, settings, state, orders
        if settings.source == "thermal" and TUNING.tiny < data.size < TUNING.cells_from and not reduction.doubled:
            self.start_temperatures = TUNING.start_temperatures

    def advance(self, immigrants: Emigrants | None) -> IslandReport:
        island, orders, phase = self.island, self.orders, self.orders["phase"]
        if phase == DESCENT != island["phase"]:  # at new prices, old lengths and starts are of no use
            self.members.lengths[:FIRST_MEMBER], self.state["starts"] = UNLIMITED, self.state["starts"][:0]
        if immigrants is not None:
            self._receive(immigrants)
        mid_descent = phase == island["phase"] == DESCENT
        if orders["best"] is not None and orders["best_length"] < self.best_length and not mid_descent:
            self.put(TRIAL, orders["best"])
            self.cross_trial(32)
        if island["phase"] != phase:
            island["phase"], island["progress"] = phase, 0
            if phase == STARTS:
                self.make_room(orders["members"], orders["members"] * self.data.size >= TUNING.divided_from)
        generations, breeds = 0, phase in (SINGLE, BLOCKS)
        if breeds:
            generations, done = self.breed(phase == BLOCKS, orders["generations"])
        elif phase == STARTS:
            done = self.fill(orders["reheats"])
        elif phase == CYCLES:
            done = self._exchange_cycles()
        else:
            done = self._descend() if phase == DESCENT else self._kick()
        return {
            "length": self.best_length,
            "order": self.members.order[INCUMBENT] if self.best_length < orders["best_length"] else None,
            "done": done,
            "work": self.spent,
            "generations": generations,
            "mean_length": float(self.members.lengths[FIRST_MEMBER:].mean()) if breeds else 0.0,
            "emigrants": self._emigrants() if breeds and orders["places"] else None,
        }

    def begin_members(self, row: int) -> None:
        if self.settings.source not in NETWORK_SOURCES:
            super().begin_members(row)
            return
        from distneuro.tsp.networks.source import network_tours

        instance = self.reduction.instance
        self.charge(100 * instance.size**2)
        for tour in network_tours(instance, self.settings.source, 1, self.rng)[:1]:
            self.put(row, self.reduction.nodes_of(tour))
            self.admit(row)
            self.state["made"] += 1

    def _emigrants(self) -> Emigrants:
        model = IslandModel(dataclasses.replace(self.settings, migrants=self.orders["migrants"]))
        return model.emigrants(*self._as_one_island(), self.orders["places"], self.rng)

    def _receive(self, immigrants: Emigrants) -> None:
        rows = (FIRST_MEMBER + immigrants["slots"][0]).tolist()
        for row in rows:
            count_member(self.members, self.frequencies, row, -1)
        IslandModel(self.settings).receive(*self._as_one_island(), immigrants)
        for row in rows:
            index_member(self.members, row)
            count_member(self.members, self.frequencies, row, 1)

    def _as_one_island(self) -> tuple[np.ndarray, np.ndarray]:
        return self.members.order[None, FIRST_MEMBER:], self.members.lengths[None, FIRST_MEMBER:]

    def _descend(self) -> bool:
        """From the driver's tour or a nearest-neighbour one: single moves first, since they gain most for least."""
        island, stages = self.island, (SINGLE_MOVES, QUICK)
        if island["progress"] == 0:
            self.construct(TRIAL)
            self.keep_if_best(TRIAL)
        while (self.descending or island["progress"] < len(stages)) and (island["progress"] == 0 or not self.over):
            if not self.descending:
                self.activate()
                island["progress"] += 1
            self.descend(INCUMBENT, stages[island["progress"] - 1])
        index_member(self.members, INCUMBENT)
        return island["progress"] == len(stages) and not self.descending

    def _exchange_cycles(self) -> bool:
        """Again and again a copy of the incumbent is annealed by long moves, and crossed with it after each stage."""
        island, members, stage_work = self.island, self.members, TUNING.cycle_work * self.data.size
        while not self.over and island["progress"] < self.orders["kick_work"]:
            stage, done = divmod(island["progress"] % (stage_work * len(TUNING.cycle_slacks)), stage_work)
            if stage == done == 0:
                self.put(TRIAL, members.order[INCUMBENT])
            work = max(1, min(stage_work - done, self.work - self.spent))
            slack = TUNING.cycle_slacks[stage] * self.data.choice_gap
            self.charge(exchange_cycles(self.graph, members.order[TRIAL], self.rng, slack, work))
            self.reindex(TRIAL)
            island["progress"] += work
            if work == stage_work - done or members.lengths[TRIAL] < self.best_length:
                annealed = members.order[TRIAL].copy()
                self.cross_trial(32)
                self.put(TRIAL, annealed)
        return island["progress"] >= self.orders["kick_work"]

    def _kick(self) -> bool:
        """After a divided population, copies of the incumbent in its rows share the kicks, and pass on their gains."""
        self.work = min(self.work, self.spent + self.orders["kick_work"] - self.island["progress"])
        copies = min(self.count, self.work // (TUNING.least_item + 10 * self.data.size)) if self.divided else 0
        if copies < 2:
            self.kick(INCUMBENT)
        else:
            self._kick_copies(copies)
        self.island["progress"] += self.spent
        return self.island["progress"] >= self.orders["kick_work"]

    def _kick_copies(self, copies: int) -> None:
        start, length = self.members.order[INCUMBENT].copy(), self.best_length
        rows, share = [INCUMBENT, *range(FIRST_MEMBER, FIRST_MEMBER + copies - 1)], self.work // copies + 1

        def kick(item: tuple[int, Lane]) -> int:
            row, pool = item[0], self.in_lane(item[1], share)
            pool.put(row, start)
            pool.kick(row)
            return pool.spent

        self.charge(sum(parallel_map(kick, list(zip(rows, self.new_lanes(copies), strict=True)))))
        for row in rows[1:]:
            before = UNLIMITED if self.members.lengths[row] < length else self.best_length
            while self.best_length < before:
                before = self.best_length
                self.mate(np.array([[INCUMBENT, row]] * 2), in_blocks=False)
