"""Running one job into its folder."""

import signal
from collections.abc import Sequence
from pathlib import Path

from distneuro.cli.config import Config
from distneuro.engine import loop
from distneuro.engine.method import Method
from distneuro.engine.observer import Observer
from distneuro.engine.result import Result
from distneuro.engine.signals import Terminated
from distneuro.tracking.folder import RunFolder
from distneuro.tracking.logger import MlflowLogger
from distneuro.tracking.record import Record
from distneuro.tracking.settings import locate

INTERFACE = "command line"
STATUSES = {"interrupt": 128 + signal.SIGINT, "terminate": 128 + signal.SIGTERM}


def stored_settings(config: Config, folder: Path) -> Record:
    """What config.yaml holds: with the folder and the store as they were found, for a resume from elsewhere."""
    store = str(locate(config.shared.tracking.uri))
    return {
        "task": config.task.name,
        **config.values(),
        "out": str(folder),
        "tracking.uri": store,
        "interface": INTERFACE,
    }


def logger_for(config: Config, name: str | None = None, sweep: str | None = None) -> MlflowLogger | None:
    tracking = config.shared.tracking
    return MlflowLogger(tracking.uri, tracking.experiment, name=name, sweep=sweep) if tracking.enabled else None


def run_job(
    config: Config, method: Method, folder: Path, *, resume: bool, progress: bool, more: Sequence[Observer | None] = ()
) -> Result:
    """The result; after a signal, the best so far, with `stopped_by` saying so."""
    keys = config.shared
    try:
        return loop.run(
            method,
            seed=keys.seed,
            workers=keys.workers,
            parts=keys.parts,
            address=keys.address,
            stop=keys.stop,
            progress=progress,
            observers=[RunFolder(folder, resume=resume, settings=stored_settings(config, folder)), *filter(None, more)],
        )
    except Terminated as ended:
        if ended.result is None:
            raise
        ended.result.stopped_by = "terminate"  # also when the signal came after the last round
        return ended.result
