import itertools
import json
import warnings

import numpy as np
import pytest

import distneuro as dn
from distneuro.cli.main import main
from distneuro.engine.stop import Stop
from distneuro.errors import SettingError
from distneuro.kernels.random import stream
from distneuro.tsp.instance import Instance
from distneuro.tsp.metric import matrix_space
from distneuro.tsp.networks import cooled_runs
from distneuro.tsp.networks.models.distances import distances_of
from distneuro.tsp.networks.search import NetworkTuning
from distneuro.tsp.networks.settings import BoltzmannSettings, ChaoticSettings, HopfieldSettings
from distneuro.tsp.networks.source import network_tours
from distneuro.tsp.result import NoTourFound
from tests.promises import Checkpoint, assert_workers_and_resume_change_nothing
from tests.tsp.networks.problems import TEN_CITIES, TEN_OPTIMUM, Replica, on_points, random_instance, solve, ten_cities

MAIN = {
    "groups": BoltzmannSettings(),
    "single": BoltzmannSettings(update="single"),
    "shifts": BoltzmannSettings(update="shifts"),
    "hopfield": HopfieldSettings(schedule="cooling"),
    "shots": HopfieldSettings(),
    "chaotic": ChaoticSettings(),
}
OTHERS = {
    "cooled groups": BoltzmannSettings(schedule="cooling"),
    "swap": BoltzmannSettings(update="swap"),
    "cooled single": BoltzmannSettings(update="single", rates=(0.99, 0.999, 0.9999), weights="mean"),
    "strict": BoltzmannSettings(update="single", weights="strict"),
    "random groups": BoltzmannSettings(update="random_groups"),
    "sigmoid": HopfieldSettings(units="sigmoid"),
    "linear": HopfieldSettings(units="linear"),
    "hard": HopfieldSettings(units="hard"),
    "cooled shifts": BoltzmannSettings(update="shifts", schedule="cooling"),
    "cooled shots": HopfieldSettings(quanta=8, schedule="cooling", shift=0),
    "chen and aihara": ChaoticSettings(d=1.0, decay=0.005),
}


def each(settings):
    return pytest.mark.parametrize("settings", settings.values(), ids=settings.keys())


@each(MAIN | OTHERS)
def test_the_ten_cities_are_solved(settings):
    for seed in range(3):
        result = solve(ten_cities(), settings, seed=seed, stop=Stop(target=TEN_OPTIMUM, steps=10**6))
        assert result.objective == pytest.approx(TEN_OPTIMUM, abs=1e-6)
        assert 0 < result.details["valid_share"] <= 1


@pytest.mark.parametrize(
    ("name", "file", "optimum", "gap"),
    [
        ("groups", "kroA100", 21282, 0.005),
        ("single", "bays29", 2020, 0.05),
        ("hopfield", "kroA100", 21282, 0.03),
        ("shifts", "kroB100", 22141, 0.03),
        ("shots", "rd100", 7910, 0.01),
        ("chaotic", "eil51", 426, 0.04),
    ],
)
def test_published_optima_are_approached(data, name, file, optimum, gap):
    stop = Stop(target=optimum * (1 + gap), rounds=150)
    result = dn.solve_tsp(data / "tsplib" / f"{file}.tsp", method=MAIN[name], stop=stop)
    assert optimum <= result.objective <= stop.target


@each(MAIN)
def test_asymmetric_costs_are_followed_in_their_direction(settings):
    instance = random_instance(6, 3, symmetric=False)
    best = min(instance.length((0, *rest)) for rest in itertools.permutations(range(1, 6)))
    assert solve(instance, settings, stop=Stop(target=best, steps=10**5)).objective == best


@each(MAIN)
@pytest.mark.parametrize(
    "points",
    [[[0, 0]], [[0, 0], [3, 4]], [[0, 0], [3, 0], [0, 4]], [[1, 1]] * 5, [[0, 0], [0, 1], [1, 1], [1, 0]] * 3],
    ids=["one", "two", "three", "one place", "repeats"],
)
def test_degenerate_cities_give_their_evident_tour(settings, points):
    best = {1: 0, 2: 10, 3: 12, 5: 0, 12: 4}[len(points)]
    assert solve(on_points(points), settings, stop=Stop(target=best, steps=10**5)).objective == best


@each(MAIN)
@pytest.mark.parametrize("scale", [2.0**-80, 2.0**80])
def test_the_unit_of_length_changes_nothing(settings, scale):
    plain = solve(ten_cities(), settings, stop=Stop(steps=2000))
    scaled = solve(on_points(TEN_CITIES * scale), settings, stop=Stop(steps=2000))
    assert scaled.objective == pytest.approx(plain.objective * scale, rel=1e-12)


@each(MAIN)
def test_a_run_with_no_stop_ends_by_itself(settings):
    assert solve(ten_cities(), settings).stopped_by == "method"


@each(MAIN)
def test_workers_and_resume_change_nothing(settings, tmp_path):
    def solution(result):
        return result.tour, result.details, result.course, result.grids

    def solve_twelve(**options):
        return solve(random_instance(12), settings, **options)

    rounds = 4 if settings.cooled else 14
    assert_workers_and_resume_change_nothing(solve_twelve, solution, tmp_path, rounds=rounds)


@pytest.mark.parametrize(
    "keys", [{"a": 1.0}, {"noise": 0.1}, {"units": "hard"}, {"energy": "hopfield_tank"}, {"starts": 2}]
)
def test_hopfield_exchanges_unless_a_key_calls_for_cooling(keys):
    assert not HopfieldSettings().cooled
    assert HopfieldSettings(**keys).cooled


@pytest.mark.parametrize("keys", [{}, {"replicas": 1}, {"replicas": 2, "hot": 3.0}])
def test_hopfield_exchange_takes_cooled_tours_again_and_again(keys):
    result = solve(random_instance(20), HopfieldSettings(**keys), stop=Stop(steps=12_000))
    assert result.details["schedule"] == "exchange"
    assert np.count_nonzero(np.diff(np.isnan(result.history["rungs"]))) > 4
    assert result.objective <= result.details["start_length"]
    assert result.details["temperatures"][0] == pytest.approx(keys.get("hot", result.details["temperatures"][0]))


def test_the_ladders_hot_end_rises_for_cities_in_tight_clusters():
    draws = np.random.default_rng(0)
    instance = on_points(np.repeat(draws.random((8, 2)), 3, axis=0) + draws.random((24, 2)) / 100)
    details = solve(instance, BoltzmannSettings(update="shifts"), stop=Stop(steps=1000)).details
    assert details["temperatures"][0] > 2 * distances_of(instance).unit
    assert 0.2 < details["valid_share"] < 0.9


@pytest.mark.parametrize("schedule", ["exchange", "cooling"])
def test_a_format_1_run_of_swaps_goes_on_with_shifts(schedule, tmp_path):
    instance, keeper = random_instance(12, symmetric=False), Checkpoint(tmp_path / "checkpoint.npz")
    swaps = BoltzmannSettings(update="swap", schedule=schedule)
    before = solve(instance, swaps, parts=2, stop=Stop(rounds=2), observers=[keeper])
    saved = keeper.restore()
    saved.driver.update(incoming=None, recount=None)
    for part in saved.parts:
        (part.get("block") or {}).update(trace=None)
    keeper.restore = lambda: saved._replace(format=1, identity={**saved.identity, "method.update": None})
    after = solve(instance, BoltzmannSettings(schedule=schedule), stop=Stop(rounds=8), observers=[keeper])
    assert after.objective <= before.objective
    assert after.details["valid_share"] < 1


def test_starts_are_shared_out_exactly_and_each_ends_when_still():
    details = solve(ten_cities(), BoltzmannSettings(starts=7, rates=(0.5,), still=5), parts=3).details
    assert (details["runs"], details["valid_run_share"]) == (7, 1)
    assert details["median_steps"] < 10
    assert details["mean_length"] >= TEN_OPTIMUM - 1e-6


def test_each_interval_cools_at_its_own_rate():
    settings = BoltzmannSettings(update="single", starts=1, hot=2.0, rates=(0.9, 0.99, 0.95), intervals=(5, 20))
    course = solve(ten_cities(), settings).course
    assert course["temperature"][0] == 2.0
    ratios = course["temperature"][1:31] / course["temperature"][:30]
    np.testing.assert_allclose(ratios, [0.9] * 5 + [0.99] * 15 + [0.95] * 10)


@each(MAIN)
def test_a_budget_of_evaluations_is_overrun_by_less_than_a_step(settings):
    assert 500_000 <= solve(ten_cities(), settings, stop=Stop(evaluations=500_000)).evaluations < 503_000


def test_the_constants_of_1985_give_a_tour_about_as_rarely_as_wilson_and_pawley_found():
    settings = HopfieldSettings(energy="hopfield_tank", a=500, b=500, c=200, d=500, activity=15, starts=200)
    # They had 15 in 100; three standard errors of the difference are 0.13.
    assert solve(ten_cities(), settings).details["valid_run_share"] == pytest.approx(0.15, abs=0.13)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (BoltzmannSettings(update="synchronous", cold=1e-6), "ended in a two-cycle"),
        (BoltzmannSettings(update="single", bias=0.01), "larger method.bias"),
        (HopfieldSettings(a=0.001), "larger method.a"),
        (ChaoticSettings(d=100), "smaller method.d"),
    ],
)
def test_no_valid_tour_is_an_error_that_says_what_to_change(settings, words):
    with pytest.raises(NoTourFound, match=words):
        solve(ten_cities(), settings, stop=Stop(steps=3000))


@pytest.mark.parametrize("settings", [HopfieldSettings(a=1e30), HopfieldSettings(noise=1e30), ChaoticSettings(d=1e30)])
def test_absurd_weights_never_switch_the_padding_on(settings):
    replica = Replica(ten_cities(), settings)
    replica.step(1.0, 50)
    assert not replica.states["outputs"][:, :, 10:].any()


@pytest.mark.parametrize("name", list(MAIN))
def test_an_enormous_cost_that_stands_for_a_missing_road_is_avoided(name):
    costs = np.array(distances_of(ten_cities()).matrix)
    costs[0, 6] = costs[6, 0] = 1e60
    stop = Stop(target=TEN_OPTIMUM, steps=10**5)
    assert solve(Instance(name="roads", space=matrix_space(costs)), MAIN[name], stop=stop).objective <= TEN_OPTIMUM


def test_polish_reports_both_lengths():
    instance = random_instance(40)
    own, polished = (
        solve(instance, BoltzmannSettings(update="swap", steps=3, starts=1, polish=p)) for p in (False, True)
    )
    assert "network_length" not in own.details
    assert polished.details["network_length"] == own.objective
    assert polished.details["polished_length"] == polished.objective < own.objective


@pytest.mark.parametrize(
    ("instance", "words"),
    [
        (random_instance(1001), "1,002,001 neurons"),
        (ten_cities(closed=False), "open path"),
        (ten_cities(fixed=[[0, 5]]), "fixed edges"),
        (ten_cities(forbidden=[[0, 5]]), "forbidden edges"),
        (Instance(name="gaps", space=matrix_space(np.where(np.eye(4)[::-1], np.inf, 1 - np.eye(4)))), "forbidden"),
        (ten_cities(warm_start=np.arange(10)), "warm start"),
    ],
)
def test_what_a_network_cannot_do_is_refused_with_the_method_to_use(instance, words):
    with pytest.raises(SettingError, match=f"{words}.*method=hybrid"):
        solve(instance, HopfieldSettings())


@pytest.mark.parametrize(
    ("kind", "keys", "words"),
    [
        (BoltzmannSettings, {"schedule": "exchange", "rates": (0.9,)}, "is for method.schedule=cooling"),
        (BoltzmannSettings, {"schedule": "cooling", "replicas": 4}, "is for method.schedule=exchange"),
        (BoltzmannSettings, {"rates": (0.9, 0.9)}, "needs 3 rates"),
        (BoltzmannSettings, {"draws": 1}, "is for method.update=single"),
        (HopfieldSettings, {"schedule": "exchange", "units": "sigmoid"}, "use method.schedule=cooling"),
        (BoltzmannSettings, {"group": 5}, "is for method.update=random_groups"),
        (HopfieldSettings, {"schedule": "cooling", "shift": 2}, "is for shot noise"),
        (HopfieldSettings, {"activity": 15}, "hopfield_tank"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(kind, keys, words):
    with pytest.raises(SettingError, match=words):
        kind(**keys)


@pytest.mark.parametrize("method", ["chaotic", "random", "pulse", "dynamical_random", "hopfield", "cooled shifts"])
def test_a_run_that_is_made_again_for_its_pictures_gives_those_of_the_first_time(method, monkeypatch):
    results, points = [], np.random.default_rng(1).random((14, 2))
    for nanoseconds in (0, np.inf):
        monkeypatch.setattr(cooled_runs, "TUNING", NetworkTuning(filmed_nanoseconds=nanoseconds))
        results.append(dn.solve_tsp(points, method={**MAIN, **OTHERS}.get(method, method), stop=Stop(steps=20_000)))
    filmed, replayed = results
    np.testing.assert_equal([filmed.course, filmed.grids], [replayed.course, replayed.grids])


def test_the_last_frame_of_a_run_spells_its_tour():
    result = solve(ten_cities(), HopfieldSettings(starts=1, steps=400, frames=20))
    assert len(result.grids) >= 15
    assert np.count_nonzero(result.grids[0]) > 50
    assert result.instance.length(result.grids[max(result.grids)].argmax(axis=0)) == pytest.approx(result.objective)


@pytest.mark.parametrize("kind", ["hopfield", "boltzmann"])
def test_the_hybrids_source_gives_valid_and_various_tours_from_its_stream(kind):
    instance = random_instance(60)
    tours = network_tours(instance, kind, 6, stream(1))
    assert [instance.fault(tour) for tour in tours] == [None] * 6
    assert len({instance.length(tour) for tour in tours}) > 3
    np.testing.assert_array_equal(tours, network_tours(instance, kind, 6, stream(1)))


@pytest.mark.parametrize("keys", [["method=boltzmann", "method.qubo=true"], ["method=hopfield"]])
def test_the_command_line_leaves_the_pictures_and_the_qubo(keys, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savetxt("ten.csv", TEN_CITIES, delimiter=",", header="x,y", comments="")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert main(["tsp", "ten.csv", *keys, "out=run", "workers=0", "tracking.enabled=false"]) == 0
    assert "valid tours:" in capsys.readouterr().out
    assert {"energy.png", "neurons.png", "tour.png", "best.tour"} <= {
        path.name for path in (tmp_path / "run").iterdir()
    }
    assert json.loads((tmp_path / "run/result.json").read_text())["objective"] == pytest.approx(TEN_OPTIMUM, abs=1e-6)
    if "method.qubo=true" in keys:
        in_order = np.eye(10, dtype=np.int8).ravel()
        energy = dn.IsingModel.read("run/network.qubo").objective(in_order)
        assert energy == pytest.approx(ten_cities().length(np.arange(10)))
