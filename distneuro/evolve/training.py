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

ROUND_WORK = 2e9
"""Weights times rows, summed over the evaluations of a part's longest round: about 0.1 s."""
MOST_WORK = 1e12
"""Of a part, in a run that ends by itself."""
SOLVED = 1e-3
PENALTY = 0.7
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
        self.exam = Exam(*map(shared, exam[:-1]), exam.centre)  # type: ignore[call-arg]

    def start_driver(self, parts: int, seed: int) -> State:
        return {**super().start_driver(parts, seed), "rows": self._rows(0), "work": 0.0, "relaxed_at": None}

    def brief(self, driver: State, budget: Budget) -> State:
        if (rows := self._rows(driver["generations"])) != driver["rows"]:
            driver.update(rows=rows, cost=math.inf, record=math.inf)
        members = driver["size"] * math.ceil(driver["islands"] / len(driver["incoming"]))
        work = members * self.species.genes * (rows + 12)
        # Scoring a champion on a large table must stay a small part of a round.
        longest = max(ROUND_WORK / work, 100 * self.rows / (rows * members))
        generations = budget.length(driver["rounds"], math.ceil(longest), driver["size"] * driver["islands"])
        driver["work"] += generations * work
        reachable = rows == self.rows and budget.target < driver["cost"] * self.unit
        return {
            "turns": generations * driver["size"],
            "target": budget.target / self.unit if reachable else -math.inf,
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
        if driver["work"] > MOST_WORK or (driver["cost"] <= SOLVED and driver["rows"] == self.rows):
            return True
        if self.exact:
            return driver["doublings"] >= 7
        stalled = driver["generations"] - driver["gained_at"]
        return driver["rows"] == self.rows and stalled >= max(self.species.patience, driver["gained_at"] // 2)

    def finish(self, driver: State, ask: Ask) -> NetworkResult:
        network = self.anatomy.network(driver["genome"])
        return judged(network, self.anatomy.examples, **self.island_fields(driver, layers=list(network.widths)))

    def _rows(self, generations: int) -> int:
        stage = generations // (4 * self.species.patience)
        return min(self.rows, FIRST_ROWS << min(stage, 40)) if self._staged else self.rows

    def _penalty(self, driver: State, budget: Budget) -> float:
        """It fades at each doubling if the islands stall short of a target, or at over half of a blind guess's error."""
        if self.breeding.penalty is not None or self.exact:
            return self.breeding.penalty or 0.0
        if driver["relaxed_at"] is None and driver["doublings"]:
            blind = rms(self.exam.targets - self.exam.targets.mean(axis=0))
            if budget.target > -math.inf or driver["cost"] > blind / 2:
                driver["relaxed_at"] = driver["doublings"] - 1
        return (
            PENALTY if driver["relaxed_at"] is None else PENALTY * 0.125 ** (driver["doublings"] - driver["relaxed_at"])
        )
