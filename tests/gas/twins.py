"""The methods as the textbooks write them, in numpy."""

import numpy as np
from scipy.spatial.distance import cdist


def squared(rows, prototypes):
    return cdist(np.asarray(rows, np.float64), prototypes, "sqeuclidean")


def error(rows, prototypes):
    return squared(rows, prototypes).min(axis=1).mean()


def rank_weights(rows, prototypes, sigma, ranks):
    rank = squared(rows, prototypes).argsort(axis=1, kind="stable").argsort(axis=1)
    return (np.exp(-rank / sigma) if sigma else rank == 0) * (rank < ranks)


def grid_distances(rows, columns, hexagonal, toroidal):
    """Between all units; on a torus, to the nearest of nine copies."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    height = np.sqrt(3) / 2 if hexagonal else 1
    places = np.column_stack([column + hexagonal * (row % 2) / 2, row * height])
    shifts = [-1, 0, 1] if toroidal else [0]
    return np.min(
        [cdist(places, places + np.array([i * columns, j * rows * height])) for i in shifts for j in shifts], axis=0
    )


def grid_weights(rows, prototypes, sigma, distances):
    return np.exp(-(distances[squared(rows, prototypes).argmin(axis=1)] ** 2) / (2 * sigma**2))


def batch_pass(rows, weights):
    return weights.T @ rows / weights.sum(axis=0)[:, None]


def online_step(row, prototypes, rate, weights):
    return prototypes + rate * weights[0][:, None] * (row - prototypes)
