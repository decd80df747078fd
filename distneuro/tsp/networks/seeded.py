"""Replica exchange for the shot-noise network, whose replicas start from cooled states.

Shot noise and short shifts mend a tour locally, but are slow to find its outline. The ordinary softmax network finds
that fast, by multipliers that change the energy as they learn and so have no place in an exact swap. It is
therefore cooled a few times for the first replicas, and again at intervals for those on the hotter rungs.
"""

import math
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np

from distneuro.engine.checkpoint import Snapshot
from distneuro.engine.method import Ask, Outcome
from distneuro.engine.stop import Budget
from distneuro.kernels.random import stream
from distneuro.tempering.replica_exchange import LadderPart
from distneuro.tsp.instance import Instance
from distneuro.tsp.method import TspMethod
from distneuro.tsp.networks.annealing import Cooling, CoolingDriver, CoolingMessage, CoolingReport
from distneuro.tsp.networks.cooled_runs import CoolingPart, without_run
from distneuro.tsp.networks.result import TourNetworkResult
from distneuro.tsp.networks.search import TUNING
from distneuro.tsp.networks.settings import HopfieldSettings
from distneuro.tsp.networks.tempering import Exchange, ExchangeDriver, ExchangeMessage, ExchangeReport


class SeededDriver(ExchangeDriver):
    seeding: CoolingDriver
    seeded_at: int
    """The sweep of exchange at which the ladder is next given cooled tours."""


class SeededPart(LadderPart):
    seeding: CoolingPart


class SeededMessage(TypedDict, total=False):
    """For the one phase or the other."""

    cooling: CoolingMessage
    exchange: ExchangeMessage


class SeededReport(TypedDict, total=False):
    cooling: CoolingReport
    exchange: ExchangeReport


class SeededExchange(TspMethod[TourNetworkResult, SeededDriver, SeededPart, SeededMessage, SeededReport]):
    """Two methods, in turn."""

    def __init__(self, instance: Instance, settings: HopfieldSettings) -> None:
        super().__init__(instance, settings)
        self.cooling = Cooling(instance, HopfieldSettings(steps=TUNING.seed_steps, frames=settings.frames))
        self.cooling.keeps_outlines = True
        self.exchange = Exchange(instance, settings)

    def migrate(self, saved: Snapshot) -> Snapshot:
        """Format 1 cooled by default, and its shot noise had other quanta. A cooled run becomes the first phase."""
        self.prepare()
        count, seed, old = len(saved.parts), saved.identity["seed"], saved.driver
        if "seeding" in old:
            self.exchange.migrate(saved)
            del old["seeded"]
        own = old if "seeding" in old else {"seeding": old}
        driver = {**self.start_driver(count, seed), **own, "stiffness": 1.0}
        driver.update(best_energy=old["best_energy"], solution=old["solution"], seeded_at=driver["sweeps"])
        driver["tours"] = [] if old["solution"] is None else [old["solution"]]
        cooled = [part and part.get("seeding", part) for part in saved.parts]
        parts = [
            part and {**self.start_part(index, count, seed), "seeding": without_run(part)}
            for index, part in enumerate(cooled)
        ]
        return saved._replace(driver=driver, parts=parts)

    def prepare(self) -> None:
        self.cooling.prepare()
        self.exchange.prepare()

    def start_driver(self, parts: int, seed: int) -> SeededDriver:
        seeding = self.cooling.start_driver(parts, seed)
        return {**self.exchange.start_driver(parts, seed), "seeding": seeding, "seeded_at": 0}

    def start_part(self, index: int, parts: int, seed: int) -> SeededPart:
        seeding: CoolingPart = {**self.cooling.start_part(index, parts, seed), "rng": stream(seed, index, 1)}
        return {**self.exchange.start_part(index, parts, seed), "seeding": seeding}

    def plan(self, driver: SeededDriver, budget: Budget) -> list[SeededMessage]:
        if sweeps := driver["seeded_at"] - driver["sweeps"]:
            budget = budget._replace(steps=min(budget.steps, sweeps))
            return [{"exchange": message} for message in self.exchange.plan(driver, budget)]
        parts = self.cooling.parts_at_work(driver["seeding"], self.cooling.most_sweeps(1))
        runs = math.ceil((self._wanted(driver) - len(driver["tours"])) / parts)
        budget = budget._replace(steps=min(budget.steps, max(1, runs) * TUNING.seed_steps))
        return [{"cooling": message} for message in self.cooling.plan(driver["seeding"], budget)]

    def advance(self, part: SeededPart, message: SeededMessage) -> SeededReport:
        if "cooling" in message:
            # Stiff penalties spoil the outline, and the replicas soon place a city that a run has left out.
            part["seeding"]["stiffness"] = min(part["seeding"]["stiffness"], 1.0)
            return {"cooling": self.cooling.advance(part["seeding"], message["cooling"])}
        return {"exchange": self.exchange.advance(part, message["exchange"])}

    def absorb(self, driver: SeededDriver, reports: Sequence[SeededReport]) -> Outcome:
        if "exchange" in reports[0]:
            return self.exchange.absorb(driver, [report["exchange"] for report in reports])._replace(phase="exchange")
        seeding, cooled, wanted = driver["seeding"], [report["cooling"] for report in reports], self._wanted(driver)
        outcome = self.cooling.absorb(seeding, cooled)
        driver["tours"] += [tour for report in cooled for tour in report["outlines"]]
        if len(driver["tours"]) >= wanted:
            driver["seeded_at"] = driver["sweeps"] + TUNING.seed_interval
        if seeding["best_energy"] < driver["best_energy"]:
            driver["best_energy"], driver["solution"] = seeding["best_energy"], seeding["solution"]
            driver["improved_at"] = driver["sweeps"]
        return outcome._replace(objective=self.exchange.objective(driver), phase="cooling", settled=False)

    def _wanted(self, driver: SeededDriver) -> float:
        """Tours for one seeding."""
        affordable = TUNING.seed_nanoseconds / (TUNING.seed_steps * self.cooling.network.nanoseconds)
        return min(TUNING.seed_tours, max(1, affordable)) * self.exchange.groups_at_work(driver)

    def traces(self, driver: SeededDriver) -> dict[str, np.ndarray]:
        return self.exchange.traces(driver)

    def finish(self, driver: SeededDriver, ask: Ask) -> TourNetworkResult:
        def ask_cooling(messages: Any) -> list[CoolingReport]:
            return [report["cooling"] for report in ask([{"cooling": message} for message in messages])]

        seeding = driver["seeding"]
        if not driver["rounds"]:
            return self.cooling.finish(seeding, ask_cooling)
        result = self.exchange.finish(driver, ask)
        result.details["start_length"] = None if seeding["solution"] is None else seeding["best_energy"]
        return result
