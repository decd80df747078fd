"""Opening an MLflow store safely. A local one is an SQLite file, with the artifacts beside it."""

import logging
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from distneuro.engine import locks
from distneuro.engine.cache import cache_root
from distneuro.engine.files import replacing
from distneuro.errors import InputError, UserError
from distneuro.tracking.settings import brief, without_secrets

KEY = "distneuro.key"
"""The tag that names a run or a sweep through all its resumes."""
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "8"}
"""With MLflow's own values, one call to a dead server takes minutes. The user's values win."""
_STALE_LOCK_SECONDS = 60.0


def import_mlflow() -> Any:
    os.environ.update({**_IMPATIENT, **os.environ, **QUIET})
    import mlflow

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    return mlflow


class Store:
    """The store at what `settings.locate` gives, made if it is local and missing; `client` is an `MlflowClient`."""

    def __init__(self, location: Path | str) -> None:
        mlflow = import_mlflow()
        self._location = location
        if isinstance(location, Path) and not location.exists():
            _create(location)
        if "://" in str(location) and not str(location).startswith("http"):
            from mlflow.store.db import utils

            utils.MAX_RETRY_COUNT = 1  # a database server that is down is tried for 100 s otherwise
        self.uri = sqlite_uri(location) if isinstance(location, Path) else location
        self.client = mlflow.MlflowClient(self.uri)
        self._experiments: dict[str, str] = {}

    def experiment(self, name: str) -> str:
        """The id of an experiment, which is made if need be. A deleted one keeps its name, so `NAME-2` follows it."""
        for number in count(1):
            if name in self._experiments:
                break
            numbered = name if number == 1 else f"{name}-{number}"
            found = self.client.get_experiment_by_name(numbered) or self._new_experiment(numbered)
            if found.lifecycle_stage == "active":
                self._experiments[name] = found.experiment_id
        return self._experiments[name]

    def experiments(self) -> Iterator[Any]:
        return _all_pages(self.client.search_experiments)

    def runs(self, experiments: Sequence[str], query: str) -> Iterator[Any]:
        """Every run that matches, the latest first."""
        return _all_pages(self.client.search_runs, experiments, query)

    def find(self, experiments: Sequence[str], key: str) -> Any:
        """The run that has this key, or None."""
        return next(self.runs(experiments, f"tags.`{KEY}` = '{key}'"), None)

    def upload(self, run_id: str, folder: Path, names: Sequence[str], into: str = "") -> None:
        for name in names:
            self.client.log_artifact(run_id, str(folder / name), "/".join(Path(into, name).parent.parts) or None)

    def _new_experiment(self, name: str) -> Any:
        from mlflow.exceptions import MlflowException

        artifacts = _artifacts_beside(self._location) if isinstance(self._location, Path) else None
        try:
            # The tag opens the UI on the table of runs, and not on its pages for language models.
            self.client.create_experiment(name, artifacts, {"mlflow.experimentKind": "custom_model_development"})
        except MlflowException:
            if not self.client.get_experiment_by_name(name):  # else another run was quicker
                raise
        return self.client.get_experiment_by_name(name)


@contextmanager
def opened(location: Path | str) -> Iterator[Store]:
    """A store that exists. Whatever its driver raises becomes an `OSError` of one line, with no secret in it."""
    if isinstance(location, Path) and not location.exists():
        raise InputError(f"There is no MLflow store at {location}. Run a task here first, or give tracking.uri=.")
    try:
        yield Store(location)
    except UserError:
        raise
    except Exception as error:
        reason = brief(error, str(location))
        raise OSError(f"Cannot use MLflow at {without_secrets(str(location))}: {reason}") from error


def sqlite_uri(path: Path) -> str:
    """Where the file system has no locks, SQLite is told to lock by making a directory, which works everywhere."""
    from sqlalchemy import URL

    if _can_lock(path):
        return URL.create("sqlite", database=str(path)).render_as_string()
    with suppress(OSError):
        if time.time() - (lock := Path(f"{path}.lock")).stat().st_mtime > _STALE_LOCK_SECONDS:
            lock.rmdir()  # left by a killed process: no transaction of MLflow's lasts so long
    # With its slashes quoted, the name has no parent folders for MLflow to create.
    name = f"file:{quote(os.fsencode(path), safe='')}"
    return URL.create("sqlite", database=name, query={"uri": "true", "vfs": "unix-dotfile"}).render_as_string()


def _all_pages(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    yield from (page := search(*arguments))
    while page.token:
        yield from (page := search(*arguments, page_token=page.token))


def _can_lock(path: Path) -> bool:
    """Tried on a file of its own, since a busy store and one without locks fail alike."""
    try:
        with (
            tempfile.NamedTemporaryFile(dir=path.parent, prefix=".probe") as probe,
            closing(sqlite3.connect(probe.name, timeout=0)) as database,
        ):
            database.execute("PRAGMA user_version")
    except sqlite3.OperationalError:
        return False
    except OSError:
        return True  # a store that can only be read
    return True


def _create(path: Path) -> None:
    """MLflow's own first use breaks when runs start together or one is interrupted, and takes a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    model = cache_root() / f"mlflow-{import_mlflow().__version__}.db"
    with suppress(OSError):  # a full disk
        _write_once(model, _empty_store)

    def copy() -> bytes:
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
            database.deserialize(model.read_bytes() if model.exists() else _empty_store())
            database.execute(  # of the experiment "Default"
                "UPDATE experiments SET artifact_location = ?1, creation_time = ?2, last_update_time = ?2",
                (_artifacts_beside(path), round(1000 * time.time())),
            )
            database.execute("VACUUM")  # the old row names the folder in which the model was made
            return database.serialize()

    _write_once(path, copy)


def _artifacts_beside(path: Path) -> str:
    return (path.parent / "artifacts").as_uri()


def _write_once(path: Path, content: Callable[[], bytes]) -> None:
    lock = locks.acquire(path.with_name(f".{path.name}.creating"), 100.0)
    try:
        if not path.exists():
            with replacing(path) as file:
                file.write(content())
    finally:
        lock.release()


def _empty_store() -> bytes:
    """MLflow builds it in hundreds of transactions, none of which needs to wait for the disk."""
    from sqlalchemy import Engine, event

    def without_waits(database: sqlite3.Connection, _: object) -> None:
        database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")

    event.listen(Engine, "connect", without_waits)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            import_mlflow().MlflowClient(sqlite_uri(new := Path(scratch, "new.db")))
            return new.read_bytes()
    finally:
        event.remove(Engine, "connect", without_waits)
