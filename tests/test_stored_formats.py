"""What a release has stored opens in every later one.

Each archive in tests/stored/ holds an unfinished run of every method, a sweep, and their inputs, as that format's
release wrote them. Never write one again: `python -m tests.test_stored_formats` adds the archive of a new format, and
beside it the history's last row after that release had resumed each run for a few more rounds.
"""

import csv
import json
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import distneuro as dn
from distneuro.cli.main import main
from distneuro.engine.checkpoint import FORMAT
from distneuro.tempering.own_problem import read_state

STORED = Path(__file__).with_name("stored")
ARCHIVES = sorted(STORED.glob("format_*.zip"))
COMMANDS = {
    "hybrid": "tsp cities.csv stop.rounds=14",
    "tsp-tempering": "tsp cities.csv method=tempering stop.rounds=4",
    "boltzmann": "tsp example=ten method=boltzmann stop.rounds=4",
    "single-flips": "tsp example=ten method=boltzmann method.update=single method.schedule=cooling stop.rounds=2",
    "hopfield": "tsp example=ten method=hopfield stop.rounds=2",
    "shot-noise": "tsp example=ten method=hopfield method.schedule=exchange stop.rounds=8",
    "chaotic": "tsp example=ten method=chaotic stop.rounds=2",
    "anneal": "ising graph.csv stop.rounds=7",
    "ising-tempering": "ising graph.csv method=tempering stop.rounds=7",
    "sample": "ising graph.csv method=sample method.betas=0.2,0.5 method.burn_in=8 method.thin=64 stop.rounds=16",
    "recall": "recall random=30 neurons=100 noise=0.3 method=hebb stop.rounds=1",
    **{name: f"evolve rows.csv hidden=3 method={name} stop.rounds=2" for name in ("cma", "ga", "mixed", "classic")},
    **{name: f"gas rows.csv prototypes=6 method={name} stop.rounds=4" for name in ("batch", "online", "wta", "som")},
    "memetic": "evolve rows.csv hidden=3 method=memetic stop.rounds=3",
    "minimise": "minimise stop.rounds=6",
    "posterior": "posterior stop.rounds=9",
    "qap": "qap stop.rounds=4",
    "constraints": "ising plan.lp stop.rounds=2",
    **{name: f"tsp example=ten method={name} stop.rounds=2" for name in ("random", "dynamical_random", "pulse")},
}
MORE_ROUNDS = 3
CHANGED_SEARCHES = {
    "format_1": {
        "single-flips",
        "anneal",
        "ising-tempering",
        "vector",
        "hybrid",
        "tsp-tempering",
        "boltzmann",
        "shot-noise",
        "temper",
    }
}
"""The runs that go on otherwise than under the release that stored them."""
BOUND_TO_THE_CPU = {
    *("hopfield", "chaotic", "shot-noise", "random", "dynamical_random", "pulse"),
    *("memetic", "minimise", "vector", "posterior"),
}
"""These magnify the last digit of numpy's functions, which depends on the instruction set."""
SWEEP = "ising graph.csv -m seed=0,1 stop.rounds=3"


class Line:
    def start(self, rng):
        return rng.normal(size=3)

    def energy(self, state):
        return float(state @ state)

    def move(self, state, rng):
        return state + rng.normal(size=3) / 10


def call(name, rounds):
    options = {"parts": 2, "stop": dn.Stop(rounds=rounds), "observers": [dn.RunFolder(name, resume=True)]}
    if name == "temper":
        return dn.temper(Line(), **options)
    return dn.evolve_vector(Line().energy, [(-1, 2)] * 3, **options)


def resume(name, rounds):
    if name in COMMANDS:
        assert main(["resume", name, f"stop.rounds={rounds}"]) == 0
    else:
        call(name, rounds)


def last_row(name):
    with Path(name, "history.csv").open() as file:
        *_, row = csv.DictReader(file)
    return {
        key: float(f"{float(cell):.10g}") for key, cell in row.items() if key != "seconds" and cell not in ("", "nan")
    }


def write_archive(path):
    draws = np.random.default_rng(0)
    np.savetxt("cities.csv", draws.random((40, 2)), "%.3f", ",", header="x,y", comments="")
    np.savetxt("graph.csv", [(a, (a + b) % 20, (-1) ** (a // b)) for a in range(20) for b in (1, 3)], "%d", ",")
    Path("plan.lp").write_text("Maximize\n5 a + 4 b\nSubject To\n6 a + 4 b <= 24\na + 2 b <= 6\nGeneral\na b\nEnd\n")
    rows = draws.normal(size=(60, 2))
    np.savetxt("rows.csv", np.column_stack([rows, rows.prod(axis=1)]), "%.3f", ",", header="a,b,y", comments="")
    for name, command in {**COMMANDS, "sweep": SWEEP}.items():
        assert main([*command.split(), f"out={name}", "workers=0", "parts=2", "plots=false", "tracking.enabled=0"]) == 0
    for name in ("temper", "vector"):
        call(name, 3)
    with zipfile.ZipFile(path, "x", zipfile.ZIP_LZMA) as archive:
        for file in sorted(Path().rglob("[!.]*")):
            if file.is_file() and file.suffix != ".png" and "previous" not in file.name:
                content = file.read_bytes()
                text = file.suffix in (".yaml", ".json")
                archive.writestr(str(file), content.replace(bytes(Path.cwd()), b"/elsewhere") if text else content)
    lines = []
    for name in [*COMMANDS, "temper", "vector"]:
        resume(name, result_of(name)["rounds"] + MORE_ROUNDS)
        lines.append(f'  "{name}": {json.dumps(last_row(name))}')
    path.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def runs_in(archive):
    return json.loads(archive.with_suffix(".json").read_text())


each_stored_run = pytest.mark.parametrize(
    ("unpacked", "name"),
    [pytest.param(path, name, id=f"{path.stem}-{name}") for path in ARCHIVES for name in runs_in(path)],
    indirect=["unpacked"],
)
each_archive = pytest.mark.parametrize("unpacked", ARCHIVES, ids=lambda path: path.stem, indirect=True)


@pytest.fixture
def unpacked(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)
    return request.param


def result_of(name):
    return json.loads(Path(name, "result.json").read_text())


def column(path, name):
    with Path(path).open() as file:
        return [row[name] for row in csv.DictReader(file)]


def test_the_current_format_has_its_archive():
    assert STORED / f"format_{FORMAT}.zip" in ARCHIVES


@each_stored_run
def test_a_stored_run_goes_on_from_its_checkpoint(unpacked, name):
    before, times = result_of(name), column(f"{name}/history.csv", "seconds")
    resume(name, before["rounds"] + MORE_ROUNDS)
    after = result_of(name)
    assert after["rounds"] > before["rounds"]
    assert column(f"{name}/history.csv", "seconds")[: len(times)] == times  # a run from the start would have others
    assert after["steps"] >= before["steps"] and after["evaluations"] >= before["evaluations"]
    if name not in BOUND_TO_THE_CPU | CHANGED_SEARCHES.get(unpacked.stem, set()):
        then, now = runs_in(unpacked)[name], last_row(name)
        assert {key: now[key] for key in then} == pytest.approx(then, rel=1e-5)
    elif (
        before["task"] not in ("gas", "recall", "posterior") and name != "memetic"
    ):  # these do not keep the best so far
        assert (after["objective"] - before["objective"]) * (-1 if before["maximise"] else 1) <= 1e-9


@each_stored_run
def test_a_stored_checkpoint_alone_gives_the_stored_result(unpacked, name):
    before = result_of(name)
    for file in ("result.json", *before["files"]):
        Path(name, file).unlink(missing_ok=True)
    resume(name, before["rounds"])
    after = result_of(name)
    assert [after[key] for key in ("rounds", "steps", "evaluations")] == [
        before[key] for key in ("rounds", "steps", "evaluations")
    ]
    assert after["objective"] == pytest.approx(before["objective"], rel=1e-6)


@each_archive
def test_a_stored_sweep_is_compared_and_extended(unpacked):
    assert main(["compare", "sweep"]) == 0
    assert column("sweep/comparison/comparison.csv", "runs") == ["2"]
    assert main(["resume", "sweep", "stop.rounds=5"]) == 0
    assert [result_of(path.parent)["rounds"] for path in Path("sweep").glob("*/result.json")] == [5, 5]


@each_archive
def test_stored_networks_codebooks_and_states_give_what_they_gave(unpacked):
    rows = np.loadtxt("rows.csv", delimiter=",", skiprows=1)
    predicted = np.array(column("cma/predictions.csv", "predicted_y"), float)
    np.testing.assert_allclose(dn.Network.load("cma/network.npz").predict(rows[:, :2]), predicted, atol=1e-9)
    for name, kind in [("batch", dn.NeuralGas), ("som", dn.SelfOrganizingMap)]:
        np.testing.assert_array_equal(kind.load(name).predict(rows), np.load(f"{name}/labels.npy"))
    assert Line().energy(read_state("temper/state.npz")) == pytest.approx(result_of("temper")["objective"])


if __name__ == "__main__":
    target = STORED.absolute() / f"format_{FORMAT}.zip"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_archive(target)
