import gzip
import itertools
import json
import math
from functools import partial

import dimod
import numpy as np
import pytest

import distneuro as dn
from benchmarks import constrained_models as kinds
from distneuro.boltzmann.constrained.machine import ConstraintMachine
from distneuro.boltzmann.constrained.method import ConstraintAnnealing
from distneuro.boltzmann.constrained.runs import ConstraintRuns
from distneuro.boltzmann.dimod import SearchSampler
from distneuro.boltzmann.io.constrained import from_dimod
from distneuro.boltzmann.settings import AnnealSettings
from distneuro.cli.main import main
from tests.promises import assert_extending_gives_the_straight_run, assert_workers_and_resume_change_nothing


def random_cqm(seed):
    """Of every kind of variable and constraint; some have no feasible state."""
    rng, cqm = np.random.default_rng(seed), dimod.ConstrainedQuadraticModel()
    bits = list(dimod.Binaries("abcde"))
    variables = [*bits, dimod.Spin("s"), dimod.Integer("i", lower_bound=-2, upper_bound=2)]
    variables.append(dimod.Integer(("j", 1), lower_bound=1, upper_bound=3))

    def expression(among, terms, products):
        scale = rng.choice([1, 0.37])
        total = sum(scale * rng.integers(-5, 6) * among[at] for at in rng.choice(len(among), terms, replace=False))
        for first, second in rng.integers(len(among), size=(products, 2)):
            total += rng.integers(-3, 4) * among[first] * among[second]
        return total + rng.integers(-2, 3)

    cqm.set_objective(expression(variables, len(variables), 5 * rng.integers(2)))
    if seed % 3:
        cqm.add_constraint(sum(bits[:3]), "==" if seed % 3 == 1 else "<=", 1)
    for _ in range(rng.integers(1, 4)):
        side = expression(variables, rng.integers(1, 6), 3 * rng.integers(2))
        cqm.add_constraint(side, rng.choice(["<=", ">=", "<=", ">=", "=="]), float(rng.integers(-2, 3)))
    if seed % 4 < 2:
        cqm.add_constraint(bits[3] + bits[0] <= 1)
        cqm.add_constraint(2 * bits[4] - variables[5] >= 0)
    if seed % 2:
        cqm.add_constraint(expression(variables, 4, 1) == 1, weight=0.8)
        cqm.add_constraint(expression(bits, 3, 0) <= -1, weight=0.3, penalty="quadratic")
    return cqm


@pytest.mark.parametrize("seed", range(60))
def test_the_best_states_are_those_of_dimods_exact_solver(seed):
    cqm = random_cqm(seed)
    exact = dimod.ExactCQMSolver().sample_cqm(cqm).record
    energies, result = np.sort(exact.energy[exact.is_feasible]), dn.solve_ising(cqm, keep=3, seed=seed)
    assert result.feasible == bool(len(energies))
    states = np.array([result.state, *result.others])
    found = dimod.SampleSet.from_samples_cqm((states, list(cqm.variables)), cqm).record
    if result.feasible:
        assert found.is_feasible.all() and len(np.unique(states, axis=0)) == len(states)
        assert result.objective == pytest.approx(energies[0])
        assert found.energy == pytest.approx(energies[:3])
    else:
        broken = {label: miss for label, miss in cqm.iter_violations(result.assignment) if miss > 1e-6}
        assert result.violations == pytest.approx(
            {k: v for k, v in broken.items() if not cqm.constraints[k].lhs.is_soft()}
        )
        assert math.isnan(result.objective) and "No feasible state" in result.summary()[1]


SMALL = {
    "knapsack": partial(kinds.knapsack, items=30),
    "bin_packing": partial(kinds.bin_packing, items=15),
    "colouring": partial(kinds.colouring, nodes=30, colours=4, degree=6),
    "generalised_assignment": partial(kinds.generalised_assignment, jobs=20, agents=4),
    "quadratic_assignment": partial(kinds.quadratic_assignment, rows=2, columns=3),
    "portfolio": partial(kinds.portfolio, assets=60, held=10),
    "job_lots": partial(kinds.job_lots, jobs=8, machines=3),
    "max_sat": partial(kinds.max_sat, variables=30),
}


@pytest.mark.parametrize("make", [*(partial(make, 1) for make in SMALL.values()), partial(random_cqm, 1)])
def test_what_is_cached_agrees_with_the_state_after_many_moves(make, monkeypatch):
    harvest, seen = ConstraintRuns.harvest, []

    def checked_harvest(runs):
        state, machine = runs.state, runs.machine
        fresh = machine.state(state.values, state.rows["weight"], state.rng.copy(), 0)
        verdict = machine.model.judge(state.values[: machine.width])
        assert state.totals["energy"] == pytest.approx(verdict.energy, abs=1e-6)
        assert state.totals["broken"] == np.count_nonzero(verdict.misses[machine.model.is_hard])
        assert not verdict.misses[machine.groups.held].any()
        np.testing.assert_allclose(state.fields, fresh.fields, atol=1e-6)
        np.testing.assert_allclose(state.flip_costs, fresh.flip_costs, rtol=1e-6, atol=1e-6)
        np.testing.assert_array_equal(state.holders, fresh.holders)
        seen.append(runs.evaluations)
        harvest(runs)

    monkeypatch.setattr(ConstraintRuns, "harvest", checked_harvest)
    dn.solve_ising(make(), keep=1000, stop=dn.Stop(steps=300))
    assert sum(seen) > 1000


@pytest.mark.parametrize("kind", ["knapsack", "bin_packing", "generalised_assignment", "job_lots"])
def test_linear_models_reach_the_optimum_of_scipys_milp(kind):
    cqm = SMALL[kind](2)
    optimum = round(kinds.by_milp(cqm, 30).fun)
    result = dn.solve_ising(cqm, stop=dn.Stop(target=optimum, steps=10**5))
    assert result.objective == cqm.objective.energy(result.assignment) == optimum
    assert cqm.check_feasible(result.assignment)


@pytest.mark.parametrize(("rows", "columns", "missing", "held"), [(5, 5, 0, 10), (3, 5, 0, 8), (5, 5, 1, 5)])
def test_full_permutations_hold_by_construction_and_others_by_penalty(rows, columns, missing, held):
    rng, cqm = np.random.default_rng(0), dimod.ConstrainedQuadraticModel()
    cells = list(itertools.product(range(rows), range(columns)))[missing:]
    objective = dimod.BQM({}, {pair: rng.normal() for pair in itertools.combinations(cells, 2)}, 0, "BINARY")
    cqm.set_objective(objective)
    for axis, line in [(0, row) for row in range(rows)] + [(1, column) for column in range(columns)]:
        terms = [(cell, 1) for cell in cells if cell[axis] == line]
        cqm.add_constraint_from_iterable(terms, "<=" if axis and columns > rows else "==", 1)
    orders = [order for order in itertools.permutations(range(columns), rows) if (0, order[0]) in cells]
    states = [[order[row] == column for row, column in cells] for order in orders]
    result = dn.solve_ising(cqm, stop=dn.Stop(steps=1000))
    assert result.details["by_construction"] == held
    assert result.objective == pytest.approx(objective.energies((np.array(states, np.int8), cells)).min())


def test_a_model_with_no_objective_ends_at_its_first_feasible_state():
    cqm = SMALL["colouring"](3)
    result = dn.solve_ising(cqm, stop=dn.Stop(steps=10**6))
    assert cqm.check_feasible(result.assignment) and result.stopped_by == "method"


def test_a_lone_equation_that_is_hard_to_meet_does_not_freeze_the_search():
    sizes = np.random.default_rng(0).integers(10**5, size=24).tolist()
    cqm = dimod.CQM()
    cqm.add_constraint(dimod.quicksum(size * dimod.Binary(size) for size in sizes) == sum(sizes[::2]))
    assert all(dn.solve_ising(cqm, seed=seed, stop=dn.Stop(steps=10**6)).feasible for seed in range(3))


def test_a_target_and_patience_count_only_feasible_states():
    cqm, (x, y) = dimod.ConstrainedQuadraticModel(), dimod.Integers("xy")
    cqm.set_objective(x + y)
    cqm.add_constraint(2 * x - 2 * y == 1, label="odd")
    result = dn.solve_ising(cqm, stop=dn.Stop(target=1e30, patience=200))
    assert (result.stopped_by, result.feasible, result.violations) == ("patience", False, {"odd": 1})


def test_a_large_limit_is_not_overfilled_by_dimods_tolerance():
    cqm, (x, y) = dimod.ConstrainedQuadraticModel(), dimod.Binaries("xy")
    cqm.set_objective(-2 * x - y)
    cqm.add_constraint((10**8 - 5) * x + 6 * y <= 10**8)
    assert dn.solve_ising(cqm).assignment == {"x": 1, "y": 0}


def test_integers_without_bounds_go_far():
    x, y = dimod.Integers("xy")
    result = dn.solve_ising((x - 123_456) ** 2 + 2 * (y - 789) ** 2 + 3 * dimod.Binary("z"))
    assert (result.assignment, result.objective) == ({"x": 123_456, "y": 789, "z": 0}, 0)
    assert dn.solve_ising(5 - (x - 40) ** 2, sense="max").objective == 5


def test_an_unbounded_model_is_pointed_out(caplog):
    result = dn.solve_ising(-dimod.Integer("x", lower_bound=-(2**53) + 1))
    assert result.assignment == {"x": 10**15} and "'x' has run away" in caplog.text


def test_real_variables_are_taken_only_where_a_whole_number_is_best():
    def makespan(lengths):
        cqm, first = dimod.ConstrainedQuadraticModel(), list(dimod.Binaries(range(len(lengths))))
        cqm.set_objective(end := dimod.Real("end"))
        for sides in (first, [1 - bit for bit in first]):
            cqm.add_constraint(sum(length * side for length, side in zip(lengths, sides, strict=True)) - end <= 0)
        return cqm

    assert dn.solve_ising(makespan([31, 47, 59, 26, 53, 58])).objective == 137
    with pytest.raises(dn.UserError, match="1 real variable that may need fractions, such as 'end'"):
        dn.solve_ising(makespan([3.5, 4, 5]))


def test_the_sampler_agrees_with_dimods_exact_solvers():
    sampler, rng = SearchSampler(), np.random.default_rng(0)
    dimod.testing.assert_sampler_api(sampler)
    bqm, cqm, dqm = dimod.generators.gnp_random_bqm(8, 0.5, "SPIN", random_state=1), random_cqm(2), dimod.DQM()
    for label, cases in zip("pqrst", (3, 1, 4, 2, 5), strict=True):
        dqm.set_linear(dqm.add_variable(cases, label), rng.normal(size=cases))
    for first, second in itertools.combinations(dqm.variables, 2):
        dqm.set_quadratic(first, second, rng.normal(size=(dqm.num_cases(first), dqm.num_cases(second))))
    dqm.offset = 4
    dimod.testing.assert_sampleset_energies(found := sampler.sample(bqm, seed=0), bqm)
    assert found.first.energy == pytest.approx(dimod.ExactSolver().sample(bqm).first.energy)
    dimod.testing.assert_sampleset_energies_cqm(found := sampler.sample_cqm(cqm, num_reads=4, seed=0), cqm)
    assert list(found.record.is_feasible) == [True] * 4
    dimod.testing.assert_sampleset_energies_dqm(found := sampler.sample_dqm(dqm, num_reads=4, seed=0), dqm)
    assert found.record.energy == pytest.approx(np.sort(dimod.ExactDQMSolver().sample_dqm(dqm).record.energy)[:4])
    assert sampler.sample_dqm(dqm, initial_states=found, target=found.first.energy + 1e-9).first == found.first
    for vartype, degree in itertools.product(("SPIN", "BINARY"), (2, 5)):
        terms = {tuple(rng.choice([*"abcdefghi"], rng.integers(degree + 1), False)): rng.normal() for _ in range(40)}
        polynomial = dimod.BinaryPolynomial(terms, vartype)
        best = dimod.ExactPolySolver().sample_poly(polynomial).first.energy
        assert sampler.sample_poly(polynomial, seed=0).first.energy == pytest.approx(best)
        assert dn.solve_ising(polynomial).objective == pytest.approx(best)


def test_the_sampler_takes_empty_models():
    sampler = SearchSampler()
    assert sampler.sample(dimod.BQM({}, {}, 2, "SPIN")).first.energy == 2
    assert sampler.sample_cqm(dimod.CQM()).first.is_feasible
    assert sampler.sample_dqm(dimod.DQM()).first.energy == sampler.sample_hubo({(): 0}).first.energy == 0


def test_a_warm_start_is_never_lost_and_may_be_infeasible():
    cqm = kinds.generalised_assignment(1, 40, 5)
    good = dn.solve_ising(cqm, stop=dn.Stop(steps=1000))
    assert dn.solve_ising(cqm, stop=dn.Stop(steps=1)).history["objective"][-1] > good.objective
    assert dn.solve_ising(cqm, warm_start=good, stop=dn.Stop(steps=1)).objective <= good.objective
    assert dn.solve_ising(cqm, warm_start=np.ones(200), stop=dn.Stop(steps=300)).feasible
    with pytest.raises(dn.UserError, match="warm_start gives 'x0_0' the value 2, but it must be a whole number from 0"):
        dn.solve_ising(cqm, warm_start=np.full(200, 2))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": "tempering"}, "needs a plain Ising"),
        ({"method": AnnealSettings(rule="heat_bath")}, "method.rule has no meaning"),
        ({"convention": "qubo"}, "convention= has no meaning"),
    ],
)
def test_keys_for_plain_models_are_refused(keywords, message):
    with pytest.raises(dn.UserError, match=message):
        dn.solve_ising(random_cqm(0), **keywords)


@pytest.mark.parametrize(
    "keys", [{"schedule": "piecewise"}, {"schedule": "linear", "hot": 30, "cold": 1, "sweeps": 50}]
)
def test_a_given_schedule_is_followed(keys):
    history = dn.solve_ising(SMALL["knapsack"](1), AnnealSettings(**keys), stop=dn.Stop(steps=540)).history
    assert history["restarts"][-1] == 10 if "sweeps" in keys else history["restarts"][-1] > 0


def test_more_parts_make_longer_runs_and_not_only_more(monkeypatch):
    monkeypatch.setattr(ConstraintAnnealing, "parts_at_work", lambda self, driver, most: driver["parts"])
    one, four = (
        dn.solve_ising(kinds.portfolio(1, 60, 10), parts=parts, stop=dn.Stop(steps=3000)).history["restarts"][-1]
        for parts in (1, 4)
    )
    assert one <= four < 2 * one


def test_workers_and_resume_change_nothing(tmp_path):
    solve = partial(dn.solve_ising, from_dimod(kinds.portfolio(1, 60, 10)), keep=3)

    def states(result):
        return [result.state, *result.others]

    assert_workers_and_resume_change_nothing(solve, states, tmp_path, rounds=4, workers=("auto", 2))
    assert_extending_gives_the_straight_run(solve, states, tmp_path, steps=(30, 150, 400))
    assert_extending_gives_the_straight_run(solve, states, tmp_path, evaluations=(5000, 90_000))


def test_fixed_variables_leave_their_groups():
    cqm = dimod.lp.loads("Min\n a + 2 b + 3 c\nst\n a + b + c = 1\n a = 0\nBinary\n a b c\nEnd")
    assert ConstraintMachine(from_dimod(cqm)).slots.movable.tolist() == [1, 2]
    assert dn.solve_ising(cqm).assignment == {"a": 0, "b": 1, "c": 0}


PLAN = """\\ A plan
Maximize
 profit: 5 tables + 4 chairs - 3 night + [ -2 tables * night ] / 2 + 1
Subject To
 wood: 6 tables + 4 chairs <= 24
 hours: tables + 2 chairs - 3 night <= 5
Bounds
 tables <= 3
General
 tables chairs
Binary
 night
End
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plan.lp", PLAN.encode()),
        ("PLAN.LP", PLAN.replace("\n", "\r\n").replace("Maximize", "MAXIMISE").encode("utf-8-sig")),
        ("plan.lp.gz", gzip.compress(PLAN.encode())),
    ],
)
def test_an_lp_file_keeps_its_sense_and_its_names(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    result = dn.solve_ising(tmp_path / name)
    assert (result.objective, result.assignment) == (20, {"tables": 3, "chairs": 1, "night": 0})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Maximize", "Maximze", "begins with 'Maximze'"),
        ("End", "", "cut short"),
        ("End", "SOS\n s: S1:: tables:1 chairs:2\nEnd", "special ordered sets"),
        ("- 3 night <=", "\u2212 3 night <=", "not plain"),
        ("<= 24", "<= ", "Cannot read"),
        (" tables chairs", " tables", "real variable.*'chairs'"),
    ],
)
def test_an_lp_file_that_would_be_misread_is_refused(tmp_path, old, new, message):
    (tmp_path / "plan.lp").write_text(PLAN.replace(old, new), "utf-8")
    with pytest.raises(dn.UserError, match=message):
        dn.solve_ising(tmp_path / "plan.lp")


def test_a_saved_model_gives_the_same_result(tmp_path):
    cqm = random_cqm(5)
    (tmp_path / "model.cqm").write_bytes(cqm.to_file().read())
    assert dn.solve_ising(tmp_path / "model.cqm").objective == pytest.approx(dn.solve_ising(cqm).objective)


def test_the_command_names_broken_constraints_and_a_resume_clears_them(tmp_path, capsys):
    path, out = tmp_path / "lots.lp", tmp_path / "run"
    path.write_text(dimod.lp.dumps(kinds.job_lots(1)))
    keys = "workers=0", "tracking.enabled=false", "plots=false"
    assert main(["ising", str(path), f"out={out}", "stop.steps=1", *keys]) == 0
    assert "No feasible state was found. The nearest breaks" in capsys.readouterr().out
    assert json.loads((out / "result.json").read_text())["objective"] is None
    assert (out / "violations.csv").read_text().startswith("constraint,violation\nc")
    assert main(["resume", str(out), "stop.steps=1000"]) == 0
    assert (out / "violations.csv").read_text() == "constraint,violation\n"
    again = dn.solve_ising(path, warm_start=out / "solution.csv", stop=dn.Stop(steps=1))
    assert again.objective <= json.loads((out / "result.json").read_text())["objective"]
