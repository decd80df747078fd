"""MLflow's own web interface, on our store."""

import os
import socket
import sys
from pathlib import Path
from typing import NoReturn

from distneuro.errors import SettingError
from distneuro.tracking.store import QUIET, missing_store, sqlite_uri

HOST = "127.0.0.1"
_USUAL_PORTS = range(5000, 5100)


def free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else _USUAL_PORTS:
        try:
            socket.create_server((HOST, port)).close()
        except OSError as error:
            reason = os.strerror(error.errno or 0)
        else:
            return port
    raise SettingError(f"Cannot serve on port {port}: {reason}. Choose another with port=.")


def server_environment(location: Path | str) -> dict[str, str]:
    """The store goes by the environment, where other users cannot read its password."""
    if isinstance(location, Path) and not location.exists():
        raise missing_store(location)
    uri = sqlite_uri(location) if isinstance(location, Path) else location
    # Job execution serves language models, and would start 14 more processes.
    switches = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_LOGGING_LEVEL": "WARNING"}
    return {**os.environ, **QUIET, **switches, "MLFLOW_BACKEND_STORE_URI": uri}


def become_server(environment: dict[str, str], port: int) -> NoReturn:
    """Replace this process, so that signals reach the server."""
    options = ["--host", HOST, "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level warning"]
    os.execve(sys.executable, [sys.executable, "-P", "-m", "mlflow", "server", *options], environment)
