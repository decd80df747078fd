"""The TSP networks against TSPLIB's optima and dwave-samplers, and the tables of the reference experiments."""

from benchmarks import harness, yardstick  # isort: skip

import csv
import itertools
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import yaml

import distneuro as dn
from benchmarks.curves import mean_curve, mean_ratio, seconds_to
from distneuro import plotting
from distneuro.cli.main import main as command_line
from distneuro.tracking.run_record import flattened
from distneuro.tsp.example import random_cities, ten_cities
from distneuro.tsp.io.load import load_instance
from distneuro.tsp.networks.models.distances import distances_of
from distneuro.tsp.networks.models.weights import as_qubo, biases
from distneuro.tsp.networks.result import TourNetworkResult
from distneuro.tsp.networks.settings import BoltzmannSettings, ChaoticSettings, HopfieldSettings
from distneuro.tsp.result import NoTourFound

TEN_OPTIMUM = 2.690671
SMALL = ("att48", "brazil58", "st70", "eil76", "gr96", "rat99", "kroC100", "kroE100")
LARGE = ("pr107", "bier127", "ch130", "kroA150", "pr152", "u159", "rat195", "d198", "kroA200")
ASYMMETRIC = ("ry48p", "ftv64", "kro124p")
"""None of these chose a default."""
NETWORKS = {
    "hopfield": HopfieldSettings(),
    "hopfield, cooling": HopfieldSettings(schedule="cooling"),
    "hopfield, no shifts": HopfieldSettings(shift=0),
    "hopfield, cooled shot noise": HopfieldSettings(schedule="cooling", quanta=2),
    "boltzmann": BoltzmannSettings(),
    "boltzmann, shifts": BoltzmannSettings(update="shifts"),
    "boltzmann, cooled shifts": BoltzmannSettings(update="shifts", schedule="cooling"),
    "boltzmann, swaps": BoltzmannSettings(update="swap"),
    "boltzmann, single flips": BoltzmannSettings(update="single"),
    "chaotic": ChaoticSettings(),
}
PRESETS = {
    "cooling_rates": ("median_steps", "mean_length", "best_run_share"),
    "group_activation": ("median_steps", "median_updates", "valid_run_share", "mean_length"),
    "hopfield_tank": ("valid_run_share", "best_run_share", "mean_length"),
}
IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"


class CpuLimit(dn.Observer):
    """Ends a run by CPU time, and keeps what it had reached before."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.began, self.objective = seconds, time.process_time(), float("nan")

    def on_round(self, run: Any) -> None:
        if time.process_time() - self.began > self.seconds:
            raise TimeoutError
        self.objective = run.progress.objective


def within(seconds: float, instance: Any, settings: Any, seed: int, target: float) -> harness.Trial:
    limit = CpuLimit(seconds)
    try:
        dn.solve_tsp(instance, method=settings, seed=seed, workers=0, stop=dn.Stop(target=target), observers=[limit])
    except (TimeoutError, NoTourFound):
        return harness.Trial(seconds, limit.objective)
    return harness.Trial(time.process_time() - limit.began, limit.objective)


def warmed(names: Sequence[str] | None) -> dict[str, Any]:
    networks = {name: NETWORKS[name] for name in names or NETWORKS}
    for settings in networks.values():
        dn.solve_tsp(ten_cities(), method=settings, stop=dn.Stop(steps=10_000))
    return networks


def published(name: str) -> tuple[Any, float]:
    with (harness.DATA / "tsplib" / "optima.csv").open() as file:
        optimum = next(float(row["optimum"]) for row in csv.DictReader(file) if row["name"] == name)
    return load_instance(next((harness.DATA / "tsplib").glob(f"{name}.*tsp"))), optimum


def ten(options: Any) -> None:
    table = harness.Table("network", "optimal within 0.1 s, of 100", "median ms", "longest ms")
    for name, settings in warmed(options.networks).items():
        trials = [within(0.1, ten_cities(), settings, seed, TEN_OPTIMUM) for seed in range(100)]
        times = [1000 * trial.seconds for trial in trials]
        table.row(name, sum(trial.value <= TEN_OPTIMUM for trial in trials), statistics.median(times), max(times))


def gaps(files: Sequence[str], seconds: float, options: Any) -> None:
    """A run ends early at the optimum."""
    files = options.only or files
    table = harness.Table(f"mean gap % after {seconds} s", *files, "mean", "worst run")
    for name, settings in warmed(options.networks).items():
        found = np.array(
            [
                [within(seconds, instance, settings, seed, best).value / best for seed in range(options.seeds)]
                for instance, best in map(published, files)
            ]
        )
        table.row(name, *(f"{100 * (each - 1):.2f}" for each in (*found.mean(axis=1), found.mean(), found.max())))


def cores(options: Any) -> None:
    """Hopfield exchange's mean gap on one core, and how much sooner eight have it, by the yardstick's model."""
    settings, curves = warmed(["hopfield"])["hopfield"], []
    for count, seconds in (1, 6), (8, 8):
        machine, runs = yardstick.Machine(count), []
        for (instance, best), seed in itertools.product(map(published, options.only or LARGE), range(options.seeds)):
            solve, stop = partial(dn.solve_tsp, instance, method=settings), dn.Stop(target=best, seconds=seconds)
            run = yardstick.model(solve, [machine], parts=count, seed=seed, stop=stop)
            runs.append((run.rounds[machine], 100 * (1 - run.objectives / best)))
        curves.append(mean_curve(runs))
    first, last, ratio = mean_ratio(*curves, after=1.5)
    table = harness.Table("mean gap, %", "1 core, s", "8 cores, s", "speed-up")
    for level in np.linspace(first, last, 5):
        one, eight = (seconds_to(level, curve) for curve in curves)
        table.row(-level, one, eight, one / eight)
    table.row("all", "", "", ratio)


def dwave(options: Any) -> None:
    """One CPU second each. The annealer gets the same QUBO at several strengths of the penalties, as ours adapt."""
    warmed(["boltzmann, single flips"])
    strengths = (1.3, 1.7, 2.2)
    tuned = (f"dwave, soft x {strength}" for strength in strengths)
    table = harness.Table("instance", "dwave, mean weights", *tuned, "single flips")
    for file in options.only or ("gr17", "bays29", "eil51"):
        instance, optimum = published(file)
        soft, mean = (biases(distances_of(instance), BoltzmannSettings(weights=kind)) for kind in ("soft", "mean"))
        seeds, machines = range(options.seeds), [mean, *(strength * soft for strength in strengths)]
        columns = [[annealed(instance, bias, seed, 1.0) for seed in seeds] for bias in machines]
        columns.append(
            [within(1.0, instance, BoltzmannSettings(update="single"), seed, optimum).value for seed in seeds]
        )
        cells = []
        for lengths in columns:
            valid = [length for length in lengths if np.isfinite(length)]
            gap = f"{100 * (statistics.fmean(valid) / optimum - 1):.1f}%" if valid else "no tour"
            cells.append(gap if len(valid) in (0, len(lengths)) else f"{gap} ({len(valid)} of {len(lengths)} valid)")
        table.row(file, *cells)


def annealed(instance: Any, bias: np.ndarray, seed: int, seconds: float) -> float:
    """The shortest valid tour among dwave-samplers' reads, of which about five fit the time."""
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    size, model = instance.size, as_qubo(distances_of(instance), bias)
    pairs = model.couplings.tocoo()
    bqm = dimod.BinaryQuadraticModel.from_numpy_vectors(model.fields, (pairs.row, pairs.col, pairs.data), 0, "BINARY")
    end = time.process_time() + seconds
    samples = SimulatedAnnealingSampler().sample(
        bqm,
        num_reads=200,
        num_sweeps=int(2e7 * seconds / size**2),
        beta_range=(1 / (0.14 * bias.mean()), 1 / (0.05 * bias.mean())),
        seed=seed,
        interrupt_function=lambda: time.process_time() > end,
    )
    grids = samples.record.sample[:, np.argsort(list(samples.variables))].reshape(-1, size, size)
    valid = [grid for grid in grids if (grid.sum(axis=0) == 1).all() and (grid.sum(axis=1) == 1).all()]
    return min((instance.length(grid.argmax(axis=1)) for grid in valid), default=np.inf)


def preset_runs(task: str, name: str) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each job's settings, with its name, and its result."""
    with tempfile.TemporaryDirectory() as scratch:
        # Drawing each job's pictures would take longer than its search.
        with redirect_stdout(sys.stderr), patch.object(TourNetworkResult, "save_plots"):
            command_line([task, f"preset={name}", f"out={scratch}/sweep", "workers=0", "tracking.enabled=false"])
        for job in yaml.safe_load(Path(scratch, "sweep", "sweep.yaml").read_text())["jobs"]:
            result = json.loads(Path(scratch, "sweep", job["folder"], "result.json").read_text())
            yield {**flattened(job["settings"]), "job": job["name"]}, result


def presets(options: Any) -> None:
    for name in options.only or [*PRESETS, "exchange_vs_cooling", "memory_capacity"]:
        if name == "exchange_vs_cooling":
            exchange_table()
        elif name == "memory_capacity":
            capacity_plot()
        else:
            runs, table = list(preset_runs("tsp", name)), harness.Table(name, "best", *PRESETS[name])
            for keys, result in runs:
                table.row(
                    keys["job"], f"{result['objective']:.6f}", *(result["details"][each] for each in PRESETS[name])
                )


def exchange_table() -> None:
    runs = list(preset_runs("tsp", "exchange_vs_cooling"))
    shortest = dn.solve_tsp(random_cities(60), method="boltzmann").objective
    table = harness.Table(f"over {shortest}", "mean gap %", "least", "most", "best start")
    shown = ("method.update", "method.schedule", "method.quanta")
    for name, jobs in itertools.groupby(runs, lambda run: (run[1]["method"], *map(run[0].get, shown))):
        results = [result for _, result in jobs]
        found = [100 * (result["objective"] / shortest - 1) for result in results]
        starts = [100 * (result["details"].get("start_length", np.nan) / shortest - 1) for result in results]
        label = " ".join(str(each) for each in name if each)
        table.row(label, statistics.fmean(found), min(found), max(found), statistics.fmean(starts))


def capacity_plot() -> None:
    runs = [result for _, result in preset_runs("recall", "memory_capacity")]
    table = harness.Table("rule", "patterns", "restored exactly", "bits lost")
    with plotting.picture(IMAGES / "memory-capacity.png", height=3.5) as figure:
        ax = figure.add_subplot()
        for rule, colour in (("hebb", plotting.ACCENT), ("storkey", plotting.MUTED), ("projection", plotting.INK)):
            rows = [run["details"] for run in runs if run["method"] == rule]
            loads, lost = [row["patterns"] / row["neurons"] for row in rows], [row["lost_bits_share"] for row in rows]
            ax.plot(loads, lost, marker="o", color=colour, label=rule)
            for row in rows:
                table.row(rule, row["patterns"], row["restored_share"], row["lost_bits_share"])
        ax.axvline(0.138, color=plotting.ACCENT, linestyle=":", label="0.138")
        ax.legend(frameon=False)
        plotting.label(ax, "Recall from 10% flipped bits, 1,000 neurons", "patterns per neuron", "share of bits lost")


if __name__ == "__main__":
    sizes = {"small": (SMALL, 3), "large": (LARGE, 10), "asymmetric": (ASYMMETRIC, 3)}
    suites: dict[str, Any] = {name: partial(gaps, *size) for name, size in sizes.items()}
    suites |= {"ten": ten, "cores": cores, "dwave": dwave, "presets": presets}
    parser = harness.arguments(__doc__, suites, seeds=2)
    parser.add_argument("--networks", nargs="+", choices=list(NETWORKS), metavar="NAME", help="instead of all")
    given = parser.parse_args()
    print(harness.hardware(*["dwave-samplers"] * (given.suite == "dwave")))
    suites[given.suite](given)
