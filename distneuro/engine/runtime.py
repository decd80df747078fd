"""Ray itself: a cluster to join, or a private runtime that listens on loopback only and reports to nobody."""

import atexit
import logging
import os
import secrets
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from distneuro.engine.cpus import usable_cpus
from distneuro.engine.daemons import Daemons
from distneuro.errors import SettingError

log = logging.getLogger(__name__)

_SWITCHES = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: use loopback, and not the route to a public address
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
}
_lock = threading.Lock()
_private_node: Any = None


def connect(address: str | None) -> int:
    """Make Ray ready, once for the process, and return its CPU count. A connection that the user made is kept."""
    with _lock:
        if "ray" not in sys.modules or not sys.modules["ray"].is_initialized():
            if address is None or address == "local":
                start_private(usable_cpus())
            else:
                _join(address)
        elif address not in (None, "local") and private_node():
            raise SettingError(f"This process already runs a private Ray. To use address={address}, start a new one.")
    return cpus()


def cpus() -> int:
    import ray

    return int(ray.cluster_resources().get("CPU", 0))


def private_node() -> Any:
    """The private runtime's node, if that is what this process is connected to; else None."""
    import ray

    return _private_node if ray._private.worker._global_node is _private_node else None


def start_private(cpu_count: int) -> None:
    global _private_node
    if os.name != "posix":
        raise SettingError("The private Ray runtime needs Linux or macOS. Use workers=0, or WSL.")
    log.info("Starting a private Ray runtime.")
    # Ray reads the token again for each new connection, so it must stay set.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    daemons = Daemons()
    atexit.register(daemons.end)
    with tamed_ray() as ray, daemons.starting():
        os.environ.pop("RAY_JOB_CONFIG_JSON_ENV_VAR", None)  # inside a Ray job, it describes the other cluster
        ray.init(
            address="local",
            num_cpus=cpu_count,
            num_gpus=0,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _temp_dir=daemons.folder,
        )
    _private_node = ray._private.worker._global_node
    atexit.register(ray.shutdown)  # before the daemons end, and without the half second that Ray's own hook sleeps


@contextmanager
def tamed_ray() -> Iterator[Any]:
    """The `ray` module, to start or connect without telemetry, and without its hold on our signals and stdout."""
    with patch.dict(os.environ, _SWITCHES):
        import ray

        # Ray reads its switches at import, and the user's program may have imported it first.
        with (
            patch.object(ray._private.ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
            patch.object(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False),
            patch.object(ray._private.utils, "set_sigterm_handler", lambda _: None),
            patch.object(ray._private.worker, "listen_error_messages", lambda *_: None),
        ):
            yield ray


def _join(address: str) -> None:
    if address.startswith(("http://", "https://")):
        raise SettingError(
            f"address={address} is a cluster's Jobs API. Use `distneuro submit ray address={address} -- TASK ...`, "
            "or, on one of the cluster's nodes, address=HEAD:6379."
        )
    log.info("Joining the Ray cluster at %s.", address)
    with tamed_ray() as ray:
        try:
            host, _, port = address.rpartition(":")
            if port.isdigit() and "://" not in host:  # Ray would try a dead address for minutes
                socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, OverflowError, ValueError, ray.exceptions.AuthenticationError) as error:
            raise SettingError(
                f"Cannot join a Ray cluster at address={address}: {error}. Run this on one of its nodes, with its "
                "token in RAY_AUTH_TOKEN; or use address=local for this machine alone."
            ) from error
    atexit.register(ray.shutdown)
