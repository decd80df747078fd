"""The search under constraints as a method of the engine. Its parts run side by side, and pass on their best state."""

import logging
import math
from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from distneuro.boltzmann.constrained.machine import ConstraintMachine
from distneuro.boltzmann.constrained.model import LARGEST_INTEGER, ConstrainedModel
from distneuro.boltzmann.constrained.result import ConstrainedResult
from distneuro.boltzmann.constrained.runs import ConstraintMessage, ConstraintPart, ConstraintRuns
from distneuro.boltzmann.constrained.tuning import TUNING
from distneuro.boltzmann.settings import AnnealSettings
from distneuro.engine.method import Ask, Outcome
from distneuro.engine.stop import Budget, steps_in_round
from distneuro.errors import SettingError
from distneuro.kernels.random import DRIVER, generator, stream
from distneuro.settings import Settings
from distneuro.tempering.annealing import Annealing, AnnealingDriver, AnnealingReport
from distneuro.tempering.search import NO_BEST

log = logging.getLogger(__name__)

_KEYS = ("keep", "schedule", "hot", "cold", "sweeps", "rates", "intervals")
_MOST_KEPT_VALUES = 10**8
_KINDS = "a model with constraints, integers, cases or terms of degree three"


class ConstraintDriver(AnnealingDriver):
    """`best_energy` is infinite until a state is feasible. Till then, `solution` has the least `violation`."""

    violation: float
    is_news: bool
    kept: np.ndarray
    kept_energies: np.ndarray
    """Distinct feasible states, the best first."""


class ConstraintReport(AnnealingReport):
    violation: float
    pool: list[np.ndarray]


class ConstraintAnnealing(
    Annealing[ConstrainedResult, ConstraintDriver, ConstraintPart, ConstraintMessage, ConstraintReport]
):
    task = "ising"
    settings: AnnealSettings

    def __init__(self, model: ConstrainedModel, settings: Settings, warm_start: np.ndarray | None = None) -> None:
        if not isinstance(settings, AnnealSettings):
            raise SettingError(f"method={settings.name} needs a plain Ising or QUBO model, and this is {_KINDS}.")
        for key in fields(settings):
            if key.name not in _KEYS and getattr(settings, key.name) != key.default:
                raise SettingError(f"method.{key.name} has no meaning for {_KINDS}.")
        if settings.keep * len(model.domains.low) > _MOST_KEPT_VALUES:
            raise SettingError(f"keep={settings.keep} would hold more than {_MOST_KEPT_VALUES:,} values.")
        self.model, self.settings, self.warm_start = model, settings, warm_start
        self.input_name, self.maximise = model.name, model.maximise

    def fingerprint(self) -> str:
        return self.model.fingerprint()

    def prepare(self) -> None:
        self.machine = machine = ConstraintMachine(self.model)
        variables = machine.slots.variables[machine.slots.movable]
        bits = float(np.log2(1 + (variables["high"] - variables["low"]) / variables["step"]).clip(max=20).sum())
        sweeps = min(TUNING.patience_per_pair * bits**2, TUNING.patient_nanoseconds / machine.sweep_nanoseconds)
        self.patience = int(max(sweeps, 8 * TUNING.first_sweeps))
        most = TUNING.most_nanoseconds * machine.sweep_nanoseconds ** (TUNING.most_growth - 1)
        self.enough_sweeps = max(most, 2 * TUNING.first_sweeps)

    def start_driver(self, parts: int, seed: int) -> ConstraintDriver:
        machine, first = self.machine, self.warm_start
        if first is None or not self.model.judge(first).feasible:
            first = machine.projected(first, generator(stream(seed, DRIVER)))[: machine.width]
        verdict = self.model.judge(first)
        return {
            **self.annealing_driver(parts),
            "solution": first,
            "best_energy": verdict.energy if verdict.feasible else math.inf,
            "violation": machine.violation(verdict),
            "is_news": True,
            "kept": np.zeros((0, machine.width)),
            "kept_energies": np.zeros(0),
        }

    def start_part(self, index: int, parts: int, seed: int) -> ConstraintPart:
        rows, scale = self.machine.rows, self.machine.scale or 1.0
        return {
            "rng": stream(seed, index),
            "length": TUNING.first_sweeps * _growth(parts) ** (index / parts),
            "values": None,
            "weights": np.where(rows["is_soft"], rows["weight"], scale * rows["unit"]),
            "runs": 0,
            "run": None,
            "hot": TUNING.hot_share * scale,
            "cold": TUNING.hot_share * scale / TUNING.first_span,
            "solution": None,
        }

    def plan(self, driver: ConstraintDriver, budget: Budget) -> list[ConstraintMessage]:
        sweep, is_full = self.machine.sweep_nanoseconds, len(driver["kept"]) == self.settings.keep
        parts = self.parts_at_work(driver, most := steps_in_round(sweep))
        skipped = int(max(TUNING.first_round_nanoseconds, self.machine.load_nanoseconds) // sweep).bit_length()
        message: ConstraintMessage = {
            **self.search_message(driver, budget, most),
            "sweeps": budget.length(driver["rounds"] + skipped, most),
            "violation": driver["violation"],
            "solution": driver["solution"] if driver["is_news"] else None,
            "pool_bar": float(driver["kept_energies"][-1]) if is_full else math.inf,
            "growth": _growth(parts),
        }
        if not self.machine.scale and self.settings.keep == 1:  # any feasible state is best
            message["target"] = self.objective_of(float(self.model.quadratic.offsets[0]))
        return [message] * parts

    def advance(self, part: ConstraintPart, message: ConstraintMessage) -> ConstraintReport:
        report: ConstraintReport = {
            **NO_BEST,
            "violation": math.inf,
            "sweeps": 0,
            "evaluations": 0,
            "restarts": 0,
            "temperature": 0.0,
            "pool": [],
        }
        if not len(self.machine.slots.movable):
            return report
        runs = ConstraintRuns(self.machine, self.settings, part, message)
        runs.run(message["sweeps"])
        runs.harvest()
        report["sweeps"], report["evaluations"], report["restarts"] = runs.sweeps, runs.evaluations, runs.restarts
        report["temperature"], report["pool"] = runs.temperature, runs.pool
        if runs.improved:
            report["best_energy"], report["violation"] = runs.best_energy, runs.violation
            report["solution"] = part["solution"]
        return report

    def keep_best(self, driver: ConstraintDriver, reports: Sequence[ConstraintReport]) -> bool:
        """A feasible state beats any other, and those rank by their violation."""
        best = min(reports, key=lambda report: (report["violation"], report["best_energy"]))
        improved = (best["violation"], best["best_energy"]) < (driver["violation"], driver["best_energy"])
        if improved:
            driver["best_energy"], driver["violation"] = best["best_energy"], best["violation"]
            driver["solution"] = best["solution"]
        driver["is_news"] = (improved and driver["parts"] > 1) or len(reports) < driver["parts"]
        if self.settings.keep > 1:
            self._keep_distinct(driver, [driver["solution"], *(each for report in reports for each in report["pool"])])
        return improved

    def _keep_distinct(self, driver: ConstraintDriver, states: list[np.ndarray]) -> None:
        known = {(values + 0.0).tobytes() for values in driver["kept"]}
        new = [values for key, values in {(each + 0.0).tobytes(): each for each in states}.items() if key not in known]
        verdicts = [(values, verdict.energy) for values in new if (verdict := self.model.judge(values)).feasible]
        if verdicts:
            energies = np.r_[driver["kept_energies"], [energy for _, energy in verdicts]]
            order = np.argsort(energies, kind="stable")[: self.settings.keep]
            driver["kept"] = np.vstack([driver["kept"], *(values for values, _ in verdicts)])[order]
            driver["kept_energies"] = energies[order]
            if energies[order[0]] < driver["best_energy"]:  # by less than the kernels' margin
                driver["solution"], driver["best_energy"] = driver["kept"][0].copy(), float(energies[order[0]])

    def absorb(self, driver: ConstraintDriver, reports: Sequence[ConstraintReport]) -> Outcome:
        outcome = super().absorb(driver, reports)
        has_all = self.settings.keep in (1, len(driver["kept"]))
        is_solved = not self.machine.scale and not driver["violation"] and has_all
        return outcome._replace(
            metrics={**outcome.metrics, "violation": driver["violation"]},
            phase="infeasible" if driver["violation"] else "",
            finished=is_solved or not len(self.machine.slots.movable),
        )

    def settled(self, driver: ConstraintDriver) -> bool:
        factor = TUNING.infeasible_patience if driver["violation"] else 1
        is_stalled = driver["sweeps"] - driver["improved_at"] >= max(factor * self.patience, driver["improved_at"])
        return is_stalled or driver["sweeps"] >= factor * self.enough_sweeps

    def finish(self, driver: ConstraintDriver, ask: Ask) -> ConstrainedResult:
        model, state = self.model, self.model.state_of(driver["solution"])
        violations = model.violations(state)
        for at in np.flatnonzero(np.abs(state) > LARGEST_INTEGER / 10)[:1]:
            log.warning("%r has run away to %d: the model seems to lack a bound.", model.labels[at], state[at])
        others = [model.state_of(values) for values in driver["kept"] if (values != driver["solution"]).any()]
        details = {
            "formula": model.formula,
            "variables": len(model),
            "constraints": len(model.is_hard),
            "by_construction": len(self.machine.groups.held),
            "restarts": driver["restarts"],
            "feasible": not violations,
            "broken": len(violations),
        }
        return ConstrainedResult(
            objective=math.nan if violations else model.objective(state),
            state=state,
            model=model,
            others=others[: self.settings.keep - 1],
            violations=violations,
            details=details,
        )


def _growth(parts: int) -> float:
    """The parts deal out the lengths that one would go through, and so come to the long runs sooner."""
    return TUNING.growth ** min(parts, TUNING.most_dealt)
