"""How much sooner more cores reach the same energy: modelled for 8 and 64, and real for this machine's."""

import math
import os
from functools import partial

from benchmarks import harness  # isort: skip

import numpy as np

import distneuro as dn
from benchmarks import ising, ising_models, yardstick
from benchmarks.curves import Curve, mean_curve, seconds_to


def blocks(seconds: float, seeds: int, cores: list[int]) -> None:
    """The search does not depend on its parts, so one run serves all machines. Dividing the model counts as serial."""
    model, machines = ising_models.glass(1000, 1000)[0], [yardstick.Machine(count) for count in (1, *cores)]
    dn.solve_ising(ising_models.glass(250, 250)[0], stop=dn.Stop(rounds=1))
    first = harness.timed(partial(dn.solve_ising, model, stop=dn.Stop(rounds=1)))
    run = yardstick.model(partial(dn.solve_ising, model), machines, parts=max(cores), stop=dn.Stop(seconds=seconds))
    dividing = first.seconds - first.value.seconds
    table = harness.Table("passes", "energy per spin", "1 core, s", *(f"{count} cores, speed-up" for count in cores))
    for index in np.unique(np.geomspace(1, len(run.objectives), 5).astype(int)) - 1:
        one, *more = (dividing + run.rounds[machine][index] for machine in machines)
        passes = int(run.result.history["passes"][index])
        table.row(passes, f"{run.objectives[index] / len(model):.6f}", one, *(one / each for each in more))


def real_curve(model: dn.IsingModel, seconds: float, seeds: int, workers: int | str) -> Curve:
    results = [
        dn.solve_ising(model, seed=seed, workers=workers, stop=dn.Stop(seconds=seconds)) for seed in range(seeds)
    ]
    return mean_curve([(result.history["seconds"], result.history["objective"]) for result in results])


def hard(seconds: float, seeds: int, cores: list[int], name: str) -> None:
    """The times to the best mean cut that both machines reach. A modelled core costs a real one, so has fewer seeds."""
    model = ising.instance(name)[0]
    steps = dn.solve_ising(model, parts=2, stop=dn.Stop(seconds=1)).steps * 2 * seconds
    single = real_curve(model, seconds, seeds, 0)
    table = harness.Table("cores", "seeds", "seconds", "mean cut", "both reach", "1 core, s", "these, s", "speed-up")
    table.row(1, seeds, seconds, f"{single[1][-1]:.1f}", "", "", "", "")
    for count in cores:
        machine, stop = yardstick.Machine(count), dn.Stop(steps=int(steps / count ** (2 / 3)))
        runs = [
            yardstick.model(partial(dn.solve_ising, model), [machine], parts=count, seed=seed, stop=stop)
            for seed in range(min(seeds, math.ceil(8 * seeds / count)))
        ]
        curve = mean_curve([(run.rounds[machine], run.objectives) for run in runs])
        cut = min(single[1][-1], curve[1][-1])
        one, more = seconds_to(cut, single), seconds_to(cut, curve)
        table.row(count, len(runs), curve[0][-1], f"{curve[1][-1]:.1f}", f"{cut:.1f}", one, more, one / more)


def real(seconds: float, seeds: int, cores: list[int]) -> None:
    """Whole calls on the large glass, to the energy that one core has after `seconds`."""
    del os.environ["OMP_NUM_THREADS"]
    solve = partial(dn.solve_ising, ising_models.glass(1000, 1000)[0])
    stop = dn.Stop(target=solve(stop=dn.Stop(seconds=seconds)).history["objective"][-1])
    one, more = (harness.timed(partial(solve, workers=workers, stop=stop)).seconds for workers in (0, "auto"))
    harness.Table("workers=0, s", "workers=auto, s", "ratio").row(one, more, one / more)


SUITES = {
    "blocks": blocks,
    "G58": partial(hard, name="G58"),
    "G63": partial(hard, name="G63"),
    "real": real,
}

if __name__ == "__main__":
    parser = harness.arguments(__doc__, SUITES, seeds=3)
    parser.add_argument("--seconds", type=float, default=20, help="on one core")
    parser.add_argument("--cores", type=int, nargs="+", default=[8, 64])
    options = parser.parse_args()
    print(harness.hardware())
    SUITES[options.suite](options.seconds, options.seeds, options.cores)
