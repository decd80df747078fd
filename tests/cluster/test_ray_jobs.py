"""Two Ray nodes of one CPU each, and a login machine that shares no disk with them apart from `shared`."""

import re
import shlex
import shutil
import signal

import pytest
import yaml

from tests.cluster.hosts import NAMES, ROOT, network_of, wait_for, why_not
from tests.cluster.jobs import CITIES, JOBS, job, outcome, result_of, undisturbed, write_inputs
from tests.cluster.services import (
    JOBS_API,
    TRACKING,
    ask_mlflow,
    start_mlflow,
    start_ray,
    wait_for_mlflow,
    wait_for_ray,
)

pytestmark = pytest.mark.cluster

SUBMIT = ("distneuro", "submit", "ray", f"address={JOBS_API}")
UNTRACKED = "tracking.enabled=false"
BOWL = """
import pathlib, numpy, distance
centre = numpy.loadtxt(pathlib.Path(__file__).with_name("centre.txt"))
bounds = [(-1, 1)] * 2
loss = lambda x: distance.squared(x, centre)
"""
PRINT_DEMAND = """
from ray._raylet import GcsClient
from ray.autoscaler.v2.sdk import get_cluster_resource_state
pending = get_cluster_resource_state(GcsClient("head:6379")).pending_resource_requests
print([(each.count, dict(each.request.resources_bundle)) for each in pending])
"""


@pytest.fixture(scope="module")
def network():
    if reason := why_not():
        pytest.skip(reason)
    with network_of(*NAMES) as network:
        login, head = network.hosts["login"], network.hosts["head"]
        write_inputs(login.disk)
        start_mlflow(login)
        wait_for_ray(head, start_ray(head))
        yield network


@pytest.fixture
def login(network):
    """With the second node up, whichever tests ran before."""
    assert network.hosts["head"].processes("gcs_server"), "the head has died"
    other = network.hosts.get("other") or network.boot("other")
    if not other.processes("raylet"):
        wait_for_ray(other, start_ray(other))
    return network.hosts["login"]


def disturbed(login, scheme, name, fault, *more):
    """Submit a job, call `fault` once it has a checkpoint, and return its folder, exit status and notices."""
    folder = login.network.shared / name
    process = login.start(*SUBMIT, "--", *job(scheme), "workers=2", f"out={folder}", *(more or [UNTRACKED]))
    wait_for(lambda: (folder / "checkpoint.npz").exists() or process.poll() is not None, "a checkpoint")
    assert process.poll() is None, process.log.read_text()
    fault()
    return folder, process.wait(400), process.log.read_text()


def kill(host, *words):
    (process,) = host.processes(*words)
    process.kill()


def test_a_job_asks_for_a_missing_node_and_after_ctrl_c_comes_back_to_be_resumed(network):
    login, head = network.hosts["login"], network.hosts["head"]
    words = ["tsp", network.local / CITIES, "method=tempering", "workers=2", "stop.seconds=900", "out=grown"]
    process = login.start(*SUBMIT, "--", *words)
    wait_for(lambda: "Asked its autoscaler for 1 more" in process.log.read_text(), "the notice")
    wait_for(lambda: head.processes("ray::Worker.call"), "a round")
    assert head.check("python", "-c", PRINT_DEMAND).strip() == "[(1, {'CPU': 1.0})]"
    wait_for_ray(other := network.boot("other"), start_ray(other))
    wait_for(lambda: other.processes("ray::Worker.call"), "a round on the new node")
    login.processes("python", "submit ray")[-1].send_signal(signal.SIGINT)
    assert process.wait(400) == 130, process.log.read_text()
    stopped = result_of(login.disk / "grown")
    assert (stopped["stopped_by"], stopped["workers"]) == ("terminate", 2)

    shutil.copytree(login.disk / "grown", login.disk / "twin")
    further = f"stop.rounds={stopped['rounds'] + 3}"
    twin = login.start("distneuro", "resume", "twin", further, "workers=0", UNTRACKED)
    done = login.run(*SUBMIT, "--", "resume", "grown", further)
    assert done.returncode == 0, done.stderr
    assert twin.wait() == 0, twin.log.read_text()
    assert outcome(login.disk / "grown", "tempering") == outcome(login.disk / "twin", "tempering")
    assert result_of(login.disk / "grown")["mlflow_run_id"], done.stderr
    assert (login.disk / "mlruns/mlflow.db").exists()


@pytest.mark.parametrize("scheme", JOBS)
def test_a_job_uses_both_nodes_is_logged_and_comes_back(login, scheme):
    wait_for_mlflow(login)
    done = login.run(*SUBMIT, "--", *job(scheme), env={"MLFLOW_TRACKING_URI": TRACKING})
    assert done.returncode == 0, done.stderr
    folder = login.disk / re.search(r"^run folder: (outputs/.*)", done.stdout, re.MULTILINE)[1]
    result = result_of(folder)
    assert result["workers"] == 2, done.stderr
    assert outcome(folder, scheme) == undisturbed(scheme)
    assert yaml.safe_load((folder / "config.yaml").read_text())["input"] == str(login.network.local / JOBS[scheme][1])
    logged = ask_mlflow(login, f"runs/get?run_id={result['mlflow_run_id']}")["run"]
    assert logged["info"]["status"] == "FINISHED"
    assert result["objective"] in [metric["value"] for metric in logged["data"]["metrics"]]


def test_a_python_file_runs_on_both_nodes_with_its_module_and_its_data_and_is_resumed(login):
    (model := login.disk / "model").mkdir()
    (model / "centre.txt").write_text("0.25 -0.5")
    (model / "distance.py").write_text("def squared(a, b):\n    return float(((a - b) ** 2).sum())\n")
    (model / "bowl.py").write_text(BOWL)
    (login.disk / "bowl").mkdir()
    (users := login.disk / "bowl/history.csv").write_text("mine")
    task = ["minimise", "model/bowl.py", "parts=2", UNTRACKED]
    login.check(*SUBMIT, "--", *task, "workers=2", "stop.evaluations=100", "out=bowl")
    assert result_of(login.disk / "bowl")["workers"] == 2
    assert users.read_text() == "mine"
    login.check(*SUBMIT, "--", "resume", "bowl", "stop.evaluations=200")
    login.check("distneuro", "resume", "bowl", "stop.evaluations=300", "workers=0")
    login.check("distneuro", *task, "workers=0", "stop.evaluations=300", "out=straight")
    assert result_of(login.disk / "bowl")["objective"] == result_of(login.disk / "straight")["objective"] < 0.01


def test_a_submission_without_the_token_is_rejected(login):
    done = login.run(*SUBMIT, "--", "tsp", "out=rejected", env={"RAY_AUTH_TOKEN": None})
    assert (done.returncode, "RAY_AUTH_TOKEN" in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert not (login.disk / "rejected").exists()


def test_a_path_that_a_worker_cannot_see_ends_the_job_at_its_start(login, network):
    (network.hosts["head"].disk / "on-the-head.npy").hardlink_to(login.disk / "rows.npy")
    done = login.run(*SUBMIT, "--", "gas", network.local / "on-the-head.npy", UNTRACKED)
    assert done.returncode == 2, done.stderr
    assert re.search(r"worker on other cannot read \S+/on-the-head.npy", done.stderr)


def test_a_detached_sweep_can_be_attached_to(login):
    folder = login.network.shared / "sweep"
    sweep = ["tsp", CITIES, "-m", "seed=0,1", "method=tempering", "stop.rounds=5", f"out={folder}", UNTRACKED]
    name = re.match(r"Ray job: (\S+)", login.check(*SUBMIT, "detach=true", "--", *sweep))[1]
    assert "2 of 2 jobs finished" in login.check(*SUBMIT, f"attach={name}")
    assert [result_of(path.parent)["rounds"] for path in folder.glob("*/result.json")] == [5, 5]


def test_the_rayjob_entry_point_runs_as_kuberay_submits_it(login, network):
    """KubeRay pastes it into a shell command, after `ray job submit --`. The image's code comes by jobs/ray.yaml."""
    (volume := network.shared / "the volume").mkdir()
    (volume / CITIES).hardlink_to(login.disk / CITIES)
    keys = ["dry_run=true", "image=any", "claim=any", f"mount={volume}"]
    task = ["tsp", CITIES, "method=tempering", "stop.rounds=3", "workers=0", "out=run", UNTRACKED]
    entrypoint = yaml.safe_load(login.check("distneuro", "submit", "kuberay", *keys, "--", *task))["spec"]["entrypoint"]
    submit = f"ray job submit --address {JOBS_API} --runtime-env jobs/ray.yaml -- {entrypoint}"
    login.check("bash", "-c", f"cd {shlex.quote(str(ROOT))} && {submit}")
    assert result_of(volume / "run")["rounds"] == 3


def test_an_actor_and_the_tracking_server_are_killed(login, network):
    def fault():
        kill(network.hosts["other"], "ray::Worker")
        for process in login.processes("mlflow"):
            process.kill()

    folder, status, notices = disturbed(login, "islands", "actor", fault, f"tracking.uri={TRACKING}")
    assert (status, "Lost the worker on other" in notices, "Cannot log to MLflow" in notices) == (0, True, True), (
        notices
    )
    assert outcome(folder, "islands") == undisturbed("islands")


def test_the_driver_is_killed_and_resumed(login, network):
    head = network.hosts["head"]
    folder, status, notices = disturbed(login, "tempering", "driver", lambda: kill(head, "-m distneuro tsp"))
    assert (status, "Resuming the run" in notices) == (0, True), notices
    assert outcome(folder, "tempering") == undisturbed("tempering")


def test_a_node_is_killed(login, network):
    folder, status, notices = disturbed(login, "shards", "node", lambda: network.hosts.pop("other").power_off())
    assert (status, "Lost the worker on other" in notices) == (0, True), notices
    assert outcome(folder, "shards") == undisturbed("shards")
