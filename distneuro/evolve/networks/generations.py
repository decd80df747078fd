"""The loop that evolves networks: compiled as a whole, or with each generation's members divided among threads."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from distneuro.engine import threads
from distneuro.evolve.networks.fitness import LANES, FitnessData, FitnessScratch, new_scratch, score
from distneuro.evolve.optimisers.breeding import breed
from distneuro.evolve.optimisers.cma import Distributions
from distneuro.evolve.optimisers.genetic import Genetics
from distneuro.evolve.optimisers.population import Islands, end_generation, keep_best, penalise
from distneuro.evolve.optimisers.random_blocks import BLOCK
from distneuro.islands.migration import Migration
from distneuro.kernels.decorators import inline, kernel, subroutine
from distneuro.kernels.simd import fma, load, store

AVERAGED = np.array([1.0, 0.5, 0.25, 0.0])


class Validation(NamedTuple):
    """Errors on different samples cannot be compared, so such a round ends with a validation on rows that are fixed.

    An island enters the averages of its generations' best members over the last whole, half and quarter of the round,
    which are free of most of the samples' noise (Polyak and Juditsky, 1992), and the latest of them.
    """

    members: np.ndarray
    """By island, entry and gene."""
    costs: np.ndarray
    rows: int
    """0 if the generations are scored on all rows."""


def new_validation(islands: Islands, rows: int) -> Validation:
    count, _, width = islands.members.shape
    return Validation(
        np.zeros((count, len(AVERAGED), width), islands.members.dtype), np.zeros((count, len(AVERAGED))), rows
    )


@subroutine
def _evolve(
    score_members: Callable[..., None],
    islands: Islands,
    cma: Distributions | None,
    cholesky: np.ndarray | None,
    genetics: Genetics | None,
    migration: Migration,
    data: FitnessData,
    scratch: FitnessScratch,
    validation: Validation,
    sample: int,
    before: int,
    generations: int,
    target: float,
    penalty: float,
) -> int:
    """Run the generations that follow `before`, or fewer if one reaches `target`; return how many."""
    for done in range(1, generations + 1):
        breed(islands, cma, cholesky, genetics)
        score_members(islands, data, scratch, sample, before + done)
        if _conclude(islands, migration, data, scratch, validation, before, done, generations, penalty) <= target:
            return done
    return generations


@subroutine
def _score_here(islands: Islands, data: FitnessData, scratch: FitnessScratch, sample: int, turn: int) -> None:
    score(islands.members, islands.costs, data, scratch, sample, turn)


def _score_on_threads(islands: Islands, data: FitnessData, scratch: FitnessScratch, sample: int, turn: int) -> None:
    islands.costs[:] = errors_on_threads(islands.members, data, sample, turn)


@kernel(_nrt=False)
def evolve_networks(*arguments: Any) -> int:
    return _evolve(_score_here, *arguments)


def evolve_on_threads(*arguments: Any) -> int:
    """For generations that repay a parallel map each."""
    return _evolve(_score_on_threads, *arguments)


def errors_on_threads(members: np.ndarray, data: FitnessData, sample: int, turn: int = 0) -> np.ndarray:
    """By island and member. Each thread takes whole SIMD registers of members."""
    genomes = members.reshape(1, -1, members.shape[2])
    share = LANES * math.ceil(genomes.shape[1] / LANES / threads.current().count)

    def errors(first: int) -> np.ndarray:
        return _errors(genomes[:, first : first + share], data, new_scratch(data), sample, turn)

    return np.hstack(threads.parallel_map(errors, range(0, genomes.shape[1], share))).reshape(members.shape[:2])


@kernel
def _errors(members: np.ndarray, data: FitnessData, scratch: FitnessScratch, sample: int, turn: int) -> np.ndarray:
    costs = np.empty(members.shape[:2])
    score(members, costs, data, scratch, sample, turn)
    return costs


@kernel(_nrt=False)
def _conclude(
    islands: Islands,
    migration: Migration,
    data: FitnessData,
    scratch: FitnessScratch,
    validation: Validation,
    before: int,
    done: int,
    generations: int,
    penalty: float,
) -> float:
    """End a generation that is scored. Return its lowest cost, or infinity if that is yet to be validated."""
    lowest = math.inf
    if not validation.rows:
        lowest = keep_best(islands, islands.members, islands.costs, 0, islands.costs.shape[1])
    if penalty:
        penalise(islands, penalty)
    if validation.rows:
        _enter(islands, validation, done, generations)
        if done == generations:
            score(validation.members, validation.costs, data, scratch, validation.rows, np.int64(0))
            lowest = keep_best(islands, validation.members, validation.costs, 0, validation.costs.shape[1])
    end_generation(islands, migration, before + done)
    return lowest


@inline
def _enter(islands: Islands, validation: Validation, done: int, generations: int) -> None:
    """Add each island's best to its averages."""
    for island in range(len(islands.members)):
        costs, best = islands.costs[island], 0
        for member in range(len(costs)):
            best = member if costs[member] < costs[best] else best
        for entry in range(len(AVERAGED)):
            average = validation.members[island, entry]
            rate = 1 / max(1, done - int(generations * (1 - AVERAGED[entry])))
            for at in range(0, len(average), BLOCK):
                old = load(average, at, BLOCK)
                store(average, at, fma(load(islands.members[island, best], at, BLOCK) - old, rate, old))
