import json

import numpy as np
import pytest

from distneuro.cli.main import main


def run(folder, *arguments):
    assert main(["ising", *arguments, f"out={folder}", "workers=0", "tracking.enabled=false"]) == 0
    return json.loads((folder / "result.json").read_text())


@pytest.mark.parametrize(
    ("keys", "formula", "objective"), [([], "maximise sum w_ij", 5), (["convention=ising"], "minimise", -4)]
)
def test_the_summary_prints_the_formula_and_the_solution_has_the_labels(tmp_path, capsys, keys, formula, objective):
    (tmp_path / "edges.csv").write_text("source,target,weight\nAnn,Bo,3\nBo,Cy,2\nAnn,Cy,1\n")
    assert run(tmp_path / "run", str(tmp_path / "edges.csv"), *keys)["objective"] == objective
    assert formula in capsys.readouterr().out
    values = dict(line.split(",") for line in (tmp_path / "run/solution.csv").read_text().splitlines())
    assert values["Ann"] == values["Cy"] != values["Bo"]


def test_sampling_the_example_writes_samples_and_observables(tmp_path):
    run(tmp_path, "method=sample", "method.betas=[0.2,0.4]", "method.samples=300")
    assert np.load(tmp_path / "samples.npy").shape == (300, 2, 256)
    assert (tmp_path / "observables.csv").read_text().splitlines()[2].startswith("0.4,")
