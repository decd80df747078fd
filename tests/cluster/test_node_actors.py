"""`workers=auto` on a cluster: an actor for each node, which grows with the cluster and survives a node's loss."""

import json
import re
import subprocess
import time

import pytest

from distneuro.engine.loop import run
from distneuro.engine.stop import Stop
from tests.cluster.hosts import NAMES, network_of, wait_for, why_not
from tests.cluster.services import start_node
from tests.engine.draws import Draws
from tests.engine.test_sums import Summing

pytestmark = pytest.mark.cluster

DRIVER = """
import json, logging, sys, time
from distneuro.engine.backends.ray import backend
from distneuro.engine.loop import run
from distneuro.engine.observer import Observer
from distneuro.engine.stop import Stop
from tests.engine.draws import Draws
from tests.engine.test_sums import Summing

class Report(Observer):
    def on_round(self, run):
        run.snapshot()
        print("threads", run._backend._ray.pool.threads, "losses", len(losses), flush=True)
        run.stop = Stop(rounds=1) if losses else run.stop

losses = []
logging.getLogger("distneuro.engine.backends.ray.scheduler").addFilter(lambda record: losses.append(record) or True)
backend.DRIVER_SNAPSHOT_BYTES = 0
pause = lambda _: time.sleep(0.1)
method = Summing(each_round=pause) if sys.argv[1] == "parts" else Draws(width=12, each_task=pause)
result = run(method, workers="auto", parts=4, stop=Stop(rounds=9999), observers=[Report()])
print("result", json.dumps([result.workers, result.threads, result.rounds, result.objective]))
"""
ONE_ROUND = """
from distneuro.engine.backends.ray import connect
from distneuro.engine.loop import run
from distneuro.engine.stop import Stop
from tests.engine.test_sums import Summing

connect.connect("auto")
print("connected", flush=True)
input()
print("workers", run(Summing(), workers="auto", parts=4, stop=Stop(rounds=1)).workers)
"""
RESERVING = """
import threading
from distneuro.engine.backends.ray import connect
from distneuro.engine.backends.ray.reservations import Reservation, reserve

connect.connect("auto")
held = Reservation.request(1)
assert held.await_grant()
(rest,) = reserve(2)
print("while held", rest.cpus)
rest.release()
threading.Timer(1.2, held.release).start()
print("once returned", [each.cpus for each in reserve(2)])
"""
NESTED = """
import ray
from distneuro.engine.backends.ray import connect
from distneuro.engine.loop import run
from tests.engine.walk import Walk

class Trial:
    def search(self):
        return run(Walk(), workers=2).workers

connect.connect("auto")
print("workers", ray.get(ray.remote(num_cpus=2)(Trial).remote().search.remote()))
"""


@pytest.fixture
def cluster():
    """A head of two CPUs, and a second machine that is not yet a node."""
    if reason := why_not():
        pytest.skip(reason)
    with network_of(*NAMES) as network:
        head, other = network.hosts["head"], network.hosts["other"]
        yield head, other, start_node(head, cpus=2)


@pytest.mark.parametrize(("work", "method"), [("parts", Summing()), ("tasks", Draws(width=12))])
def test_a_node_joins_with_all_its_cpus_and_its_loss_changes_nothing(cluster, work, method):
    head, other, address = cluster
    driver = head.start("python", "-c", DRIVER, work, env={"RAY_ADDRESS": address}, stdin=subprocess.DEVNULL)

    def said(text, times):
        assert driver.poll() is None, driver.log.read_text()
        return driver.log.read_text().count(text) >= times

    wait_for(lambda: said("threads 2", 2), "the head's actor")
    start_node(other, address, cpus=2)
    wait_for(lambda: said("threads 4", 3), "the other node's actor")
    other.power_off()
    assert driver.wait(300) == 0, driver.log.read_text()
    (last,) = re.findall(r"^result (.*)", driver.log.read_text(), re.MULTILINE)
    actors, threads, rounds, objective = json.loads(last)
    assert (actors, threads) == (2, 4)
    assert objective == run(method, parts=4, stop=Stop(rounds=rounds)).objective


def test_a_node_that_is_slow_to_grant_its_cpus_works_from_the_first_round(cluster):
    head, other, address = cluster
    start_node(other, address, cpus=2)
    driver = head.start("python", "-c", ONE_ROUND, env={"RAY_ADDRESS": address}, stdin=subprocess.PIPE)
    wait_for(lambda: "connected" in driver.log.read_text(), "the driver")
    (raylet,) = other.processes("raylet/raylet", "--store_socket_name")
    raylet.suspend()
    driver.stdin.write("\n")
    driver.stdin.close()
    time.sleep(4)
    raylet.resume()
    assert driver.wait(300) == 0, driver.log.read_text()
    assert "workers 2" in driver.log.read_text()


def test_a_node_is_split_only_for_a_cpu_that_stays_taken(cluster):
    head, _, address = cluster
    said = head.check("python", "-c", RESERVING, env={"RAY_ADDRESS": address})
    assert "while held 1" in said
    assert "once returned [2]" in said


def test_a_run_inside_an_actor_that_holds_every_cpu_stays_in_that_process(cluster):
    head, _, address = cluster
    assert "workers 0" in head.check("python", "-c", NESTED, env={"RAY_ADDRESS": address})
