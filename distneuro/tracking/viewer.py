"""MLflow's own web interface, on our store."""

import os
import socket
import sys
from typing import NoReturn

from distneuro.errors import SettingError
from distneuro.tracking.store import QUIET, Store

HOST = "127.0.0.1"
_USUAL_PORTS = range(5000, 5100)
_LEAN = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # for language models; it would start 14 more processes
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # it logs an error for each picture that it serves from a folder
    "PYTHONWARNINGS": "ignore",
}


def free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else _USUAL_PORTS:
        try:
            socket.create_server((HOST, port)).close()
        except OSError as error:
            reason = os.strerror(error.errno or 0)
        else:
            return port
    raise SettingError(f"Cannot serve on port {port}: {reason}. Choose another with port=.")


def first_page(store: Store, port: int) -> str:
    """The table of runs of the experiment that was used last. MLflow's own first page is about language models."""
    latest = next(store.runs([each.experiment_id for each in store.experiments()], ""), None)
    page = f"experiments/{latest.info.experiment_id}/runs" if latest else "experiments"
    return f"http://{HOST}:{port}/#/{page}?workflowType=machine_learning"


def become_server(store: Store, port: int) -> NoReturn:
    """Replace this process, so that signals reach the server. Other users cannot read a password in its environment."""
    environment = {**os.environ, **QUIET, **_LEAN, "MLFLOW_BACKEND_STORE_URI": store.uri}
    options = ["--host", HOST, "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level warning"]
    os.execve(sys.executable, [sys.executable, "-P", "-m", "mlflow", "server", *options], environment)
