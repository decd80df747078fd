"""Replica exchange on the permutation machine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distneuro.engine.method import Ask, Outcome
from distneuro.engine.state import digest, shared
from distneuro.engine.stop import UNLIMITED, Budget, steps_in_round
from distneuro.engine.threads import current
from distneuro.kernels.random import DRIVER, generator, stream
from distneuro.qap.ladders import Replicas, open_replicas, sweep_ladder
from distneuro.qap.machine import fill_fields, new_fields, swap_weights
from distneuro.qap.merging import merged
from distneuro.qap.problem import QapProblem
from distneuro.qap.result import QapResult
from distneuro.tempering.block import SWEEPS, Block, new_block
from distneuro.tempering.diagnostics import ladder_details
from distneuro.tempering.ladder_search import Tempering
from distneuro.tempering.replica_exchange import Arrays, LadderDriver, LadderMessage, LadderPart, LadderReport
from distneuro.tempering.search import NO_BEST, BestFound
from distneuro.tempering.settings import LadderSettings


@dataclass(frozen=True)
class QapTuning:
    """Fitted on the instances that `benchmarks/qap.py` lists as TUNED."""

    hot_share: float = 0.35
    cold_share: float = 0.0005
    """The ladder's ends: where a cooled replica's energy is this share of the way from frozen to random."""
    swap_share: float = 4.0
    """A sweep ends after this many swaps for each facility. Fewer leave the hot rungs too little mixed."""
    pilot_cooling: float = 0.8
    pilot_trials: int = 40_000
    """At each temperature of the pilot."""
    trial_nanoseconds: float = 8.0
    field_nanoseconds: float = 0.2
    """For each cube of the size in a sweep, on average over the rungs."""
    thread_nanoseconds: float = 3e5
    most_threads: int = 8
    """A ladder takes a thread for each so much of a sweep, up to so many. Further cores run further ladders."""
    patient_trials: float = 5e7
    """With no stop, the run ends once it has not improved for this many, or fewer on a small problem."""


TUNING = QapTuning()
_THRESHOLDS = 2**12


class QapMessage(LadderMessage):
    solution: np.ndarray | None
    """The best of all parts."""


class QapTempering(Tempering[QapResult, LadderDriver, LadderPart, QapMessage, LadderReport]):
    task, objective_name = "qap", "cost"

    def __init__(self, problem: QapProblem, settings: LadderSettings) -> None:
        self.problem, self.settings, self.input_name = problem, settings, problem.name
        self.size = len(problem.flows.values)
        self.pairs = max(1, math.comb(self.size, 2))
        self.patience = max(50, min(self.size**3, int(TUNING.patient_trials / (self.pairs * self.first_rungs))))
        self.most_threads = self._threads_for(self.first_rungs)
        self.threaded_parts = self.most_threads > 1

    def parts_for_cores(self, cores: int) -> int:
        each = cores // math.ceil(cores / self.most_threads)
        return cores // each

    def fingerprint(self) -> str:
        return digest(self.problem.flows.values, self.problem.distances.values)

    def prepare(self) -> None:
        self.matrices = shared(self.problem.flows.values), shared(self.problem.distances.values)
        exponential = -np.log((np.arange(_THRESHOLDS) + 0.5) / _THRESHOLDS)
        most_swaps = math.ceil(TUNING.swap_share * self.size)
        self.weights = swap_weights(*self.matrices, exponential, most_swaps)

    def temperature_range(self, seed: int) -> tuple[float, float]:
        """Cool one replica from the spread of its swaps' costs until it freezes, and read the ends off its energy."""
        rng = stream(seed, DRIVER, 1)
        block = new_block(np.ones(1), 1, rng)
        replicas = open_replicas(**self._random_replicas(block), block=block, best_energy=math.inf)
        flows, distances = self.problem.flows.values, self.problem.distances.values
        temperature = 4 * math.sqrt(self.size) * math.sqrt(np.mean(flows**2)) * float(distances.std())
        if not temperature:
            return 2.0, 1.0
        temperatures, energies = list[float](), list[float]()
        while len(energies) < 4 or (len(energies) < 100 and np.ptp(energies[-4:]) > 1e-4 * np.ptp(energies)):
            block.slot_betas[0] = 1 / temperature
            sweep_ladder(self.weights, replicas, block, 1 + TUNING.pilot_trials // self.pairs, UNLIMITED, -math.inf)
            temperatures.append(temperature)
            energies.append(block.energies[0])
            temperature *= TUNING.pilot_cooling
        heights = np.sort(energies) - min(energies)
        span = self.problem.mean_cost() - min(energies)
        hot, cold = np.interp([TUNING.hot_share * span, TUNING.cold_share * span], heights, temperatures[::-1])
        return float(max(hot, 2 * cold)), float(cold)

    def _sweep_nanoseconds(self, slots: float) -> float:
        return slots * (50 + TUNING.trial_nanoseconds * self.pairs + TUNING.field_nanoseconds * self.size**3)

    def _threads_for(self, slots: int) -> int:
        return max(1, min(int(self._sweep_nanoseconds(slots) / TUNING.thread_nanoseconds), TUNING.most_threads))

    def most_sweeps(self, slots: int) -> int:
        return steps_in_round(self._sweep_nanoseconds(slots))

    def start_driver(self, parts: int, seed: int) -> LadderDriver:
        return self.ladder_driver(parts, seed)

    def start_part(self, index: int, parts: int, seed: int) -> LadderPart:
        return self.ladder_part(index, seed)

    def start_replicas(self, part: LadderPart, block: Block) -> Arrays:
        return self._random_replicas(block)

    def plan(self, driver: LadderDriver, budget: Budget) -> list[QapMessage]:
        return [{**message, "solution": driver["solution"]} for message in self.ladder_messages(driver, budget)]

    def advance(self, part: LadderPart, message: QapMessage) -> LadderReport:
        block = self.open_block(part, message)
        state = open_replicas(**part["replicas"], block=block, best_energy=message["best_energy"])
        before, threads = int(block.counts[SWEEPS]), min(current().count, self._threads_for(len(block.energies)))
        limits = message["sweeps"], message["evaluations"], message["target"]
        trials = sweep_ladder(self.weights, state, block, *limits, threads)
        best = self._best(state, block, message)
        if state.fields.dtype == np.float64:
            block.energies[:] = [self.problem.cost(places) for places in state.places]
        sweeps = int(block.counts[SWEEPS]) - before
        return {**best, "sweeps": sweeps, "evaluations": trials, "block": self.block_report(part, block, message)}

    def absorb(self, driver: LadderDriver, reports: Sequence[LadderReport]) -> Outcome:
        return super().absorb(driver, reports)._replace(finished=self.size == 1)

    def finish(self, driver: LadderDriver, ask: Ask) -> QapResult:
        permutation = driver["solution"].astype(np.int64)
        cost = self.problem.cost(permutation)
        return QapResult(objective=cost, details=ladder_details(driver), permutation=permutation, problem=self.problem)

    def _best(self, state: Replicas, block: Block, message: QapMessage) -> BestFound:
        """The colder replicas are merged into the best so far and into the lowest of them, which goes on from there.

        Sums of fractions drift, so a record is scored anew.
        """
        order = np.argsort(block.energies, kind="stable")
        lowest, others = order[0], state.places[order[: 1 + len(order) // 2]]
        slot = state.record_energies.argmin()
        record = state.records[slot] if state.record_energies[slot] < message["best_energy"] else message["solution"]
        starts = np.array([others[0], record], np.int32)
        found = [merged(*self.matrices, start, others) for start in starts]
        costs = [self.problem.cost(places) for places in found]
        if costs[0] < block.energies[lowest]:
            state.places[lowest], block.energies[lowest] = found[0], costs[0]
            fill_fields(self.weights, state.places[lowest], state.fields[lowest])
        if min(costs) >= message["best_energy"]:
            return NO_BEST
        return {"best_energy": min(costs), "solution": found[np.argmin(costs)]}

    def _random_replicas(self, block: Block) -> Arrays:
        slots = len(block.energies)
        places = generator(block.rng).random((slots, self.size)).argsort(axis=1).astype(np.int32)
        fields = new_fields(self.weights, slots)
        for slot in range(slots):
            fill_fields(self.weights, places[slot], fields[slot])
            block.energies[slot] = self.problem.cost(places[slot])
        return {"places": places, "fields": fields}
