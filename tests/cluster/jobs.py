"""A job of each scheme, and what it gives when nothing disturbs it."""

import csv
import functools
import hashlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

CITIES = 'Jo\'s "best" $HOME ${USER} `id` é.csv'
"""A name that no shell on the way may touch."""

JOBS = {
    "tempering": ["tsp", CITIES, "method=tempering", "stop.rounds=32"],
    "islands": ["evolve", "table.csv", "hidden=48", "stop.rounds=32"],
    "shards": ["gas", "rows.npy", "prototypes=512", "method.sample=0", "method.passes=80", "stop.rounds=80"],
}
SOAK_JOBS = {**JOBS, "tasks": ["ising", "glass.txt", "stop.rounds=32"]}
SOLUTIONS = {"tempering": "tour.csv", "islands": "predictions.csv", "shards": "labels.npy", "tasks": "solution.csv"}


def job(scheme, parts=2):
    return [*SOAK_JOBS[scheme], f"parts={parts}"]


def write_inputs(folder):
    rng = np.random.default_rng(0)
    np.savetxt(folder / CITIES, rng.random((400, 2)), delimiter=",", header="x,y", comments="")
    table = rng.normal(size=(2000, 5))
    table[:, -1] += np.sin(3 * table[:, 0]) * table[:, 1]
    np.savetxt(folder / "table.csv", table, delimiter=",", header="a,b,c,d,y", comments="")
    np.save(folder / "rows.npy", rng.random((200_000, 8), np.float32))
    sites = np.arange(1, 240**2 + 1).reshape(240, 240)
    ends = np.tile(sites.ravel(), 2), np.concatenate([np.roll(sites, 1, axis).ravel() for axis in (0, 1)])
    edges = np.column_stack([*ends, rng.integers(-99, 100, 2 * sites.size)])
    np.savetxt(folder / "glass.txt", edges, "%d", header=f"{sites.size} {len(edges)}", comments="")


def outcome(folder, scheme):
    """All that must not depend on where a run went, or on what happened to it."""
    with (folder / "history.csv").open() as file:
        history = [{**row, "seconds": None} for row in csv.DictReader(file)]
    solution = hashlib.sha256((folder / SOLUTIONS[scheme]).read_bytes()).hexdigest()
    return result_of(folder)["objective"], solution, history


def result_of(folder):
    return json.loads((folder / "result.json").read_text())


@functools.cache
def undisturbed(scheme):
    """In the calling process, with no Ray."""
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        command = [sys.executable, "-m", "distneuro", *job(scheme), "workers=0", "tracking.enabled=false", "out=run"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return outcome(Path(folder, "run"), scheme)
