"""What travels with a Ray job: the code and small inputs on the way out, and the run folder on the way back.

Inputs keep their whole path, under a folder `MIRROR`, and the job runs in the mirror of the submitter's directory.
So relative paths hold as typed, also inside lists and presets.
"""

import base64
import io
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from distneuro.launch.command import Command
from distneuro.tracking import stored

MIRROR = "distneuro-files"
MOST_BYTES = 64 * 2**20
"""Of inputs. The Jobs API takes an upload of up to 100 MiB."""

RESULT, SUMMARY = "distneuro-result: ", "distneuro-summary: "
"""The Jobs API gives nothing back but a job's log, so lines with these openings carry the folder and stdout."""
END = "."


class Inputs(NamedTuple):
    sent: dict[str, int]
    """Absolute paths, with their sizes."""
    too_big: list[str]


def inputs_of(command: Command) -> Inputs:
    """The files and folders that a command reads, as far as they are on this machine. The smallest are sent."""
    values = [value for job in command.jobs for key, value in job.items() if key not in ("out", "tracking.uri")]
    named = [command.typed("preset"), *(value for value in values if isinstance(value, str) and value.startswith("/"))]
    if command.resumes:
        changed = [word.partition("=") for word in command.words[1:]]
        named += [
            command.folder,
            *(text for key, _, text in changed if key in command.jobs[0] and key != "tracking.uri"),
        ]
    paths = {absolute(name) for name in named if name and os.path.lexists(absolute(name))}
    found, total = Inputs({}, []), 0
    for size, path in sorted((_size(Path(path)), path) for path in paths):
        if (total := total + size) <= MOST_BYTES:
            found.sent[path] = size
        else:
            found.too_big.append(path)
    return found


def absolute(name: str) -> str:
    return os.path.abspath(name if os.path.lexists(name) else os.path.expanduser(name))  # noqa: PTH100, PTH111


def words_for(command: Command, inputs: Inputs) -> list[str]:
    """The words, with each input named as the job will find it: in the mirror, or on a shared file system."""

    def moved(text: str) -> str:
        if text and (path := absolute(text)) in inputs.too_big:
            return path
        if text and path in inputs.sent:
            return os.path.join(".", os.path.relpath(path)) if text.startswith(("/", "~")) else text  # noqa: PTH118
        return ",".join(map(moved, text.split(","))) if "," in text else text

    def moved_word(word: str) -> str:
        key, sign, text = word.partition("=")
        return key + sign + moved(text) if sign and not os.path.lexists(word) else moved(word)

    return [command.words[0], *map(moved_word, command.words[1:])]


def write_zip(file: Path | io.BytesIO, trees: Mapping[str, Path], texts: Mapping[str, str] | None = None) -> None:
    """`trees` are files or folders, by their names in the archive."""
    members = {str(name / path.relative_to(tree)): path for name, tree in trees.items() for path in _files(tree)}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        for name, path in members.items():
            with suppress(FileNotFoundError):  # a running job renames its checkpoints
                archive.write(path, name)
        for name, text in (texts or {}).items():
            archive.writestr(name, text)


def as_lines(folder: Path) -> Iterator[str]:
    write_zip(packed := io.BytesIO(), {".": folder})
    packed.seek(0)
    while piece := packed.read(12_000):
        yield RESULT + base64.b64encode(piece).decode()
    yield RESULT + END


def unpack(pieces: Collection[str], folder: Path, tracking: Mapping[str, Any]) -> None:
    """The inverse of `as_lines`. No file is replaced unless all have arrived whole, and result.json comes last."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".draft") as draft:
        with zipfile.ZipFile(io.BytesIO(b"".join(map(base64.b64decode, pieces)))) as archive:
            archive.extractall(draft)
        bring_home(Path(draft), tracking)
        for path in sorted(_files(Path(draft)), key=lambda path: path.name == stored.RESULT):
            (target := folder / path.relative_to(draft)).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, target)


def unmirrored(path: str) -> str:
    return re.sub(rf"^/.*/{MIRROR}(?=/)", "", path)


def bring_home(folder: Path, tracking: Mapping[str, Any]) -> None:
    """Make the stored settings read as if the run had been made on the submitter's machine."""
    rewrite_settings(folder, unmirrored, tracking)


def rewrite_settings(folder: Path, move: Callable[[str], str], tracking: Mapping[str, Any]) -> None:
    def changed(node: Any, key: str = "") -> Any:
        if isinstance(node, dict):
            return {
                name: changed(item, f"tracking.{name}" if key == "tracking" else name) for name, item in node.items()
            }
        if isinstance(node, list):
            return [changed(item) for item in node]
        return tracking[key] if key in tracking else move(node) if isinstance(node, str) else node

    paths = [folder / stored.CONFIG]
    if (folder / stored.SWEEP).exists():
        paths = [folder / stored.SWEEP, *folder.glob(f"*/{stored.CONFIG}")]
    for path in filter(Path.exists, paths):
        stored.write_document(path, changed(stored.read_document(path)))


def _files(tree: Path) -> Iterator[Path]:
    if not tree.is_dir():
        yield tree
    for parent, folders, names in os.walk(tree):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__pycache__")
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _size(tree: Path) -> int:
    """Counted only as far as the limit."""
    total = 0
    for path in filter(Path.exists, _files(tree)):
        if (total := total + path.stat().st_size) > MOST_BYTES:
            break
    return total
