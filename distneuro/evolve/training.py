"""Evolving a network's weights."""

import math
from typing import Any

import numpy as np

from distneuro.engine.method import Ask
from distneuro.engine.state import State, digest, shared
from distneuro.engine.stop import Budget
from distneuro.evolve.anatomy import Anatomy
from distneuro.evolve.breeding import Species
from distneuro.evolve.examples import Examples, rms
from distneuro.evolve.fitness import Exam, new_scratch
from distneuro.evolve.generations import evolve_networks
from distneuro.evolve.method import Evolution
from distneuro.evolve.network_result import NetworkResult, judged
from distneuro.evolve.settings import Classic, Cma, MethodSettings
from distneuro.islands.migration import Traffic

BREEDING_ROWS = 90
"""Work is counted in weights times rows, about 3e10 a second. Breeding a genome costs as much as this many rows."""
SHORTEST_ROUND, LONGEST_ROUND, LONGEST_RUN = 8e6, 2.5e9, 1.5e12
"""Of a part. A shorter round would spend most of its time in Python. A run with a stop may be longer."""
SOLVED = 1e-3
PENALTY_PER_INPUT, MOST_PENALTY = 0.15, 1.5
"""Few inputs need large weights to bend, and many give room to overfit."""
FIRST_ROWS = 2048
"""A larger table is learned from this many rows at first, and then from twice as many in each further stage."""


class Training(Evolution[NetworkResult]):
    """The driver scores each new champion again, in float64 and on all training rows: that is the objective."""

    objective_name = "RMS error"

    def __init__(self, examples: Examples, hidden: tuple[int, ...] | None, settings: MethodSettings) -> None:
        self.anatomy = anatomy = Anatomy(examples, hidden, textbook=isinstance(settings, Classic))
        self.exact, self.rows, self.input_name = examples.exact, len(anatomy.targets), examples.name
        self.unit = rms(anatomy.output_scaling.scale)
        species = Species(
            genes=anatomy.genes,
            dtype=settings.precision,
            least_gain=0.01,
            repels=True,
            size=16 if isinstance(settings, Cma) else 32,
            sigma=1.0 if self.exact else 0.3,
            patience=60 + anatomy.genes // 2,
        )
        super().__init__(settings, species)
        if not self.exact:
            targets = anatomy.output_scaling.inward(anatomy.targets)
            self._blind = rms(targets - targets.mean(axis=0))
            self.least_step = 0.004 * self._blind
        self._staged = self.rows > 2 * FIRST_ROWS and not self.exact and not isinstance(settings, Classic)

    def __getstate__(self) -> State:
        """The user's table stays with the driver."""
        return {name: value for name, value in vars(self).items() if name != "anatomy" or "exam" not in vars(self)}

    def input_hash(self) -> str:
        examples = self.anatomy.examples
        return digest(examples.encoded, examples.targets, examples.held)

    def fingerprint(self) -> str:
        return digest(self.input_hash(), self.anatomy.widths, self.anatomy.squashed)

    def prepare(self) -> None:
        order = np.random.default_rng(0).permutation(self.rows) if self._staged else slice(None)
        exam = self.anatomy.exam(self.species.dtype, order)
        self.exam = Exam._make([*map(shared, exam[:-1]), exam.centre])

    def start_driver(self, parts: int, seed: int) -> State:
        return {**super().start_driver(parts, seed), "rows": self._rows(0), "work": 0.0, "relaxed_at": None}

    def brief(self, driver: State, budget: Budget) -> State:
        if (rows := self._rows(driver["generations"])) != driver["rows"]:
            driver.update(rows=rows, cost=math.inf, record=math.inf)
        members = driver["size"] * math.ceil(driver["islands"] / len(driver["incoming"]))
        work = members * self.species.genes * (rows + BREEDING_ROWS)
        # Scoring a champion on a large table must stay a small part of a round.
        longest = max(LONGEST_ROUND / work, 100 * self.rows / (rows * members))
        # The first round is one generation, so that migrants cross between parts in the shortest run.
        doublings = driver["rounds"] and driver["rounds"] - 1 + max(1, int(SHORTEST_ROUND / work).bit_length())
        generations = budget.length(doublings, math.ceil(longest), driver["size"] * driver["islands"])
        driver["work"] += generations * work
        goals = [goal for goal in (budget.target / self.unit, SOLVED) if goal < driver["cost"] and rows == self.rows]
        return {
            "turns": generations * driver["size"],
            "target": max(goals, default=-math.inf),
            "rows": rows,
            "penalty": self._penalty(driver, budget) / rows,
        }

    def run_turns(self, part: State, stock: tuple[Any, ...], traffic: Traffic, message: State) -> int:
        exam, rows, size = self.exam, message["rows"], message["size"]
        if part.setdefault("rows", rows) != rows:
            part["rows"] = rows
            stock[0].bests[:] = stock[0].records[:] = math.inf
        if rows < self.rows:
            exam = exam._replace(inputs=exam.inputs[:rows], targets=exam.targets[:rows])
        plan = message["generations"], message["turns"] // size, message["target"], message["penalty"]
        return size * evolve_networks(*stock, traffic, exam, *new_scratch(exam), *plan)

    def objective_of(self, genome: np.ndarray, cost: float) -> float:
        return rms(self.anatomy.network(genome).respond(self.anatomy.encoded) - self.anatomy.targets)

    def settled(self, driver: State) -> bool:
        if driver["work"] > LONGEST_RUN or driver["rows"] < self.rows:
            return driver["work"] > LONGEST_RUN
        if driver["cost"] <= SOLVED:
            return True
        stalled = driver["generations"] - driver["gained_at"]
        if self.exact or driver["relaxed_at"] is not None or self._is_blind(driver):
            # Several doublings' worth of restarts.
            return stalled >= max(12 * self.species.patience, driver["gained_at"] // 2)
        return stalled >= max(self.species.patience, driver["gained_at"] // 2)

    def finish(self, driver: State, ask: Ask) -> NetworkResult:
        network = self.anatomy.network(driver["genome"])
        return judged(network, self.anatomy.examples, **self.island_fields(driver, layers=list(network.widths)))

    def _rows(self, generations: int) -> int:
        stage = generations // (4 * self.species.patience)
        return min(self.rows, FIRST_ROWS << min(stage, 40)) if self._staged else self.rows

    def _is_blind(self, driver: State) -> bool:
        """Hardly better than always answering with the mean: the table is noise, or it needs a larger search."""
        return 0.98 * self._blind < driver["cost"] < math.inf

    def _penalty(self, driver: State, budget: Budget) -> float:
        """It fades at each doubling, once the islands have stalled short of a target or without learning anything."""
        if self.breeding.penalty is not None or self.exact:
            return self.breeding.penalty or 0.0
        if driver["relaxed_at"] is None and (budget.target > -math.inf or self._is_blind(driver)):
            driver["relaxed_at"] = driver["doublings"] - 1 if driver["doublings"] else None
        fades = 0 if driver["relaxed_at"] is None else driver["doublings"] - driver["relaxed_at"]
        return min(MOST_PENALTY, PENALTY_PER_INPUT * self.anatomy.widths[0]) * 0.125**fades
