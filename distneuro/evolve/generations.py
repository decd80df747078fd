"""The compiled loop that evolves networks."""

import numpy as np

from distneuro.engine.kernels import kernel
from distneuro.evolve.breeding import breed
from distneuro.evolve.cma import Distributions
from distneuro.evolve.fitness import Exam, score
from distneuro.evolve.genetic import Genetics
from distneuro.evolve.population import Islands, end_generation, keep_best, penalise
from distneuro.islands.migration import Traffic


@kernel(_nrt=False)
def evolve_networks(
    islands: Islands,
    cma: Distributions | None,
    shears: np.ndarray | None,
    genetics: Genetics | None,
    traffic: Traffic,
    exam: Exam,
    weights: np.ndarray,
    values: np.ndarray,
    before: int,
    generations: int,
    target: float,
    penalty: float,
) -> int:
    """Run the generations that follow `before`, or fewer if one reaches `target`; return how many."""
    for done in range(1, generations + 1):
        breed(islands, cma, shears, genetics)
        score(islands.members, islands.costs, exam, weights, values)
        lowest = keep_best(islands, 0, islands.costs.shape[1])
        if penalty:
            penalise(islands, penalty)
        end_generation(islands, traffic, before + done)
        if lowest <= target:
            return done
    return generations
