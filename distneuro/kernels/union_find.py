"""Disjoint sets, as a forest in which each member points to its parent and a root to itself."""

import numpy as np

from distneuro.kernels.casts import signed
from distneuro.kernels.decorators import inline


@inline
def root_of(parents: np.ndarray, member: int) -> int:
    """It halves the path on its way."""
    root = signed(member)
    while parents[root] != root:
        parents[root] = parents[parents[root]]
        root = parents[root]
    return root
