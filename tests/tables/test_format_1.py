"""Runs of format 1 resume on inputs whose rows and columns are now chosen otherwise.

With the first release installed, `python tests/tables/test_format_1.py` wrote the archive.
"""

import json
import os
import shutil
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import distneuro as dn
from distneuro.cli.main import main
from distneuro.errors import UserError
from distneuro.tables.read import read_table

ARCHIVE = Path(__file__).absolute().with_name("runs_format_1.zip")
ROUNDS = 2
COMMANDS = {
    "gas-columns": "gas shops.csv",
    "gas-parquet": "gas shops.parquet prototypes=4",
    "gas-map": "gas unlabelled.csv method=som",
    "gas-labelled": "gas labelled.csv prototypes=4",
    "evolve-columns": "evolve shops.csv hidden=2",
    "evolve-unlabelled": "evolve unlabelled.csv hidden=2",
}
CALLS = {
    "gas-frame": lambda X, y, **run: dn.NeuralGas(4, random_state=0, **run).fit(X.astype({"day": "datetime64[s]"})),
    "gas-default": lambda X, y, **run: dn.NeuralGas(random_state=0, **run).fit(X),
    "gas-path": lambda X, y, **run: dn.NeuralGas(4, random_state=0, **run).fit("unlabelled.csv"),
    "map-frame": lambda X, y, **run: dn.SelfOrganizingMap(random_state=0, **run).fit(X),
    "network-frame": lambda X, y, **run: dn.evolve_network(X, y, hidden=2, holdout=0.2, workers=0, **run),
    "network-array": lambda X, y, **run: dn.evolve_network(X[["a", "b"]].to_numpy(), y, hidden=2, workers=0, **run),
    "network-ga": lambda X, y, **run: dn.evolve_network(X, y, hidden=2, method="ga", workers=0, **run),
    "classifier": lambda X, y, **run: dn.EvolvedClassifier(2, **run).fit(X[["account_no", "a", "b"]], y),
}


def write_inputs():
    rows, draws = 420, np.random.default_rng(0)
    a, b = draws.integers(1, 90, (2, rows))
    count = np.arange(rows)
    shops = {"account_no": 7 * count + 1000, "shop_id": count % 3, "town": [f"t{each % 205}" for each in count]}
    shops |= {"day": [f"2024-03-{1 + each % 4:02}" for each in count], "due": [f"0{1 + n % 3}/04/2024" for n in count]}
    shops = pd.DataFrame({**shops, "a": a, "b": b, "sum": a + b, "buys": np.where(a > b, "yes", "no")})
    shops.to_csv("shops.csv", index=False)
    shops.to_parquet("shops.parquet")
    for name, label in [("unlabelled", ""), ("labelled", "Total")]:
        summed = shops[["town", "a", "b", "sum"]][:120].copy()
        summed.loc[120] = [label, *summed[["a", "b", "sum"]].sum()]
        summed.to_csv(f"{name}.csv", index=False)


def call(name, rounds, change=0):
    X = pd.read_csv("shops.csv")
    X.loc[0, "a"] += change
    observers = [dn.RunFolder(name, resume=True, plots=False)]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return CALLS[name](X, X.pop("buys"), stop=dn.Stop(rounds=rounds), observers=observers)


def result_of(name):
    return json.loads(Path(name, "result.json").read_text())


@pytest.fixture
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", [*COMMANDS, *CALLS])
def test_a_run_resumes_again_and_again_on_the_input_as_it_was_read(unpacked, name):
    stored = result_of(name)
    for rounds in range(ROUNDS, ROUNDS + 3):
        if name in COMMANDS:
            assert main(["resume", name, f"stop.rounds={rounds}"]) == 0
        else:
            call(name, rounds)
        result = result_of(name)
        assert result["rounds"] == rounds
        assert [result[key] for key in ("input_hash", "method")] == [stored[key] for key in ("input_hash", "method")]


@pytest.mark.parametrize("name", ["gas-frame", "network-ga", "network-array"])
def test_a_changed_frame_is_still_refused(unpacked, name):
    with pytest.raises(UserError):
        call(name, ROUNDS + 1, change=1)
    assert result_of(name)["rounds"] == ROUNDS


def test_a_new_run_never_reads_its_input_the_former_way(unpacked):
    shutil.rmtree("gas-default")
    with pytest.raises(UserError, match="the day or the month may be first"):
        call("gas-default", ROUNDS)
    assert not Path("gas-default", "config.yaml").exists()


FRACTIONS = "0.5,1.5\n" * 12
AS_RELEASED = {
    "thousands": ("x,y\n1.200,1\n950,5\n2.350,2\n", [1.2, 950, 2.35]),
    "not available": ("x,y\n1,1\n#N/A,5\n2,2\n", [1, -1, 2]),
    "errors as classes": ("x,y\na,1\n#REF!,5\nb,2\n", ["#REF!", "a", "b"]),
    "times as classes": ("x,y\n1:30,1\n2:30,5\n1:30,2\n", ["1:30", "2:30"]),
    "a count as header": (f"0,1\n{FRACTIONS}", [0.5] * 12),
    "a count as data": (f"0,1\n{FRACTIONS * 3}3,4.5\n", [0, *[0.5] * 36, 3]),
}


@pytest.mark.parametrize(("text", "first_column"), AS_RELEASED.values(), ids=AS_RELEASED)
def test_cells_that_are_now_refused_or_read_otherwise_are_read_as_they_were(tmp_path, text, first_column):
    (path := tmp_path / "table.csv").write_text(text)
    table = read_table(path, former=True)
    found = table.numbers([0], missing=-1)[:, 0].tolist() if table.is_numeric(0) else table.categories(0)[1]
    assert found == first_column


def write_archive():
    write_inputs()
    for name, command in COMMANDS.items():
        more = [f"out={name}", f"stop.rounds={ROUNDS}", "workers=0", "plots=false", "tracking.enabled=0"]
        assert main([*command.split(), *more]) == 0
    for name in CALLS:
        call(name, ROUNDS)
    with zipfile.ZipFile(ARCHIVE, "x", zipfile.ZIP_LZMA) as archive:
        for file in sorted(Path().rglob("[!.]*")):
            if file.is_file() and "previous" not in file.name:
                content = file.read_bytes()
                text = file.suffix in (".yaml", ".json")
                archive.writestr(str(file), content.replace(bytes(Path.cwd()), b"/elsewhere") if text else content)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_archive()
