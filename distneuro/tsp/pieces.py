"""Passes over all cities, shared among threads."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from distneuro.engine.state import shared
from distneuro.engine.threads import parallel_map
from distneuro.kernels.decorators import kernel

V = TypeVar("V")


def in_pieces(function: Callable[[slice], V], size: int, step: int = 32_768) -> list[V]:
    """`function` of each range of `step` rows. The usual step suits a few nanoseconds for each."""
    return parallel_map(function, [slice(first, min(size, first + step)) for first in range(0, size, step)])


def looked_up(table: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """`table[nodes]`."""
    found, table, nodes = np.empty(len(nodes), table.dtype), shared(table), shared(nodes, np.uint32)
    in_pieces(lambda at: _look_up(table, nodes[at], found[at]), len(nodes))
    return found


@kernel(_nrt=False)
def _look_up(table: np.ndarray, nodes: np.ndarray, found: np.ndarray) -> None:
    for place in range(len(nodes)):
        found[place] = table[nodes[place]]
