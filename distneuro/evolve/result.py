"""What every result of evolution has."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from distneuro import plotting
from distneuro.engine.result import Result

_MOST_IN_A_LEGEND = 10


@dataclass(kw_only=True, repr=False, eq=False)
class IslandResult(Result):
    migrations: dict[str, np.ndarray] = field(default_factory=dict)
    """The latest arrivals: `generation`, `source`, `target` and `cost`. `details["migrations"]` counts them all."""

    def summary(self) -> list[str]:
        lines, details = super().summary(), self.details
        if self.migrations:
            lines.append(
                f"{details['islands']} islands, {details['population']} members: {self.steps:,} generations, "
                f"{self.evaluations:,} evaluations, {details['migrations']:,} migrants, {details['restarts']} restarts"
            )
        return lines

    def save(self, folder: Path) -> None:
        from distneuro.tables.write import write_table

        if self.migrations:
            write_table(folder / "migrations.csv", self.migrations)

    def save_plots(self, folder: Path) -> None:
        if self.migrations:
            super().save_plots(folder)
            with plotting.picture(folder / "islands.png") as figure:
                self.plot_islands(figure.add_subplot())

    def plot(self, ax: Any = None) -> Any:
        return self.plot_islands(ax)

    def plot_islands(self, ax: Any = None) -> Any:
        """Draw each island's best so far and, fainter, its mean against the evaluations; return the axes."""
        ax, history = plotting.axes(ax), self.history
        islands = [name.removesuffix("/best") for name in history if name.endswith("/best")]
        for number, island in enumerate(islands):
            (line,) = ax.plot(history["evaluations"], history[f"{island}/best"], ".-", ms=3, label=f"island {number}")
            ax.plot(history["evaluations"], history[f"{island}/mean"], color=line.get_color(), alpha=0.3, lw=0.8)
        ax.set_xscale("log")
        if not any((history[f"{island}/best"] <= 0).any() for island in islands):
            ax.set_yscale("log")
        if len(islands) <= _MOST_IN_A_LEGEND:
            ax.legend(frameon=False, fontsize=9)
        plotting.label(ax, "Each island's best, and its mean (faint)", "evaluations", self.objective_name)
        return ax
