"""The entry point of a job from `distneuro submit ray`: it runs the order, and sends the run folder back."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from distneuro.launch import luggage
from distneuro.launch.command import Command
from distneuro.launch.supervisor import Supervisor, as_a_program, is_own
from distneuro.tracking import locks, stored

ORDER = "order.json"
FIRST_COPY_SECONDS = 60.0
"""Copies of an unfinished run go back at doubling intervals: losing the head costs at most half of the work."""


class Order(NamedTuple):
    job: str
    words: list[str]
    directory: str
    """The submitter's."""
    folder: str
    stays: bool
    """`folder` is a path of the cluster's. If not, it is the submitter's, which the cluster may or may not see."""
    sent: list[str]
    environment: dict[str, str]
    tracking: dict[str, Any]
    """The submitter's own values of the keys that `words` override."""


def main() -> int:
    supervisor, order = Supervisor(), Order(**json.loads(Path(ORDER).read_text()))
    mirror = str(Path(luggage.MIRROR).absolute())
    in_place = order.stays or is_own(Path(order.folder), order.job)
    folder = Path(order.folder if in_place else mirror + order.folder)
    Path(mirror + order.directory).mkdir(parents=True, exist_ok=True)
    os.chdir(mirror + order.directory)
    os.environ.update(order.environment)
    command, began = Command(order.words), time.monotonic()
    due = FIRST_COPY_SECONDS

    def mirrored(path: str) -> str:
        home = luggage.unmirrored(path)
        return (
            mirror + home
            if home.startswith("/") and os.path.normpath(home) in set(order.sent) - {order.folder}
            else home
        )

    def send_if_due() -> None:
        nonlocal due
        if not in_place and time.monotonic() - began > due:
            due *= 2
            _send(folder)

    if command.resumes and stored.holds_a_run(folder):
        with locks.claimed(folder):
            luggage.rewrite_settings(folder, mirrored, {})
    with tempfile.TemporaryFile("w+") as summary:
        status = supervisor.run(command, folder, order.job, summary, send_if_due)
        if command.resumes or is_own(folder, order.job):
            luggage.bring_home(folder, order.tracking)
        if not in_place:
            _send(folder)
        summary.seek(0)
        for line in summary:
            print(luggage.SUMMARY + line.replace(mirror, ""), end="")
    return status


def _send(folder: Path) -> None:
    for line in luggage.as_lines(folder):
        os.write(sys.stdout.fileno(), f"{line}\n".encode())  # in one piece, since the driver writes here too


if __name__ == "__main__":
    sys.exit(as_a_program(main))
