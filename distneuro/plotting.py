"""The shared look of plots. matplotlib is imported only when something is drawn."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

INK = "#1f4e79"
ACCENT = "#d9541e"
MUTED = "#9aa5b1"


def axes(ax: Any = None) -> Any:
    """The caller's axes, or new ones that a notebook or `pyplot.show` displays."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    return ax


def label(ax: Any, title: str, x: str = "", y: str = "") -> None:
    """Title the axes. Users' text is drawn as typed: a dollar sign starts no formula."""
    ax.set_title(title, loc="left", fontsize=11, parse_math=False)
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)


@contextmanager
def picture(path: Path, width: float = 7.0, height: float = 4.5) -> Iterator[Any]:
    """A figure that is saved as a PNG when the block ends. It needs no screen and leaves pyplot's state alone."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), dpi=110, layout="constrained")
    yield figure
    figure.savefig(path, pil_kwargs={"compress_level": 3})
