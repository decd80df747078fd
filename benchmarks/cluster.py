"""What threads and Ray cost, and the yardstick's model beside real runs on actors that sleep."""

import functools
import hashlib
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

from benchmarks import harness

# isort: split
import numpy as np

import distneuro as dn
from benchmarks import ising_models, yardstick
from distneuro.engine import threads
from distneuro.engine.backends.ray import connect
from distneuro.engine.checkpoint import write_checkpoint
from distneuro.engine.loop import run
from distneuro.engine.method import Method, Outcome, Tasks
from distneuro.engine.state import State
from distneuro.gas.io.rows import Selection
from distneuro.gas.io.source import open_rows
from distneuro.gas.settings import BatchSettings
from distneuro.gas.training.batch import BatchGas
from distneuro.gas.training.start import GasProblem
from distneuro.settings import Settings

ACTORS = (2, 4, 8, 16, 32)
SLEEP = 0.05
ROUNDS = 20
TRAFFIC: dict[str, tuple[Any, ...]] = {
    "8 kB each way": (0, 8_000),
    "800 kB to all, 8 kB back": (800_000, 8_000),
    "800 kB each way": (800_000, 800_000),
    "8 MB of sums back, through the driver": (0, 8_000_000),
    "8 MB of sums back, added between the actors": (0, 8_000_000, "sums"),
}
"""Bytes that all parts share in their messages, those that each part reports, and `Method.summed`."""


@dataclass(frozen=True, kw_only=True)
class Sleep(Settings):
    name: ClassVar[str] = "sleep"


class Sleepers(Method[Any]):
    """Parts that only sleep, so that 32 of them fit on two cores. The driver adds up their reports."""

    task, settings = "sleep", Sleep()

    def __init__(self, shared_bytes: int, report_bytes: int, summed: str = "") -> None:
        self.shared_bytes, self.report_bytes, self.summed = shared_bytes, report_bytes, summed

    def fingerprint(self) -> str:
        return ""

    def start_driver(self, parts: int, seed: int) -> State:
        return {"parts": parts, "shared": np.zeros(self.shared_bytes // 8)}

    def start_part(self, index: int, parts: int, seed: int) -> State:
        return {}

    def plan(self, driver: State, budget: Any) -> list[State]:
        return [{"shared": driver["shared"], "own": np.zeros(1000)} for _ in range(driver["parts"])]

    def advance(self, part: State, message: State) -> State:
        time.sleep(SLEEP)
        return {"sums": [np.ones(self.report_bytes // 8)]}

    def absorb(self, driver: State, reports: Any) -> Outcome:
        return Outcome(sum(array for report in reports for array in report["sums"])[0], 1, 1)

    def finish(self, driver: State, ask: Any) -> Any:
        return dn.Result(objective=0.0)


class UnevenSleepers(Sleepers):
    """Each round has so many tasks, or else a part for each worker, which sleep between 20 and 200 ms."""

    def __init__(self, tasks: int = 0, ahead: int = 0) -> None:
        super().__init__(0, 8_000)
        self.tasks, self.ahead = tasks, ahead

    def start_driver(self, parts: int, seed: int) -> State:
        return {"parts": parts, "done": 0}

    def plan(self, driver: State, budget: Any) -> Any:
        first, count = driver["done"], self.tasks or driver["parts"]
        driver["done"] += count
        items = [{"serial": serial} for serial in range(first, first + count + self.ahead)]
        return Tasks(None, items, first=first, wait_for=count if self.ahead else None) if self.tasks else items

    def run_task(self, shared: Any, item: State) -> State:
        time.sleep(np.random.default_rng(item["serial"]).uniform(0.02, 0.2))
        return {"sums": [np.ones(self.report_bytes // 8)]}

    def advance(self, part: State, message: State) -> State:
        return self.run_task(None, message)


class Stopwatch(dn.Observer):
    def __init__(self) -> None:
        self.wall: list[float] = []
        self.cpu: list[float] = []

    def on_round(self, run: Any) -> None:
        self.wall.append(time.perf_counter())
        self.cpu.append(time.process_time())


def rounds(_: int) -> None:
    connect.connect(None)
    table = harness.Table("traffic", "ms a round", *(f"{count} actors" for count in ACTORS), "fit")
    for name, sizes in TRAFFIC.items():
        watches = {count: Stopwatch() for count in reversed(ACTORS)}
        for count, watch in watches.items():
            run(Sleepers(*sizes), workers=count, stop=dn.Stop(rounds=ROUNDS), observers=[watch])
        for clock, label, less in (("cpu", "the driver's CPU", 0.0), ("wall", "wall, beyond the sleep", SLEEP)):
            costs = [1e3 * (_median_step(getattr(watches[count], clock)) - less) for count in ACTORS]
            slope, base = statistics.linear_regression(ACTORS, costs)
            table.row(name, label, *costs, f"{base:.1f} + {slope:.2f} n")


def model(_: int) -> None:
    """The modelled runs only sleep, so they go side by side."""
    works = {"a part each": (0, 0, 6), "96 tasks": (96, 0, 3), "16 tasks, and 64 ahead": (16, 64, 18)}
    cases = [(name, count, *work) for count in (32, 16) for name, work in works.items()]

    def modelled(case: tuple[str, int, int, int, int]) -> float:
        _, count, tasks, ahead, rounds = case
        solve, machine = functools.partial(run, UnevenSleepers(tasks, ahead)), yardstick.Machine(1, nodes=count)
        return yardstick.model(solve, [machine], parts=count, stop=dn.Stop(rounds=rounds)).seconds[machine]

    table = harness.Table("a round", "actors", "real s", "modelled s", "modelled / real")
    with ThreadPoolExecutor(len(cases)) as side_by_side:
        forecasts = list(side_by_side.map(modelled, cases))
    run(UnevenSleepers(), workers=32, stop=dn.Stop(rounds=2))
    for (name, count, tasks, ahead, rounds), forecast in zip(cases, forecasts, strict=True):
        real = run(UnevenSleepers(tasks, ahead), workers=count, stop=dn.Stop(rounds=rounds)).seconds
        table.row(name, count, real, forecast, forecast / real)


def wake(_: int) -> None:
    """Hashing releases the GIL, so two such items should take as long as one."""

    def microseconds(function: Callable[[Any], Any], items: Sequence[Any]) -> float:
        with threads.using(threads.Threads(len(items))):
            trials = [harness.timed(threads.parallel_map, function, items).seconds for _ in range(2000)]
        return 1e6 * statistics.mean(trials)

    table = harness.Table("a map of", "threads", "microseconds")
    for count in (2, 4, 8):
        table.row("empty items", count, microseconds(abs, range(count)))
    for count in (1, 2):
        table.row("a hash for each thread", count, microseconds(hashlib.sha256, [bytes(200_000)] * count))


class Checkpoint(dn.Observer):
    def __init__(self, path: Path) -> None:
        self.path = path

    def on_stop(self, run: Any) -> None:
        write_checkpoint(self.path, run.snapshot())


def memory(_: int) -> None:
    """The peak of what the driver allocates, with the parts on two actors and a checkpoint at the end."""
    rng, counts, stop = np.random.default_rng(0), (2, 8, 32, 128), dn.Stop(rounds=12)
    table = harness.Table("job", "MB", *(f"{count} parts" for count in counts))
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "rows.npy"), rng.random((100_000, 64), np.float32))
        problem = GasProblem(open_rows(path, Selection()), 2048)
        jobs: dict[str, Callable[..., Any]] = {
            "tsp": functools.partial(dn.solve_tsp, rng.random((1500, 2))),
            "ising": functools.partial(dn.solve_ising, ising_models.glass(150, 150)[0]),
            "gas": lambda **options: run(BatchGas(problem, BatchSettings(passes=8)), **options),
        }
        keeper = Checkpoint(Path(folder, "checkpoint.npz"))
        for name, solve in jobs.items():
            solve(workers=2, stop=stop)
            peaks, sizes = [], []
            for count in counts:
                tracemalloc.start()
                solve(workers=2, parts=count, stop=stop, observers=[keeper])
                peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
                sizes.append(keeper.path.stat().st_size / 1e6)
                tracemalloc.stop()
            table.row(name, "the driver's peak", *peaks)
            table.row(name, "the checkpoint", *sizes)


def _median_step(readings: list[float]) -> float:
    return statistics.median(later - earlier for earlier, later in pairwise(readings))


def start(seeds: int) -> None:
    program = "import distneuro as dn, numpy as np; dn.solve_tsp(np.random.rand(99, 2), method='tempering', {})"
    options = "parts=2, stop=dn.Stop(rounds=1), workers={}"
    table = harness.Table("a new process that runs one round", "seconds")
    for workers in (0, 2):
        command = [sys.executable, "-c", program.format(options.format(workers))]
        trials = [harness.timed(subprocess.check_call, command).seconds for _ in range(seeds)]
        table.row(f"workers={workers}", statistics.median(trials))


if __name__ == "__main__":
    suites = {"rounds": rounds, "start": start, "model": model, "wake": wake, "memory": memory}
    given = harness.arguments(__doc__, suites, seeds=3).parse_args()
    print(harness.hardware("ray"))
    suites[given.suite](given.seeds)
