"""Every task and method at its defaults, on generated input of three sizes, from Python and from the command line."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import harness  # isort: skip
import numpy as np

import distneuro as dn

PATIENCE = 5.0
"""Seconds after which a warm run is interrupted, as Ctrl-C would."""


def cities(size: int, draws: np.random.Generator) -> np.ndarray:
    return draws.random((size, 2)) ** 1.5


def graph(size: int, draws: np.random.Generator) -> np.ndarray:
    """Rows of two spins and a weight: each spin is joined to three that follow it."""
    spins = np.arange(size).repeat(3)
    others = (spins + 1 + np.tile([0, 1, 2], size) + 3 * draws.integers(0, size // 6, 3 * size)) % size
    return np.column_stack([spins, others, draws.choice([-2, -1, 1, 2], 3 * size)])


def patterns(size: int, draws: np.random.Generator) -> np.ndarray:
    return draws.integers(0, 2, (size // 20, size))


def examples(size: int, draws: np.random.Generator) -> np.ndarray:
    inputs = draws.normal(size=(size, 6))
    return np.column_stack([inputs, inputs[:, 0] * inputs[:, 1] + inputs[:, 2] > 0])


def clusters(size: int, draws: np.random.Generator) -> np.ndarray:
    return 4 * draws.normal(size=(60, 8))[draws.integers(0, 60, size)] + draws.normal(size=(size, 8))


def _ising(rows: np.ndarray, method: str) -> Any:
    model = dn.IsingModel({(a, b): weight for a, b, weight in rows.tolist()}, convention="maxcut")
    return dn.sample_ising(model) if method == "sample" else dn.solve_ising(model, method)


def _gas(rows: np.ndarray, method: str) -> Any:
    return (dn.SelfOrganizingMap() if method == "som" else dn.NeuralGas(100, method=method)).fit(rows)


class Case(NamedTuple):
    task: str
    methods: str
    sizes: tuple[int, int, int]
    make: Callable[[int, np.random.Generator], np.ndarray]
    call: Callable[[np.ndarray, str], Any]


def _tsp(points: np.ndarray, method: str) -> Any:
    return dn.solve_tsp(points, method=method)


def _recall(stored: np.ndarray, rule: str) -> Any:
    return dn.HopfieldMemory(rule).fit(stored).recall(noise=0.15)


def _evolve(rows: np.ndarray, method: str) -> Any:
    return dn.evolve_network(rows[:, :-1], rows[:, -1], method=method, holdout=0.2)


CASES = [
    Case("tsp", "hybrid tempering", (12, 300, 3000), cities, _tsp),
    Case("tsp", "boltzmann hopfield chaotic", (6, 20, 200), cities, _tsp),
    Case("ising", "anneal tempering sample", (18, 500, 5000), graph, _ising),
    Case("recall", "projection storkey hebb", (40, 400, 4000), patterns, _recall),
    Case("evolve", "cma ga mixed classic", (50, 500, 5000), examples, _evolve),
    Case("gas", "batch online wta som", (200, 20_000, 200_000), clusters, _gas),
]


@contextmanager
def interrupting(pid: int, seconds: float) -> Iterator[None]:
    timer = threading.Timer(seconds, os.kill, (pid, signal.SIGINT))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def shown(seconds: float, limit: float = PATIENCE) -> str:
    return f">{limit:g}" if seconds >= limit else f"{float(f'{seconds:.2g}'):g}"


def in_python(case: Case, method: str, data: np.ndarray) -> float:
    began = time.perf_counter()
    try:
        with interrupting(os.getpid(), PATIENCE), warnings.catch_warnings(action="ignore"):
            case.call(data, method)
    except (KeyboardInterrupt, dn.UserError):
        if time.perf_counter() - began < PATIENCE:
            raise
    return time.perf_counter() - began


def peak_memory(child: subprocess.Popen) -> float:
    """Wait for the child, and return its peak in MB. `getrusage` would count what this process held at the fork."""
    peak = 0
    while child.poll() is None:
        marks = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
        peak = max([peak, *map(int, marks)])
        time.sleep(0.01)
    return peak / 1024


def as_command(case: Case, method: str, data: np.ndarray, cold: bool = False) -> tuple[float, float]:
    """Seconds of the whole process, and its peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "input.csv", data, fmt="%.6g", delimiter=",")
        words = [case.task, "input.csv", f"method={method}", "workers=0", "tracking.enabled=false"]
        environment = {**os.environ, **({"DISTNEURO_CACHE": folder} if cold else {})}
        with (Path(folder) / "log").open("w+") as log:
            began = time.perf_counter()
            command = [sys.executable, "-m", "distneuro", *words]
            child = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
            with interrupting(child.pid, 120 if cold else PATIENCE):
                peak = peak_memory(child)
            seconds = time.perf_counter() - began
            if child.returncode and (cold or seconds < PATIENCE):
                log.seek(0)
                raise RuntimeError(f"{' '.join(words)} failed:\n{log.read()}")
    return seconds, peak


if __name__ == "__main__":
    options = harness.arguments(__doc__, ["all"]).parse_args()
    print(harness.hardware())
    table = harness.Table("task", "method", "sizes", "Python, s", "command, s", "cold command, s", "largest, MB")
    for case in CASES:
        for method in case.methods.split() if case.task in (options.only or [case.task]) else []:
            inputs = [case.make(size, np.random.default_rng(size)) for size in case.sizes]
            cold = as_command(case, method, inputs[0], cold=True)[0]
            case.call(inputs[0], method)
            python = [shown(in_python(case, method, data)) for data in inputs]
            seconds, peaks = zip(*(as_command(case, method, data) for data in inputs), strict=True)
            columns = case.sizes, python, map(shown, seconds), [shown(cold, 120)], [round(peaks[-1])]
            table.row(case.task, method, *(" / ".join(map(str, column)) for column in columns))
