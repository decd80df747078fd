"""The time to QAPLIB's best known values, beside scipy's heuristics."""

import csv
import time
from functools import partial

from benchmarks import harness

# isort: split
import numpy as np
from scipy.optimize import quadratic_assignment

import distneuro as dn
from benchmarks import yardstick

FOLDER = harness.DATA / "qaplib"
TUNED = ("nug30", "tai30b", "ste36a", "tai40b", "tai60b", "tai80b", "tai100b")
"""These chose the defaults, on other seeds, and are starred."""
SUITES = {"small": (0, 36, 1.0, 0.0), "medium": (37, 60, 10.0, 0.0), "large": (61, 256, 60.0, 0.001)}
"""The least and the most facilities, the seconds for a run, and the gap at which it ends."""
FIRST_SEED = 1000


def scipys_best(flows: np.ndarray, distances: np.ndarray, seconds: float) -> float:
    """Of FAQ from random starts, for so long."""
    end, rng, best = time.process_time() + seconds, np.random.default_rng(0), np.inf
    while time.process_time() < end:
        best = min(best, quadratic_assignment(flows, distances, options={"P0": "randomized", "rng": rng}).fun)
    return best


def cores(names: list[str]) -> None:
    """Threads share the one ladder of a large problem, so the same rounds give the same cost."""
    table, eight = harness.Table("instance", "one core, s", "all real cores", "8, modelled"), yardstick.Machine(8)
    for name in names:
        solve = partial(dn.solve_qap, FOLDER / f"{name}.dat", parts=1)
        with harness.all_cores():
            stop = dn.Stop(rounds=solve(workers="auto", stop=dn.Stop(seconds=1)).rounds)
            one, every = (solve(workers=workers, stop=stop).seconds for workers in (0, "auto"))
        table.row(name, one, one / every, one / yardstick.model(solve, [eight], stop=stop).seconds[eight])


def main() -> None:
    given = harness.arguments(__doc__, [*SUITES, "cores"]).parse_args()
    print(harness.hardware("scipy"))
    if given.suite == "cores":
        cores(given.only or ["sko72", "tai80b", "sko100a", "tai100b", "tai150b"])
        return
    least, most, seconds, gap = SUITES[given.suite]
    with (FOLDER / "best_known.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if least <= int(row["size"]) <= most]
    dn.solve_qap(FOLDER / "nug12.dat")
    table = harness.Table("instance", "hits", "mean CPU s", "mean gap %", "scipy's gap % in that time")
    for row in rows:
        if row["name"] not in (given.only or [row["name"]]):
            continue
        path, best = FOLDER / f"{row['name']}.dat", int(row["best_known"])

        def solve(seed: int, path: object = path, target: float = best * (1 + gap)) -> dn.Result:
            return dn.solve_qap(path, seed=FIRST_SEED + seed, workers=0, stop=dn.Stop(seconds=seconds, target=target))

        trials = harness.in_turn({"ours": solve}, given.seeds, time.process_time)["ours"]
        costs, spent = np.array([trial.value.objective for trial in trials]), np.mean([each.seconds for each in trials])
        problem = trials[0].value.problem
        peer = scipys_best(problem.flows.values, problem.distances.values, min(spent, 5))
        gaps = 100 * (costs.mean() / best - 1), 100 * (peer / best - 1)
        hits = f"{(costs <= best * (1 + gap)).sum()} of {given.seeds}"
        table.row(row["name"] + "*" * (row["name"] in TUNED), hits, spent, *gaps)


if __name__ == "__main__":
    main()
