"""The search of one cell: a pure task."""

from typing import TypedDict

import numpy as np

from distneuro.engine.stop import UNLIMITED
from distneuro.engine.threads import should_stop
from distneuro.tsp.cells.partition import Cell
from distneuro.tsp.cells.subproblem import CellChange, Subproblem
from distneuro.tsp.eax.crossover import INCUMBENT
from distneuro.tsp.eax.population import index_member
from distneuro.tsp.graph.candidates import Candidates
from distneuro.tsp.local_search.greedy import greedy_tour
from distneuro.tsp.local_search.lin_kernighan import QUICK, SINGLE_MOVES, THOROUGH
from distneuro.tsp.search.breeding import READY, Start, TourPopulation, new_population
from distneuro.tsp.search.search_data import SearchData
from distneuro.tsp.search.tour_pool import TRIAL
from distneuro.tsp.search.tuning import ROUND_WORK, TUNING


class CellOrders(TypedDict):
    """What each cell of a pass does."""

    seed: int
    greedy: bool
    """Try the greedy tour of the cell."""
    descend: bool
    """From all nodes; otherwise only from the unsettled ones."""
    kick_work: int
    """For each node."""
    long_edge: int
    """The cost from which an edge draws kicks."""
    members: int
    """Of a population, or 0 for none."""
    reheats: bool


class CellReport(TypedDict):
    change: CellChange
    work: int
    generations: int
    complete: bool
    """False if the run ended first."""


def search_cell(candidates: Candidates, partners: np.ndarray, orders: CellOrders, cell: Cell) -> CellReport:
    problem = Subproblem(candidates, partners, cell)
    size, rng = len(problem.nodes), np.array([orders["seed"] + int(cell["nodes"][0])], np.uint64)
    search = _CellSearch(SearchData(problem.graph, problem.partners), new_population(size, rng), UNLIMITED, -UNLIMITED)
    search.put(INCUMBENT, problem.order)
    before = search.best_length
    if problem.partners[-1, 1] < 0 or problem.partners.min() < 0:
        if orders["greedy"]:
            points = candidates.points.take(problem.nodes, axis=0)
            search.put(TRIAL, greedy_tour(points, problem.partners, np.argsort(problem.nodes, kind="stable")))
            search.keep_if_best(TRIAL)
        search.improve_locally(orders, problem.order[cell["unsettled"]])
        if orders["members"]:
            search.evolve(orders)
    change = problem.change(search.members.order[INCUMBENT], before - search.best_length)
    return {"change": change, "work": search.spent, "generations": search.generations, "complete": search.complete}


class _CellSearch(TourPopulation):
    """No round ends within a cell, so threads get long items of work, and each looks out for the run's end."""

    generations = 0
    complete = True
    least_item, longest_batch, most_lanes = 12 * TUNING.least_item, UNLIMITED, TUNING.most_members

    def improve_locally(self, orders: CellOrders, unsettled: np.ndarray) -> None:
        for limits in (SINGLE_MOVES, QUICK) if orders["descend"] else (THOROUGH,):
            self.activate(None if orders["descend"] else unsettled)
            self.descend(INCUMBENT, limits)
        end = self.spent + orders["kick_work"] * self.data.size
        index_member(self.members, INCUMBENT)
        while self.spent < end and self._goes_on(end):
            self.kick(INCUMBENT, orders["long_edge"])

    def evolve(self, orders: CellOrders) -> None:
        """A population, from its starts until it stalls."""
        self.make_room(orders["members"], divided=True)
        while self._goes_on() and not self.fill(orders["reheats"]):
            pass
        for in_blocks in (False, True):
            stalled = False
            while not stalled and self._goes_on():
                generations, stalled = self.breed(in_blocks)
                self.generations += generations

    def advance_start(self, start: Start, work: int, reheats: bool) -> int:
        spent = 0
        while start["stage"] != READY and not self._is_cut_short():
            spent += super().advance_start(start, ROUND_WORK, reheats)
        return spent

    def matings(self, couples: np.ndarray, in_blocks: bool, rng: np.ndarray, quota: int) -> tuple[int, int, int]:
        return (0, 0, 0) if self._is_cut_short() else super().matings(couples, in_blocks, rng, quota)

    def _goes_on(self, end: int = UNLIMITED) -> bool:
        """Allow a further slice of work, unless the run is ending."""
        self.work = min(end, self.spent + ROUND_WORK)
        return not self._is_cut_short()

    def _is_cut_short(self) -> bool:
        if should_stop():
            self.complete, self.work = False, 0
        return not self.complete
