"""Both searches against enumeration, on every kind of problem."""

import itertools
import math

import numpy as np
import pytest

import distneuro as dn
from distneuro.errors import UserError

METHODS = ["hybrid", "tempering"]


def shortest(costs, closed=True, start=None, end=None, fixed=(), symmetric=True):
    tours = np.array(list(itertools.permutations(range(len(costs)))))
    tours = tours[tours[:, 0] == 0] if closed else tours
    for column, city in ((0, start), (-1, end)):
        tours = tours if city is None else tours[tours[:, column] == city]
    origins, destinations = (tours, np.roll(tours, -1, axis=1)) if closed else (tours[:, :-1], tours[:, 1:])
    kept = np.ones(len(tours), bool)
    for a, b in fixed:
        used = (origins == a) & (destinations == b)
        kept &= (used | (symmetric & (origins == b) & (destinations == a))).any(axis=1)
    return costs[origins, destinations].sum(axis=1)[kept].min(initial=math.inf)


def distances(points):
    return np.linalg.norm(points[:, None] - points, axis=2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", range(1, 10))
def test_points_get_the_shortest_tour(method, size):
    for seed in range(3):
        points = np.random.default_rng([size, seed]).random((size, 2))
        assert dn.solve_tsp(points, method=method).objective == pytest.approx(shortest(distances(points)), rel=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("closed", [True, False])
def test_constrained_matrices_get_the_shortest_tour(method, symmetric, closed):
    for seed in range(25):
        draws = np.random.default_rng(seed)
        size = int(draws.integers(2, 8))
        costs = draws.integers(0, 100, (size, size)) / (1 if seed % 2 else 7)
        planted = draws.permutation(size).tolist()
        legs = list(itertools.pairwise(planted))
        barred = draws.random((size, size)) < 0.3
        for a, b in [*legs, (planted[-1], planted[0])]:
            barred[a, b] = barred[b, a] = False
        costs[barred] = math.inf
        costs = np.minimum(costs, costs.T) if symmetric else costs
        np.fill_diagonal(costs, 0)
        rules = {"fixed": [leg for leg in legs if draws.random() < 0.3]}
        if not closed:
            rules |= {"start": planted[0] if seed & 2 else None, "end": planted[-1] if seed & 4 else None}
        result = dn.solve_tsp(matrix=costs, method=method, closed=closed, **rules)
        exact = shortest(costs, closed, **rules, symmetric=result.instance.symmetric)
        assert result.objective == pytest.approx(exact, rel=1e-12), seed


@pytest.mark.parametrize("method", METHODS)
def test_an_impossible_problem_says_that_no_tour_was_found(method):
    # The Petersen graph has no Hamiltonian cycle, and no evident contradiction either.
    costs = np.full((10, 10), math.inf)
    for i in range(5):
        for a, b in ((i, (i + 1) % 5), (i, i + 5), (i + 5, (i + 2) % 5 + 5)):
            costs[a, b] = costs[b, a] = 1
    with pytest.raises(UserError, match="No tour was found"):
        dn.solve_tsp(matrix=costs, method=method)
    assert dn.solve_tsp(matrix=costs, method=method, closed=False).objective == 9


@pytest.mark.parametrize("method", METHODS)
def test_coincident_and_collinear_cities(method):
    draws = np.random.default_rng(0)
    assert dn.solve_tsp(np.ones((60, 2)), method=method).objective == 0
    line = np.outer(draws.permutation(80), [3.0, 4.0])
    assert dn.solve_tsp(line, method=method).objective == pytest.approx(2 * 79 * 5)
    corners = draws.permutation(np.repeat([[0.0, 0], [0, 1], [1, 1], [1, 0]], 30, axis=0))
    assert dn.solve_tsp(corners, method=method).objective == pytest.approx(4)


@pytest.mark.parametrize("rules", [{}, {"closed": False}, {"start": 7, "end": 12}])
def test_many_stops_at_each_address_cost_no_more_than_one(rules):
    addresses = np.random.default_rng(3).random((80, 2))
    once, often = dn.solve_tsp(addresses, **rules), dn.solve_tsp(np.tile(addresses, (20, 1)), **rules)
    assert often.objective == pytest.approx(once.objective)
    again = dn.solve_tsp(np.tile(addresses, (20, 1)), warm_start=often.tour, stop=dn.Stop(rounds=1), **rules)
    assert again.objective == often.objective


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_a_polygon_is_solved_at_any_scale(scale, shift):
    angles = np.random.default_rng(0).permutation(200) * 2 * np.pi / 200
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * scale + shift
    assert dn.solve_tsp(points).objective == pytest.approx(400 * math.sin(np.pi / 200) * scale, rel=1e-6)


def test_a_huge_entry_does_not_blur_the_small_ones():
    costs = distances(np.random.default_rng(1).random((9, 2)))
    costs[0, 1] = costs[1, 0] = 1e18
    assert dn.solve_tsp(matrix=costs).objective == pytest.approx(shortest(costs), rel=1e-9)


def test_an_open_path_and_a_forbidden_edge_on_points():
    points = np.random.default_rng(2).random((8, 2))
    costs = distances(points)
    path = dn.solve_tsp(points, closed=False, start=3)
    assert path.objective == pytest.approx(shortest(costs, closed=False, start=3))
    a, b = dn.solve_tsp(points).tour[:2]
    costs[a, b] = costs[b, a] = math.inf
    assert dn.solve_tsp(points, forbidden=[(a, b)]).objective == pytest.approx(shortest(costs))
