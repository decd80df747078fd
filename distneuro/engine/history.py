"""A run's figures by round, thinned as they grow."""

import math
from collections.abc import Mapping

import numpy as np

from distneuro.engine.state import State
from distneuro.engine.stop import Progress

MOST_ROWS = 1024
_ALWAYS_KEPT = 128
_COUNTS = ("round", "steps", "evaluations")


class History:
    """Keeps the first rounds, every `stride`-th after them, and the latest. The stride doubles when it is full."""

    def __init__(self, state: State | None = None) -> None:
        self.stride: int = state["stride"] if state else 1
        self.rows: list[dict[str, float]] = []
        if state:
            columns = {name: column.tolist() for name, column in state["columns"].items()}
            self.rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def add(self, progress: Progress, metrics: Mapping[str, float]) -> None:
        if self.rows and not self._keeps(self.rows[-1]):
            self.rows.pop()
        if len(self.rows) >= MOST_ROWS:
            self.stride *= 2
            self.rows = [row for row in self.rows if self._keeps(row)]
        counts = {"round": progress.rounds, "steps": progress.steps, "evaluations": progress.evaluations}
        self.rows.append({**counts, "seconds": progress.seconds, "objective": progress.objective, **metrics})

    def columns(self) -> dict[str, np.ndarray]:
        """One array for each figure, NaN in the rounds that did not report it."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        return {
            name: np.array([row.get(name, math.nan) for row in self.rows], np.int64 if name in _COUNTS else np.float64)
            for name in names
        }

    def state(self) -> State:
        return {"stride": self.stride, "columns": self.columns()}

    def _keeps(self, row: Mapping[str, float]) -> bool:
        return row["round"] <= _ALWAYS_KEPT or row["round"] % self.stride == 0
