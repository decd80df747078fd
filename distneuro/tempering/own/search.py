"""A user's problem on the ladder: compiled if its functions are, else as plain Python."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, TypedDict, TypeVar

import numpy as np

from distneuro.engine.checkpoint import Snapshot
from distneuro.engine.method import Ask, Outcome
from distneuro.engine.state import digest
from distneuro.engine.stop import Budget, steps_in_round
from distneuro.engine.user_function import check_unchanged
from distneuro.errors import InputError
from distneuro.kernels.random import DRIVER, generator, stream
from distneuro.tempering import ladder
from distneuro.tempering.block import SWEEPS, Block
from distneuro.tempering.deadline import Deadline
from distneuro.tempering.diagnostics import ladder_details
from distneuro.tempering.ladder_search import Tempering
from distneuro.tempering.own import ends
from distneuro.tempering.own.ends import TUNING
from distneuro.tempering.own.metropolis import COLDEST, COST_BINS, HOTTEST, Chains, compiled_loop, plain_loop
from distneuro.tempering.own.result import TemperResult
from distneuro.tempering.own_problem import OwnProblem
from distneuro.tempering.replica_exchange import Arrays, LadderDriver, LadderMessage, LadderPart, LadderReport
from distneuro.tempering.search import NO_BEST, BestFound
from distneuro.tempering.settings import TemperSettings, chosen_ends

_PLAIN_MOVES = 2000
"""In a round of a whole ladder."""
_PLAIN_PATIENCE, _COMPILED_PATIENCE = 500, 10_000
_SMALL_STATE = 16
_RECOMPUTE_SWEEPS = 1024
"""Energies that are sums of changes are worked out afresh this often."""


class EndsState(TypedDict):
    costs: np.ndarray
    """As in `Chains`, since the last tuning."""
    least_hot: float
    least_gain: float
    """That counts as progress: the temperature at which the cold end would have its usual acceptance."""
    marked: float
    """The best energy when the search last made progress."""
    news: bool
    """Whether the parts have yet to hear of the best state."""


class OwnDriver(LadderDriver, EndsState):
    """Its solution is an array with one place for a state."""


class OwnPart(LadderPart, BestFound):
    pass


class OwnMessage(LadderMessage):
    seconds: float
    solution: np.ndarray | None
    """The best state, if it is news."""


class OwnReport(LadderReport):
    cut_short: bool
    costs: np.ndarray


Driver = TypeVar("Driver", bound=OwnDriver)
Message = TypeVar("Message", bound=OwnMessage)
Report = TypeVar("Report", bound=OwnReport)


class OwnTempering(Tempering[TemperResult, Driver, OwnPart, Message, Report]):
    """What searching and sampling share."""

    task, objective_name = "temper", "energy"
    settings: TemperSettings
    recounts = math.inf

    def __init__(self, problem: OwnProblem, settings: TemperSettings) -> None:
        self.problem, self.input_name, self.compiled = problem, problem.name, problem.compiled
        self.moves = settings.moves or (max(10, problem.size) if problem.local else 10)
        self.settings = dataclasses.replace(settings, moves=self.moves)
        self.quenches = settings.cold is None and settings.temperatures is None and settings.samples is None
        self.small_rounds = 4 if problem.size <= _SMALL_STATE else 0  # a move's time is only a guess
        least = _COMPILED_PATIENCE if self.compiled else _PLAIN_PATIENCE
        self.patience = min(max(least, TUNING.patient_moves * problem.size // self.moves), 8 * least)

    def fingerprint(self) -> str:
        return digest(self.problem.name, self.problem.first_energies)

    def migrate(self, saved: Snapshot) -> Snapshot:
        saved.driver.update(_first_ends_state(0.0), news=True)
        for part in filter(None, saved.parts):
            part.update(NO_BEST)
        return super().migrate(saved)

    def check_resume(self, driver: Driver) -> None:
        if driver["solution"] is not None:
            best, typical = driver["solution"][0], 1 / driver["betas"][0]
            check_unchanged(lambda: self.problem.energy(best), driver["best_energy"], "energy", typical)

    def prepare(self) -> None:
        if self.folder is not None and not self.problem.storable:
            raise InputError(
                "A run folder cannot store this problem's states. Build them of numpy arrays, numbers, text, lists and "
                "dicts with text keys."
            )
        if self.compiled:
            compiled_loop(self.problem.functions())  # before threads race to make it

    def temperature_range(self, seed: int) -> tuple[float, float]:
        self._pilot = ends.pilot(self.problem, generator(stream(seed, DRIVER, 0)))
        return self._pilot.hot, self._pilot.cold

    def divides(self, slots: float) -> bool:
        by_default = not self.compiled and self.settings.samples is None
        return by_default if self.settings.divide is None else self.settings.divide

    def most_sweeps(self, slots: int) -> int:
        if not self.compiled:
            return math.ceil(_PLAIN_MOVES / (slots * self.moves))
        return steps_in_round(slots * self.moves * (40 if self.problem.local else 200 + 2 * self.problem.size))

    def own_driver(self, parts: int, seed: int) -> OwnDriver:
        driver = self.ladder_driver(parts, seed)
        return {**driver, **_first_ends_state(0.0 if self.settings.temperatures else self._pilot.spread)}

    def start_part(self, index: int, parts: int, seed: int) -> OwnPart:
        return {**self.ladder_part(index, seed), **NO_BEST}

    def start_replicas(self, part: OwnPart, block: Block) -> Arrays:
        if kept := part["replicas"]:  # the block is about to inherit these
            return {"states": np.repeat(kept["states"][:1], len(block.energies), axis=0)}
        rng = generator(part["rng"])
        states = [self.problem.start(rng) for _ in block.energies]
        block.energies[:] = [self.problem.energy(state) for state in states]
        return {"states": np.array(states) if self.compiled else np.fromiter(states, object)}

    def own_messages(self, driver: Driver, budget: Budget) -> list[OwnMessage]:
        news = driver["solution"] if driver["news"] and self.quenches else None
        return [{**each, "seconds": budget.seconds, "solution": news} for each in self.ladder_messages(driver, budget)]

    def run_round(
        self, part: OwnPart, message: OwnMessage, stops: Sequence[int] = (), look: Callable[[Block], Any] | None = None
    ) -> OwnReport:
        """The message's sweeps, with a call of `look` after each number of them in `stops`."""
        deadline, problem = Deadline(message["seconds"]), self.problem
        block = self.open_block(part, message)
        chains, rng = self._chains(part, block, message), generator(part["rng"])
        functions, began, work = problem.functions(), int(block.counts[SWEEPS]), 0
        loop = compiled_loop(functions) if self.compiled else plain_loop(functions, problem.copy, deadline.passed)
        data = problem.data if any(each and "data" in each[1] for each in functions[:-1]) else None
        with np.errstate(invalid="ignore"):  # two infinite energies swap freely
            for index, stop in enumerate([*stops, message["sweeps"]]):
                for sweeps in deadline.pieces(began + stop - int(block.counts[SWEEPS])):
                    work += loop(chains, rng, data, block, sweeps, message["evaluations"] - work, message["target"])
                    if work >= message["evaluations"] or chains.lowest[0] <= message["target"]:
                        break
                if look and index < len(stops) and not deadline.missed:
                    look(block)
        ended = int(block.counts[SWEEPS])
        if problem.local:
            self._recompute(chains, block, began, chains.lowest[0] < message["best_energy"])
        part["best_energy"], part["solution"] = float(chains.lowest[0]), chains.best
        better = part["best_energy"] < message["best_energy"]
        return {
            "best_energy": part["best_energy"] if better else math.inf,
            "solution": chains.best if better else None,
            "sweeps": ended - began,
            "evaluations": work,
            "block": self.block_report(part, block, message),
            "cut_short": deadline.missed,
            "costs": chains.costs,
        }

    def absorb(self, driver: Driver, reports: Sequence[Report]) -> Outcome:
        for report in reports:
            driver["costs"] += report["costs"]
        return super().absorb(driver, reports)._replace(cut_short=any(report["cut_short"] for report in reports))

    def keep_best(self, driver: Driver, reports: Sequence[Report]) -> bool:
        """A continuous energy falls a little for ever, so only a gain that the moves can resolve counts."""
        driver["news"] = super().keep_best(driver, reports)
        progress = driver["best_energy"] < driver["marked"] - driver["least_gain"]
        if progress:
            driver["marked"] = driver["best_energy"]
        return progress

    def tuned_betas(self, driver: Driver, betas: np.ndarray, rates: np.ndarray) -> np.ndarray:
        hot, cold = self._ends(driver, float(rates.sum()))
        driver["costs"][:] = 0
        return super().tuned_betas(driver, *ladder.with_ends(betas, rates, hot, cold))

    def finish(self, driver: Driver, ask: Ask) -> TemperResult:
        if driver["solution"] is None:
            raise InputError("No state of finite energy was found. Let `start` return an allowed state.")
        state = driver["solution"][0]
        return TemperResult(objective=self.problem.energy(state), state=state, details=ladder_details(driver))

    def _ends(self, driver: Driver, barrier: float) -> tuple[float, float]:
        (hot, cold), costs = 1 / driver["betas"][[0, -1]], driver["costs"]
        tried = max(1, costs[COLDEST].sum() // (self.ladders * self.groups_at_work(driver)))
        share = min(TUNING.cold_acceptance, TUNING.cold_moves / tried) if self.quenches else TUNING.cold_acceptance
        new_cold = ends.accepting(costs[COLDEST], share) or cold
        if self.problem.knows_temperature:
            # Its steps shrink as it cools, so its acceptance says little of where the ends should be.
            new_cold = max(new_cold, cold / 10 if barrier < self.most_rungs / 2 else cold)
        else:
            hot = max(ends.accepting(costs[HOTTEST], TUNING.hot_acceptance) or hot, driver["least_hot"])
        new_cold = min(max(new_cold, hot / TUNING.widest_ratio), hot / 4)
        if self.quenches:
            driver["least_gain"] = ends.accepting(costs[COLDEST], TUNING.cold_acceptance) or 0.0
        return chosen_ends(self.settings.hot, self.settings.cold, hot, new_cold)

    def _chains(self, part: OwnPart, block: Block, message: OwnMessage) -> Chains:
        states, lowest = part["replicas"]["states"], int(block.energies.argmin())
        energy, best = block.energies[lowest], states[[lowest]]
        for other_energy, other in (
            (part["best_energy"], part["solution"]),
            (message["best_energy"], message["solution"]),
        ):
            if other is not None and other_energy < energy:
                energy, best = other_energy, other.copy()
        if self.problem.local and not self.compiled:
            # Snapshots and other slots may hold the same objects, which `apply` is about to change.
            for array in (states, best):
                for slot, state in enumerate(array):
                    array[slot] = self.problem.copy(state)
        quench = math.ceil(TUNING.quench_share * self.moves * len(states)) if self.quenches else 0
        costs = np.zeros((2, COST_BINS), np.int64)
        return Chains(states, best, np.array([energy]), costs, message["betas"][[0, -1]], self.moves, quench)

    def _recompute(self, chains: Chains, block: Block, began: int, improved: bool) -> None:
        """Take the rounding out of energies that are sums of changes, and refuse changes that are wrong."""
        due = began == 0 or began // _RECOMPUTE_SWEEPS < block.counts[SWEEPS] // _RECOMPUTE_SWEEPS
        for states, energies, wanted in (chains.states, block.energies, due), (chains.best, chains.lowest, improved):
            for slot in range(len(states) if wanted else 0):
                summed, energies[slot] = energies[slot], self.problem.energy(states[slot])
                if abs(summed - energies[slot]) > 1e-4 * (abs(summed) + 1 / chains.end_betas[HOTTEST]):
                    raise InputError(
                        f"The changes that `propose` gave add up to an energy of {summed:.10g}, where `energy` gives "
                        f"{energies[slot]:.10g}. `apply` must change the state in place, by just that move."
                    )


class OwnSearch(OwnTempering[OwnDriver, OwnMessage, OwnReport]):
    def start_driver(self, parts: int, seed: int) -> OwnDriver:
        return self.own_driver(parts, seed)

    def plan(self, driver: OwnDriver, budget: Budget) -> list[OwnMessage]:
        return self.own_messages(driver, budget)

    def advance(self, part: OwnPart, message: OwnMessage) -> OwnReport:
        return self.run_round(part, message)


def _first_ends_state(least_hot: float) -> EndsState:
    costs = np.zeros((2, COST_BINS), np.int64)
    return {"costs": costs, "least_hot": least_hot, "least_gain": 0.0, "marked": math.inf, "news": False}
