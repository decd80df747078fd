"""Large tours: their gap on one core, and what more cores buy in time to the same gap."""

import dataclasses
import functools
import math
import os
from argparse import Namespace
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from benchmarks import harness  # isort: skip
import numpy as np

import distneuro as dn
from benchmarks import tsp
from benchmarks.yardstick import Machine, model
from distneuro.tsp.cells import passes
from distneuro.tsp.cells.partition import Cell, CutTour
from distneuro.tsp.instance import Instance
from distneuro.tsp.metric import EUC_2D, point_space
from distneuro.tsp.search.tuning import TUNING

SIDE = 10**6
CHALLENGE = {"E100k.0": (10**5, 225_783_795), "C100k.0": (10**5, 104_617_752), "E1M.0": (10**6, 713_176_566)}
"""Sizes and best known lengths of instances of the 8th DIMACS challenge (Johnson and McGeoch, 2002)."""
GAPS = {"uniform200000": 2.0, "fnl4461": 0.02, "d18512": 0.05, "E1M.0": 1.0, "E100k.0": 0.1, "C100k.0": 1.0}
SECONDS = {"pla33810": 3, "pla85900": 10, "C100k.0": 20, "E100k.0": 300}


def challenge_numbers(seed: int) -> Iterator[int]:
    """The challenge's generator: x[n] = x[n - 55] - x[n - 24] modulo 1e9 (Knuth), after three rounds of warming up."""
    series = [seed, 1]
    while len(series) < 55:
        series.append((series[-2] - series[-1]) % 10**9)
    by_slot = {21 * index % 55: number for index, number in enumerate(series)}
    recent, rounds = [by_slot[slot] for slot in range(54, -1, -1)], 0
    while True:
        for _ in range(55):
            recent.append((recent[-55] - recent[-24]) % 10**9)
        recent, rounds = recent[55:], rounds + 1
        if rounds > 3:
            yield from recent


def challenge_points(size: int, clustered: bool) -> np.ndarray:
    """Uniform; or normal around one of size / 100 centres, by Marsaglia's polar method."""
    numbers = challenge_numbers(size)
    if not clustered:
        return np.fromiter(numbers, np.int64, 2 * size).reshape(size, 2) // 1000
    centres, points = np.fromiter(numbers, np.int64, size // 50).reshape(-1, 2) // 1000, np.empty((size, 2))
    for city in range(size):
        centre, square = centres[int(next(numbers) / 1e9 * len(centres))], 1.0
        while square >= 1:
            first, second = next(numbers) / 5e8 - 1, next(numbers) / 5e8 - 1
            square = first**2 + second**2
        points[city] = centre + np.trunc(
            np.array([second, first]) * SIDE * math.sqrt(-2 * math.log(square) / square / size)
        )
    return points


@functools.lru_cache(maxsize=1)
def load(name: str) -> tuple[Instance, float]:
    """With its best known length; for `uniformN`, the expected optimum, 0.7124 sqrt(N) sides."""
    if name in CHALLENGE:
        size, best = CHALLENGE[name]
        return Instance(name=name, space=point_space(EUC_2D, challenge_points(size, name[0] == "C"))), best
    if name.startswith("uniform"):
        points = np.random.default_rng(7).integers(SIDE, size=(int(name.removeprefix("uniform")), 2))
        return Instance(name=name, space=point_space(EUC_2D, points)), 0.7124 * SIDE * math.sqrt(len(points))
    return tsp.instance(name), tsp.optimum(name)


def to_gap(name: str, options: Namespace) -> functools.partial:
    instance, best = load(name)
    stop = dn.Stop(target=best * (1 + (options.within or GAPS[name]) / 100), seconds=options.seconds)
    return functools.partial(dn.solve_tsp, instance, stop=stop)


def one_core(options: Namespace) -> None:
    table = harness.Table("instance", "seconds", "gap at a tenth, %", "at a fifth", "at the end")
    for name in options.only or SECONDS:
        (instance, best), stop = load(name), dn.Stop(seconds=options.seconds or SECONDS[name])
        results = [dn.solve_tsp(instance, seed=seed, workers=0, stop=stop) for seed in range(options.seeds)]
        lengths = [[*(length_at(run, run.seconds / part) for part in (10, 5)), run.objective] for run in results]
        table.row(name, max(run.seconds for run in results), *(100 * (np.mean(lengths, axis=0) / best - 1)))


def length_at(result: dn.Result, seconds: float) -> float:
    return result.history["objective"][max(0, np.searchsorted(result.history["seconds"], seconds) - 1)]


def cores(options: Namespace) -> None:
    """The search does not depend on the workers, so one run gives the time on every machine."""
    machines = [Machine(1), Machine(2), Machine(8), Machine(64), Machine(64, nodes=16)]
    table = harness.Table(
        "instance", "gap, %", "one core, s", *(f"{each.total} cores, modelled" for each in machines[1:])
    )
    for name in options.only or GAPS:
        runs = [model(to_gap(name, options), machines, seed=seed) for seed in range(options.seeds)]
        alone, *others = (sum(run.seconds[machine] for run in runs) / len(runs) for machine in machines)
        gap = max(100 * (run.result.objective / load(name)[1] - 1) for run in runs)
        table.row(name, gap, alone, *(alone / seconds for seconds in others))


def nodes(options: Namespace) -> None:
    """How busy 16 nodes of 64 cores are in the passes that a long run on E1M.0 repeats.

    Such a pass takes one core half an hour. So after the kicks, only one node's share of its cells is searched,
    while the driver cuts and joins the whole tour.
    """
    steady, split_tour = TUNING.cell_populations[-1], passes.split_tour
    alone, sample, (instance, _) = Machine(1), Machine(64, nodes=1), load("E1M.0")
    kicks = _EndOfKicks()

    def split_and_sample(*arguments: Any) -> tuple[CutTour, list[Cell]]:
        cut, cells = split_tour(*arguments)
        is_steady = len(cells[0]["nodes"]) > steady[0] / 2
        return cut, cells[: len(cells) * sample.nodes // 16] if is_steady else cells

    def solve(observers: list[dn.Observer], **others: Any) -> None:
        dn.solve_tsp(instance, observers=[*observers, kicks], stop=dn.Stop(steps=1), **others)

    tuning = dataclasses.replace(TUNING, cell_populations=(steady,))
    with patch.object(passes, "TUNING", tuning), patch.object(passes, "split_tour", split_and_sample):
        rounds = model(solve, [alone, sample]).rounds
    work, seconds = (rounds[machine][-1] - rounds[machine][kicks.round - 1] for machine in (alone, sample))
    harness.Table("sample on one core, s", "pass, s", "busy, %").row(work, seconds, 100 * work / sample.total / seconds)


class _EndOfKicks(dn.Observer):
    def on_round(self, run: Any) -> None:
        if run.progress.phase == "kicks":
            self.round = run.progress.rounds


def threads(options: Namespace) -> None:
    os.environ.pop("OMP_NUM_THREADS", None)
    table = harness.Table("instance", "workers=0, s", "workers=auto, s", "ratio")
    for name in options.only or ["uniform200000", "fnl4461", "d18512"]:
        solve, seeds = to_gap(name, options), range(options.seeds)
        runs = [[solve(seed=seed, workers=workers).seconds for workers in (0, "auto")] for seed in seeds]
        alone, together = np.mean(runs, axis=0).tolist()
        table.row(name, alone, together, alone / together)


SUITES = {"one-core": one_core, "cores": cores, "nodes": nodes, "threads": threads}

if __name__ == "__main__":
    parser = harness.arguments(__doc__, SUITES, seeds=1)
    parser.add_argument("--seconds", type=float, help="the longest that a run may take")
    parser.add_argument("--within", type=float, help="the gap, in per cent, that ends a run")
    chosen = parser.parse_args()
    print(harness.hardware())
    for size, work in ((4000, 10**8), (50_000, 5 * 10**7)):  # loads the kernels
        dn.solve_tsp(load(f"uniform{size}")[0], stop=dn.Stop(evaluations=work))
    SUITES[chosen.suite](chosen)
