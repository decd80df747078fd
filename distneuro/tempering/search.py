"""What tempering and annealing share: parts look for low energies, and the driver keeps the lowest.

A problem extends each `TypedDict` here with its own keys, and builds its dicts on those that the methods here return:
`{**self.search_driver(parts), "mine": 0}`.
"""

import math
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from typing_extensions import TypeVar

from distneuro.engine.method import Method, Outcome, R
from distneuro.engine.stop import Budget


class BestFound(TypedDict):
    best_energy: float
    solution: Any


NO_BEST: BestFound = {"best_energy": math.inf, "solution": None}


class SearchDriver(BestFound):
    parts: int
    rounds: int
    sweeps: int
    improved_at: int
    """The sweep count when the best last fell."""


class SearchPart(TypedDict):
    rng: np.ndarray


class SearchMessage(TypedDict):
    sweeps: int
    evaluations: int
    """The most that this part may spend."""
    target: float
    """As an energy."""
    best_energy: float
    """The lowest that the driver has."""


class SearchReport(BestFound):
    """Its best is `NO_BEST`, unless the part has one below the message's."""

    sweeps: int
    evaluations: int


Driver = TypeVar("Driver", bound=SearchDriver, default=Any)
Part = TypeVar("Part", bound=SearchPart, default=Any)
Message = TypeVar("Message", bound=SearchMessage, default=Any)
Report = TypeVar("Report", bound=SearchReport, default=Any)


class EnergySearch(Method[R, Driver, Part, Message, Report]):
    patience: int = 2000
    """The method ends by itself once it has not improved for this many sweeps, and for half of the run."""
    small_rounds: int = 2
    """A problem is small if so many of the longest rounds outlast that patience."""

    def objective_of(self, energy: float) -> float:
        """It is its own inverse."""
        return 0.0 - energy if self.maximise else energy

    def search_driver(self, parts: int) -> SearchDriver:
        return {**NO_BEST, "parts": parts, "rounds": 0, "sweeps": 0, "improved_at": 0}

    def search_message(self, driver: Driver, budget: Budget, most_sweeps: int) -> SearchMessage:
        return {
            "sweeps": budget.length(driver["rounds"], most_sweeps),
            "evaluations": max(1, budget.evaluations // driver["parts"]),
            "target": self.objective_of(budget.target),
            "best_energy": driver["best_energy"],
        }

    def parts_at_work(self, driver: Driver, most_sweeps: int) -> int:
        """Of independent parts, the first begins alone: an easy problem is solved before the others could help."""
        is_small = self.patience <= self.small_rounds * most_sweeps
        alone = 1.5 * self.patience if is_small else most_sweeps // 3
        return 1 if self.compiled and driver["sweeps"] < alone else driver["parts"]

    def absorb(self, driver: Driver, reports: Sequence[Report]) -> Outcome:
        sweeps = max(report["sweeps"] for report in reports)
        driver["rounds"] += 1
        driver["sweeps"] += sweeps
        if self.keep_best(driver, reports):
            driver["improved_at"] = driver["sweeps"]
        evaluations = sum(report["evaluations"] for report in reports)
        return Outcome(self.objective(driver), sweeps, evaluations, settled=self.settled(driver))

    def keep_best(self, driver: Driver, reports: Sequence[Report]) -> bool:
        """Whether the search has improved. Of equal reports, the first counts."""
        best = min(reports, key=lambda report: report["best_energy"])
        improved = best["best_energy"] < driver["best_energy"]
        if improved:
            driver["best_energy"], driver["solution"] = best["best_energy"], best["solution"]
        return improved

    def objective(self, driver: Driver) -> float:
        return math.nan if driver["solution"] is None else self.objective_of(driver["best_energy"])

    def settled(self, driver: Driver) -> bool:
        """Whether a run with no stop ends here."""
        return driver["sweeps"] - driver["improved_at"] >= max(self.patience, driver["improved_at"])
