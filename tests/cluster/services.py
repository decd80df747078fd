"""The real Ray, MLflow and Slurm, started on test hosts."""

import json
import os
import re
import shutil
from pathlib import Path

from tests.cluster.hosts import ADDRESSES, ROOT, wait_for

JOBS_API = f"http://{ADDRESSES['head']}:8265"
TRACKING = f"http://{ADDRESSES['login']}:5000"
NODE = """
import sys, time
from distneuro.launch.node import running
with running(sys.argv[1], sys.argv[2] or None) as address:
    print(address, flush=True)
    time.sleep(1e6)
"""


def start_ray(host):
    """One CPU. distneuro is hidden from the host, so that a job runs only if its code is sent."""
    host.check("mount", "-t", "tmpfs", "none", ROOT / "distneuro")
    options = ["--num-cpus=1", "--num-gpus=0", f"--object-store-memory={2**28}"]
    if host.name == "head":
        options += ["--head", f"--dashboard-host={host.ip}", f"--temp-dir={host.network.local / 'ray'}", "--no-monitor"]
    else:
        options += [f"--address={ADDRESSES['head']}:6379"]
    # Hosts share this machine's cores, so workers at Ray's usual nice 15 would wait on every other host and test.
    environment = {"PYTHONUNBUFFERED": "1", "RAY_worker_niceness": "0"}
    return host.start("python", Path(__file__).with_name("ray_start.py"), host.ip, *options, env=environment)


def wait_for_ray(host, process):
    wait_for(lambda: "Ray runtime started" in process.log.read_text() or process.poll() is not None, "Ray")
    assert process.poll() is None, process.log.read_text()
    wait_for(lambda: host.listens(52365), "Ray's agent")


def start_node(host, head="", cpus=1):
    """A node as a Slurm job starts it, which is quick and has no Jobs API. Returns the head's address."""
    process = host.start("python", "-c", NODE, host.ip, head, env={"SLURM_CPUS_ON_NODE": str(cpus)})
    return wait_for(lambda: re.search(r"^\S+:\d+$", process.log.read_text(), re.MULTILINE), "a Ray node")[0]


def start_mlflow(host):
    store = host.network.local / "server"
    options = ["--backend-store-uri", f"sqlite:///{store}.db", "--artifacts-destination", store, "--workers", "1"]
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return host.start("mlflow", "server", "--host", host.ip, "--port", "5000", *options, env=environment)


def wait_for_mlflow(host):
    wait_for(lambda: host.listens(5000), "MLflow")


def ask_mlflow(host, path):
    fetch = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())"
    return json.loads(host.check("python", "-c", fetch, f"{TRACKING}/api/2.0/mlflow/{path}"))


def start_slurm(network):
    """The controller on `login`, and two nodes of two CPUs."""
    home, login = network.base / "slurm", network.hosts["login"]
    (home / "state").mkdir(parents=True)
    (home / "munge.key").write_bytes(os.urandom(64))
    (home / "munge.key").chmod(0o400)
    (home / "slurm.conf").write_text(
        f"""ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket={home}/munge.socket,cred_expire=10
StateSaveLocation={home}/state
SlurmctldPidFile={network.local}/slurmctld.pid
SlurmdPidFile={network.local}/slurmd.pid
SlurmdSpoolDir={network.local}/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg={shutil.which("true")}
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=head,other CPUs=2
PartitionName=all Nodes=head,other Default=YES State=UP
"""
    )
    network.env["SLURM_CONF"] = str(home / "slurm.conf")
    files = [f"--{name}={home}/munge.{end}" for name, end in (("socket", "socket"), ("key-file", "key"))]
    files += [f"--{name}-file={home}/munge.{name}" for name in ("pid", "seed")]
    login.start("munged", "--foreground", "--force", *files)
    wait_for((home / "munge.socket").exists, "munge")
    login.start("slurmctld", "-D")
    wait_for(lambda: login.listens(6817), "slurmctld")
    for name in ("head", "other"):
        network.hosts[name].start("slurmd", "-D")
    wait_for(lambda: login.run("sinfo", "-h", "-o", "%D %t").stdout.split() == ["2", "idle"], "Slurm's nodes", 60)
