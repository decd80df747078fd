"""Kills actors, nodes, the tracking server and the driver at seeded random moments, and checks that nothing changes.

Needs root: the two Ray nodes and the MLflow server live in network namespaces, as in `make test-cluster`.
"""

import argparse
import random
import sys
import time
from collections import Counter
from contextlib import suppress
from typing import Any

import psutil

from benchmarks import harness
from tests.cluster.hosts import NAMES, network_of, wait_for, why_not
from tests.cluster.jobs import SOAK_JOBS, job, outcome, result_of, write_inputs
from tests.cluster.services import TRACKING, ask_mlflow, start_mlflow, start_node, wait_for_mlflow

SHARES = {"actor": 60, "driver": 22, "node": 15, "tracking server": 3}
LONGEST_PAUSE = 1.0
BURST = 3
"""The most kills between two checkpoints."""
ENDLESS = {"shards": ["method.passes=100000"]}
CPUS = 2
"""Of each node, so that its one actor has threads."""


class Soak:
    """One run, which goes on for as long as there are kills."""

    def __init__(self, network: Any, ray: str, scheme: str) -> None:
        self.network, self.ray, self.scheme = network, ray, scheme
        self.login, self.head = network.hosts["login"], network.hosts["head"]
        self.words = [*job(scheme, parts=2 * CPUS), *ENDLESS.get(scheme, [])]  # so that both nodes hold some
        self.words[1] = network.shared / self.words[1]
        self.folder, self.drivers, self.kill_times = self.head.disk / scheme, [], []
        self.drive()

    def drive(self) -> None:
        begun = (self.folder / "config.yaml").exists()
        words = (
            ["resume", self.scheme] if begun else [*self.words, "stop.rounds=1e9", "workers=auto", f"out={self.scheme}"]
        )
        environment = {"RAY_ADDRESS": self.ray, "MLFLOW_TRACKING_URI": TRACKING}
        self.drivers.append(self.head.start("python", "-m", "distneuro", *words, env=environment))

    def working(self) -> list[psutil.Process]:
        """The actors that are in a round."""
        assert self.drivers[-1].poll() is None, self.drivers[-1].log.read_text()
        return [each for name in NAMES[1:] for each in self.network.hosts[name].processes("ray::Worker.call")]

    def checkpoint_time(self) -> float:
        with suppress(FileNotFoundError):
            return (self.folder / "checkpoint.npz").stat().st_mtime
        return 0.0

    def kill(self, victim: str, rng: random.Random) -> None:
        if len(self.kill_times) >= BURST:  # a run gives up, as it should, if it never gets through a round
            wait_for(lambda: self.working() and self.checkpoint_time() > self.kill_times[-BURST], "a checkpoint")
        if victim != "driver" or rng.random() > 0.25:  # one driver in four is killed wherever it is, its start too
            wait_for(self.working, "a round")
        time.sleep(rng.uniform(0, LONGEST_PAUSE))
        self.kill_times.append(time.time())
        if victim == "actor":
            with suppress(psutil.NoSuchProcess):
                rng.choice(wait_for(self.working, "a round")).kill()
        elif victim == "node":
            wait_for(
                lambda: self.working() and self.network.hosts["other"].processes("ray::Worker"), "the node's actor"
            )
            self.network.hosts["other"].power_off()
            start_node(self.network.boot("other"), self.ray, CPUS)
        elif victim == "driver":
            self.driver().kill()
            self.drivers[-1].wait()
            self.drive()
        else:
            wait_for_mlflow(self.login)
            for process in self.login.processes("mlflow"):
                process.kill()
            start_mlflow(self.login)

    def driver(self) -> psutil.Process:
        return wait_for(lambda: psutil.Process(self.drivers[-1].pid).children(), "the driver")[0]

    def finish(self) -> tuple[int, int, bool, str]:
        """The rounds made, the workers that were missed, whether the result is the undisturbed one, and its record."""
        wait_for_mlflow(self.login)
        wait_for(lambda: "round" in self.drivers[-1].log.read_text() and self.working(), "a round")
        self.driver().terminate()
        assert self.drivers[-1].wait() == 143, self.drivers[-1].log.read_text()
        result = result_of(self.folder)
        calm = [f"stop.rounds={result['rounds']}", "workers=0", "tracking.enabled=false", f"out=calm-{self.scheme}"]
        self.head.start("distneuro", *self.words, *calm).wait()
        same = outcome(self.folder, self.scheme) == outcome(self.head.disk / f"calm-{self.scheme}", self.scheme)
        metrics = ask_mlflow(self.login, f"runs/get?run_id={result['mlflow_run_id']}")["run"]["data"]["metrics"]
        logged = result["objective"] in [metric["value"] for metric in metrics]
        missed = sum(driver.log.read_text().count("Lost the worker") for driver in self.drivers)
        return result["rounds"], missed, same, "yes" if logged else "NO"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if reason := why_not():
        parser.error(reason)
    rng = random.Random(given.seed)
    victims = rng.sample(
        list(SHARES), given.kills, counts=[share * -(-given.kills // 100) for share in SHARES.values()]
    )
    print(harness.hardware("ray", "mlflow"))
    table = harness.Table("scheme", *SHARES, "rounds", "losses noticed", "same result", "in MLflow")
    verdicts = []
    with network_of(*NAMES) as network:
        start_mlflow(network.hosts["login"])
        write_inputs(network.shared)
        ray = start_node(network.hosts["head"], cpus=CPUS)
        start_node(network.hosts["other"], ray, CPUS)
        for index, scheme in enumerate(SOAK_JOBS):
            soak, own = Soak(network, ray, scheme), victims[index :: len(SOAK_JOBS)]
            for victim in own:
                soak.kill(victim, rng)
            rounds, missed, same, logged = soak.finish()
            verdicts.append(same and logged == "yes")
            table.row(scheme, *(Counter(own)[name] for name in SHARES), rounds, missed, "yes" if same else "NO", logged)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
