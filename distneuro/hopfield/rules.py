"""Learning rules. Each takes patterns of -1 and +1 in rows, and gives the two factors of the weights."""

import numpy as np

from distneuro.hopfield.discrete import DiscreteNetwork

Factors = tuple[np.ndarray, np.ndarray]


def hebb(patterns: np.ndarray) -> Factors:
    """W = 1/N sum of x x^T over the patterns x."""
    columns = np.ascontiguousarray(patterns.T / np.sqrt(patterns.shape[1]))
    return columns, columns


def storkey(patterns: np.ndarray) -> Factors:
    """For each x in turn, W_ij += (x_i x_j - x_i h_ji - h_ij x_j) / N, where h_ij sums W_ik x_k over k not i or j.

    Off the diagonal that is W <- (1 + 2/N) W + x a^T + a x^T, with a = (x/2 - W x) / N (Storkey, 1997).
    """
    count, neurons = patterns.shape
    growth = 1 + 2 / neurons
    stored, answers, diagonal = patterns.astype(np.float64), np.zeros((count, neurons)), np.zeros(neurons)
    # The growth is kept as one factor outside the sum, so that no earlier answer needs rewriting.
    for k, x in enumerate(stored):
        field = (answers[:k] @ x) @ stored[:k] + (stored[:k] @ x) @ answers[:k] - diagonal * x
        answers[k] = (x / 2 - growth**k * field) / (neurons * growth ** (k + 1))
        diagonal += 2 * x * answers[k]
    answers *= growth**count
    return np.hstack([stored.T, answers.T]), np.hstack([answers.T, stored.T])


def projection(patterns: np.ndarray) -> Factors:
    """W projects onto the space that the patterns span (Personnaz, Guyon and Dreyfus, 1985)."""
    stored = patterns.astype(np.float64)
    spreads, directions = np.linalg.eigh(stored @ stored.T)
    # Patterns that are sums of others add no direction.
    kept = spreads > spreads[-1] * len(stored) * 1e-14
    basis = stored.T @ (directions[:, kept] / np.sqrt(spreads[kept]))
    return basis, basis


def learn(patterns: np.ndarray, rule: str, threshold: float = 0.0) -> DiscreteNetwork:
    factors = {"hebb": hebb, "storkey": storkey, "projection": projection}[rule](patterns)
    return DiscreteNetwork.from_factors(*factors, threshold)
