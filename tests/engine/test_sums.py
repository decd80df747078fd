"""Sums that parts report are added up in their order, with the same bits wherever that is done."""

import functools

import numpy as np
import pytest

from distneuro.engine import sums, threads
from distneuro.engine.backends.ray.backend import RayBackend
from distneuro.engine.loop import run
from distneuro.engine.stop import Stop
from tests.engine.test_recovery import Drift
from tests.promises import assert_same_run

STOP = Stop(rounds=5)
SHAPES = [(sums.SLICE_BYTES // 3, 2), (0, 4), (7,)]


def addends(seed):
    rng = np.random.default_rng(seed)
    return [rng.standard_cauchy(shape) for shape in SHAPES]


class Summing(Drift):
    """Every other round brings sums that are large enough to be added up between the actors."""

    summed = "sums"

    def advance(self, part, message):
        report = super().advance(part, message)
        due = message["field"][0] % 2
        return {**report, "sums": addends(abs(hash(float(report["draws"].sum())))) if due else []}

    def absorb(self, driver, reports):
        total = reports[0]["sums"]
        assert [array.shape for array in total] in (SHAPES, [])
        assert not any(report["sums"] for report in reports[1:])
        reports[-1]["draws"] += sum((array.reshape(-1) * np.arange(array.size)).sum() for array in total)
        return super().absorb(driver, reports)


def assert_undisturbed(result):
    assert_same_run(run(Summing(), parts=5, stop=STOP), result, lambda each: each.objective)


def test_the_total_is_that_of_adding_in_order():
    parts = [addends(seed) for seed in range(4)]
    with threads.using(threads.Threads(3)):
        total = sums.total(parts)
    for array, *each in zip(total, *parts, strict=True):
        np.testing.assert_array_equal(array, functools.reduce(np.add, each))


@pytest.mark.parametrize("slices", [1, 3, 40])
def test_the_sums_that_reach_the_driver_do_not_grow_with_many_parts(slices):
    assert all(sums.slices_between_actors(slices * sums.SLICE_BYTES, parts) for parts in (12, 100, 1000))


@pytest.mark.parametrize("lose_an_actor", [False, True])
def test_actors_add_up_the_same_total_even_if_one_is_lost_with_its_slices(monkeypatch, lose_an_actor):
    totals, total_of = [], RayBackend._total_of

    def watched(backend, withheld):
        if lose_an_actor and not totals:
            backend._ray.kill(backend.pool.ready[0].actor)
        totals.append(total_of(backend, withheld))
        return totals[-1]

    monkeypatch.setattr(RayBackend, "_total_of", watched)
    assert_undisturbed(run(Summing(), workers=2, parts=5, stop=STOP))
    assert [total is None for total in totals] == [True] * lose_an_actor + [False] * 2
