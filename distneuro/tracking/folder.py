"""The run folder."""

import logging
import os
import shutil
import time
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from distneuro.engine.checkpoint import Snapshot
from distneuro.engine.observer import Observer
from distneuro.errors import SettingError, UserError
from distneuro.tracking import locks, stored
from distneuro.tracking.checkpoints import Checkpoints
from distneuro.tracking.record import SIGNALLED, VERSION, Record, outcome_of, plain, settings_of, subject_of

if TYPE_CHECKING:
    from filelock import BaseFileLock

    from distneuro.engine.loop import Run
    from distneuro.engine.result import Result

log = logging.getLogger(__name__)


class RunFolder(Observer):
    """Keeps a run's settings, checkpoints, result, solution and plots in the folder `path`.

    A folder that holds a run is refused, unless `resume` is set: then the run carries on from its last good
    checkpoint, or starts if there is none. `plots=False` draws nothing. `settings` are stored and logged beside the
    run's own.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        resume: bool = False,
        plots: bool = True,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        self.resume, self.plots, self.settings = resume, plots, dict(settings or {})
        if taken := self.settings.keys() & {VERSION, "run"}:
            raise SettingError(f"config.yaml has its own use for {taken.pop()!r}. Give that setting another name.")
        self.about: Record = {}
        self.stored_result: Record | None = None
        self.complete = False
        """Whether the folder's result already meets the run's stop, and so stays as it is."""
        self._lock: BaseFileLock | None = None

    def restore(self) -> Snapshot | None:
        self._lock, self._fresh = locks.claim(self.path), False
        if (self.path / stored.SWEEP).exists() or (stored.holds_a_run(self.path) and not self.resume):
            raise occupied(self.path)
        self._fresh = not (self.path / stored.CONFIG).exists()
        self.about = new_about() if self._fresh else stored.read_config(self.path)[0]
        self.stored_result = stored.read_result(self.path)
        self._own_files = set(self.stored_result["files"] if self.stored_result else ())
        self._checkpoints = Checkpoints(self.path)
        return self._checkpoints.read()

    def on_start(self, run: "Run") -> None:
        before = self.stored_result
        self.subject, run.method.folder = subject_of(run), self.path
        if before and (before["input_hash"], before["seed"]) != (self.subject["input_hash"], self.subject["seed"]):
            raise SettingError(f"{self.path} holds the result of another input or seed. Start a new run.")
        self.complete = bool(
            before and run.progress.rounds <= before["rounds"] and stored.is_finished(before, run.stop)
        )
        if not self.complete:
            stored.write_config(self.path, self.about, settings_of(run, self.settings))

    def on_round(self, run: "Run") -> None:
        self._checkpoints.write_if_due(run)

    def on_stop(self, run: "Run") -> None:
        self._checkpoints.write(run)

    def on_result(self, run: "Run", result: "Result") -> None:
        before = self.stored_result
        if self.complete or (before and result.stopped_by in SIGNALLED and result.rounds < before["rounds"]):
            return
        try:
            files = self._put(result.save) + self._put(lambda draft: stored.write_history(draft, result.history))
            record = {**self.subject, **outcome_of(result), "summary": result.summary()}
            self._write_result(record | {"progress": plain(run.progress._asdict()), "files": files, "whole": False})
        except OSError as error:
            log.warning("%s", "\n".join(result.summary()))
            reason = error.strerror or error
            raise OSError(f"Cannot write the result into {self.path}: {reason}. Mend that, then resume.") from error
        try:
            files += self._put(result.save_plots) if self.plots else []
        except Exception as error:  # the result is safe, and a picture is not worth failing for
            log.warning("The plots could not be written: %s", error)
        self._write_result({**(self.stored_result or {}), "files": files, "whole": True})

    def on_close(self, run: "Run") -> None:
        if self._lock is None:
            return
        try:
            if run.result and run.result.mlflow_run_id and self.stored_result:
                note_mlflow_run(self.path, self.stored_result, run.result.mlflow_run_id)
            if self._fresh and isinstance(run.error, UserError) and not run.progress.rounds:
                (self.path / stored.CONFIG).unlink(missing_ok=True)  # the mended command may use this folder
        finally:
            self._lock.release()
            self._lock = None

    def _write_result(self, result: Record) -> None:
        stored.write_document(self.path / stored.RESULT, result)
        self.stored_result = result

    def _put(self, write: Callable[[Path], None]) -> list[str]:
        """Let `write` fill a draft folder, and move in what it wrote: no file is ever half written."""
        draft = self.path / ".draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            write(draft)
            files = sorted(path for path in draft.rglob("*") if path.is_file())
            return [self._move_in(path, path.relative_to(draft)) for path in files]
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _move_in(self, source: Path, name: Path) -> str:
        target = self.path / name
        if str(name) not in self._own_files and target.exists() and target.stat().st_mtime < self.about["started"]:
            target = target.with_name(f"distneuro-{name.name}")
            log.warning("%s was in the folder before the run, so the run's own is %s.", name, target.name)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.parent == self.path:  # subfolders hold pictures by the thousand, which can be drawn again
            with source.open("rb") as file:
                os.fsync(file.fileno())
        return str(source.replace(target).relative_to(self.path))


def new_about() -> Record:
    return {"key": uuid.uuid4().hex, "started": round(time.time(), 3)}


def occupied(folder: Path) -> SettingError:
    return SettingError(
        f"{folder} already holds a run, which is never overwritten. Choose another folder, or carry on with "
        f"`distneuro resume` (in Python: RunFolder(path, resume=True))."
    )


def note_mlflow_run(folder: Path, result: Record, run_id: str) -> None:
    """Put the id into result.json, which is written before MLflow has answered."""
    if result["mlflow_run_id"] != run_id:
        result["mlflow_run_id"] = run_id
        stored.write_document(folder / stored.RESULT, result)


def files_of(folder: Path, result: Record | None) -> list[str]:
    """The run's own files, which become its artifacts; the folder may hold others."""
    names = [stored.CONFIG, *([stored.RESULT, "checkpoint.npz", *result["files"]] if result else [])]
    return [name for name in names if (folder / name).is_file()]
