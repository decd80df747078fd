"""Ray's daemons, cut down to the two that actors need, and tied to the life of the process that starts them.

Ray has no public switches for most of this, which is why pyproject.toml pins its minor version.
"""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from unittest.mock import patch

from distneuro.engine import janitor
from distneuro.engine.signals import REASONS

_LONGEST_TEMP_DIR = 39 - len("/dn-12345678")
"""A socket's path may have 107 bytes, of which Ray adds 68."""

_SWITCHES = {
    "RAY_worker_niceness": "0",
    "RAY_process_group_cleanup_enabled": "0",  # workers stay in the janitor's group
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_event_stats": "0",
}
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_NOT_STARTED = (
    "start_api_server",  # even with no dashboard and no usage statistics, it asks cloud metadata addresses
    "start_log_monitor",
    "start_monitor",
    "start_reaper_process",
)
_AGENTS = ("--dashboard_agent_command", "--runtime_env_agent_command")


class Daemons:
    """One node's processes and temporary folder.

    They form a process group of their own and are deaf to SIGINT and SIGTERM, so that the driver can still collect
    a checkpoint after a signal to its whole group or tree.
    """

    def __init__(self) -> None:
        temp = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
        self.folder = tempfile.mkdtemp(
            prefix="dn-", dir=temp if len(os.fsencode(temp)) <= _LONGEST_TEMP_DIR else "/tmp"
        )
        self._owner = os.getpid()
        self._processes = [
            _deaf_process(
                [sys.executable, "-I", "-S", janitor.__file__, self.folder], stdin=subprocess.PIPE, process_group=0
            )
        ]
        self._group = self._processes[0].pid

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Within this, a Ray node that starts is ours."""
        import ray

        node_class = ray._private.node.Node
        start_raylet = node_class.start_raylet

        def start_raylet_without_agents(node: Any, *arguments: Any) -> None:
            for agent in ("METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN", "RUNTIME_ENV_AGENT"):
                port_name = getattr(ray._raylet, f"{agent}_PORT_NAME")
                ray._raylet.persist_port(node.get_session_dir_path(), node.node_id, port_name, -1)
            start_raylet(node, *arguments)

        with ExitStack() as patches:
            patches.enter_context(patch.dict(os.environ, _SWITCHES))
            patches.enter_context(patch.object(ray._private.services, "ConsolePopen", self._spawn))
            patches.enter_context(patch.object(node_class, "start_raylet", start_raylet_without_agents))
            for name in _NOT_STARTED:
                patches.enter_context(patch.object(node_class, name, lambda *_, **__: None))
            yield

    def alive(self) -> bool:
        return all(process.poll() is None for process in self._processes)

    def end(self) -> None:
        if os.getpid() == self._owner and self._processes:
            with suppress(ProcessLookupError):
                janitor.clear_away(self._group, self.folder)
            while self._processes:
                self._processes.pop().communicate()

    def _spawn(self, command: list[str], env: dict[str, str], **_: Any) -> subprocess.Popen[bytes]:
        # The raylet insists on its two agents, which cost half of the start and open five ports: `tail` stands in.
        idle = 'sh -c "exec tail -f /dev/null"'  # the shell swallows the flags that the raylet appends
        command = [f"{flag}={idle}" if (flag := word.partition("=")[0]) in _AGENTS else word for word in command]
        env = dict.fromkeys(_THREAD_COUNTS, "1") | env
        process = _deaf_process(command, env=env, stdin=subprocess.DEVNULL, process_group=self._group)
        process.terminate = process.kill  # type: ignore[method-assign]
        self._processes.append(process)
        return process


def _deaf_process(command: list[str], **options: Any) -> subprocess.Popen[bytes]:
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, REASONS)  # the child inherits it
    try:
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
