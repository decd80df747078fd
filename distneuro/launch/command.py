"""The words after `--`. Only the command line understands them fully, so it is asked, in a process of its own."""

import functools
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from distneuro.errors import SettingError, UserError
from distneuro.tracking import stored
from distneuro.tracking.record import Record, flattened
from distneuro.tracking.settings import without_secrets

DISTNEURO = (sys.executable, "-P", "-m", "distneuro")


class Command:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words[1:] if list(words[:1]) == ["distneuro"] else words)
        self.resumes = self.words[:1] == ["resume"]
        if self.words[:1] in (["compare"], ["ui"], ["submit"]) or {"-h", "--help", "--cfg"}.intersection(self.words):
            raise SettingError(f"`{self}` is not a job. Run it here, without submit.")

    def __str__(self) -> str:
        """As a shell would take it, without the password of a tracking server."""
        pairs = (word.partition("=") for word in self.words)
        return shlex.join(
            key + sign + (without_secrets(text) if key == "tracking.uri" else text) for key, sign, text in pairs
        )

    def typed(self, key: str) -> str | None:
        found = [word.partition("=")[2] for word in self.words if word.lstrip("+").startswith(f"{key}=")]
        return found[-1] if found else None

    def value(self, key: str) -> str | None:
        """Of a key that all jobs of a sweep share."""
        typed = self.typed(key)
        return typed if typed is not None else str(self.jobs[0].get(key) or "") or None

    @property
    def tracks(self) -> bool:
        enabled = self.typed("tracking.enabled") or str(self.jobs[0].get("tracking.enabled"))
        return enabled.lower() not in ("false", "no", "off", "0")

    @property
    def folder(self) -> str | None:
        """The run's folder, if the words name one."""
        if not self.resumes:
            return self.value("out")
        folders = [word for word in self.words[1:] if "=" not in word or os.path.lexists(word)]
        if len(folders) != 1:
            raise SettingError("Give one run folder or sweep folder: resume DIR [key=value ...]")
        return folders[0]

    @functools.cached_property
    def jobs(self) -> list[Record]:
        """Each job's dotted settings. A mistake in them is raised here, and not after hours in a queue."""
        if self.resumes:
            folder = Path(self.folder or "").expanduser()
            if (folder / stored.SWEEP).exists():
                return [job["settings"] for job in stored.read_document(folder / stored.SWEEP, "jobs")["jobs"]]
            return [stored.read_config(folder)[1]] if (folder / stored.CONFIG).exists() else [{}]
        checked = subprocess.run([*DISTNEURO, *self.words, "--cfg"], capture_output=True, text=True, check=False)
        if checked.returncode:
            raise UserError(checked.stderr.strip().removeprefix("distneuro: "))
        return [flattened(job) for job in yaml.safe_load_all(checked.stdout)]

    def new_folder(self, name: str) -> str:
        return self.folder or str(Path("outputs", name))

    def into(self, folder: str | Path) -> "Command":
        """The same, with its folder named."""
        if self.resumes:
            return Command(["resume", str(folder), *(word for word in self.words[1:] if word != self.folder)])
        return Command([*(word for word in self.words if not word.lstrip("+").startswith("out=")), f"out={folder}"])

    def check_folder(self, folder: Path) -> None:
        """Where `folder` is one that this machine sees."""
        if self.resumes and self.jobs == [{}]:
            raise UserError(f"{folder} is not a run folder: it has no {stored.CONFIG} and no {stored.SWEEP}.")
        if not self.resumes and stored.holds_a_run(folder):
            raise UserError(f"{folder} already holds a run. Choose another out=, or submit `resume DIR` to carry on.")
