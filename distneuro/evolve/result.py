"""What every result of evolution has."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from distneuro import plotting
from distneuro.engine.result import Result
from distneuro.errors import counted

_MOST_IN_A_LEGEND = 10


@dataclass(kw_only=True, repr=False, eq=False)
class IslandResult(Result):
    migrations: dict[str, np.ndarray] = field(default_factory=dict)
    """The latest arrivals: `generation`, `source`, `target` and `cost`. `details["migrations"]` counts them all."""
    generations: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """The first few, and then eight for each doubling of the run."""
    island_bests: np.ndarray = field(default_factory=lambda: np.zeros((0, 1)))
    """By those generations and by island: the lowest objective scored there so far."""

    def summary(self) -> list[str]:
        lines, details = super().summary(), self.details
        if self.migrations:
            size = map(counted, (details["islands"], details["population"]), ("island", "member"))
            counts = self.steps, self.evaluations, details["migrations"], details["restarts"]
            work = map(counted, counts, ("generation", "evaluation", "migrant", "restart"))
            lines.append(f"{', '.join(size)}: {', '.join(work)}")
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
        """Draw each island's best so far against the generations, and return the axes."""
        ax = plotting.axes(ax)
        lines = ax.plot(self.generations, self.island_bests, drawstyle="steps-post", marker=".", ms=3)
        ax.set_xscale("log" if self.steps > 100 else "linear")
        ax.set_yscale("log" if 0 < self.island_bests.min(initial=1.0) < math.inf else "linear")
        if len(lines) <= _MOST_IN_A_LEGEND:
            ax.legend(lines, [f"island {number}" for number in range(len(lines))], frameon=False, fontsize=9)
        plotting.label(ax, "The best of each island so far", "generation", self.objective_name)
        return ax
