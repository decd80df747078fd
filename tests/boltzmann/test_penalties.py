"""QUBOs with penalties, given with no hint, against exact methods."""

import dimod
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import distneuro as dn
from distneuro.boltzmann.graph.core import bonds_of
from distneuro.boltzmann.local_search.slack import find_slacks
from distneuro.boltzmann.portfolio.method import IsingPortfolio
from distneuro.boltzmann.settings import AnnealSettings
from tests.boltzmann.models import random_model, with_penalty


def knapsack(size, seed, scale=1.0):
    """As dimod builds it, and its optimum by dynamic programming."""
    rng = np.random.default_rng(seed)
    weights, values = rng.integers(20, 300, (2, size))
    room = int(weights.sum()) // 3
    bqm = dimod.BQM(dict(enumerate(-values)), {}, 0, "BINARY")
    bqm.add_linear_inequality_constraint(list(enumerate(weights.tolist())), 300, "room", ub=room)
    bqm.scale(scale)
    most = np.zeros(room + 1)
    for weight, value in zip(weights, values, strict=True):
        most[weight:] = np.maximum(most[weight:], most[:-weight] + value)
    return bqm, -most[-1] * scale


def reaches(model, optimum, steps):
    return dn.solve_ising(model, stop=dn.Stop(target=optimum + 1e-6, steps=steps)).objective == pytest.approx(optimum)


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
@pytest.mark.parametrize("scale", [1.0, 0.37])
def test_slack_bits_are_found_in_any_order_and_form(vartype, scale):
    bqm = knapsack(30, 0, scale)[0]
    bqm.flip_variable("slack_room_3")
    model = dn.IsingModel.from_dimod(bqm.change_vartype(vartype, inplace=False))
    order = np.random.default_rng(0).permutation(len(model))
    shuffled = dn.IsingModel(model.couplings[order][:, order], model.fields[order], convention=model.convention)
    slacks = find_slacks(bonds_of(shuffled))
    assert {model.labels[site] for site in order[slacks.sites]} == {v for v in bqm.variables if isinstance(v, str)}
    assert len(slacks.reaches) == 1


def test_a_glass_has_no_slack_bits():
    assert len(find_slacks(bonds_of(random_model(60, "whole"))).sites) == 0


def test_the_walks_get_less_at_first_on_a_dense_glass_than_under_a_penalty():
    glass = random_model(100, convention="qubo")
    penalised = with_penalty(np.random.default_rng(0).normal(size=(100, 100)), np.ones((1, 100)), np.array([20]), 10)
    first, second = (IsingPortfolio(model, AnnealSettings()) for model in (glass, penalised))
    first.prepare()
    second.prepare()
    assert 0 < 4 * first.priors["tabu"] < second.priors["tabu"]


@pytest.mark.parametrize("seed", range(4))
def test_with_no_stop_a_small_knapsack_is_solved(seed):
    bqm, optimum = knapsack(14, seed)
    assert dn.solve_ising(bqm, seed=seed).objective == optimum


def test_a_larger_knapsack_is_solved():
    assert reaches(*knapsack(60, 5, 0.37), steps=200_000)


def test_an_assignment_is_solved():
    costs, eye, ones = np.random.default_rng(3).integers(1, 200, (16, 16)), np.eye(16), np.ones(16)
    model = with_penalty(np.diag(costs.ravel()), np.r_[np.kron(eye, ones), np.kron(ones, eye)], np.ones(32), 500)
    assert reaches(model, costs[linear_sum_assignment(costs)].sum(), steps=200_000)


def test_a_planted_independent_set_is_found_by_tabu_search():
    """30 cliques of 12, with further edges that spare one vertex of each."""
    rng, clique = np.random.default_rng(0), np.arange(360) // 12
    spared = np.arange(360) % 12 == 0
    edges = (clique[:, None] == clique) | ((rng.random((360, 360)) < 0.09) & ~(spared[:, None] & spared))
    qubo, stop = 2 * np.triu(edges, 1) - np.eye(360), dn.Stop(target=-30, steps=200_000)
    assert dn.solve_ising(qubo, AnnealSettings(searches=["tabu"]), stop=stop).objective == -30


def test_the_published_best_portfolio_is_reached(data):
    assert reaches(data / "qoblib/uqo_a010_t10_orig_b004_l0.0001.qs.xz", -69482, steps=300_000)
