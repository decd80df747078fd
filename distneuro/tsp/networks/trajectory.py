"""A run's temperatures, energies and pictures of its neurons, thinned as they grow."""

import itertools
from typing import TypedDict, final

import numpy as np

from distneuro.engine.history import thinned

_FRAMES = 8
_MOST_ROWS = 2048
_MOST_PIXELS = 32_000_000


class Frame(TypedDict):
    tick: int
    """A step of cooling, or a round of exchange."""
    step: int
    grid: np.ndarray
    """The outputs in 256 levels, of which the upper half are on."""


@final
class Trajectory(TypedDict):
    """It keeps the rows and the frames whose ticks are multiples of their stride."""

    rows: np.ndarray
    """Each has a tick, a step, a temperature and an energy."""
    row_stride: int
    frames: list[Frame]
    frame_stride: int
    most_frames: int


def new_trajectory(frames: int | None, ticks: int, neurons: int) -> Trajectory:
    """For about `frames` frames in `ticks` ticks."""
    frames = frames or _FRAMES
    most, stride = max(2, min(2 * frames, _MOST_PIXELS // neurons)), -(-ticks // frames)
    return {"rows": np.zeros((0, 4)), "row_stride": 1, "frames": [], "frame_stride": stride, "most_frames": most}


def add_rows(trajectory: Trajectory, rows: np.ndarray) -> None:
    rows = np.concatenate([trajectory["rows"], rows])
    kept, trajectory["row_stride"] = thinned(rows[:, 0].astype(np.int64), trajectory["row_stride"], _MOST_ROWS)
    trajectory["rows"] = rows[kept]


def grid_of(outputs: np.ndarray) -> np.ndarray:
    return (outputs * np.float32(255.99)).astype(np.uint8)


def add_frame(trajectory: Trajectory, frame: Frame) -> None:
    frames = [*trajectory["frames"], frame]
    ticks = np.array([each["tick"] for each in frames])
    kept, trajectory["frame_stride"] = thinned(ticks, trajectory["frame_stride"], trajectory["most_frames"])
    trajectory["frames"] = list(itertools.compress(frames, kept))


def closed(trajectory: Trajectory, last: Frame) -> Trajectory:
    """A copy that ends with this frame."""
    return {**trajectory, "frames": [*(kept for kept in trajectory["frames"] if kept["step"] < last["step"]), last]}
