"""What `distneuro submit` would send, and what it refuses. tests/cluster/ sends it for real."""

import os
import shlex
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from urllib.parse import unquote

import kubernetes_validate
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from distneuro.cli.main import main
from distneuro.launch import luggage, slurm
from distneuro.launch.command import Command
from distneuro.launch.jobs_api import LogReader
from distneuro.launch.settings import Slurm, shipped

AWKWARD = 'it\'s "a" $HOME $(id) `id` %j é;.csv'
RAY = ("ray", "address=http://127.0.0.1:1")
KUBERAY = ("kuberay", "image=registry/distneuro:1", "claim=runs")


@pytest.fixture(autouse=True)
def _in_a_folder_with_cities(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(AWKWARD).write_text("x,y\n0,0\n0,1\n1,0\n")


@pytest.fixture
def dry_run(capsys):
    def printed(*words):
        before = set(Path().rglob("*"))
        assert main(["submit", words[0], "dry_run=true", *words[1:]]) == 0, capsys.readouterr().err
        assert set(Path().rglob("*")) == before
        return capsys.readouterr().out

    return printed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["pbs", "--", "tsp"], "no cluster type 'pbs'"),
        (["slurm", "node=2", "--", "tsp"], "Did you mean 'nodes'"),
        (["slurm", "nodes=two", "--", "tsp"], "nodes must be a whole number"),
        (["slurm", "tsp"], "The task comes after"),
        (["slurm", "--"], "Give the task"),
        (["slurm", "--", "ui"], "not a job"),
        (["slurm", "dry_run=true", "--", "tsp", "sed=1"], "Did you mean 'seed'"),
        (["slurm", "dry_run=true", "account=a\nrm x", "--", "tsp", "out=a"], "line break"),
        (["slurm", "--", "resume", "nowhere"], "not a run folder"),
        (["ray", "address=head:6379", "--", "tsp"], "address=http://HEAD:8265"),
        ([*RAY, "detach=true", "--", "tsp", "out=relative"], "absolute out="),
        ([*RAY, "attach=job", "--", "tsp"], "takes no task"),
        (["kuberay", "image=a", "--", "tsp"], "Give claim="),
        ([*KUBERAY, "memory=8", "--", "tsp"], "such as 8Gi"),
        ([*KUBERAY, "--", "tsp", "out=../elsewhere"], "under /data"),
        ([*KUBERAY, "--", "tsp", "out=a", "tracking.uri=http://me:secret@server"], "password"),
    ],
)
def test_mistakes_are_named_before_anything_is_sent(capsys, words, message):
    assert main(["submit", *words]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == [AWKWARD]


def test_help_lists_the_keys(capsys):
    assert main(["submit", "slurm", "--help"]) == 0
    assert "partition=" in capsys.readouterr().out


@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1)).map("k={}".format), max_size=4))
def test_the_sbatch_script_passes_any_words_on_as_typed(words):
    echo = Path("echo").absolute()
    echo.write_text('#!/bin/sh\nprintf "%s\\0" "$@"\n')
    echo.chmod(0o755)
    script = slurm.script(Slurm(python=str(echo)), Command(["tsp", AWKWARD, *words]), None, [])
    arrived = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout.decode().split("\0")
    assert arrived == ["-m", "distneuro.launch.allocation", "tsp", AWKWARD, *words, ""]


def test_the_sbatch_script_has_the_sites_options_before_its_first_command(dry_run):
    lines = dry_run("slurm", "nodes=3", "-q", "long", "time=2", "setup=module load a,b", "--", "tsp").splitlines()
    before = lines[: lines.index("module load a,b")]
    assert all(line.startswith("#") or not line for line in before)
    assert {"#SBATCH --nodes=3", "#SBATCH -qlong", "#SBATCH --signal=B:TERM@30"} <= set(before)


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [("5", 300), ("5:7", 307), ("1:00:05", 3605), ("1-2", 93600), ("1-0:3", 86580), ("2-0:0:9", 172809)],
)
def test_time_limits_are_read_as_sbatch_reads_them(limit, seconds):
    assert slurm.limit_in_seconds(limit) == seconds


def test_a_ray_job_sends_small_inputs_and_shows_no_secret(dry_run, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "secret")
    with Path("big.csv").open("wb") as file:
        file.truncate(luggage.MOST_BYTES + 1)
    printed = dry_run(*RAY, "--", "tsp", "-m", f"input={tmp_path / AWKWARD},big.csv", "tracking.uri=http://a:secret@b")
    plan = yaml.safe_load(printed)
    assert list(plan["files"]) == [str(tmp_path / AWKWARD)]
    assert f"input=./{AWKWARD},{tmp_path}/big.csv" in shlex.split(plan["runs"])
    assert ("secret" in printed, plan["variables"]) == (False, ["MLFLOW_TRACKING_TOKEN"])


def test_a_run_folder_survives_a_log_that_is_cut_anywhere_and_sent_twice(tmp_path, capsys):
    (there := tmp_path / "there/0_job").mkdir(parents=True)
    (there / "labels.npy").write_bytes(content := os.urandom(50_000))
    log = "Starting.\n 50%|" + "\n".join(luggage.as_lines(there.parent)) + f"\n{luggage.SUMMARY}tour length: 3\n"
    with ExitStack() as held:
        reader = LogReader(tmp_path / "here", {}, held)
        for end in (30_001, len(log)):
            reader.rewind()
            for start in range(0, end, 997):
                reader.feed(log[start : min(start + 997, end)])
    assert (tmp_path / "here/0_job/labels.npy").read_bytes() == content
    assert capsys.readouterr() == ("tour length: 3\n", "Starting.\n 50%|\n")


def test_a_job_by_hand_refuses_to_strand_its_results():
    done = subprocess.run([sys.executable, "-m", "distneuro.launch.job", "tsp"], capture_output=True, text=True)
    assert (done.returncode, "absolute out=" in done.stderr) == (2, True)


def test_the_rayjob_has_valid_pods_and_an_entry_point_that_no_shell_alters(dry_run):
    job = yaml.safe_load(dry_run(*KUBERAY, "nodes=3", "max_nodes=9", "cpus=16", "--", "tsp", AWKWARD))
    words = subprocess.run(
        ["bash", "-c", f"printf '%s\\n' {job['spec']['entrypoint']}"], capture_output=True, text=True
    )
    assert [unquote(word) for word in words.stdout.splitlines()[-2:]] == ["tsp", AWKWARD]
    workers = job["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]
    assert (workers["replicas"], workers["maxReplicas"]) == (2, 8)
    for manifest in (job, yaml.safe_load((shipped("jobs") / "rayjob.yaml").read_text())):
        cluster = manifest["spec"]["rayClusterSpec"]
        for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": manifest["metadata"], **group["template"]}
            kubernetes_validate.validate(pod, "1.34", strict=True)


def test_the_image_copies_all_that_the_wheel_needs_and_has_the_manifests_ray():
    root, dockerfile = shipped("jobs").parent, (shipped("jobs") / "Dockerfile").read_text()
    copied = {name for line in dockerfile.splitlines() if line.startswith("COPY") for name in line.split()[1:-1]}
    project = tomllib.loads((root / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert copied == {"pyproject.toml", project["project"]["readme"], *wheel["packages"], *wheel["force-include"]}
    ray = yaml.safe_load((shipped("jobs") / "rayjob.yaml").read_text())["spec"]["rayClusterSpec"]["rayVersion"]
    assert f'"ray=={ray}"' in dockerfile
    assert ray.split(".")[:2] == version("ray").split(".")[:2]
