"""The private runtime, looked at from outside. tests/cluster/test_privacy.py traces its every connection."""

import ipaddress
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from distneuro.engine.checkpoint import read_checkpoint
from distneuro.engine.loop import run
from distneuro.engine.stop import Stop
from tests.engine.walk import Walk


class Driver:
    def __init__(self, folder, temp, *words):
        self.checkpoint, self.temp, self.home = folder / "checkpoint.npz", temp, folder / "home"
        self.home.mkdir()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "tests.engine.driver", self.checkpoint, *words],
            env={**environment, "TMPDIR": str(temp), "HOME": str(self.home)},
            text=True,
            start_new_session=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )

    def until(self, notice):
        seen = []
        for line in self.process.stderr:
            if line.startswith(notice):
                return
            seen.append(line)
        pytest.fail("".join(seen))

    def family(self):
        """Every process of the driver's session, orphans too."""
        found = []
        for process in psutil.process_iter():
            with suppress(ProcessLookupError, psutil.NoSuchProcess):
                if os.getsid(process.pid) == self.process.pid and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def assert_ends_well(self, stopped_by):
        output, notices = self.process.communicate(timeout=120)
        assert self.process.returncode == 0, notices
        assert "Traceback" not in notices
        reason, rounds, objective = output.split()  # so Ray printed nothing
        assert (reason, int(rounds)) == (stopped_by, read_checkpoint(self.checkpoint).progress["rounds"])
        assert float(objective) == run(Walk(), parts=2, stop=Stop(rounds=int(rounds))).objective
        self.assert_nothing_is_left()

    def assert_nothing_is_left(self):
        deadline = time.monotonic() + 20
        while (self.family() or any(self.temp.iterdir())) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert (self.family(), list(self.temp.iterdir())) == ([], [])
        assert not (self.home / ".ray").exists()


@pytest.fixture
def start(tmp_path):
    drivers = []
    with tempfile.TemporaryDirectory(dir="/tmp") as temp:  # short enough for Ray's sockets
        yield lambda *words: drivers.append(Driver(tmp_path, Path(temp), *words)) or drivers[0]
        drivers[0].process.kill()
        drivers[0].process.wait()


@pytest.mark.parametrize("words", [(), ("import-ray",)])
def test_it_opens_only_loopback_and_starts_nothing_that_reports(start, words):
    driver = start(*words)
    driver.until("Searching.")
    family = driver.family()
    sockets = [each for process in family for each in process.net_connections()]
    addresses = [ipaddress.ip_address(end.ip) for each in sockets for end in (each.laddr, each.raddr) if end]
    assert any(each.status == psutil.CONN_LISTEN for each in sockets)
    assert all((getattr(address, "ipv4_mapped", None) or address).is_loopback for address in addresses)
    scripts = {Path(word).name for process in family for word in process.cmdline()[:4] if word.endswith(".py")}
    assert scripts <= {"janitor.py", "default_worker.py"}  # it is Ray's dashboard.py that probes and reports
    assert any(driver.temp.iterdir())
    driver.assert_ends_well("rounds")


@pytest.mark.parametrize(
    ("number", "target"),
    [(signal.SIGINT, "group"), (signal.SIGTERM, "driver"), (signal.SIGTERM, "group"), (signal.SIGTERM, "tree")],
)
def test_a_signal_keeps_the_best_and_a_checkpoint(start, number, target):
    driver = start()
    driver.until("Searching.")
    if target == "tree":
        for process in driver.family():
            process.send_signal(number)
    else:
        (os.killpg if target == "group" else os.kill)(driver.process.pid, number)
    driver.process.wait(120)
    driver.assert_ends_well("interrupt" if number == signal.SIGINT else "terminate")


@pytest.mark.parametrize(("number", "daemon"), [(signal.SIGINT, "gcs_server"), (signal.SIGTERM, "raylet")])
def test_a_signal_while_ray_starts_does_too(start, number, daemon):
    driver = start()
    driver.until("Starting a private")
    while not any(process.name() == daemon for process in psutil.Process(driver.process.pid).children()):
        time.sleep(0.005)
    os.killpg(driver.process.pid, number)
    driver.process.wait(120)
    driver.assert_ends_well("interrupt" if number == signal.SIGINT else "terminate")


def test_kill_9_of_the_driver_leaves_no_process_and_no_file(start):
    driver = start()
    driver.until("Searching.")
    driver.process.kill()
    driver.process.wait()
    driver.assert_nothing_is_left()
