"""Logging a run to MLflow: while it goes, here or elsewhere, or afterwards from its folder."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from distneuro.engine import clock
from distneuro.engine.cpus import usable_cpus
from distneuro.engine.observer import Observer
from distneuro.tracking import stored
from distneuro.tracking.entry import KIND
from distneuro.tracking.folder import RunFolder, files_of, note_mlflow_run
from distneuro.tracking.record import SIGNALLED, Record, outcome_of, run_name, settings_of, subject_of
from distneuro.tracking.recorder import recorder_for
from distneuro.tracking.settings import Tracking, locate

if TYPE_CHECKING:
    from distneuro.engine.loop import Run
    from distneuro.engine.result import Result

SEND_EVERY = 10.0
_SUBJECT = ("task", "method", "seed", "input_name", "input_hash", "objective_name", "maximise", "environment")


class MlflowLogger(Observer):
    """Logs a run's settings, curves and result; with a `RunFolder` among the observers, its files too.

    `uri` and `experiment` are as the keys `tracking.uri` and `tracking.experiment`. A resumed run carries on in the
    same MLflow run. A store that cannot be reached costs a warning, never the result.
    """

    def __init__(
        self,
        uri: str | os.PathLike[str] | None = None,
        experiment: str | None = None,
        *,
        name: str | None = None,
        sweep: str | None = None,
    ) -> None:
        """`name` replaces the run's own, made of method, seed and input. `sweep` is the key of its parent."""
        self._tracking = Tracking(uri=None if uri is None else os.fspath(uri), experiment=experiment)
        self._store, self._name, self._sweep = locate(self._tracking.uri), name, sweep
        self._recorder = recorder_for(self._store)
        self._key: str | None = None

    def on_start(self, run: "Run") -> None:
        self._folder = next((each for each in run.observers if isinstance(each, RunFolder)), None)
        self._key = self._folder.about["key"] if self._folder else run.key
        self._sent, self._due = 0, time.monotonic() + SEND_EVERY
        workers = run.placement.workers
        self._crowded = usable_cpus() <= max(1, workers if isinstance(workers, int) else 1)
        self._recorder = recorder_for(self._store)
        settings = settings_of(run, self._folder.settings if self._folder else {})
        self._recorder.tell(self._key, **self._opening(settings, subject_of(run)))

    def on_round(self, run: "Run") -> None:
        if self._key and self._crowded:
            self._crowded = False
            with clock.paused():  # MLflow's import would take a CPU from the search, whose clock leaves imports out
                self._recorder.ask(self._key)
        if self._key and time.monotonic() >= self._due:
            self._recorder.tell(self._key, rows=self._unsent(run.history.rows[:-1]))  # the last may yet be thinned out
            self._due = time.monotonic() + SEND_EVERY

    def on_result(self, run: "Run", result: "Result") -> None:
        if not self._key:
            return
        kept = self._folder.stored_result if self._folder and self._folder.complete else None
        rows = [] if kept else self._unsent(run.history.rows)
        result.mlflow_run_id = self._recorder.ask(self._key, rows=rows, outcome=kept or outcome_of(result))

    def on_close(self, run: "Run") -> None:
        key, self._key = self._key, None
        if not key:
            return
        update: Record = {"status": _status(run.result.stopped_by) if run.result else "FAILED"}
        if run.result is None:
            update["rows"] = self._unsent(run.history.rows)
            if isinstance(run.error, Exception):
                update["tags"] = {"error": f"{type(run.error).__name__}: {run.error}"}
            else:
                update["status"] = "KILLED"
        if self._folder:
            update |= _artifacts(self._folder.path, self._folder.stored_result)
        self._recorder.ask(key, **update)

    def log_start(self, key: str, settings: Record) -> None:
        """Show a run that is about to start. This waits, so that MLflow's work takes no CPU from the run."""
        self._recorder.ask(key, **self._opening(settings, {}))

    def log_news(self, key: str, subject: Record, rows: list[Record]) -> None:
        """Add the history so far of a run that `log_start` has shown, and that goes on elsewhere."""
        self._recorder.ask(key, subject=subject, rows=rows)

    def log_folder(self, folder: Path, error: str | None = None) -> None:
        """Log what MLflow lacks of a run that is not going: it ran elsewhere, or the store was out of reach."""
        about, settings = stored.read_config(folder)
        result = None if error else stored.read_result(folder)
        subject = {name: result[name] for name in _SUBJECT} if result else {}
        key, update = about["key"], {**self._opening(settings, subject), "started": about["started"]}
        if result:
            update |= {"rows": stored.read_history(folder), "ended": (folder / stored.RESULT).stat().st_mtime}
        if (run_id := self._recorder.ask(key, outcome=result, **update)) and result:
            note_mlflow_run(folder, result, run_id)
        status = _status(result["stopped_by"]) if result else "FAILED" if error else "KILLED"
        self._recorder.ask(key, status=status, tags={"error": error} if error else {}, **_artifacts(folder, result))

    def _opening(self, settings: Record, subject: Record) -> Record:
        places = ("tracking", "interface", "out", "plots")  # as parameters, they would show as differences between runs
        return {
            "name": self._name or run_name(settings["method"], settings["seed"], subject.get("input_name")),
            "experiment": self._tracking.experiment_for(settings["task"]),
            "parent": self._sweep,
            "settings": {key: value for key, value in settings.items() if key.partition(".")[0] not in places},
            "tags": {"folder": settings["out"]} if settings.get("out") else {},
            "subject": subject,
        }

    def _unsent(self, rows: list[Record]) -> list[Record]:
        new = [row for row in rows if row["round"] > self._sent]
        self._sent = int(new[-1]["round"]) if new else self._sent
        return new


@contextmanager
def sweep_record(
    tracking: Tracking, task: str, folder: Path, about: Record, name: str, jobs: int
) -> Iterator[list[Exception]]:
    """The parent of a sweep's runs. It ends FAILED if the block has put its jobs' errors into the list."""
    errors: list[Exception] = []
    if not tracking.enabled:
        yield errors
        return
    recorder, status = recorder_for(locate(tracking.uri)), "KILLED"
    settings, tags = {"task": task, "jobs": jobs}, {KIND: "sweep", "folder": str(folder)}
    opening = {"name": name, "experiment": tracking.experiment_for(task), "settings": settings, "tags": tags}
    recorder.tell(about["key"], **opening)
    try:
        yield errors
        status = "FAILED" if errors else "FINISHED"
    except Exception:
        status = "FAILED"
        raise
    finally:
        recorder.ask(about["key"], status=status, folder=str(folder), files=[stored.SWEEP])


def _status(stopped_by: str) -> str:
    return "KILLED" if stopped_by in SIGNALLED else "FINISHED"


def _artifacts(folder: Path, result: Record | None) -> Record:
    return {"folder": str(folder), "files": files_of(folder, result)}
