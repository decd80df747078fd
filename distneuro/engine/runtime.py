"""Ray itself: a cluster to join, or a private runtime that listens on loopback only and reports to nobody."""

import atexit
import logging
import os
import secrets
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from distneuro.engine.cpus import usable_cpus
from distneuro.errors import SettingError

log = logging.getLogger(__name__)

_ALWAYS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
_PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_worker_niceness": "0"}
_LONGEST_TEMP_DIR = 39
"""A socket's path may have 107 bytes, of which Ray adds 68."""


def connect(address: str | None) -> int:
    """Make Ray ready, once for the process, and return its CPU count. A connection that the user made is kept."""
    if "ray" not in sys.modules or not sys.modules["ray"].is_initialized():
        with _own_sigterm_handler(), patch.dict(os.environ, _ALWAYS):
            if address in (None, "local"):
                _start_private()
            else:
                _join(str(address))
    import ray

    return int(ray.cluster_resources().get("CPU", 0))


def _import_ray() -> Any:
    import ray

    # Ray reads its switches at import, and the user's program may have imported it first.
    ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    return ray


def _start_private() -> None:
    log.info("Starting a private Ray runtime.")
    # Ray reads the token again for each new connection, so it must stay set.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    with patch.dict(os.environ, _PRIVATE):
        ray = _import_ray()
        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
        temp = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
        if len(os.fsencode(temp)) > _LONGEST_TEMP_DIR:
            os.environ["RAY_TMPDIR"] = "/tmp"
        # Even with no dashboard and no usage statistics, the API server asks cloud metadata addresses where it is.
        with patch.object(ray._private.node.Node, "start_api_server", lambda *_, **__: None):
            ray.init(
                address="local",
                num_cpus=usable_cpus(),
                num_gpus=0,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
            )
    atexit.register(ray.shutdown)


def _join(address: str) -> None:
    log.info("Joining the Ray cluster at %s.", address)
    try:
        _import_ray().init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise SettingError(f"Cannot join a Ray cluster at address={address}: {error}") from error


@contextmanager
def _own_sigterm_handler() -> Iterator[None]:
    """Ray installs a handler that aborts the process."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
