"""A tour that is searched in cells stays one tour, of the claimed length, whoever does the work."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distneuro as dn
from distneuro.engine import threads
from distneuro.tsp.cells import passes
from distneuro.tsp.cells.join import join_cells
from distneuro.tsp.cells.partition import label_cells, split_tour
from distneuro.tsp.cells.search import search_cell
from distneuro.tsp.graph.candidates import Candidates
from distneuro.tsp.graph.costs import NEVER, tour_length
from distneuro.tsp.graph.reduction import Reduction
from distneuro.tsp.io.load import load_instance
from distneuro.tsp.local_search.construction import plain_tour
from distneuro.tsp.search.tuning import HybridTuning
from tests.promises import Checkpoint, assert_same_run, assert_workers_and_resume_change_nothing
from tests.tsp.phases import Phases

POINTS = np.random.default_rng(0).random((4200, 2))
KINDS = {
    "plane": {},
    "globe": {"metric": "great_circle"},
    "path": {"start": 3, "end": 4},
    "constrained": {"fixed": [(a, a + 1) for a in range(0, 60, 2)] + [(1, 2)], "forbidden": [(70, 71)]},
}


def searched_cells(points, count, seed, members=0, greedy=True, **options):
    reduction = Reduction(load_instance(points, **options))
    candidates, order = Candidates(reduction), plain_tour(reduction.partners, doubled=False)
    labels = label_cells(candidates.points, reduction.size, count, np.random.default_rng(seed))
    cut, cells = split_tour(order, labels, count, np.zeros(reduction.size, bool))
    orders = {"seed": seed, "greedy": greedy, "descend": True, "kick_work": 50, "long_edge": NEVER}
    orders |= {"members": members, "reheats": True}
    changes = [search_cell(candidates, reduction.partners, orders, cell)["change"] for cell in cells]
    return reduction, cut, changes


@given(st.sampled_from(list(KINDS)), st.integers(80, 500), st.integers(1, 12), st.integers(0, 2**32))
def test_the_joined_cells_are_a_tour_that_keeps_the_constraints_and_gains_what_they_claim(kind, size, count, seed):
    draws = np.random.default_rng(seed)
    points = draws.random((size, 2)) + draws.integers(0, 1 + seed % 3, (size, 2)) * 3
    reduction, cut, changes = searched_cells(points, count, seed, **KINDS[kind])
    order, (joined, gain) = cut["order"], join_cells(cut, changes)
    assert reduction.instance.fault(reduction.tour_of(joined)) is None
    assert tour_length(reduction.costs(), order) - tour_length(reduction.costs(), joined) == gain
    assert gain > 0 or not any(change["gain"] for change in changes)


def count_subtours(order, changes):
    links = dict(zip(order.tolist(), np.column_stack([np.roll(order, 1), np.roll(order, -1)]).tolist(), strict=True))
    for change in changes:
        nodes, outside = change["nodes"].tolist(), {}
        for end in change["ends"][:, 1]:
            outside[end] = [each for each in links[nodes[end]] if each not in nodes]
        for first, last in change["ends"][:, 1].reshape(-1, 2).tolist():
            for place in range(first, last + 1):
                links[nodes[place]] = nodes[max(first, place - 1) : min(last, place + 1) + 1] + outside.get(place, [])
    subtours = 0
    while links:
        subtours, waiting = subtours + 1, [next(iter(links))]
        while waiting:
            waiting += links.pop(waiting.pop(), [])
    return subtours


def test_cells_that_together_split_the_tour_are_merged_at_little_cost():
    _, cut, changes = searched_cells(POINTS, 16, 0)
    order = cut["order"]
    assert {count_subtours(order, [change]) for change in changes} == {1}
    assert count_subtours(order, changes) > 1
    joined, gain = join_cells(cut, changes)
    assert sorted(joined) == sorted(order)
    assert gain > 0.97 * sum(change["gain"] for change in changes)


@pytest.mark.parametrize("shape", [(1, 1), (50, 1), (1, 0), (1, 1, 1)])
def test_cells_are_of_about_one_size_and_their_cuts_move(shape):
    draws = np.random.default_rng(0)
    candidates = Candidates(Reduction(load_instance(draws.random((8000, len(shape))) * shape)))
    points, near = candidates.points, candidates.graph().neighbours[:, :5]
    first, second = (label_cells(points, len(points), 16, draws) for _ in range(2))
    assert np.bincount(first).max() < 1.5 * 8000 / 16
    cuts = [np.flatnonzero(labels[near] != labels[:, None]) for labels in (first, second)]
    assert len(np.intersect1d(*cuts)) < len(cuts[0]) / 3


@pytest.fixture
def populations_in_cells(monkeypatch):
    stages = ((500, 8), (500, 8), (1000, 8))
    tuning = HybridTuning(cell_populations_from=0, cell_populations=stages, most_cell_kick_work=300)
    monkeypatch.setattr(passes, "TUNING", tuning)


def test_cells_with_populations_come_close_to_a_grids_optimum_and_hand_over_to_the_whole(populations_in_cells):
    grid = np.random.default_rng(0).permutation(np.indices((64, 66)).reshape(2, -1).T)
    dn.solve_tsp(grid, stop=dn.Stop(evaluations=8 * 10**7), observers=[phases := Phases()])
    assert list(phases.ends)[:4] == ["descent", "kicks", "cells", "starts"]
    assert 64 * 66 <= phases.ends["cells"] < 1.002 * 64 * 66


def test_threads_change_nothing_in_cells_with_populations(populations_in_cells):
    solve = partial(dn.solve_tsp, POINTS, stop=dn.Stop(rounds=8))
    alone = solve(workers=0, observers=[phases := Phases()])
    with threads.using(threads.Threads(16)):
        assert_same_run(alone, solve(workers="auto"), lambda result: result.tour)
    assert "cells" in phases.ends


def test_actors_and_a_resume_change_nothing_in_clustered_cells(tmp_path):
    points = POINTS + np.random.default_rng(1).integers(0, 14, POINTS.shape) * 6
    solve = partial(dn.solve_tsp, points)
    solve(stop=dn.Stop(rounds=1), observers=[phases := Phases()])
    assert "greedy tour" in phases.ends
    assert_workers_and_resume_change_nothing(
        solve, lambda result: result.tour, tmp_path, 9, parts=1, workers=("auto", 2)
    )


def test_a_cell_that_is_cut_short_counts_for_the_result_and_not_for_the_resumed_run(tmp_path, monkeypatch):
    keeper, solve = Checkpoint(tmp_path / "checkpoint.npz"), partial(dn.solve_tsp, POINTS)
    with monkeypatch.context() as patch:
        patch.setattr("distneuro.tsp.cells.search.should_stop", lambda: True)
        cut = solve(stop=dn.Stop(rounds=2), observers=[keeper])
    assert cut.objective < cut.history["objective"][-1]
    resumed = solve(stop=dn.Stop(rounds=5), observers=[keeper])
    np.testing.assert_array_equal(resumed.tour, solve(stop=dn.Stop(rounds=4)).tour)


@pytest.mark.parametrize("polls", [0, 1, 4, 12, 16])
def test_a_population_ends_wherever_its_cell_is_cut_short(polls):
    answers = iter([False] * polls)
    with threads.using(threads.Threads(1)), threads.stopping_when(lambda: next(answers, True)):
        reduction, cut, changes = searched_cells(POINTS[:600], 1, 0, members=8, greedy=False)
    order, (joined, gain) = cut["order"], join_cells(cut, changes)
    assert next(answers, True)
    assert tour_length(reduction.costs(), order) - tour_length(reduction.costs(), joined) == gain > 0


def test_the_far_ends_of_a_large_open_path_cost_no_long_edge():
    left, right = POINTS[:, 0].argmin(), POINTS[:, 0].argmax()
    assert dn.solve_tsp(POINTS, start=int(right), end=int(left), stop=dn.Stop(rounds=4)).legs.max() < 0.15
