from dataclasses import replace

import numpy as np
import pytest

import distneuro as dn
from distneuro.boltzmann.optimise import block_search
from distneuro.boltzmann.portfolio import shares
from distneuro.boltzmann.portfolio.method import IsingPortfolio
from distneuro.boltzmann.settings import SEARCHES, AnnealSettings, IsingTemperingSettings
from distneuro.cli.main import main
from distneuro.errors import UserError
from tests.boltzmann.models import all_states, planted_tiles, random_model, torus
from tests.promises import assert_extending_gives_the_straight_run, assert_workers_and_resume_change_nothing

THIN = random_model(150, "real", 0.05, convention="qubo")


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(("weights", "sense"), [("whole", "min"), ("real", "max")])
def test_each_search_alone_reaches_the_enumerated_optimum(search, weights, sense):
    model = random_model(14, weights, 0.6, offset=2.5, convention="qubo", sense=sense)
    result = dn.solve_ising(model, AnnealSettings(searches=[search]))
    assert result.details["found_by"] == search
    assert result.objective == model.objective(result.state) == result.history["objective"][-1]
    assert model.energy(result.state) == pytest.approx(model.energy(all_states(model)).min())


def test_work_goes_by_speed_beside_the_leader():
    curves = {
        "leader": {"spent": 900, "reached_at": [10, 100, 400], "energies": [-1, -5, -9]},
        "behind": {"spent": 500, "reached_at": [200], "energies": [-4]},
        "tied later": {"spent": 2000, "reached_at": [800], "energies": [-9]},
        "far behind": {"spent": 10**6, "reached_at": [5], "energies": [0]},
        "untried": shares.new_curve(),
    }
    weights = shares.weights(curves, dict.fromkeys(curves, 0.3), 1e-9)
    assert list(weights.values()) == [1, (100 / 500) ** 2, 400 / 800, 1 / 32, 0.3]


def test_renormalisation_takes_over_on_a_grid():
    model, stop = planted_tiles(48), dn.Stop(target=0, steps=8000)
    result, plain = (
        dn.solve_ising(model, stop=stop),
        dn.solve_ising(model, AnnealSettings(searches=["anneal"], clusters=False), stop=stop),
    )
    assert result.objective == 0 < plain.objective and result.details["found_by"] == "renormalise"


def test_tempering_gains_by_cluster_moves_on_a_grid():
    def lowest(clusters):
        return dn.solve_ising(planted_tiles(32), IsingTemperingSettings(clusters=clusters), stop=dn.Stop(steps=2000))

    merged = lowest(None)
    assert merged.history["objective"][-1] == merged.objective < lowest(False).objective


def test_a_reduced_model_gives_states_and_a_history_of_the_whole():
    result = dn.solve_ising(THIN, stop=dn.Stop(steps=500))
    assert 16 < result.details["searched_variables"] < 135
    assert THIN.objective(result.state) == result.history["objective"][-1]
    assert (
        result.objective <= dn.solve_ising(THIN, AnnealSettings(reduce=False), stop=dn.Stop(steps=500)).objective + 1e-9
    )


def test_all_searches_keep_the_engines_promises(tmp_path):
    def solve(**options):
        return dn.solve_ising(random_model(300, "real", 0.03), AnnealSettings(searches=SEARCHES, keep=3), **options)

    def states(result):
        return [result.state, *result.others]

    assert_workers_and_resume_change_nothing(solve, states, tmp_path, rounds=12, workers=("auto", 2))
    assert_extending_gives_the_straight_run(solve, states, tmp_path, steps=[300, 1500])


def test_parts_pass_on_their_best_states(monkeypatch):
    monkeypatch.setattr(IsingPortfolio, "parts_at_work", lambda self, driver, most: driver["parts"])
    grid = torus(64, np.random.default_rng(0).normal(size=2 * 64 * 64))
    together = dn.solve_ising(grid, parts=6, stop=dn.Stop(steps=400)).objective
    assert together < min(dn.solve_ising(grid, seed=seed, stop=dn.Stop(steps=400)).objective for seed in range(6))


def test_the_longer_the_leader_stalls_the_more_goes_to_annealing_and_the_better_walk():
    def weights(reached_at):
        behind = {"anneal": 9, "chains": 5, "tempering": 1}
        curves = {name: {"spent": 500, "reached_at": [9], "energies": [energy]} for name, energy in behind.items()}
        curves["tabu"] = {"spent": 1000, "reached_at": [1, reached_at], "energies": [0, -1]}
        return list(shares.weights(curves, dict.fromkeys(curves, 0.3), 1e-9).values())

    assert weights(1000) == [1 / 32, 1 / 32, 1 / 32, 1]
    assert weights(100) == pytest.approx([0.9**3 / 3, 0.9**3 / 3, 1 / 32, 1])


def test_kept_states_are_distinct_and_in_order(tmp_path):
    model = random_model(60, "whole", 0.3, fields=False, convention="maxcut")
    result = dn.solve_ising(model, keep=8, stop=dn.Stop(steps=1000))
    states = np.array([result.state, *result.others])
    cuts = model.objective(states).tolist()
    assert len(np.unique(states * states[:, :1], axis=0)) == 8 and cuts == sorted(cuts, reverse=True)
    result.save(tmp_path)
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "solutions.csv", delimiter=",", skiprows=1)[:, 1:].T, states)


def test_a_warm_start_is_kept_and_searched_from():
    model = random_model(800, "signs", 0.06)
    good = dn.solve_ising(model, stop=dn.Stop(steps=3000))
    assert dn.solve_ising(model, warm_start=good, stop=dn.Stop(steps=1)).objective <= good.objective
    damaged = good.state * np.where(np.arange(800) % 8, 1, -1)
    mended = dn.solve_ising(model, warm_start=damaged, stop=dn.Stop(steps=30)).history["objective"][-1]
    assert mended <= good.objective + 8 < dn.solve_ising(model, stop=dn.Stop(steps=30)).objective


def test_the_command_starts_from_its_own_solution_file(tmp_path, capsys):
    (tmp_path / "g.csv").write_text(
        "from,to\n" + "".join(f"=v{a},=v{(a * a + b) % 97}\n" for a in range(97) for b in (1, 5, 11))
    )

    def cut(out, *keys):
        assert (
            main(
                [
                    "ising",
                    str(tmp_path / "g.csv"),
                    "repeats=add",
                    f"out={tmp_path / out}",
                    "tracking.enabled=false",
                    "plots=false",
                    "workers=0",
                    *keys,
                ]
            )
            == 0
        )
        return (tmp_path / out / "history.csv").read_text().splitlines()

    header, *_, last = cut("first", "stop.steps=500")
    column = header.split(",").index("objective")
    first_again = cut("second", "stop.steps=1", f"warm_start={tmp_path / 'first/solution.csv'}")[1]
    assert float(first_again.split(",")[column]) >= float(last.split(",")[column])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"warm_start": np.ones(3)}, "150 values"),
        ({"warm_start": -np.ones(150)}, "0 or 1"),
        ({"warm_start": {0: 1}}, "variable 1"),
        ({"warm_start": np.ones(150), "method": "tempering"}, "default method"),
        ({"keep": 3, "method": "tempering"}, "default method"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(options, cause):
    with pytest.raises(UserError, match=cause):
        dn.solve_ising(THIN, **options)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(block_search, "BLOCKS", replace(block_search.BLOCKS, fewest_sites=1000, first_sites=(500,)))


def test_blocks_reach_a_planted_ground_state_on_any_parts(small_blocks):
    one, many = (
        dn.solve_ising(planted_tiles(64), parts=parts, stop=dn.Stop(target=0, steps=10_000)) for parts in (1, 16)
    )
    assert one.details["found_by"] == "blocks" and one.objective == one.history["objective"][-1] == 0
    assert many.objective == 0 and abs(many.details["passes"] - one.details["passes"]) <= 1


def test_blocks_keep_the_engines_promises(small_blocks, tmp_path):
    def solve(**options):
        return dn.solve_ising(torus(60, np.random.default_rng(0).normal(size=7200)), **options)

    assert_workers_and_resume_change_nothing(
        solve, lambda result: result.state, tmp_path, rounds=4, workers=("auto", 2)
    )


def test_blocks_go_on_from_a_checkpoint_of_format_1(small_blocks):
    """That had the portfolio's keys for its best state, whatever the model's size."""
    model = torus(60, np.random.default_rng(0).normal(size=7200))

    class FormatOne(dn.Observer):
        saved = None

        def on_stop(self, run):
            self.saved = self.saved or run.snapshot()._replace(format=1)

        def restore(self):
            return self.saved

    keeper = FormatOne()
    before = dn.solve_ising(model, AnnealSettings(clusters=False), parts=2, stop=dn.Stop(rounds=4), observers=[keeper])
    keeper.saved.identity["method.clusters"] = None
    kept, after = (dn.solve_ising(model, stop=dn.Stop(rounds=rounds), observers=[keeper]) for rounds in (4, 6))
    assert (kept.objective, kept.steps, kept.parts) == (before.objective, before.steps, 2)
    assert after.details["found_by"] == "blocks" and after.objective < before.objective
    assert after.history["objective"][:4].tolist() == before.history["objective"].tolist()
    assert after.history["objective"][-1] == pytest.approx(after.objective, rel=1e-4)


def test_blocks_leave_no_domain_walls_in_a_ferromagnet(small_blocks):
    result = dn.solve_ising(torus(80, -1))
    assert (result.objective, result.stopped_by, result.details["found_by"]) == (-2 * 80 * 80, "method", "blocks")


def test_a_random_graph_is_not_cut_into_blocks(small_blocks):
    ends = np.random.default_rng(0).integers(6000, size=(15_000, 2))
    assert (
        block_search.divided(dn.IsingModel({(a, b): 1 for a, b in ends.tolist() if a != b}), AnnealSettings()) is None
    )


def test_an_enumerated_model_ends_at_once():
    result = dn.solve_ising(dn.IsingModel(np.triu(np.ones((6, 6)), 1)))
    assert (result.objective, result.rounds, result.stopped_by) == (-3, 1, "method")


def test_parts_share_the_work_that_ends_a_run_on_a_small_model():
    model = dn.IsingModel(np.triu(np.random.default_rng(0).normal(size=(40, 40)), 1))
    one, two = (dn.solve_ising(model, parts=parts) for parts in (1, 2))
    assert two.objective == pytest.approx(one.objective)
    assert two.steps < 0.7 * one.steps
