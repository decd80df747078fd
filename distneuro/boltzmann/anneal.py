"""Simulated annealing of a whole pack of replicas, restarted with ever longer runs."""

from collections.abc import Sequence

import numpy as np

from distneuro.boltzmann import memory
from distneuro.boltzmann.clusters import merge
from distneuro.boltzmann.machine import RULES
from distneuro.boltzmann.result import IsingResult
from distneuro.boltzmann.runs import Best, Course, cool
from distneuro.boltzmann.search import IsingSearch
from distneuro.boltzmann.settings import AnnealSettings
from distneuro.boltzmann.sweep import Packs
from distneuro.engine.method import Ask, Outcome
from distneuro.engine.state import State, shared
from distneuro.tempering.cooling import Schedule, piecewise
from distneuro.tempering.restarts import Restarts
from distneuro.tempering.settings import chosen_ends

FIRST_SWEEPS = 64
GROWTH, SLOW_GROWTH = 2.0, 1.2
SELECTIONS = 40
"""In a run. Selection goes deeper but into fewer valleys, so half of the lanes stay out of it, unless they are few."""
NARROWEST = 4.0
"""The cold end follows the hot one down, to keep this ratio."""
SPARSE_DEGREE = 12
"""Above this mean degree, two states differ in one giant cluster and merging them gains nothing."""


def run_length(schedule: Schedule) -> int:
    """A run follows its schedule and then quenches: the temperature falls on to zero, in equal steps."""
    return schedule.steps + 2 + schedule.steps // 8


def temperatures(schedule: Schedule, first: int, count: int) -> np.ndarray:
    quench = run_length(schedule) - schedule.steps
    left = schedule.steps + quench - 1 - np.arange(first, first + count)
    return np.where(left < quench, schedule.cold * left / quench, schedule.temperatures(first, count))


class Anneal(Restarts[IsingResult], IsingSearch):
    settings: AnnealSettings

    def prepare(self) -> None:
        super().prepare()
        graph, settings = self.machine.graph, self.settings
        self.hot, self.cold = chosen_ends(settings.hot, settings.cold, self.pilot.hot, self.pilot.cold)
        degree = len(graph.neighbours) / max(1, len(self.model))
        self.merges = degree > 0 and (degree <= SPARSE_DEGREE if settings.clusters is None else settings.clusters)
        self.learns = settings.hot is None and settings.cold is None and settings.schedule != "piecewise"
        self.watched = shared(memory.watched_sites(self.machine) if self.learns else [], np.int64)

    def most_sweeps(self) -> int:
        return self.machine.most_sweeps()

    def start_part(self, index: int, parts: int, seed: int) -> State:
        part, lanes = super().start_part(index, parts, seed), self.machine.lanes
        return {
            **part,
            "replicas": self.machine.new_replicas(part["rng"]),
            "scores": np.zeros(lanes // 2 if lanes > 16 or self.merges else lanes),
            "snapshots": np.zeros((memory.STRETCHES, len(self.watched), lanes), np.int8),
            "hot": self.hot,
            "sweeps": self.settings.sweeps or FIRST_SWEEPS,
            "stalled": False,
            "run": 0,
            "step": 0,
        }

    def advance(self, part: State, message: State) -> State:
        machine, best = self.machine, Best(**part["best"])
        packs = machine.packs(part["replicas"], part["rng"], RULES[self.settings.rule])
        sweeps, target = self.limits(best, message, machine.lanes)
        before, first_run, done = best.energy[0], part["run"], 0
        while done < sweeps and best.energy[0] > target:
            schedule = self._schedule(part)
            end = run_length(schedule)
            planned = temperatures(schedule, part["step"], min(sweeps - done, end - part["step"]))
            course = Course(
                step=part["step"],
                scores=part["scores"],
                selection=max(2, end // SELECTIONS) if self._selects(part) else 0,
                watched=self.watched,
                snapshots=part["snapshots"],
                stretch=schedule.steps // memory.STRETCHES,
            )
            count = cool(machine.graph, packs, machine.temperatures(planned), course, best, target)
            done, part["step"] = done + count, part["step"] + count
            if part["step"] == end:
                self._restart(part, packs, best, schedule)
        report = self.report(best, before, message, done, machine.lanes)
        range_ = {"schedule": schedule.shape, "hot": schedule.hot, "cold": schedule.cold}
        return {
            **report,
            "restarts": part["run"] - first_run,
            "temperature": float(planned[count - 1]),
            "range": range_,
        }

    def absorb(self, driver: State, reports: Sequence[State]) -> Outcome:
        driver["range"] = reports[0]["range"]
        return super().absorb(driver, reports)

    def finish(self, driver: State, ask: Ask) -> IsingResult:
        return self.result(driver, {**driver["range"], "restarts": driver["restarts"]})

    def _schedule(self, part: State) -> Schedule:
        settings, hot, cold, sweeps = self.settings, part["hot"], self.cold, part["sweeps"]
        if settings.schedule == "piecewise":
            return piecewise(hot, cold, settings.rates, settings.intervals)
        shape = settings.schedule or ("linear" if self.pilot.gradual and part["run"] else "geometric")
        if self.learns and self.pilot.gradual and part["run"]:
            cold = min(1.6 * cold, hot / NARROWEST)
        elif self.learns:
            # A longer run stays in equilibrium to a lower temperature, so it ends colder.
            cold = min(cold, hot / NARROWEST) * min(1.15, max(0.68, (300 / sweeps) ** 0.2))
        return Schedule(shape, hot, cold, sweeps)

    def _selects(self, part: State) -> bool:
        return self.settings.select and not part["stalled"]

    def _restart(self, part: State, packs: Packs, best: Best, schedule: Schedule) -> None:
        selected = len(part["scores"]) * self._selects(part)
        if self.merges:
            # The best lane and then the independent ones; as many as take about a fifth of the run's time.
            ranked = np.argsort(packs.energies, kind="stable")
            lanes = [ranked[0], *ranked[1:][ranked[1:] >= selected]][: 2 + schedule.steps // 16]
            donors = np.ascontiguousarray(packs.spins[0][:, lanes].T, np.int8)
            merge(self.machine.graph, best, donors, not self.machine.graph.fields.any())
        if len(self.watched) and schedule.steps >= 4 * memory.STRETCHES:
            part["hot"] = min(max(memory.next_hot(schedule, part["snapshots"]), self.cold), 2 * self.hot)
        # Once independent lanes tie with the best, a better state needs more tries, not deeper ones.
        stalled = bool(np.count_nonzero(packs.energies[selected:] <= best.energy + 1e-5 * self.machine.widest) >= 2)
        sweeps = self.settings.sweeps or int(part["sweeps"] * (SLOW_GROWTH if stalled else GROWTH))
        self.machine.scramble(packs)
        part.update(run=part["run"] + 1, step=0, sweeps=sweeps, stalled=stalled)
        part["scores"][:] = 0
