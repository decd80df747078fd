"""The driver's side of the islands: their orders, their reports, and the course from one population to the next."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from distneuro.engine.method import Outcome
from distneuro.engine.stop import UNLIMITED, Budget
from distneuro.islands import topology
from distneuro.islands.island_model import IslandModel
from distneuro.tsp.bounds.geometry import repays_prices
from distneuro.tsp.bounds.lower_bound import expected_seconds, lower_bound, reaches
from distneuro.tsp.cells import passes
from distneuro.tsp.search.hybrid_state import (
    PRICES,
    HybridDriver,
    HybridMessage,
    HybridPart,
    IslandsMessage,
)
from distneuro.tsp.search.island import (
    BLOCKS,
    CYCLES,
    DESCENT,
    KICKS,
    SINGLE,
    STARTS,
    IslandOrders,
    IslandReport,
)
from distneuro.tsp.search.method import TourSearch
from distneuro.tsp.search.settings import HybridSettings
from distneuro.tsp.search.tuning import ROUND_WORK, TUNING, WORK_SECONDS

_NEXT = {DESCENT: KICKS, KICKS: STARTS, CYCLES: STARTS, STARTS: SINGLE, SINGLE: BLOCKS, BLOCKS: KICKS}


class IslandRounds(TourSearch[HybridDriver, HybridPart, HybridMessage, Any]):
    settings: HybridSettings

    def _island_messages(self, driver: HybridDriver, budget: Budget) -> list[IslandsMessage]:
        parts, islands, model = driver["parts"], len(driver["lengths"]), self._model(driver)
        # Short rounds keep a deadline closely. They grow faster where each costs messages, or wakes threads.
        is_divided = driver["members"] * self.reduction.size >= TUNING.divided_from
        growth = parts if parts > 1 else 3 if is_divided else 8
        work = min(max(TUNING.first_round_work, driver["work"] // growth), ROUND_WORK)
        driver["routes"] = model.routes(driver, islands, groups=islands).crossing
        messages: list[IslandsMessage] = []
        for share in topology.partition(islands, parts):
            orders: IslandOrders = {
                **self.tour_orders(driver, budget, driver["lengths"][share.start : share.stop]),
                "phase": driver["phase"],
                "work": max(1, min(work * parts, budget.evaluations) // islands),
                "kick_work": driver["kick_work"] // islands,
                "members": driver["members"],
                "reheats": self._reheats(driver),
                "generations": min(budget.steps, self.settings.interval if islands > 1 else UNLIMITED),
                "migrants": model.settings.migrants,
                "places": model.places(driver["routes"]),
            }
            immigrants = driver["immigrants"][share.start : share.stop]
            messages.append({"pricing": driver["pricing"], "orders": orders, "immigrants": immigrants})
        return messages

    def _absorb_islands(self, driver: HybridDriver, islands: Sequence[IslandReport]) -> Outcome:
        phase = driver["phase"]
        self.keep_shortest(driver, islands)
        work, generations = sum(each["work"] for each in islands), max(each["generations"] for each in islands)
        driver["work"] += work
        driver["generations"] += generations
        driver["lengths"] = [island["length"] for island in islands]
        metrics: dict[str, float] = {"population": driver["members"] * len(islands)}
        if phase in (SINGLE, BLOCKS):
            above = sum(island["mean_length"] for island in islands) / len(islands) - driver["best_length"]
            metrics["population_mean"] = driver["objective"] + above / self.reduction.scale
        sent = [island["emigrants"] for island in islands]
        driver["immigrants"] = self._model(driver).migrate(driver, driver["routes"], sent, driver["generations"])
        settled = self.has_worked_enough(driver, driver["parts"])
        if all(island["done"] for island in islands):
            settled |= phase == BLOCKS and self._is_enough(driver)
            self._begin(driver, _NEXT[phase])
        return Outcome(driver["objective"], generations, work, phase, metrics, settled, self._is_optimal(driver))

    def _reheats(self, driver: HybridDriver) -> bool:
        """Replicas gain soonest, but share the best tour's faults: populations that seek the optimum get none."""
        last = UNLIMITED if self.reduction.size >= TUNING.cell_populations_from else 2
        return self.settings.source == "thermal" and 2 <= driver["populations"] <= last

    def _model(self, driver: HybridDriver) -> IslandModel:
        """At most a quarter of an island migrates: islands that swapped all their members would not mix."""
        if len(driver["lengths"]) == 1:
            return IslandModel(self.settings)
        migrants = min(self.settings.migrants, max(1, driver["members"] // 4))
        return IslandModel(dataclasses.replace(self.settings, migrants=migrants))

    def _begin(self, driver: HybridDriver, phase: str) -> None:
        size, islands, parts = self.reduction.size, len(driver["lengths"]), driver["parts"]
        driver["phase"] = phase = PRICES if phase == STARTS and self._prices_are_due(driver) else phase
        if phase == KICKS:
            later = TUNING.later_kicks_share * driver["work"]
            first_work = size * passes.first_kick_work(size)
            if driver["pricing"] and driver["pricing"]["long_moves"]:
                driver["phase"], first_work = CYCLES, size * min(TUNING.first_cycle_work * size, TUNING.most_cycle_work)
            driver["kick_work"] = int(later if driver["members"] else first_work)
        if phase == STARTS:
            first = TUNING.first_members[(size > TUNING.tiny) + (size > TUNING.large)]
            most = parts * min(TUNING.most_members, TUNING.most_member_nodes // size)
            total = min(driver["next_population"] or first, most)
            members = math.ceil(total / islands)
            # With the incumbent, a divided population then suits the usual numbers of threads.
            members -= (members - 1) * size >= TUNING.divided_from
            driver["members"] = max(TUNING.fewest_on_island, members)
            if self.settings.population:
                driver["members"] = self.settings.population // islands
            driver["next_population"], driver["length_at_restart"] = 2 * total, driver["best_length"]
            driver["populations"] += 1

    def _is_enough(self, driver: HybridDriver) -> bool:
        """Whether a population, of a size that can be trusted, has gained nothing or (if large) next to nothing."""
        size, (fewest, most) = self.reduction.size, TUNING.trusted_members
        twice = self.reduction.doubled and size <= TUNING.negligible_from
        trusted = driver["members"] * len(driver["lengths"]) >= min(max(fewest, size / 4), most) * (1 + twice)
        negligible = TUNING.negligible_gain * driver["best_length"] if size > TUNING.negligible_from else 0
        gained = driver["length_at_restart"] - driver["best_length"]
        return (trusted or self.settings.population is not None) and gained <= negligible

    def _prices_are_due(self, driver: HybridDriver) -> bool:
        """Before a population: points have a good tour by then. Rough prices first get as long as better ones take."""
        if pricing := driver["pricing"]:
            return pricing["candidates"] is None and driver["work"] * WORK_SECONDS >= expected_seconds(self.instance)
        return len(self.candidates.points) > 0 and not driver["populations"] and repays_prices(self.instance)

    def _is_optimal(self, driver: HybridDriver) -> bool:
        """A small problem may meet its full bound, so that is worked out once it costs little beside the run."""
        instance = self.instance
        is_due = TUNING.bound_share * driver["work"] * WORK_SECONDS >= expected_seconds(instance)
        if (
            is_due
            and instance.size <= TUNING.most_bounded
            and not driver["bounded"]
            and math.isfinite(driver["objective"])
        ):
            bound = lower_bound(instance, self.reduction.tour_of(driver["best"]))
            driver["bound"], driver["bounded"] = max(driver["bound"], bound), True
        return reaches(instance, driver["objective"], driver["bound"])
