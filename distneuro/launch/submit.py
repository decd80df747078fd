"""`distneuro submit ray|slurm|kuberay [key=value ...] -- TASK ...`"""

import dataclasses
import importlib
import inspect
import re
from collections.abc import Sequence
from typing import Any

from distneuro.errors import SettingError, suggestion
from distneuro.launch.settings import KubeRay, Launch, RayJobs, Slurm
from distneuro.settings import alternatives, field_kinds

BACKENDS: dict[str, tuple[type[Launch], str]] = {
    "ray": (RayJobs, "ray_jobs"),
    "slurm": (Slurm, "slurm"),
    "kuberay": (KubeRay, "kuberay"),
}
USAGE = "distneuro submit ray|slurm|kuberay [key=value ...] -- TASK [FILE] [key=value ...]"


def main(arguments: Sequence[str]) -> int:
    """Return the exit status: the job's own, if it is waited for."""
    words = list(arguments)
    own, task = (words[: words.index("--")], words[words.index("--") + 1 :]) if "--" in words else (words, [])
    if not own or {"-h", "--help"}.intersection(own):
        print(_help([own[0]] if own and own[0] in BACKENDS else list(BACKENDS)))
        return 2 if not own and task else 0
    if own[0] not in BACKENDS:
        raise SettingError(f"There is no cluster type {own[0]!r}. {suggestion(own[0], BACKENDS)}")
    kind, module = BACKENDS[own[0]]
    settings, options = _parse(kind, own[1:])
    if bool(task) == bool(getattr(settings, "attach", None)):
        raise SettingError("attach= takes no task." if task else f"Give the task after `--`: {USAGE}")
    from distneuro.launch.command import Command

    submit = importlib.import_module(f"distneuro.launch.{module}").submit
    return int(submit(settings, Command(task), *options))


def _parse(kind: type[Launch], words: Sequence[str]) -> tuple[Launch, list[str]]:
    """The settings, and the options for sbatch."""
    class_of_settings: type = kind
    keys, options = field_kinds(class_of_settings), []
    values: dict[str, Any] = {}
    for word in words:
        name, _, text = word.partition("=")
        if kind is Slurm and word.startswith("-"):
            options.append(word)
        elif not re.match(r"[\w.]+=", word):
            if not options or "=" in options[-1]:
                raise SettingError(f"{word!r} is not of the form key=value. The task comes after `--`: {USAGE}")
            options[-1] += f"={word}" if options[-1].startswith("--") else word
        elif name not in keys:
            raise SettingError(f"There is no key {name!r} before `--`. {suggestion(name, keys)}")
        elif keys[name][0] == tuple[str, ...]:
            values[name] = (*values.get(name, ()), text)
        elif keys[name][0] is bool:
            values[name] = {"true": True, "false": False}.get(text.lower(), text)
        else:
            values[name] = int(text) if int in alternatives(keys[name][0]) and text.isdecimal() else text
    return kind(**values), options


def _help(names: Sequence[str]) -> str:
    lines = [f"usage: {USAGE}", "", "After `--` stands any task or sweep, or `resume DIR`, as you would type it here."]
    for name in names:
        kind = BACKENDS[name][0]
        lines += ["", f"{name}: {inspect.getdoc(kind)}"]
        for key in dataclasses.fields(kind):
            default = "false" if key.default is False else key.default or ""
            lines.append(f"  {f'{key.name}={default}':16}  {key.metadata['help']}")
    return "\n".join(lines)
