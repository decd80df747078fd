"""The hybrid's driver: a quick answer by kicks, then populations of growing size until they agree on the best."""

import math
from collections.abc import Sequence

from distneuro.engine.method import Outcome
from distneuro.engine.state import State
from distneuro.engine.stop import UNLIMITED, Budget
from distneuro.engine.streams import DRIVER, stream
from distneuro.islands import parcels, topology
from distneuro.islands.log import new_log
from distneuro.tsp.instance import Instance
from distneuro.tsp.search.candidates import Candidates
from distneuro.tsp.search.island import BLOCKS, DESCENT, KICKS, SINGLE, STARTS, Island, new_island
from distneuro.tsp.search.method import ROUND_WORK, TourSearch
from distneuro.tsp.search.settings import SMALLEST_ISLAND, HybridSettings
from distneuro.tsp.search.workshop import P

PREPARING = "candidate lists"
_NEXT = {DESCENT: KICKS, KICKS: STARTS, STARTS: SINGLE, SINGLE: BLOCKS, BLOCKS: KICKS}
_FIRST_ROUND_WORK = 50_000
_MOST_MEMBER_CITIES = 50_000_000
"""At 16 bytes each."""


class Hybrid(TourSearch):
    settings: HybridSettings

    def __init__(self, instance: Instance, settings: HybridSettings) -> None:
        super().__init__(instance, settings)
        if settings.source not in ("thermal", "local"):
            from distneuro.tsp.networks.source import check_source

            check_source(instance, settings.source)

    def choose_parts(self, wanted: int) -> int:
        return min(wanted, self.settings.islands or wanted, (self.settings.population or UNLIMITED) // 2)

    def start_driver(self, parts: int, seed: int) -> State:
        islands = self.settings.islands or parts
        return {
            **self.first_best(),
            "parts": parts,
            "phase": PREPARING,
            "lengths": [UNLIMITED] * islands,
            "parcels": [None] * islands,
            "kick_work": 0,
            "routes": None,
            "log": new_log(),
            "rng": stream(seed, DRIVER),
            **dict.fromkeys(
                ["listed", "work", "generations", "migrated_at", "populations", "members", "improved_in"], 0
            ),
        }

    def start_part(self, index: int, parts: int, seed: int) -> State:
        share = topology.deal(self.settings.islands or parts, parts)[index]
        return {"islands": [new_island(self.reduction.size, stream(seed, island)) for island in share]}

    def plan(self, driver: State, budget: Budget) -> list[State]:
        parts, islands = driver["parts"], len(driver["lengths"])
        if driver["phase"] == PREPARING:
            # The first round does next to nothing on a large instance, so that a very short run ends on time.
            piece = Candidates.piece(self.reduction)
            driver["listed"] += piece
            if piece >= self.reduction.size or driver["listed"] >= self.reduction.size + piece:
                driver["phase"] = DESCENT
            if driver["phase"] == PREPARING or self.only_one_tour():
                return [{"phase": PREPARING, "listed": driver["listed"]}] * parts
        # Short rounds keep a deadline closely; between parts each costs a message, so there they grow faster.
        work = min(max(_FIRST_ROUND_WORK, driver["work"] // (8 if parts == 1 else parts)), ROUND_WORK)
        due = driver["generations"] - driver["migrated_at"] >= self.settings.interval - 1
        migrating = islands > 1 and due and driver["phase"] in (SINGLE, BLOCKS)
        driver["routes"] = topology.routes(self.settings.topology, islands, driver["rng"]) if migrating else None
        common = {
            "phase": driver["phase"],
            "members": driver["members"],
            "kick_work": driver["kick_work"] // islands,
            "generations": budget.steps,
            "places": parcels.places(driver["routes"], self.settings) if migrating else 0,
            "work": max(1, min(work * parts, budget.evaluations) // islands),
        }
        return [
            {
                **common,
                **self.best_message(driver, budget, driver["lengths"][share.start : share.stop]),
                "parcels": driver["parcels"][share.start : share.stop],
            }
            for share in topology.deal(islands, parts)
        ]

    def advance(self, part: State, message: State) -> State:
        if message["phase"] == PREPARING:
            self.workshop.candidates.graph(message["listed"])
            return {"islands": []}
        islands = [Island(self.workshop, self.settings, state, message) for state in part["islands"]]
        return {"islands": [island.advance(parcel) for island, parcel in zip(islands, message["parcels"], strict=True)]}

    def absorb(self, driver: State, reports: Sequence[State]) -> Outcome:
        islands, phase = [island for report in reports for island in report["islands"]], driver["phase"]
        if not islands:
            return Outcome(driver["objective"], 0, 0, phase, finished=self.only_one_tour())
        if self.keep_best(driver, islands):
            driver["improved_in"] = driver["populations"]
        work, generations = sum(each["work"] for each in islands), max(each["generations"] for each in islands)
        driver["work"] += work
        driver["generations"] += generations
        driver.update(lengths=[island["length"] for island in islands], parcels=[None] * len(islands))
        metrics = {"population": driver["members"] * len(islands)}
        if "mean" in islands[0]:
            above = sum(island["mean"] for island in islands) / len(islands) - driver["best_length"]
            metrics["population_mean"] = driver["objective"] + above / self.reduction.scale
        if "parcel" in islands[0]:
            sent = [island["parcel"] for island in islands]
            driver["migrated_at"] = driver["generations"]
            driver["parcels"] = parcels.forward(
                sent, driver["routes"], self.settings, driver["log"], driver["generations"], driver["rng"]
            )
        settled = False
        if all(island["done"] for island in islands):
            driver["phase"] = _NEXT[phase]
            if driver["phase"] == KICKS:
                size = self.reduction.size
                settled = driver["populations"] > 0 and self._settled(driver)
                first = P["kicks"] * size * (1 + size / P["power"])
                driver["kick_work"] = int(P["share"] * driver["work"] if driver["populations"] else first)
            if driver["phase"] == STARTS:
                driver["members"] = self._members(driver["populations"], len(islands))
                driver["populations"] += 1
        return Outcome(driver["objective"], generations, work, phase, metrics, settled)

    def details(self, driver: State) -> State:
        return {"populations": driver["populations"], "migrants": int(driver["log"]["count"][0])}

    def _members(self, restarts: int, islands: int) -> int:
        """For each island."""
        if self.settings.population:
            return self.settings.population // islands
        size = self.reduction.size
        wanted = P["first"] * (size / 1000) ** P["exp"] * P["grow"] ** min(restarts, 16)
        return max(SMALLEST_ISLAND, math.ceil(min(wanted, 1000, _MOST_MEMBER_CITIES / size) / islands))

    def _settled(self, driver: State) -> bool:
        return driver["populations"] > driver["improved_in"]
