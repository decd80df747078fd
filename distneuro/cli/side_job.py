"""A sweep's job on a Ray actor, whose machine may not see the sweep's folder."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from distneuro.cli.config import Config
from distneuro.cli.job import run_job
from distneuro.engine.checkpoint import replacing
from distneuro.engine.method import Method
from distneuro.tracking import stored

Files = dict[str, bytes]


class Shipment(NamedTuple):
    """All that a job needs: the driver has read the input."""

    config: Config
    method: Method | Exception
    """Or why the input could not be read."""
    folder: Path
    files: Files


def shipment(config: Config, folder: Path) -> Shipment:
    try:
        return Shipment(config, config.prepare(), folder, pack(folder))
    except Exception as error:
        return Shipment(config, error, folder, {})


def run_shipped(job: Shipment, attempt: int) -> Files:
    """Run in the job's own folder if it is in sight. If not, run in a copy, and return that copy's files."""
    if isinstance(job.method, Exception):
        raise job.method
    with tempfile.TemporaryDirectory() as scratch:
        unpack(job.files, copy := Path(scratch))
        shared = (job.folder / stored.CONFIG).exists() and stored.read_config(job.folder)[0] == stored.read_config(
            copy
        )[0]
        run_job(job.config, job.method, job.folder if shared else copy, resume=True, progress=False)
        if shared:
            return {}
        about, settings = stored.read_config(copy)
        stored.write_config(copy, about, {**settings, "out": str(job.folder)})
        return pack(copy)


def pack(folder: Path) -> Files:
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(name): (folder / name).read_bytes() for name in names if not str(name).startswith(".")}


def unpack(files: Files, folder: Path) -> None:
    """result.json comes last, as it says that the job is done."""
    for name in sorted(files, key=lambda name: name == stored.RESULT):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder / name) as file:
            file.write(files[name])
