"""Evolving a network's weights with no gradients."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from distneuro.engine import threads
from distneuro.engine.method import Ask
from distneuro.engine.state import State, digest
from distneuro.engine.stop import ROUND_NANOSECONDS, UNLIMITED, Budget
from distneuro.evolve.networks.dataset import Dataset
from distneuro.evolve.networks.encoding import WeightEncoding
from distneuro.evolve.networks.evolution import Evolution, run_in_pieces
from distneuro.evolve.networks.fitness import LANES, new_scratch, weights_in_use
from distneuro.evolve.networks.generations import errors_on_threads, evolve_networks, evolve_on_threads, new_validation
from distneuro.evolve.networks.messages import EvolutionDriver, EvolutionMessage, RoundPlan
from distneuro.evolve.networks.result import NetworkResult, judged
from distneuro.evolve.networks.scores import rms
from distneuro.evolve.networks.signal_test import may_have_pattern
from distneuro.evolve.optimisers.breeding import BreedArguments, GenomeSpec
from distneuro.evolve.settings import Classic, Cma, MethodSettings
from distneuro.islands.migration import Migration


@dataclass(frozen=True)
class EvolutionTuning:
    """Fitted to `python -m benchmarks.evolve peers` and `hard`. A unit of work is one weight on one row."""

    nanoseconds: float = 0.03
    """Of a unit of work."""
    breeding_rows: int = 90
    """Breeding a genome costs as much as scoring it on these."""
    objective_rows: int = 25
    """A row of the objective, in float64 and numpy, costs as much as these in the kernel."""
    shortest_round: float = 8e6
    """A shorter one would spend most of its time in Python."""
    least_divided: float = 2e7
    """A part's generation of so much work is divided among its threads."""
    longest_run: float = 1.5e12
    solved: float = 1e-3
    least_gain_per_work: float = 1e-13
    """A gain counts if it exceeds this share of a constant answer's error for each unit so far: 0.3% a second."""
    penalty_per_input: float = 0.15
    """Few inputs need large weights to bend, and many give room to overfit."""
    most_penalty: float = 1.5
    first_sample: int = 128
    sample_growth: float = 0.25
    """Rows for each generation."""
    largest_sample: int = 2**14
    validated: int = 16
    """Genomes that a part scores at the end of a round on samples."""
    patiences: tuple[int, int] = (2, 12)
    """The stall that ends a run, and an intensified one, which needs several doublings' worth of restarts."""


TUNING = EvolutionTuning()
LONGEST_ROUND = ROUND_NANOSECONDS / TUNING.nanoseconds


class TrainingDriver(EvolutionDriver):
    work: float
    work_at_gain: float
    stubborn_at: int | None
    """The doublings when the search was intensified: from then on it scores more rows, under a fading penalty."""


class TrainingPlan(RoundPlan):
    sample: int


class NetworkEvolution(Evolution[NetworkResult, TrainingDriver, TrainingPlan]):
    """Each generation is scored on a sample of a table's rows, the next few of a shuffle, until that is most of them.

    The driver scores each new champion again, in float64 and on all training rows: that is the objective.
    The search is intensified if it stalls short of a target, or without finding a pattern that the table has.
    """

    objective_name = "RMS error"

    def __init__(self, dataset: Dataset, hidden: tuple[int, ...] | None, settings: MethodSettings) -> None:
        textbook = isinstance(settings, Classic)
        self.encoding = encoding = WeightEncoding(dataset, hidden, textbook)
        self.exact, self.rows, self.input_name = dataset.exact, len(encoding.rows), dataset.name
        self.unit = rms(encoding.output_scaling.scale)
        spec = GenomeSpec(
            genes=encoding.genes,
            dtype=settings.precision,
            least_gain=0.01,
            repels=True,
            size=16 if isinstance(settings, Cma) else 32,
            sigma=1.0 if self.exact else 0.1 if isinstance(settings, Cma) else 0.3,
            patience=60 + encoding.genes // 2,
        )
        super().__init__(settings, spec)
        self._samples = self.rows > 2 * TUNING.first_sample and not self.exact and not textbook

    def __getstate__(self) -> State:
        """The user's table stays with the driver."""
        return {name: value for name, value in vars(self).items() if name != "encoding" or "data" not in vars(self)}

    def input_hash(self) -> str:
        return self.encoding.dataset.input_hash()

    def fingerprint(self) -> str:
        return digest(self.input_hash(), self.encoding.widths, self.encoding.squashed)

    def prepare(self) -> None:
        self.data = self.encoding.fitness_data(self.spec.dtype, shuffled=self._samples)
        self._row_work = self.spec.genes if self.exact else weights_in_use(self.data)

    def start_driver(self, parts: int, seed: int) -> TrainingDriver:
        return {**self.start_islands(parts, seed), "work": 0.0, "work_at_gain": 0.0, "stubborn_at": None}

    def plan_round(self, driver: TrainingDriver, budget: Budget) -> TrainingPlan:
        if driver["gained_at"] == driver["generations"]:
            driver["work_at_gain"] = driver["work"]
        if not driver["scored"]:
            self._intensify_if_stalled(driver, budget)
        sample = self._sample(driver)
        members = driver["size"] * math.ceil(driver["islands"] / len(driver["incoming"]))
        work = members * (self._row_work * sample + self.spec.genes * TUNING.breeding_rows)
        scored = self._evaluations_per_island(driver, budget, work, whole=sample < self.rows)
        driver["work"] += scored / driver["size"] * work
        goals = [goal for goal in (budget.target / self.unit, TUNING.solved) if goal < driver["cost"]]
        return {
            "evaluations_per_island": scored,
            "target": max(goals, default=-math.inf),
            "sample": sample,
            "penalty": self._penalty(driver) / self.rows,
        }

    def run_round(
        self, population: BreedArguments, migration: Migration, message: EvolutionMessage[TrainingPlan]
    ) -> int:
        (islands, *breeders), plan, size = population, message["plan"], message["size"]
        sample, generations, scratch = plan["sample"], plan["evaluations_per_island"] // size, new_scratch(self.data)
        if message["scored"] or not generations:
            score = functools.partial(errors_on_threads, data=self.data, sample=self.rows)
            return run_in_pieces(population, migration, message, score)
        if sample < min(self.rows, TUNING.largest_sample):
            # A stall cannot be told from a small sample's luck.
            islands = islands._replace(patience=UNLIMITED, records=islands.records.copy(), stalls=islands.stalls.copy())
        affordable = max(TUNING.first_sample, int(LONGEST_ROUND / (TUNING.validated * self._row_work)))
        validation = new_validation(
            islands, min(self.rows, TUNING.largest_sample, affordable) if sample < self.rows else 0
        )
        course = sample, message["generations"], generations, plan["target"], plan["penalty"]
        divides = threads.current().count > 1 and islands.costs.size * sample * self._row_work >= TUNING.least_divided
        evolve = evolve_on_threads if divides else evolve_networks
        return size * evolve(islands, *breeders, migration, self.data, scratch, validation, *course)

    def objective_of(self, genome: np.ndarray, cost: float) -> float:
        return self.encoding.error(genome)

    def objective_is_due(self, driver: TrainingDriver) -> bool:
        """Scoring a champion on all rows of a large table must stay a small part of the work."""
        pass_work = TUNING.objective_rows * self.rows * self.spec.genes
        if driver["genome"] is None or pass_work <= LONGEST_ROUND:
            return True
        return (driver["evaluations"] - driver["judged_at"]) * self._sample(driver) >= TUNING.objective_rows * self.rows

    def least_step(self, driver: TrainingDriver) -> float:
        if self.exact or driver["stubborn_at"] is not None:
            return super().least_step(driver)
        # A few weights gain 4 / rows by fitting the noise alone.
        chance = min(self.spec.least_gain, 4 / self.rows) * driver["cost"]
        return chance + TUNING.least_gain_per_work * driver["work"] * self._baseline_error

    def is_overdue(self, driver: TrainingDriver) -> bool:
        """On a table, generations grow dearer with their samples and their populations, so there work counts."""
        return super().is_overdue(driver) or (self._samples and driver["work"] >= 2.5 * driver["work_at_gain"])

    def settled(self, driver: TrainingDriver) -> bool:
        if driver["work"] > TUNING.longest_run or driver["cost"] <= TUNING.solved:
            return True
        if not self.has_stalled(driver, TUNING.patiences[0]):
            return False
        patient = self.exact or driver["stubborn_at"] is not None or self._misses_pattern(driver)
        return not patient or self.has_stalled(driver, TUNING.patiences[1])

    def finish(self, driver: TrainingDriver, ask: Ask) -> NetworkResult:
        fields = self.island_fields(driver, layers=list(self.encoding.widths))
        if driver["candidate"] is not None:
            result = judged(self.encoding.network(driver["candidate"]), self.encoding.dataset, **fields)
            if result.objective < driver["objective"]:
                return result
        assert driver["genome"] is not None
        return judged(self.encoding.network(driver["genome"]), self.encoding.dataset, **fields)

    @functools.cached_property
    def _baseline_error(self) -> float:
        """The cost of always answering with the mean."""
        return rms(self.data.targets - self.data.targets.mean(axis=0, dtype=np.float64))

    @functools.cached_property
    def _patterned(self) -> bool:
        return may_have_pattern(self.data.inputs, self.data.targets)

    def _misses_pattern(self, driver: TrainingDriver) -> bool:
        return 0.98 * self._baseline_error < driver["cost"] and self._patterned

    def _intensify_if_stalled(self, driver: TrainingDriver, budget: Budget) -> None:
        """Islands on small samples never restart, so there the whole run's stall stands for theirs."""
        if self.exact or driver["stubborn_at"] is not None:
            return
        stalled = driver["doublings"] or (
            self._sample(driver) < self.rows and self.has_stalled(driver, TUNING.patiences[0])
        )
        if stalled and (budget.target > -math.inf or self._misses_pattern(driver)):
            driver["stubborn_at"] = driver["doublings"]

    def _sample(self, driver: TrainingDriver) -> int:
        sample = TUNING.first_sample + int(TUNING.sample_growth * driver["generations"])
        sample = TUNING.largest_sample if driver["stubborn_at"] is not None else min(sample, TUNING.largest_sample)
        is_small_share = 2 * sample < self.rows or sample == TUNING.largest_sample < self.rows
        return sample if self._samples and is_small_share else self.rows

    def _evaluations_per_island(self, driver: TrainingDriver, budget: Budget, work: float, whole: bool) -> int:
        """Whole generations, or a part of one that is too much `work` for a round, unless it must stay `whole`."""
        size, islands = driver["size"], driver["islands"]
        if whole or (work <= LONGEST_ROUND and not driver["scored"]):
            return size * budget.length(*self._round_length(driver, work), size * islands)
        filling_lanes = LANES // math.gcd(LANES, math.ceil(islands / len(driver["incoming"])))
        scored = max(1, int(size * LONGEST_ROUND / work / filling_lanes)) * filling_lanes
        return min(scored, size - driver["scored"])

    def _round_length(self, driver: TrainingDriver, work: float) -> tuple[int, int]:
        """How often the next round's length has doubled, and its most generations."""
        if not driver["rounds"]:
            return 0, 1  # so that migrants cross between parts in the shortest run
        if self.exact:
            doublings = driver["rounds"] - 1 + max(1, int(TUNING.shortest_round / work).bit_length())
            return doublings, math.ceil(LONGEST_ROUND / work)
        # The end is decided between rounds, so they are short, but long beside scoring their champion on all rows.
        longest = min(LONGEST_ROUND / work, max(32, driver["generations"] / 4))
        return UNLIMITED, math.ceil(
            max(longest, min(LONGEST_ROUND, TUNING.objective_rows * self.rows * self.spec.genes) / work)
        )

    def _penalty(self, driver: TrainingDriver) -> float:
        """In an intensified search it fades at each doubling."""
        if self.breeding.penalty is not None or self.exact:
            return self.breeding.penalty or 0.0
        fades = 0 if driver["stubborn_at"] is None else 1 + driver["doublings"] - driver["stubborn_at"]
        return min(TUNING.most_penalty, TUNING.penalty_per_input * self.encoding.widths[0]) * 0.125**fades
