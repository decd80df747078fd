"""Searches never print, log or plot: observers do."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distneuro.engine.checkpoint import Snapshot
    from distneuro.engine.loop import Run
    from distneuro.engine.result import Result


class Observer:
    """Override any of these. They are called in the driver, between rounds, in this order."""

    def restore(self) -> "Snapshot | None":
        """A snapshot to carry on from, if this observer holds one."""
        return None

    def on_start(self, run: "Run") -> None:
        """Before the first round, or the first after a resume."""

    def on_round(self, run: "Run") -> None:
        """After each round; see `run.progress`, `run.history` and `run.snapshot()`."""

    def on_stop(self, run: "Run") -> None:
        """After the last round, or when one has failed: the last chance for `run.snapshot()`."""

    def on_result(self, run: "Run", result: "Result") -> None:
        """When there is a result, also after a signal."""

    def on_close(self, run: "Run") -> None:
        """Always, and last. `run.result` is None if the run failed, and `run.error` then says why."""
