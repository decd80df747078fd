"""Where cities are drawn."""

import numpy as np

from distneuro.tsp.instance import Instance

_LANDMARKS = 200


def places(instance: Instance) -> tuple[np.ndarray, float]:
    """(n, 2) positions, and the share of the costs' spread that they show: 1 if the input has positions.

    Cities that have only costs are placed by classical scaling, from their costs to and from a few hundred of them
    (de Silva and Tenenbaum, 2004).
    """
    if instance.cities.drawing is not None:
        return np.array(instance.cities.drawing, np.float64), 1.0
    _, points, matrix = instance.space
    if len(points):
        return points[:, :2].copy(), 1.0
    marks = np.arange(0, instance.size, 1 + instance.size // _LANDMARKS)
    there, back = matrix[marks], matrix[:, marks].T
    costs = np.where(np.isinf(there), back, there) + np.where(np.isinf(back), there, back)
    known = np.isfinite(costs)
    squares = np.where(known, costs / (costs[known].max() or 1.0), 1.0) ** 2
    centred = squares[:, marks].mean(axis=1, keepdims=True) - squares
    centred -= centred.mean(axis=0)
    spreads, directions = np.linalg.eigh(centred[:, marks])
    widest = [-1, -min(2, len(marks))]
    shown = np.maximum(spreads[widest], 1e-12)
    share = (shown**2).sum() / max((spreads**2).sum(), (shown**2).sum())
    return centred.T @ (directions[:, widest] / np.sqrt(shown)), float(share * known.mean())
