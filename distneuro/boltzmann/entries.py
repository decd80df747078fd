"""What each reader makes of its file."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np


class Entries(NamedTuple):
    """Lines (i, j, value), of which those with i = j are fields, and what the file's format takes them to mean."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    labels: Sequence[Hashable]
    convention: str
    sense: str | None = None
    offset: float = 0.0
    problems: int = 1
