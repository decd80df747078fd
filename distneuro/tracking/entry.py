"""One run's entry in MLflow. Writing it again, after a failure or a resume, adds only what is missing."""

import getpass
import json
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from distneuro.engine import locks
from distneuro.tracking import metrics
from distneuro.tracking.record import Record, as_text
from distneuro.tracking.store import KEY, Store

KIND, PARENT, RESUMED = "distneuro.kind", "mlflow.parentRunId", "resumed."
_UPLOADED = "distneuro.uploaded"
_LONGEST_VALUE = 6000


class Entry:
    """What the driver has said of a run or a sweep, and how much of that MLflow has."""

    def __init__(self, key: str) -> None:
        self.key, self.status = key, "RUNNING"
        self.parent: Entry | None = None
        self.run_id: str | None = None
        self.name = self.experiment = ""
        self.settings: Record = {}
        self.subject: Record = {}
        """As `record.subject_of` gives it; empty for a sweep, and for a job that has not reported yet."""
        self.tags: dict[str, str] = {}
        self.outcome: Record | None = None
        self.folder = ""
        self.files: Sequence[str] = ()
        self._rows: dict[int, Record] = {}
        self.started = time.time()
        self.ended: float | None = None
        self._attached = self._whole = False
        self._lock: Any = None

    def update(self, rows: Iterable[Record] = (), tags: Record | None = None, **fields: Any) -> None:
        self._rows |= {int(row["round"]): row for row in rows}
        self.tags |= tags or {}
        vars(self).update(fields)

    def write(self, store: Store) -> None:
        attached, self._attached = self._attached, False  # after a failure, what arrived must be looked up again
        if not attached and not self._whole:
            self._attach(store)
        if self._whole:
            return
        self._write_dataset(store)
        self._write_metrics(store)
        self._attached = True
        if self.status != "RUNNING":
            try:
                store.upload(str(self.run_id), Path(self.folder), self.files)
                store.client.set_tag(self.run_id, _UPLOADED, "true")
            finally:
                store.client.set_terminated(self.run_id, self.status, round(1000 * (self.ended or time.time())))

    def release(self) -> None:
        if self._lock:
            Path(self._lock.lock_file).unlink(missing_ok=True)
            self._lock.release()

    def _attach(self, store: Store) -> None:
        """Find the run by its key, or create it; and log what is known at its start."""
        from mlflow.entities import Param

        if not self._lock:  # a killed driver's scribe may still be closing this run
            with suppress(OSError):
                self._lock = locks.acquire(Path(tempfile.gettempdir(), f"distneuro-{self.key}.lock"), 20.0)
        if self.parent and not self.parent.run_id:
            self.parent.write(store)
        client, experiment = store.client, store.experiment(self.experiment)
        self._logged: set[int] = set()
        if run := store.find([experiment], self.key):
            closed = run.info.status == "FINISHED" and run.data.tags.get(_UPLOADED) == "true"
            if closed and self.outcome and _shows(run.data.metrics, self.outcome):
                self.run_id, self._whole = run.info.run_id, True
                return
            self._logged = {point.step for point in client.get_metric_history(run.info.run_id, "rounds")}
            client.update_run(run.info.run_id, status="RUNNING")
        else:
            run = client.create_run(experiment, round(1000 * self.started), {KEY: self.key}, self.name[:250])
        self.run_id, self._began, self._final = run.info.run_id, run.info.start_time, run.data.metrics
        self._sent_tags = dict(run.data.tags)
        values = {metrics.legal(key): as_text(value)[:_LONGEST_VALUE] for key, value in self.settings.items()}
        # A parameter cannot change, but a resume may raise a limit.
        for key, first in run.data.params.items():
            if key in values and (values[key] != first or RESUMED + key in run.data.tags):
                self.tags[RESUMED + key] = values[key]
        if params := [Param(key, value) for key, value in values.items() if key not in run.data.params]:
            client.log_batch(self.run_id, params=params)
        self._has_dataset = bool(run.inputs and run.inputs.dataset_inputs)

    def _write_dataset(self, store: Store) -> None:
        from mlflow.entities import Dataset, DatasetInput

        if self.subject and not self._has_dataset:
            name, source = self.subject["input_name"][:500], self.settings.get("input")
            kind, origin = ("local", {"uri": source}) if source else ("code", {"tags": {}})
            dataset = Dataset(name, self.subject["input_hash"][:36], kind, json.dumps(origin))
            store.client.log_inputs(self.run_id, [DatasetInput(dataset)])
            self._has_dataset = True

    def _usual_tags(self) -> dict[str, str]:
        facts = {name: value for name, value in self.subject.items() if name not in ("environment", "method", "seed")}
        tags = {name: as_text(value) for name, value in facts.items()} | self.subject.get("environment", {})
        tags |= {KIND: "run", _UPLOADED: "false", "mlflow.source.name": "distneuro", "mlflow.source.type": "LOCAL"}
        with suppress(KeyError, OSError):
            tags["mlflow.user"] = getpass.getuser()
        if commit := tags.pop("version.commit", None):
            tags["mlflow.source.git.commit"] = commit
        if self.parent:
            tags[PARENT] = str(self.parent.run_id)
        return tags

    def _write_metrics(self, store: Store) -> None:
        from mlflow.entities import Metric, RunTag

        rows = {step: row for step, row in self._rows.items() if step not in self._logged}
        if self.outcome:
            self._add_final_row(rows, self.outcome)
        target, maximise = self.settings.get("stop.target"), self.subject.get("maximise", False)
        points = [
            Metric(name, value, self._time(row), step)
            for step, row in rows.items()
            for name, value in metrics.of_round(row, target, maximise)
        ]
        if self.outcome:
            end, details = self._time(self.outcome), metrics.of_details(self.outcome["details"])
            points += [Metric(name, value, end, step) for name, value, step in details]
            self.tags |= {name: as_text(self.outcome[name]) for name in ("stopped_by", "workers", "parts")}
        wanted = self._usual_tags() | self.tags
        tags = [RunTag(key, value[:_LONGEST_VALUE]) for key, value in wanted.items() - self._sent_tags.items()]
        if points or tags:
            store.client.log_batch(self.run_id, metrics=points, tags=tags)
        if self.status == "FINISHED" and "error" in self._sent_tags:
            store.client.delete_tag(self.run_id, "error")
        self._sent_tags |= wanted
        self._logged |= rows.keys()
        self._rows, self.outcome = {}, None

    def _add_final_row(self, rows: dict[int, Record], outcome: Record) -> None:
        """MLflow shows the value at the highest step, which must be the result's."""
        final = {name: outcome[name] for name in metrics.SHARED} | {"round": outcome["rounds"]}
        if not _shows(self._final, outcome):
            step = max(outcome["rounds"], max(self._logged, default=0) + 1)  # a killed run may have got further
            rows[step] = {**rows.get(step, {}), **final}

    def _time(self, row: Record) -> int:
        """The start plus the search clock, so that the UI's time axis leaves out compilation and pauses."""
        return self._began + round(1000 * row["seconds"])


def _shows(latest: Record, outcome: Record) -> bool:
    return all(latest.get(name) == outcome[name] for name in metrics.SHARED)
