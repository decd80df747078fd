"""One part's runs: their lengths, their temperatures, and what they find."""

import math
from typing import TypedDict

import numpy as np

from distneuro.boltzmann.constrained.layout import SlotState, SweepRules
from distneuro.boltzmann.constrained.machine import ConstraintMachine
from distneuro.boltzmann.constrained.sweep import cool
from distneuro.boltzmann.constrained.tuning import TUNING
from distneuro.boltzmann.settings import AnnealSettings
from distneuro.kernels.random import generator, uniform
from distneuro.tempering.annealing import RestartLoop
from distneuro.tempering.schedules import Schedule, piecewise
from distneuro.tempering.search import SearchMessage, SearchPart
from distneuro.tempering.settings import chosen_ends

_MARGIN = 1e-11


class CoolingRun(TypedDict):
    hot: float
    cold: float
    sweeps: int
    done: int
    low: float
    gained_at: float
    """The energy and the temperature of its last gain of more than that temperature."""


class ConstraintPart(SearchPart):
    length: float
    """The sweeps of its next run."""
    values: np.ndarray | None
    weights: np.ndarray
    runs: int
    run: CoolingRun | None
    hot: float
    cold: float
    """As learnt so far."""
    solution: np.ndarray | None
    """The best state that the driver has sent, or that this part has found since."""


class ConstraintMessage(SearchMessage):
    violation: float
    """Of the driver's best state. `best_energy` is infinite unless this is 0."""
    solution: np.ndarray | None
    """That state, if it is new."""
    pool_bar: float
    """The energy below which further states are wanted."""
    growth: float
    """From one of a part's runs to the next."""


class ConstraintRuns(RestartLoop):
    """The first run is a short and cold one, which measures what moves cost. Then runs from the hot end take turns with
    runs that reheat the best state by a random amount."""

    def __init__(
        self, machine: ConstraintMachine, settings: AnnealSettings, part: ConstraintPart, message: ConstraintMessage
    ) -> None:
        self.machine, self.settings, self.part, self.message = machine, settings, part, message
        self.best_energy, self.violation, self.improved = message["best_energy"], message["violation"], False
        self.evaluations, self.temperature, self.pool = 0, 0.0, list[np.ndarray]()
        if message["solution"] is not None:
            part["solution"] = message["solution"]
        values = part["values"]
        self._load(machine.projected(part["solution"], generator(part["rng"])) if values is None else values)

    def _load(self, values: np.ndarray) -> None:
        pooled = self.settings.keep if self.settings.keep > 1 else 0
        self.state: SlotState = self.machine.state(values, self.part["weights"], self.part["rng"], pooled)
        self.totals = self.state.totals[0]
        self.totals["best_energy"], self.totals["best_violation"] = self.best_energy, self.violation
        self.totals["pool_bar"] = self.message["pool_bar"] if pooled else -math.inf

    def harvest(self) -> None:
        """Store the state, and judge its record anew, since sums of fractions drift."""
        state, totals, part, width = self.state, self.totals, self.part, self.machine.width
        part["values"], part["weights"] = state.values, state.rows["weight"].copy()
        self.pool += list(state.pool[: totals["pooled"], :width].copy())
        if totals["saves"]:
            verdict = self.machine.model.judge(state.best[:width])
            found = self.machine.violation(verdict), verdict.energy if verdict.feasible else math.inf
            if found < (self.violation, self.best_energy):
                self.violation, self.best_energy = found
                part["solution"], self.improved = state.best[:width].copy(), True
        totals["saves"] = totals["pooled"] = 0

    def begin(self) -> bool:
        part, message = self.part, self.message
        is_met = self.totals["saves"] and self.totals["best_energy"] <= message["target"] + self._margin()
        if is_met or self.best_energy <= message["target"] or self.evaluations >= message["evaluations"]:
            return False
        if part["run"] is None:
            part["run"] = self._new_run()
        return True

    def _new_run(self) -> CoolingRun:
        part, settings = self.part, self.settings
        hot, cold = chosen_ends(settings.hot, settings.cold, part["hot"], part["cold"])
        sweeps = settings.sweeps or round(part["length"])
        if not self.machine.scale and not settings.is_plain:  # the weights alone set the temperature
            hot = cold
        elif not part["runs"] and settings.hot is None:
            hot, sweeps = cold, min(sweeps, TUNING.first_sweeps // 2)
        elif settings.keep > 1 and self.message["pool_bar"] == math.inf and settings.hot is None:
            hot *= 2.0 ** min(part["runs"], 20)  # too few states have come, so the others may lie far above
        elif self._reheats():
            self.harvest()
            if self.violation == 0:
                self._load(self.machine.projected(part["solution"], generator(part["rng"])))
                hot *= min(1.0, TUNING.narrowest * cold / hot) ** uniform(part["rng"])
        return {"hot": hot, "cold": cold, "sweeps": sweeps, "done": 0, "low": math.inf, "gained_at": 0.0}

    def _reheats(self) -> bool:
        return self.part["runs"] % TUNING.reheat_every == 0 and not self.settings.is_plain and self.machine.scale > 0

    def _schedule(self, run: CoolingRun) -> Schedule:
        settings = self.settings
        schedule = Schedule(settings.schedule or "geometric", run["hot"], run["cold"], run["sweeps"])
        if settings.schedule == "piecewise":
            schedule = piecewise(run["hot"], run["cold"], settings.rates, settings.intervals)
        return schedule._replace(quench=2 + schedule.steps // 32)

    def _margin(self) -> float:
        return _MARGIN * (self.machine.scale + (abs(self.best_energy) if self.best_energy < math.inf else 0) / 100)

    def _rules(self, schedule: Schedule) -> SweepRules:
        machine = self.machine
        active_share = TUNING.reheated_active_share if self._reheats() else TUNING.active_share
        return SweepRules(
            work=machine.sweep_work,
            focused_share=TUNING.focused_share,
            active_share=active_share if len(machine.rows) else 0.0,
            loose_share=TUNING.loose_share if len(machine.rows) else 0.0,
            onward_share=TUNING.onward_share,
            tries=TUNING.tries,
            picky_share=TUNING.picky_share,
            picky_draws=TUNING.picky_draws,
            tournament=TUNING.tournament,
            rate=TUNING.rate / max(TUNING.first_sweeps, min(schedule.steps, 10**6)) ** TUNING.rate_power,
            feasible_fall=TUNING.feasible_fall,
            least_weight=TUNING.least_weight,
            least_exclusion_weight=TUNING.least_exclusion_weight,
            most_cost=machine.span + TUNING.frozen_cost * schedule.hot,
            cold=float(schedule.cold),
            margin=self._margin(),
        )

    def cool(self, sweeps: int) -> tuple[int, bool]:
        run, totals = self.part["run"], self.totals
        assert run is not None
        schedule = self._schedule(run)
        count = min(sweeps, schedule.length - run["done"])
        temperatures, lows = schedule.temperatures(run["done"], count), np.empty(count)
        falls = Schedule("geometric", TUNING.first_fall, TUNING.last_fall, schedule.length)
        left, totals["evaluations"] = float(self.message["evaluations"] - self.evaluations), 0
        made = cool(
            self.machine.slots,
            self.state,
            self._rules(schedule),
            temperatures,
            falls.temperatures(run["done"], count),
            lows,
            float(self.message["target"]),
            left,
        )
        self.evaluations += int(totals["evaluations"])
        for sweep in np.flatnonzero(lows[:made] < np.minimum.accumulate(np.r_[run["low"], lows[: made - 1]])):
            if lows[sweep] < run["low"] - (temperature := max(temperatures[sweep], run["cold"])):
                run["low"], run["gained_at"] = float(lows[sweep]), float(temperature)
        run["done"] += made
        self.temperature = float(temperatures[made - 1])
        return made, run["done"] == schedule.length

    def end(self) -> bool:
        """Move the ends towards what this run has shown."""
        part, run = self.part, self.part["run"]
        assert run is not None
        costs = np.abs(self.state.costs[: self.totals["sampled"]])
        costs, self.totals["sampled"] = costs[costs > self._margin()], 0
        if len(costs):
            hot = TUNING.hot_share * float(costs.mean())
            part["hot"] = math.sqrt(part["hot"] * hot) if part["runs"] else hot
        if not part["runs"]:
            part["cold"] = part["hot"] / TUNING.first_span
        elif run["gained_at"] and not self._reheats():
            part["cold"] = math.sqrt(part["cold"] * TUNING.cold_share * run["gained_at"])
        part["cold"] = min(part["cold"], part["hot"] / TUNING.narrowest)
        part["run"], part["runs"] = None, part["runs"] + 1
        part["length"] *= self.message["growth"]
        return True
