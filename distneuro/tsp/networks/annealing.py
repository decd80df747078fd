"""A network cooled from random states, again and again."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from distneuro.engine.checkpoint import Snapshot
from distneuro.engine.method import Ask, Outcome
from distneuro.engine.stop import Budget
from distneuro.kernels.random import stream
from distneuro.tempering.annealing import Annealing, AnnealingDriver, AnnealingReport
from distneuro.tempering.search import SearchMessage
from distneuro.tsp.networks.cooled_runs import BestRun, CooledRuns, CoolingPart, cooling_part, replayed, without_run
from distneuro.tsp.networks.result import TourNetworkResult
from distneuro.tsp.networks.search import TUNING, NetworkMethod, ValidTours, count_states

_MOST_RECORDED = 10_000


class CoolingDriver(AnnealingDriver, ValidTours):
    ends: np.ndarray
    """A row for each run, as in `CooledRuns`."""


class CoolingMessage(SearchMessage):
    send_best_run: bool


class CoolingReport(AnnealingReport, ValidTours):
    ends: np.ndarray
    outlines: list[np.ndarray]
    """As in `CooledRuns`, if the method `keeps_outlines`."""
    best_run: BestRun | None


class Cooling(
    NetworkMethod[CoolingDriver, CoolingPart, CoolingMessage, CoolingReport],
    Annealing[TourNetworkResult, CoolingDriver, CoolingPart, CoolingMessage, CoolingReport],
):
    keeps_outlines = False

    def migrate(self, saved: Snapshot) -> Snapshot:
        if not self.has_new_machine():
            return saved
        return saved._replace(parts=[part and without_run(part) for part in saved.parts])

    def prepare(self) -> None:
        super().prepare()
        affordable = math.ceil(TUNING.patience_nanoseconds / self.network.nanoseconds)
        self.patience = min(self.network.patient_runs * self.network.most_steps, affordable)

    def choose_parts(self, wanted: int) -> int:
        return min(wanted, self.settings.starts or wanted)

    def start_driver(self, parts: int, seed: int) -> CoolingDriver:
        return {**self.annealing_driver(parts), "states": 0, "valid_states": 0, "ends": np.zeros((0, 3))}

    def start_part(self, index: int, parts: int, seed: int) -> CoolingPart:
        starts = self.settings.starts
        return cooling_part(stream(seed, index), math.inf if starts is None else len(range(index, starts, parts)))

    def plan(self, driver: CoolingDriver, budget: Budget) -> list[CoolingMessage]:
        """Rounds double from the length of a short run, since less than one shows no tour."""
        network, most = self.network, self.most_sweeps(1)
        short_run = network.first_steps + 2 * (self.settings.still or network.still_steps)
        sweeps = budget.length(driver["rounds"] + short_run.bit_length(), most, driver["parts"] * network.updates)
        message: CoolingMessage = {
            **self.search_message(driver, budget, most),
            "sweeps": sweeps,
            "send_best_run": False,
        }
        return [message] * (driver["parts"] if self.settings.starts else self.parts_at_work(driver, most))

    def advance(self, part: CoolingPart, message: CoolingMessage) -> CoolingReport:
        runs = CooledRuns(self.instance, self.settings, self.network, part, message["best_energy"], message["target"])
        runs.outlines = [] if self.keeps_outlines else None
        runs.run(message["sweeps"])
        return {
            **runs.found,
            "sweeps": runs.sweeps,
            "evaluations": runs.sweeps * self.network.updates,
            "restarts": runs.restarts,
            "temperature": runs.temperature,
            "ends": np.array(runs.ends, np.float64).reshape(-1, 3),
            "outlines": runs.outlines or [],
            "best_run": runs.best_run() if message["send_best_run"] else None,
        }

    def absorb(self, driver: CoolingDriver, reports: Sequence[CoolingReport]) -> Outcome:
        if len(driver["ends"]) < _MOST_RECORDED:
            driver["ends"] = np.concatenate([driver["ends"], *(report["ends"] for report in reports)])
        outcome = super().absorb(driver, reports)
        metrics = {**outcome.metrics, "valid_share": count_states(driver, reports)}
        return outcome._replace(metrics=metrics, finished=driver["restarts"] >= (self.settings.starts or math.inf))

    def settled(self, driver: CoolingDriver) -> bool:
        """Until a tour has appeared, the penalties get a dozen runs to stiffen."""
        least_runs = (12 if driver["solution"] is None else 2) * self.parts_at_work(driver, self.most_sweeps(1))
        return self.settings.starts is None and driver["restarts"] >= least_runs and super().settled(driver)

    def finish(self, driver: CoolingDriver, ask: Ask) -> TourNetworkResult:
        request = CoolingMessage(sweeps=0, evaluations=0, target=-math.inf, best_energy=math.inf, send_best_run=True)
        best = min((report["best_run"] for report in ask([request] * driver["parts"])), key=lambda run: run["best"])
        lengths, steps, cycled = driver["ends"].T
        details: dict[str, Any] = {"schedule": "cooling", "runs": driver["restarts"]}
        if len(lengths):
            valid = np.isfinite(lengths)
            details |= {
                "valid_run_share": float(valid.mean()),
                "best_run_share": float((lengths <= driver["best_energy"] * (1 + 1e-12)).mean()),
                "cycling_run_share": float(cycled.mean()),
                "mean_length": float(lengths[valid].mean()) if valid.any() else None,
                "median_steps": float(np.median(steps)),
                "median_updates": float(np.median(steps)) * self.network.updates,
            }
        remark = f"; {int(cycled.sum())} of its {len(cycled)} runs ended in a two-cycle" if cycled.any() else ""
        if (film := best["film"]) and "rng" in film:
            film = replayed(self.instance, self.settings, self.network, film)
        return self.result(driver, film, details, remark)
