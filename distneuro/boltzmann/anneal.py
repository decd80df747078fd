"""Simulated annealing of a whole pack of replicas, restarted with ever longer runs."""

import numpy as np

from distneuro.boltzmann.clusters import merge
from distneuro.boltzmann.machine import RULES
from distneuro.boltzmann.result import IsingResult
from distneuro.boltzmann.runs import Best, cool
from distneuro.boltzmann.search import IsingSearch
from distneuro.boltzmann.settings import AnnealSettings
from distneuro.boltzmann.sweep import Packs
from distneuro.engine.method import Ask
from distneuro.engine.state import State
from distneuro.tempering.cooling import Schedule, piecewise
from distneuro.tempering.restarts import Restarts
from distneuro.tempering.settings import chosen_ends

FIRST_SWEEPS = 40
GROWTH = 2.0
SPARSE_DEGREE = 12
"""Above this mean degree, two states differ in one giant cluster and merging them gains nothing."""


def quench_sweeps(schedule: Schedule) -> int:
    return 2 + schedule.steps // 8


def temperatures(schedule: Schedule, first: int, count: int) -> np.ndarray:
    """Of a run that follows the schedule and then quenches: its temperature falls on in equal steps, to zero."""
    end = schedule.steps + quench_sweeps(schedule)
    left = end - 1 - np.arange(first, first + count)
    return np.where(
        left < end - schedule.steps, schedule.cold * left / (end - schedule.steps), schedule.temperatures(first, count)
    )


class Anneal(Restarts[IsingResult], IsingSearch):
    settings: AnnealSettings

    def prepare(self) -> None:
        super().prepare()
        graph, clusters = self.machine.graph, self.settings.clusters
        self.hot, self.cold = chosen_ends(self.settings.hot, self.settings.cold, self.pilot.hot, self.pilot.cold)
        sparse = len(graph.neighbours) <= SPARSE_DEGREE * len(self.model)
        self.merges = len(graph.neighbours) > 0 and (sparse if clusters is None else clusters)

    def schedule(self, run: int) -> Schedule:
        settings = self.settings
        if settings.schedule == "piecewise":
            return piecewise(self.hot, self.cold, settings.rates, settings.intervals)
        return Schedule(settings.schedule, self.hot, self.cold, settings.sweeps or int(FIRST_SWEEPS * GROWTH**run))

    def most_sweeps(self) -> int:
        return self.machine.most_sweeps()

    def start_part(self, index: int, parts: int, seed: int) -> State:
        part = super().start_part(index, parts, seed)
        return {**part, "replicas": self.machine.new_replicas(part["rng"]), "run": 0, "step": 0}

    def advance(self, part: State, message: State) -> State:
        machine, best = self.machine, Best(**part["best"])
        packs = machine.packs(part["replicas"], part["rng"], RULES[self.settings.rule])
        sweeps, target = self.limits(best, message, machine.lanes)
        before, first_run, done = best.energy[0], part["run"], 0
        while done < sweeps and best.energy[0] > target:
            schedule = self.schedule(part["run"])
            end = schedule.steps + quench_sweeps(schedule)
            planned = temperatures(schedule, part["step"], min(sweeps - done, end - part["step"]))
            count = cool(machine.graph, packs, machine.temperatures(planned), best, target)
            done, part["step"] = done + count, part["step"] + count
            if part["step"] == end:
                self._merge(packs, best, end)
                machine.scramble(packs)
                part.update(run=part["run"] + 1, step=0)
        report = self.report(best, before, message, done, machine.lanes)
        return {**report, "restarts": part["run"] - first_run, "temperature": float(planned[count - 1])}

    def finish(self, driver: State, ask: Ask) -> IsingResult:
        return self.result(driver, {"hot": self.hot, "cold": self.cold, "restarts": driver["restarts"]})

    def _merge(self, packs: Packs, best: Best, sweeps: int) -> None:
        """Merge the best lanes into the part's best state; as many as take about a fifth of the run's time."""
        if self.merges:
            lanes = np.argsort(packs.energies, kind="stable")[: 1 + sweeps // 16]
            donors = np.ascontiguousarray(packs.spins[0][:, lanes].T, np.int8)
            merge(self.machine.graph, best, donors, not self.machine.graph.fields.any())
