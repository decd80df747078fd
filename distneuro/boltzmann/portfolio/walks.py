"""The members that move one state at a time: chains of flips, and tabu search."""

import functools
import math
from typing import Any, TypedDict

import numpy as np

from distneuro.boltzmann.graph.core import Found, with_ghost
from distneuro.boltzmann.local_search import chains, tabu
from distneuro.boltzmann.local_search.partners import ChainModel, chain_model
from distneuro.boltzmann.local_search.walker import BEST, Walker, new_walker
from distneuro.boltzmann.optimise.temperature_range import passing_temperatures
from distneuro.boltzmann.portfolio.member import Ground, Member, Step, Turn
from distneuro.boltzmann.tuning import CHAINS, PORTFOLIO, TABU
from distneuro.kernels.random import generator
from distneuro.tempering.schedules import Schedule

Arrays = dict[str, np.ndarray]
"""The fields of a named tuple."""


def _suitability(ground: Ground) -> float:
    """Constraints bring fields or dense couplings. On other models the lanes are always far ahead.

    They are usually ahead where the couplings cancel and the fields are weak, since a penalty does neither.
    """
    model, machine = ground.core.model, ground.machine
    is_small = 1 < len(model) <= PORTFOLIO.walked_sites and 2 * model.couplings.nnz <= PORTFOLIO.walked_bonds
    if not is_small or not (machine.form.fields.any() or 4 * ground.degree > len(model)):
        return 0.0
    is_weak = ((machine.form.fields / machine.unit) ** 2).sum() < PORTFOLIO.weak_fields * machine.stiffness.sum()
    signs = 2 * np.count_nonzero(model.couplings.data > 0) / max(1, model.couplings.nnz) - 1
    return PORTFOLIO.glassy_share if is_weak and abs(signs) < PORTFOLIO.cancelling_signs else 1.0


def _first_spins(ground: Ground, draws: np.random.Generator, warm: Found | None) -> np.ndarray:
    return with_ghost(draws.integers(2, size=len(ground.core.model))) if warm is None else warm.spins


def _step(ground: Ground, walker: Walker, nanoseconds: float, ended: bool) -> Step:
    found = ground.core.found(walker.best_spins, float(walker.energies[BEST]))
    sweeps = ground.sweeps_in(nanoseconds + PORTFOLIO.call_nanoseconds)
    return Step(sweeps, ended, found, last_spins=[found.spins, walker.spins * walker.spins[-1]] if ended else [])


class ChainState(TypedDict):
    walker: Arrays
    habits: Arrays
    hot: float
    cold: float
    """Both 0 in the first run, which is a descent."""
    reheats: bool
    """Every other run starts from the best state half way down, and is half as long."""
    batches: int
    batch: int
    work: float
    """Of the run under way, or between two runs of the last."""


class ChainAnnealing(Member[ChainState]):
    name = "chains"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}

    @functools.cached_property
    def model(self) -> ChainModel:
        return chain_model(self.core.bonds)

    def prior(self) -> float:
        return CHAINS.prior * _suitability(self.ground)

    def start(self, rng: np.ndarray, stagger: float, warm: Found | None) -> ChainState:
        draws, free = generator(rng), self.model.free
        active = draws.choice(
            free, min(len(free), max(CHAINS.fewest_active, len(free) // CHAINS.sites_per_active)), replace=False
        )
        batches = max(CHAINS.fewest_batches, CHAINS.first_chains_per_site * len(free) / chains.BATCH)
        return {
            "walker": new_walker(self.core.bonds, _first_spins(self.ground, draws, warm))._asdict(),
            "habits": chains.Habits(active, np.zeros(len(chains.STYLES)))._asdict(),
            "hot": 0.0,
            "cold": 0.0,
            "batches": int(batches * CHAINS.growth**stagger),
            "batch": 0,
            "reheats": False,
            "work": 0.0,
        }

    def next_run_sweeps(self, state: ChainState | None) -> float:
        if state is None:
            return self.ground.sweeps_in(
                CHAINS.first_nanoseconds_per_bond * (self.ground.degree + 20) * len(self.core.model)
            )
        growth = 0.5 if state["reheats"] else 2 * CHAINS.growth
        return self.ground.sweeps_in(growth * state["work"] * chains.WORK_NANOSECONDS)

    def step(self, state: ChainState, turn: Turn) -> Step:
        walker, habits = Walker(**state["walker"]), chains.Habits(**state["habits"])
        batches = state["batches"] // 2 if state["reheats"] else state["batches"]
        schedule = Schedule("geometric", state["hot"], state["cold"], batches, quench=2 + batches // 32)
        most_work = turn.sweeps * self.machine.nanoseconds() / chains.WORK_NANOSECONDS
        count = min(schedule.length - state["batch"], 1 + int(most_work / chains.LEAST_BATCH_WORK))
        temperatures, limits = schedule.temperatures(state["batch"], count), (most_work, turn.target - self.core.offset)
        count, work = chains.cool(self.model, walker, habits, temperatures, np.zeros(0), limits, turn.rng)
        state["work"] = work + (state["work"] if state["batch"] else 0.0)
        state["batch"] += count
        ended = state["batch"] == schedule.length
        if ended:
            state["reheats"], state["batch"] = bool(state["hot"]) and not state["reheats"], 0
            work += self._choose_temperatures(state, walker, habits, turn.rng)
            if state["reheats"]:
                state["hot"] = math.sqrt(state["hot"] * state["cold"])
            else:
                state["batches"] = int(state["batches"] * CHAINS.growth)
            state["walker"] = new_walker(self.core.bonds, walker.best_spins)._asdict()
        return _step(self.ground, walker, work * chains.WORK_NANOSECONDS, ended)

    def _choose_temperatures(self, state: ChainState, walker: Walker, habits: chains.Habits, rng: np.ndarray) -> int:
        """From what chains cost in the local minimum that a run has ended in. Returns the work."""
        costs, yields = np.zeros(CHAINS.probe_batches * chains.BATCH), habits.yields * bool(state["hot"])
        _, work = chains.cool(
            self.model, walker, habits, np.zeros(CHAINS.probe_batches), costs, (math.inf, -math.inf), rng
        )
        habits.yields[:] = yields
        uphill = np.sort(costs[costs > 1e-13 * self.machine.widest * self.machine.unit])
        if len(uphill):
            hot, slow = passing_temperatures(uphill, np.ones(len(uphill)), (CHAINS.hot_share, CHAINS.slow_share))
            state["hot"], state["cold"] = float(min(hot, CHAINS.most_span * slow)), float(slow / CHAINS.fall)
        return work


class TabuState(TypedDict):
    walker: Arrays
    tabu_for: np.ndarray
    moves: int
    move: int
    tenure: int
    best_tenure: int
    best: np.ndarray
    best_energy: float


class TabuSearch(Member[TabuState]):
    """Each run starts from the best state with some spins flipped, and with the tenure that found it or another."""

    name = "tabu"

    def prior(self) -> float:
        return TABU.prior * _suitability(self.ground)

    def start(self, rng: np.ndarray, stagger: float, warm: Found | None) -> TabuState:
        walker = new_walker(self.core.bonds, _first_spins(self.ground, generator(rng), warm))
        tenure = min(TABU.first_tenure, self._longest_tenure())
        return {
            "walker": walker._asdict(),
            "tabu_for": np.zeros(len(walker.costs)),
            "moves": TABU.first_moves_per_site * len(self.core.model),
            "move": 0,
            "tenure": tenure,
            "best_tenure": tenure,
            "best": walker.spins.copy(),
            "best_energy": math.inf,
        }

    def next_run_sweeps(self, state: TabuState | None) -> float:
        moves = TABU.first_moves_per_site * len(self.core.model) if state is None else state["moves"]
        return self.ground.sweeps_in(moves * self._move_nanoseconds() + PORTFOLIO.call_nanoseconds)

    def step(self, state: TabuState, turn: Turn) -> Step:
        walker, size = Walker(**state["walker"]), len(self.core.model)
        moves = min(
            state["moves"] - state["move"], 1 + int(turn.sweeps * self.machine.nanoseconds() / self._move_nanoseconds())
        )
        # The search learns which spin is common when it is called, which a random start does not yet show.
        moves = min(moves, size - state["move"]) if state["move"] < size else moves
        target = turn.target - self.core.offset
        # Where few bits are set, a swap must be free to clear any of them.
        rare, tenure = (size + 1 - abs(int(walker.spins.sum()))) // 2, state["tenure"]
        tenures = (tenure + rare // TABU.rare_per_tenure, 1) if rare < TABU.rare_share * size else (tenure, tenure)
        moves = tabu.search(self.core.bonds, walker, state["tabu_for"], moves, tenures, target, turn.rng)
        state["move"] += moves
        if ended := state["move"] == state["moves"]:
            self._restart(state, walker, generator(turn.rng))
        return _step(self.ground, walker, moves * self._move_nanoseconds(), ended)

    def _restart(self, state: TabuState, walker: Walker, draws: np.random.Generator) -> None:
        size = len(self.core.model)
        if walker.energies[BEST] < state["best_energy"]:
            state["best_tenure"] = state["tenure"]
        if walker.energies[BEST] <= state["best_energy"]:
            state["best"], state["best_energy"] = walker.best_spins.copy(), float(walker.energies[BEST])
        spins = state["best"].copy()
        spins[:-1][draws.random(size) < draws.uniform(0, 0.5)] *= -1
        state["walker"] = new_walker(self.core.bonds, spins)._asdict()
        other = round(TABU.shortest_tenure * (self._longest_tenure() / TABU.shortest_tenure) ** draws.random())
        state["tenure"] = state["best_tenure"] if draws.random() < 0.5 else other
        state["moves"], state["move"] = min(int(state["moves"] * TABU.growth), TABU.most_moves_per_site * size), 0
        state["tabu_for"][:] = 0

    def _longest_tenure(self) -> int:
        size = len(self.core.model)
        return max(1, min(size // 4, TABU.first_tenure + size // TABU.sites_per_tenure))

    def _move_nanoseconds(self) -> float:
        size, degree = len(self.core.model), self.ground.degree
        return 50 + 0.3 * size + (0.3 if degree == size - 1 else 1.2) * degree
