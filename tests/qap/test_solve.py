import csv
import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest

import distneuro as dn
from distneuro.cli.main import main
from distneuro.engine import threads
from distneuro.engine.state import shared
from distneuro.qap.ladders import open_replicas, sweep_ladder
from distneuro.qap.machine import fill_fields, new_fields, swap_weights
from distneuro.qap.merging import merged
from distneuro.tempering.block import new_block
from tests.promises import assert_same_run, assert_workers_and_resume_change_nothing


def cost(flows, distances, places):
    return np.sum(flows * distances[np.ix_(places, places)])


def matrices(kind, size):
    draws = np.random.default_rng(size)
    flows, distances = draws.normal(size=(2, size, size)) if kind == "real" else draws.integers(-9, 30, (2, size, size))
    flows = flows + flows.T if kind == "symmetric flows" else flows * 10**7 if kind == "large" else flows
    return flows, distances + distances.T if kind == "symmetric distances" else distances


KINDS = ["whole", "large", "real", "symmetric flows", "symmetric distances"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [1, 2, 3, 7])
def test_the_default_run_finds_the_enumerated_optimum(kind, size):
    flows, distances = matrices(kind, size)
    result = dn.solve_qap(flows, distances)
    assert result.objective == pytest.approx(cost(flows, distances, result.permutation))
    assert result.objective == pytest.approx(
        min(cost(flows, distances, p) for p in itertools.permutations(range(size)))
    )


@pytest.mark.parametrize("kind", KINDS)
def test_cached_fields_and_energies_follow_the_swaps(kind):
    flows, distances = matrices(kind, 11)
    weights, places = swap_weights(flows, distances, np.ones(8), 11), np.arange(11, dtype=np.int32)[None].copy()
    fields = new_fields(weights, 1)
    fill_fields(weights, places[0], fields[0])
    block = new_block(np.array([1e-30]), 1, np.array([5], np.uint64))
    block.energies[0] = cost(flows, distances, places[0])
    sweep_ladder(weights, open_replicas(places, fields, block, np.inf), block, 9, 10**9, -np.inf)
    assert (places[0] != np.arange(11)).any()
    assert block.energies[0] == pytest.approx(cost(flows, distances, places[0]))
    expected = flows @ distances[:, places[0]].T + flows.T @ distances[places[0]]
    np.testing.assert_allclose(fields[0, :11, :11], expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_merging_takes_over_each_cycle_that_lowers_the_cost(seed):
    flows, distances = map(shared, matrices("real", 9))
    places = expected = np.random.default_rng(seed).permutation(9).astype(np.int32)
    other = places[[2, 1, 5, 4, 3, 0, 7, 8, 6]]
    for cycle in ([0, 2, 5], [3, 4], [6, 7, 8]):
        trial = np.where(np.isin(np.arange(9), cycle), other, expected)
        expected = min(expected, trial, key=partial(cost, flows, distances))
    np.testing.assert_array_equal(merged(flows, distances, places, other[None]), expected)


@pytest.mark.parametrize(("name", "optimum"), [("nug12", 578), ("els19", 17212548), ("bur26a", 5426670)])
def test_published_optima_are_reached(data, name, optimum):
    assert dn.solve_qap(data / f"qaplib/{name}.dat", stop=dn.Stop(target=optimum, steps=50_000)).objective == optimum


def test_flows_of_nothing_cost_nothing():
    assert dn.solve_qap(np.zeros((4, 4)), np.ones((4, 4))).objective == 0


def test_workers_and_resume_change_nothing(tmp_path):
    solve = partial(dn.solve_qap, *matrices("whole", 15))
    assert_workers_and_resume_change_nothing(solve, lambda result: result.permutation, tmp_path, workers=("auto", 1))


@pytest.mark.parametrize("limit", [{"steps": 70}, {"evaluations": 10**6}])
@pytest.mark.parametrize("kind", ["whole", "real"])
def test_threads_share_a_large_problems_ladder_and_change_nothing(kind, limit):
    solve = partial(dn.solve_qap, *matrices(kind, 75), stop=dn.Stop(**limit))
    with threads.using(threads.Threads(3)):
        together = solve(workers="auto")
        early = solve(workers="auto", stop=dn.Stop(target=together.history["objective"][2], steps=70))
    assert (together.parts, early.stopped_by) == (1, "target")
    assert_same_run(solve(workers=0), together, lambda result: result.permutation)


def test_labelled_tables_give_the_assignment_by_name(tmp_path):
    teams, rooms = ["sales", "design", "legal"], ["attic", "hall", "cellar"]
    flows = pd.DataFrame([[0, 9, 0], [0, 0, 5], [0, 0, 0]], teams, teams)
    distances = pd.DataFrame([[0, 1, 7], [2, 0, 3], [7, 4, 0]], rooms, rooms)
    flows[["legal", "sales", "design"]].to_csv(tmp_path / "flows.csv")
    distances.to_csv(tmp_path / "rooms.csv", sep=";")
    words = [f"flows={tmp_path}/flows.csv", f"distances={tmp_path}/rooms.csv", f"out={tmp_path}/run"]
    assert main(["qap", *words, "tracking.enabled=false"]) == 0
    with (tmp_path / "run/assignments.csv").open(encoding="utf-8-sig") as file:
        assert [(row["facility"], row["place"]) for row in csv.DictReader(file)] == list(zip(teams, rooms, strict=True))
    assert (tmp_path / "run/flows.png").exists()
    assert dn.solve_qap(flows[["legal", "sales", "design"]], distances).objective == 24


@pytest.mark.parametrize("labels", [{}, {"header": False, "index": False}, {"index": False}])
def test_a_table_reads_the_same_with_and_without_pandas_numbering(tmp_path, labels):
    flows, distances = matrices("whole", 6)
    pd.DataFrame(flows).to_csv(tmp_path / "flows.csv", **labels)
    result = dn.solve_qap(tmp_path / "flows.csv", distances, header=True if labels == {"index": False} else None)
    np.testing.assert_array_equal(result.problem.flows.values, flows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("2\n0 1 1 0\n0 1 1", "7 numbers"),
        ("2\n0 1 1 0\n0 1 one 0", "'one'"),
        ("1\nnan 1", "finite"),
        ("99999\n1 2", "1 to 1,000"),
        ("a,b\n1,2", "flows="),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "bad.dat").write_text(content)
    with pytest.raises(dn.UserError, match=message):
        dn.solve_qap(tmp_path / "bad.dat")


def test_matrices_of_two_sizes_are_refused():
    with pytest.raises(dn.UserError, match=r"3 facilities.*4 places"):
        dn.solve_qap(np.ones((3, 3)), np.ones((4, 4)))
