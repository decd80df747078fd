"""Real cores: how much sooner `workers=auto` has the mean objective that `workers=0` reaches after a second or more."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import harness  # isort: skip

import numba
import numpy as np

import distneuro as dn
from benchmarks import constrained_models, generated_inputs, ising
from benchmarks.curves import Curve, mean_curve, mean_ratio
from distneuro.engine.threads import parallel_map
from distneuro.system.cpus import usable_cpus

SECONDS = 3.0
Solve = Callable[..., dn.Result]


@numba.njit
def dear_loss(x: np.ndarray) -> float:
    """A curve of waves, fitted to 3,000 points. Its logarithm falls about evenly with the calls."""
    squares = 0.0
    for point in range(3000):
        gap = 0.0
        for wave in range(len(x)):
            gap += (x[wave] - 1) * np.sin((wave + 1) * point / 2000)
        squares += abs(gap) ** 1.5
    return np.log(squares + 1e-300)


def generated(task: str, method: str, size: int, folder: Path) -> Solve:
    case = next(each for each in generated_inputs.CASES if each.task == task)
    return partial(case.call, case.load(size, folder), method)


JOBS: dict[str, Callable[[Path], Solve]] = {
    "G63": lambda _: partial(dn.solve_ising, ising.instance("G63")[0]),
    "constrained": lambda _: partial(dn.solve_ising, constrained_models.knapsack(1, items=500, limits=30)),
    "hopfield": partial(generated, "tsp", "hopfield", 200),
    "tempering": partial(generated, "tsp", "tempering", 2000),
    "minimise": lambda _: partial(dn.evolve_vector, dear_loss, [(-3, 5)] * 24, method="cma"),
    "temper": partial(generated, "temper", "-", 80),
}


def curve(result: dn.Result, sign: int) -> Curve:
    return result.history["seconds"], sign * result.history["objective"]


def compare(solve: Solve, sign: int, seeds: int) -> tuple[float, float]:
    """That ratio, and what the cores give to separate runs, which share nothing."""

    def evaluations(seed: int) -> float:
        result = solve(seed=seed, workers=0, stop=dn.Stop(seconds=SECONDS / 6))
        return result.evaluations / result.seconds

    solve(workers="auto", stop=dn.Stop(seconds=1))
    one, every, rates = [], [], []
    for seed in range(seeds):
        one.append(curve(solve(seed=seed, workers=0, stop=dn.Stop(seconds=SECONDS)), sign))
        every.append(curve(solve(seed=seed, workers="auto", stop=dn.Stop(seconds=0.7 * SECONDS)), sign))
        rates.append([evaluations(seed), sum(parallel_map(evaluations, [seed] * usable_cpus()))])
    alone, together = np.sum(rates, axis=0)
    return mean_ratio(mean_curve(one), mean_curve(every), after=1.0)[2], float(together / alone)


if __name__ == "__main__":
    given = harness.arguments(__doc__, ["quality"], seeds=8).parse_args()
    print(harness.hardware())
    table = harness.Table("job", "sooner by", "work of separate runs")
    for name in given.only or JOBS:
        with tempfile.TemporaryDirectory() as scratch, harness.all_cores():
            table.row(name, *compare(JOBS[name](Path(scratch)), 1 if name == "G63" else -1, given.seeds))
