"""Every task and method at its defaults, on generated input of three sizes, from Python and from the command line."""

import functools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import harness

# isort: split
import distneuro as dn
from benchmarks.generated_inputs import CASES, Case
from distneuro.tsp.result import NoTourFound

ROOT = Path(__file__).resolve().parents[1]
LONGEST = 10.0
"""Seconds, after which a run that has not ended by itself is cut off."""


class CutOff(dn.Observer):
    def on_round(self, run: Any) -> None:
        if run.progress.seconds > LONGEST:
            run.stop = dn.Stop(rounds=1)


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The process's peak. `getrusage` would count what its parent held at the fork."""


def as_command(case: Case, method: str, size: int, folder: Path, cold: bool = False) -> Cost:
    """The whole process, on all cores."""
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    environment |= {"PYTHONPATH": str(ROOT)} | ({"DISTNEURO_CACHE": str(folder)} if cold else {})
    command = [sys.executable, "-m", "distneuro", case.task, case.write(size, folder).name]
    command += [] if method == "-" else [f"method={method}"]
    with (folder / "output").open("w") as output:
        began, peak, is_cut_off = time.perf_counter(), 0, False
        child = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        while child.poll() is None:
            marks = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
            peak = max([peak, *map(int, marks)])
            time.sleep(0.01)
            if not (cold or is_cut_off) and time.perf_counter() - began > LONGEST:
                child.terminate()
                is_cut_off = True
    if child.returncode and not is_cut_off:
        raise RuntimeError(f"{command} failed:\n{(folder / 'output').read_text()}")
    return Cost(time.perf_counter() - began, peak / 1024)


def in_python(case: Case, method: str, size: int, folder: Path, workers: Sequence[int | str] = (0,)) -> list[float]:
    """The seconds of a call with each of the `workers` in turn, after a short one that compiles."""
    call = functools.partial(case.call, case.load(size, folder), method, observers=[CutOff()])
    with harness.all_cores():
        with suppress(NoTourFound):
            call(workers=workers[-1], stop=dn.Stop(seconds=0.1))
        return [harness.timed(functools.partial(call, workers=each)).seconds for each in workers]


def python(case: Case, method: str, folder: Path) -> list[str]:
    return [_listed(in_python(case, method, size, folder)[0] for size in case.sizes)]


def command(case: Case, method: str, folder: Path) -> list[str]:
    """On the smallest and the largest input. Run the suite `python` first, which compiles the kernels."""
    costs = [as_command(case, method, size, folder) for size in case.sizes[::2]]
    return [_listed(cost.seconds for cost in costs), f"{costs[-1].megabytes:.0f}"]


def cold(case: Case, method: str, folder: Path) -> list[str]:
    return [f"{as_command(case, method, case.sizes[0], folder, cold=True).seconds:.0f}"]


def tiny(case: Case, method: str, folder: Path) -> list[str]:
    """Median milliseconds on the smallest input."""
    seconds = in_python(case, method, case.sizes[0], folder, (0, "auto") * 11)
    return [f"{1e3 * statistics.median(each):.1f}" for each in (seconds[::2], seconds[1::2])]


def cores(case: Case, method: str, folder: Path) -> list[object]:
    """The same run of two parts, on one thread and on all, on the middle input."""
    if case.task in ("gas", "recall"):  # these end by themselves, and have benchmarks of their own for more cores
        return [""] * 3
    given, options = case.load(case.sizes[1], folder), {"parts": 2, "stop": dn.Stop(seconds=1.5)}
    with harness.all_cores():
        case.call(given, method, workers="auto", **options)
        options["stop"] = dn.Stop(rounds=case.call(given, method, workers=0, **options).rounds)
        trials = [[case.call(given, method, workers=each, **options).seconds for each in (0, "auto")] for _ in range(3)]
    one, every = map(statistics.median, zip(*trials, strict=True))
    return [one, every, one / every]


def _listed(seconds: Iterable[float]) -> str:
    return " / ".join(f"{float(f'{each:.2g}'):g}" if each < LONGEST else f"over {LONGEST:g}" for each in seconds)


SUITES = {
    "python": (python, "seconds"),
    "command": (command, "seconds", "MB"),
    "cold": (cold, "seconds"),
    "cores": (cores, "workers=0, s", "workers=auto, s", "ratio"),
    "tiny": (tiny, "workers=0, ms", "workers=auto, ms"),
}

if __name__ == "__main__":
    given = harness.arguments(__doc__ + " --only takes tasks, or task:method.", SUITES).parse_args()
    warnings.simplefilter("ignore")
    print(harness.hardware())
    measure, *columns = SUITES[given.suite]
    table = harness.Table("task", "method", "sizes", *columns)
    for case in CASES:
        for method in case.methods.split():
            if not given.only or {case.task, f"{case.task}:{method}"} & set(given.only):
                with tempfile.TemporaryDirectory() as folder:
                    sizes = " / ".join(f"{size:,}" for size in case.sizes)
                    table.row(case.task, method, sizes, *measure(case, method, Path(folder)))
