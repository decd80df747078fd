import csv
from dataclasses import replace

import numpy as np
import pytest

import distneuro as dn
from distneuro.boltzmann.optimise import search
from distneuro.boltzmann.portfolio.annealing import quenched
from distneuro.boltzmann.portfolio.method import IsingPortfolio
from distneuro.boltzmann.settings import AnnealSettings, IsingTemperingSettings
from distneuro.errors import SettingError
from distneuro.tempering.schedules import piecewise
from tests.boltzmann.models import all_states, random_model, torus
from tests.promises import assert_workers_and_resume_change_nothing

METHODS = ["anneal", "tempering"]
GLASS = torus(20, np.random.default_rng(0).choice([-1, 1], 800))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("weights", ["signs", "whole", "real"])
@pytest.mark.parametrize(
    ("convention", "sense"), [("ising", "min"), ("physics", "max"), ("qubo", "min"), ("maxcut", "max")]
)
def test_the_search_ends_by_itself_at_the_enumerated_optimum(method, weights, convention, sense):
    model = random_model(
        13, weights, 0.5, fields=convention != "maxcut", offset=2.5, convention=convention, sense=sense
    )
    result = dn.solve_ising(model, method)
    assert result.objective == model.objective(result.state) == result.history["objective"][-1]
    assert model.energy(result.state) == pytest.approx(model.energy(all_states(model)).min())
    assert result.stopped_by == "method"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("model", "objective"),
    [(dn.IsingModel(offset=4), 4), (dn.IsingModel(fields=[2.5]), -2.5), (np.zeros((3, 3)), 0), ([[-1e-30]], -1e-30)],
)
def test_empty_and_one_variable_models_are_solved(method, model, objective):
    assert dn.solve_ising(model, method).objective == objective


def test_small_costs_beside_a_huge_penalty_are_not_lost_to_rounding():
    costs = np.random.default_rng(0).random(12)
    one_hot = 1e9 * (1 - 2 * np.eye(12)) + np.diag(costs)
    assert dn.solve_ising((one_hot, 1e9)).state.tolist() == np.eye(12)[costs.argmin()].tolist()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scaling_the_weights_changes_nothing(method, scale):
    model = random_model(300, "whole", 0.05, convention="qubo")
    scaled = dn.IsingModel(model.couplings * scale, model.fields * scale, convention="qubo")
    plain, other = (dn.solve_ising(each, method, stop=dn.Stop(steps=30)) for each in (model, scaled))
    np.testing.assert_allclose(other.history["objective"], plain.history["objective"] * scale, rtol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_a_run_that_is_cut_short_returns_a_local_minimum(method):
    result = dn.solve_ising(GLASS, method, stop=dn.Stop(steps=1))
    assert result.steps == 1
    assert GLASS.energy(result.state * (1 - 2 * np.eye(len(GLASS)))).min() >= result.objective


@pytest.mark.parametrize("method", METHODS)
def test_targets_and_evaluations_end_a_run_at_once(method):
    reached = dn.solve_ising(GLASS, method, stop=dn.Stop(target=-540))
    before = dn.solve_ising(GLASS, method, stop=dn.Stop(steps=reached.steps - 1))
    assert before.history["objective"][-1] > -540 >= reached.objective
    assert 10**6 <= dn.solve_ising(GLASS, method, stop=dn.Stop(evaluations=10**6)).evaluations < 10**6 + 64 * 400


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"sweeps": 200}, lambda step: 2 * 0.1 ** (step / 199)),
        ({"sweeps": 200, "schedule": "linear", "rule": "heat_bath"}, lambda step: 2 - 1.8 * step / 199),
        (
            {"schedule": "piecewise", "rates": (0.9, 0.99), "intervals": (10,)},
            lambda step: 2 * 0.9**10 * 0.99 ** (step - 10),
        ),
    ],
)
def test_annealing_follows_the_users_schedule(settings, expected):
    result = dn.solve_ising(GLASS, AnnealSettings(hot=2, cold=0.2, **settings), stop=dn.Stop(steps=100))
    assert result.history["temperature"][-1] == pytest.approx(expected(99))


def test_a_piecewise_run_restarts_once_it_is_cold():
    schedule, settings = piecewise(2, 0.2, (0.9,), ()), {"schedule": "piecewise", "rates": (0.9,), "intervals": ()}
    steps = 3 * quenched(schedule).length
    result = dn.solve_ising(GLASS, AnnealSettings(hot=2, cold=0.2, **settings), stop=dn.Stop(steps=steps))
    assert (result.details["restarts"], result.history["temperature"][-1]) == (3, 0)


def test_settings_that_would_be_ignored_are_refused():
    with pytest.raises(SettingError, match="piecewise"):
        AnnealSettings(rates=(0.9, 0.9, 0.9))
    with pytest.raises(SettingError, match=r"leave out method\.sweeps"):
        AnnealSettings(schedule="piecewise", sweeps=10)


def test_merging_clusters_pays_on_a_grid():
    grid, stop = torus(64, np.random.default_rng(0).choice([-1, 1], 2 * 64 * 64)), dn.Stop(steps=800)
    assert (
        dn.solve_ising(grid, stop=stop).objective
        < dn.solve_ising(grid, AnnealSettings(clusters=False), stop=stop).objective - 20
    )


def test_short_rounds_cut_the_merging_and_change_nothing(monkeypatch):
    def after_first_run():
        history = dn.solve_ising(GLASS, AnnealSettings(sweeps=100), stop=dn.Stop(steps=160)).history
        return [history[name][history["restarts"].argmax()] for name in ("objective", "steps")]

    whole = dn.solve_ising(GLASS, AnnealSettings(sweeps=100), stop=dn.Stop(steps=114))
    monkeypatch.setattr("distneuro.engine.stop.ROUND_NANOSECONDS", 1)
    objective, steps = after_first_run()
    assert whole.details["restarts"] == 1 and objective == whole.history["objective"][-1] and steps > 114 + 20


def test_the_runs_of_several_parts_end_in_turn(monkeypatch):
    monkeypatch.setattr(IsingPortfolio, "parts_at_work", lambda self, driver, most: driver["parts"])

    def ended_runs(steps):
        return dn.solve_ising(GLASS, parts=3, stop=dn.Stop(steps=steps)).details["restarts"]

    counts = [ended_runs(steps) for steps in range(4, 200, 4)]
    assert counts[-1] >= 3 and np.diff(counts).max() == 1


def test_with_no_stop_a_large_model_gets_bounded_work_and_no_run_is_cut(monkeypatch):
    monkeypatch.setattr(search, "PATIENCE", replace(search.PATIENCE, most_nanoseconds=1.4e6))
    monkeypatch.setattr("distneuro.engine.stop.ROUND_NANOSECONDS", 4e5)
    grid = torus(70, np.random.default_rng(0).choice([-1, 1], 2 * 70 * 70))
    annealed = dn.solve_ising(grid)
    assert 200 < annealed.steps < 1000 and np.diff(annealed.history["restarts"])[-1] > 0
    narrow, wide = (dn.solve_ising(grid, IsingTemperingSettings(replicas=count)).steps for count in (64, 256))
    assert narrow == pytest.approx(4 * wide, rel=0.1)


def test_selection_pays_on_a_random_graph():
    model, stop = random_model(1500, "signs", 0.02, fields=False), dn.Stop(steps=450)

    def mean(select):
        settings = AnnealSettings(sweeps=400, select=select)
        return np.mean([dn.solve_ising(model, settings, stop=stop, seed=seed).objective for seed in range(8)])

    assert mean(True) < mean(False) - 4


def test_the_hot_end_comes_down_where_heat_leaves_no_trace_and_only_there():
    def fall(model):
        first, later = (dn.solve_ising(model, stop=dn.Stop(steps=steps)).details["hot"] for steps in (1, 2000))
        return first / later

    edges = np.triu(np.random.default_rng(0).random((400, 400)) < 0.08, 1)
    assert fall(dn.IsingModel.from_qubo(2 * edges - np.eye(400))) > 1.8
    assert 0.75 < fall(dn.IsingModel(edges)) < 1.4


def test_the_users_ladder_is_kept():
    result = dn.solve_ising(GLASS, IsingTemperingSettings(temperatures=(0.5, 2, 1)), stop=dn.Stop(steps=300))
    assert result.details["temperatures"] == [2, 1, 0.5]


@pytest.mark.parametrize(
    ("model", "method"),
    [(GLASS, "anneal"), (GLASS, "tempering"), (random_model(200, "real", 0.05), IsingTemperingSettings(replicas=40))],
)
def test_workers_and_resume_change_nothing(tmp_path, model, method):
    def solve(**options):
        return dn.solve_ising(model, method, **options)

    assert_workers_and_resume_change_nothing(solve, lambda result: result.state, tmp_path)


def test_the_solution_file_has_the_users_labels_as_text(tmp_path):
    result = dn.solve_ising(({"=1+1": 1, ("a", 2): -1}, {}))
    result.save(tmp_path)
    assert result.assignment == {"=1+1": -1, ("a", 2): 1}
    rows = list(csv.reader((tmp_path / "solution.csv").read_text().splitlines()))
    assert rows == [["variable", "value"], ["'=1+1", "-1"], ["('a', 2)", "1"]]


@pytest.mark.parametrize(
    ("name", "keys", "best"),
    [
        ("G1.txt", {}, 11624),
        ("G11.txt", {}, 564),
        ("G43.txt", {}, 6660),
        ("bqp250.txt", {"problem": 8}, 35726),
        ("factoring.qubo", {"sense": "max"}, 21),
        ("bqp250_1.qubo", {"sense": "max"}, 45607),
    ],
)
def test_published_best_values_are_reached(data, name, keys, best):
    assert dn.solve_ising(data / "ising" / name, stop=dn.Stop(target=best, steps=1_000_000), **keys).objective == best
