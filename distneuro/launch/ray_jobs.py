"""`distneuro submit ray`: a job for the Jobs API of a running cluster."""

import json
import logging
import os
import shlex
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import yaml

from distneuro.errors import InputError, SettingError
from distneuro.launch import luggage
from distneuro.launch.command import DISTNEURO, Command
from distneuro.launch.courier import ORDER, Order
from distneuro.launch.jobs_api import Cluster
from distneuro.launch.settings import PACKAGE, RayJobs, shipped
from distneuro.launch.supervisor import OWNER, is_own, own
from distneuro.tracking import locks, stored
from distneuro.tracking.settings import locate, without_secrets

log = logging.getLogger(__name__)

_PASSED_ON = ("URI", "TOKEN", "USERNAME", "PASSWORD", "INSECURE_TLS")
"""Of the variables MLFLOW_TRACKING_..., when they name a server."""


def submit(settings: RayJobs, command: Command) -> int:
    address = _address(settings)
    if settings.attach:
        return _attach(Cluster(address), settings.attach)
    inputs = luggage.inputs_of(command)
    order, runtime_env = _order(command, inputs, settings.detach), _runtime_env(settings.runtime_env)
    entrypoint = f"exec {shlex.quote(settings.python)} -m distneuro.launch.courier"
    for path in inputs.too_big:
        log.info("%s is too big to send, so every node must see it under that path.", path)
    if settings.dry_run:
        _describe(address, entrypoint, runtime_env, order, inputs)
        return 0
    cluster = Cluster(address)
    note = {"folder": order.folder, "stays": order.stays, "tracks": command.tracks, "tracking": order.tracking}
    with nullcontext() if order.stays else _landing(Path(order.folder), order.job):
        with tempfile.TemporaryDirectory() as scratch:
            cluster.start(order.job, entrypoint, runtime_env | _pack(order, Path(scratch)), json.dumps(note))
        log.info(
            "Submitted. To follow it from elsewhere: distneuro submit ray address=%s attach=%s", address, order.job
        )
        if not settings.detach:
            return _follow(cluster, order.job, note)
    print(f"Ray job: {order.job}" + f"\nrun folder: {order.folder}, on the cluster" * order.stays)
    return 0


@contextmanager
def _landing(folder: Path, job: str) -> Iterator[None]:
    """Mark the folder, by which the job also learns whether it sees this disk; take it away if nothing came."""
    existed = folder.exists()
    with locks.claimed(folder):  # refuses a run that is still going
        own(folder, job)
    try:
        yield
    finally:
        if not existed and {path.name for path in folder.iterdir()} <= {OWNER, ".lock"}:
            shutil.rmtree(folder)


def _address(settings: RayJobs) -> str:
    address = settings.address or os.environ.get("RAY_API_SERVER_ADDRESS") or os.environ.get("RAY_ADDRESS") or ""
    if not address.startswith(("http://", "https://")):
        raise SettingError(
            f"Give the cluster's Jobs API as address=http://HEAD:8265{f', not {address}' * bool(address)}."
        )
    return address.rstrip("/")


def _order(command: Command, inputs: luggage.Inputs, detach: bool) -> Order:
    job = f"distneuro-{time.strftime('%Y-%m-%d_%H-%M-%S')}-{uuid.uuid4().hex[:4]}"
    named = command.new_folder(job)
    folder = Path(luggage.absolute(named))
    stays = named.startswith("/") and (detach or not _can_write(folder) or (command.resumes and not folder.exists()))
    stays = stays or str(folder) in inputs.too_big
    if not stays:
        command.check_folder(folder)
    store = locate(command.value("tracking.uri"))
    if detach and not stays and not (command.tracks and isinstance(store, str)):
        raise SettingError(
            "With detach=true the results would be stranded in Ray's temporary folder. Give the task an absolute out= "
            "on the cluster's shared disk, or an MLflow server as tracking.uri=; or leave out detach."
        )
    words, tracking = luggage.words_for(command, inputs), {}
    environment = {name: value for name, value in os.environ.items() if name == "MLFLOW_EXPERIMENT_NAME"}
    if isinstance(store, str):
        names = [f"MLFLOW_TRACKING_{name}" for name in _PASSED_ON]
        environment |= {name: os.environ[name] for name in names if name in os.environ}
    elif command.tracks and not (stays and _store_is_the_clusters(command)):
        # A store on this machine is filled in from the folder, once that is back.
        words.append("tracking.enabled=false")
        tracking = {"tracking.enabled": True, "tracking.uri": None if stays else str(store)}
    sent = [path for path in inputs.sent if not (stays and path == str(folder))]
    return Order(job, words, str(Path.cwd()), str(folder), stays, sent, environment, tracking)


def _store_is_the_clusters(command: Command) -> bool:
    """For a run folder on the cluster: it keeps the store that it has, or an absolute path names one there."""
    return command.resumes or (command.typed("tracking.uri") or "").startswith(("/", "sqlite:////"))


def _can_write(folder: Path) -> bool:
    return os.access(next(filter(Path.exists, (folder, *folder.parents))), os.W_OK)


def _runtime_env(file: str | None) -> dict[str, Any]:
    ours = yaml.safe_load((shipped("jobs") / "ray.yaml").read_text())
    try:
        theirs = yaml.safe_load(Path(file).expanduser().read_bytes()) if file else {}
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read runtime_env={file}: {error}") from error
    if not isinstance(theirs, dict) or "working_dir" in theirs:
        raise InputError(f"runtime_env={file} must hold keys of a Ray runtime environment, other than working_dir.")
    return {**theirs, "env_vars": ours["env_vars"] | theirs.get("env_vars", {})}


def _pack(order: Order, scratch: Path) -> dict[str, Any]:
    """The code goes apart from the inputs, so that a cluster keeps it from one job to the next."""
    code, files = scratch / "distneuro", scratch / "files.zip"
    shutil.copytree(PACKAGE, code, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(shipped("conf"), code / "conf", dirs_exist_ok=True)
    mirrored = {luggage.MIRROR + path: Path(path) for path in order.sent}
    luggage.write_zip(files, mirrored, {ORDER: json.dumps(order._asdict())})
    return {"py_modules": [str(code)], "working_dir": str(files)}


def _describe(address: str, entrypoint: str, runtime_env: dict[str, Any], order: Order, inputs: luggage.Inputs) -> None:
    plan = {
        "address": without_secrets(address),
        "entrypoint": entrypoint,
        "runs": f"distneuro {Command(order.words)}",
        "runtime_env": runtime_env,
        "code": str(PACKAGE),
        "files": {path: f"{inputs.sent[path]:,} bytes" for path in order.sent},
        "variables": list(order.environment),
        "run folder": order.folder + (", on the cluster" if order.stays else ", here"),
    }
    print(yaml.safe_dump(plan, sort_keys=False, allow_unicode=True, width=10_000), end="")


def _attach(cluster: Cluster, job: str) -> int:
    note = json.loads(cluster.note_of(job))
    folder = Path(note["folder"])
    if note["stays"] or is_own(folder, job):
        return _follow(cluster, job, note)
    if stored.holds_a_run(folder):
        raise SettingError(f"{folder} now holds another job's run. Move it away, and attach again.")
    with _landing(folder, job):
        return _follow(cluster, job, note)


def _follow(cluster: Cluster, job: str, note: dict[str, Any]) -> int:
    folder = Path(note["folder"])
    status = cluster.follow(job, folder, note["tracking"])
    if note["stays"]:
        log.info("The run folder is on the cluster: %s", folder)
    elif status == 0 and note["tracks"] and not (stored.read_result(folder) or {}).get("mlflow_run_id"):
        # On a finished run, this only fills in the MLflow record.
        filed = subprocess.run([*DISTNEURO, "resume", str(folder)], capture_output=True, text=True, check=False)
        if filed.returncode or "MLflow" in filed.stderr:
            log.warning("%s", filed.stderr.strip())
    return status
