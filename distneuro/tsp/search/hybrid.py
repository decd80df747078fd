"""The hybrid's driver: a quick answer by kicks, then populations of growing size until they agree on the best.

A large tour is first improved in passes over cells, which are tasks. All else is done by the parts' islands.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from distneuro.engine.checkpoint import Snapshot
from distneuro.engine.method import Ask, Outcome, Tasks
from distneuro.engine.stop import UNLIMITED, Budget
from distneuro.engine.threads import parallel_map, should_stop
from distneuro.islands import topology
from distneuro.islands.island_model import Emigrants, IslandModel
from distneuro.kernels.random import stream
from distneuro.tsp.bounds.geometry import repays_prices
from distneuro.tsp.cells import passes
from distneuro.tsp.cells.long_edges import long_edges, shorten_edges
from distneuro.tsp.cells.partition import Cell
from distneuro.tsp.cells.search import CellOrders, CellReport, search_cell
from distneuro.tsp.graph.candidates import Candidates
from distneuro.tsp.graph.costs import NEVER, tour_length
from distneuro.tsp.instance import Instance
from distneuro.tsp.local_search.greedy import greedy_tour
from distneuro.tsp.result import TspResult
from distneuro.tsp.search.hybrid_state import (
    ASSIGNMENT,
    BEGINNING,
    CELLS,
    GREEDY,
    LISTING,
    PRICES,
    Course,
    HybridDriver,
    HybridMessage,
    HybridPart,
    HybridReport,
    ListingMessage,
    new_course,
)
from distneuro.tsp.search.island import (
    DESCENT,
    KICKS,
    STARTS,
    Island,
    IslandReport,
    IslandState,
    new_island,
)
from distneuro.tsp.search.island_rounds import IslandRounds
from distneuro.tsp.search.method import TourReport
from distneuro.tsp.search.settings import NETWORK_SOURCES, HybridSettings
from distneuro.tsp.search.tuning import TUNING

if TYPE_CHECKING:
    from distneuro.tsp.bounds.guide import Guide


class Hybrid(IslandRounds):
    """Its reports are `HybridReport`s from the parts, and `CellReport`s from the tasks."""

    threaded_parts = True

    def __init__(self, instance: Instance, settings: HybridSettings) -> None:
        super().__init__(instance, settings)
        if settings.source in NETWORK_SOURCES:
            from distneuro.tsp.networks.source import check_source

            check_source(instance, settings.source)

    def choose_parts(self, wanted: int) -> int:
        return min(wanted, self.settings.islands or wanted, (self.settings.population or UNLIMITED) // 2)

    def migrate(self, saved: Snapshot) -> Snapshot:
        old = saved.driver
        kept = {key: old[key] for key in HybridDriver.__required_keys__ - Course.__required_keys__}
        islands = len(old["lengths"])
        course = {**new_course(islands), "next_population": old["members"] * islands, "lengths": [UNLIMITED] * islands}
        return saved._replace(driver={**kept, **course}, parts=[None] * len(saved.parts))

    def start_driver(self, parts: int, seed: int) -> HybridDriver:
        islands = self.settings.islands or parts
        return {
            **self.tour_driver(islands),
            **IslandModel(self.settings).start(seed),
            **new_course(islands),
            "parts": parts,
            "generations": 0,
            "populations": 0,
        }

    def start_part(self, index: int, parts: int, seed: int) -> HybridPart:
        share = topology.partition(self.settings.islands or parts, parts)[index]
        return {"streams": [stream(seed, island) for island in share], "islands": []}

    def plan(self, driver: HybridDriver, budget: Budget) -> Sequence[HybridMessage] | Tasks:
        size = self.reduction.size
        if driver["phase"] == BEGINNING:
            driver["phase"] = self._first_phase(driver)
        self.use_prices(driver["pricing"])
        if driver["phase"] in (ASSIGNMENT, PRICES, GREEDY):
            return Tasks(None, [driver["phase"]])
        if driver["phase"] == CELLS and (current := self._current_pass(driver)):
            current["target"] = self.tour_orders(driver, budget, driver["lengths"])["target_length"]
            return passes.tasks_of(current)
        if driver["phase"] == LISTING:
            # On a large matrix the first round lists nothing, so that a very short run ends on time.
            listed, piece = driver["listed"], Candidates.piece(self.reduction)
            if self.only_one_tour() or listed < size > piece:
                driver["listed"] += piece
                return [ListingMessage(pricing=driver["pricing"], listed=listed)] * driver["parts"]
            driver["phase"] = DESCENT
        return self._island_messages(driver, budget)

    def run_task(self, shared: CellOrders | None, item: Cell | str) -> "CellReport | TourReport | Guide | None":
        """A cell's search, or the one task of the phase that `item` names. A guide that was cut short is dropped."""
        if shared is None and item in (ASSIGNMENT, PRICES):
            guide = None if should_stop() else self.guide(should_stop, ascend=item == PRICES)
            return None if should_stop() else guide
        if shared is None or isinstance(item, str):
            points = self.candidates.points
            order = greedy_tour(points, self.reduction.partners, np.arange(len(points)))
            return {"length": tour_length(self.candidates.costs, order), "order": order}
        return search_cell(self.candidates, self.reduction.partners, shared, item)

    def advance(self, part: HybridPart, message: HybridMessage) -> HybridReport:
        self.use_prices(message["pricing"])
        if "listed" in message:
            self.candidates.graph(message["listed"])
            return {"islands": []}
        part["islands"] = part["islands"] or [new_island(self.reduction.size, rng.copy()) for rng in part["streams"]]
        data, orders = self.data, message["orders"]

        def advance_island(item: tuple[IslandState, Emigrants | None]) -> IslandReport:
            return Island(self.reduction, data, self.settings, item[0], orders).advance(item[1])

        return {"islands": parallel_map(advance_island, list(zip(part["islands"], message["immigrants"], strict=True)))}

    def absorb(self, driver: HybridDriver, reports: Sequence[Any]) -> Outcome:
        if (phase := driver["phase"]) in (ASSIGNMENT, PRICES):
            if guide := reports[0]:
                self.follow(driver, guide)
                driver["phase"], driver["listed"], driver["pricing"] = LISTING, 0, guide["pricing"]
                driver["bound"] = max(driver["bound"], guide["bound"])
                driver["next_population"] *= not driver["members"]
                driver["bounded"] |= phase == PRICES and not self.instance.symmetric
                driver["lengths"] = [UNLIMITED] * len(driver["lengths"])
            return Outcome(driver["objective"], 0, 0, phase, finished=self._is_optimal(driver))
        if driver["phase"] == LISTING:
            return Outcome(driver["objective"], 0, 0, LISTING, finished=self.only_one_tour())
        if driver["phase"] == GREEDY:
            self.keep_shortest(driver, reports)
            driver["phase"], driver["greedy"] = CELLS, True
            return Outcome(driver["objective"], 0, 0, GREEDY)
        if current := driver["cells"]:
            return self._absorb_cells(driver, current, reports)
        return self._absorb_islands(driver, [island for report in reports for island in report["islands"]])

    def finish(self, driver: HybridDriver, ask: Ask) -> TspResult:
        if (current := driver["cells"]) and (current["work_since_join"] or current["interrupted"]):
            self.keep_shortest(driver, [passes.joined(current)])
        migrants = IslandModel(self.settings).arrivals(driver)
        result = self.result(driver, {"populations": driver["populations"], "migrants": migrants})
        result.known_bound = driver["bound"]
        return result

    def _first_phase(self, driver: HybridDriver) -> str:
        """The curve is a fair start for cells, unless the cities cluster: then it crosses between them too often."""
        if len(self.instance.space.matrix) and not self.only_one_tour():
            return ASSIGNMENT if not self.instance.symmetric else PRICES if repays_prices(self.instance) else LISTING
        if self.reduction.size < TUNING.cells_from or not len(self.candidates.points) or self.only_one_tour():
            return LISTING
        return GREEDY if long_edges(self.candidates.costs, driver, TUNING.long_edge).show_clusters() else CELLS

    def _current_pass(self, driver: HybridDriver) -> passes.CellPass | None:
        """None once the islands have taken over."""
        last = driver["cells"]
        if last is None or not last["waiting"]:
            driver["cells"] = passes.begin_pass(
                last, driver, self.candidates, self.settings, driver["rng"], driver["greedy"]
            )
            if last and driver["cells"] is None:
                driver["next_population"] = max(driver["next_population"], 2 * last["orders"]["members"])
                self._begin(driver, STARTS)
        return driver["cells"]

    def _absorb_cells(self, driver: HybridDriver, current: passes.CellPass, reports: Sequence[CellReport]) -> Outcome:
        orders, work, generations = current["orders"], passes.take_reports(current, reports), 0
        if passes.join_is_due(current):
            self.keep_shortest(driver, [passes.joined(current)])
        if not current["waiting"]:
            generations = current["generations"] // max(1, len(current["changes"]))
            driver["populations"] += orders["members"] > 0
            long = long_edges(self.candidates.costs, driver, TUNING.very_long_edge)
            ends = long.ends[current["tour"]["on_border"][long.ends].all(axis=1)]
            if len(ends) and long.share > TUNING.very_long_share * 0.5 ** current["index"]:
                kicked_from = long.cost if orders["long_edge"] < NEVER else NEVER
                shortened, spent = shorten_edges(self.data, driver, ends.ravel(), driver["rng"], kicked_from)
                self.keep_shortest(driver, [shortened])
                work += spent
        driver["work"] += work
        driver["generations"] += generations
        phase = CELLS if orders["members"] else DESCENT if orders["descend"] else KICKS
        settled = self.has_worked_enough(driver, driver["parts"])
        return Outcome(driver["objective"], generations, work, phase, {"population": orders["members"]}, settled)
