"""Further parts cost an easy problem nothing, and join a longer search."""

from functools import partial

import numpy as np
import pytest

import distneuro as dn

DRAWS = np.random.default_rng(0)
POINTS, MATRICES = DRAWS.random((8, 2)), DRAWS.integers(0, 9, (2, 7, 7))
MODEL = dn.IsingModel(np.triu(DRAWS.integers(-3, 4, (20, 20)), 1))
SEARCHES = {
    "tour tempering": partial(dn.solve_tsp, POINTS, method="tempering"),
    "network exchange": partial(dn.solve_tsp, POINTS, method="boltzmann"),
    "network cooling": partial(dn.solve_tsp, POINTS, method="pulse"),
    "portfolio": partial(dn.solve_ising, MODEL),
    "spin tempering": partial(dn.solve_ising, MODEL, "tempering"),
    "assignment": partial(dn.solve_qap, *MATRICES),
}


@pytest.mark.parametrize("solve", SEARCHES.values(), ids=SEARCHES)
def test_the_first_part_ends_an_easy_search_alone_and_the_others_join_one_that_goes_on(solve):
    one, four = solve(parts=1), solve(parts=4)
    assert (four.objective, four.evaluations) == (one.objective, one.evaluations)
    stop = dn.Stop(steps=30 * one.steps)
    assert solve(parts=4, stop=stop).evaluations > 2.5 * solve(parts=1, stop=stop).evaluations
