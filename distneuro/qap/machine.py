"""The permutation machine (Bagherbeik and others, 2020): a neuron for each facility and place, with cached fields.

Four neurons flip together, so that facilities r and s trade their places a and b. With the field
H[i, x] = sum over j of F[i, j] D[x, p[j]] + F[j, i] D[p[j], x], that costs

    H[r, b] + H[s, a] - H[r, a] - H[s, b]
        + (F[r, r] + F[s, s] - F[r, s] - F[s, r]) (D[a, a] + D[b, b] - D[a, b] - D[b, a]),

so a trial takes constant time, and an accepted one changes H by a matrix of rank one for each term. The TSP's
Boltzmann machine swaps cities by the same sweep, with flows between neighbouring positions.
"""

import math
from typing import NamedTuple

import numpy as np

from distneuro.engine.state import shared
from distneuro.kernels import simd
from distneuro.kernels.casts import unsigned
from distneuro.kernels.decorators import inline, kernel, subroutine
from distneuro.kernels.random import below
from distneuro.kernels.simd_math import aligned_zeros

WIDTH = 8
"""Rows of places are padded to a multiple of this."""


class SwapWeights(NamedTuple):
    flows: np.ndarray
    """By term, facility and facility. There is one term if either matrix is symmetric, else two."""
    distances: np.ndarray
    """By term, place and padded place."""
    flow_pairs: np.ndarray
    distance_pairs: np.ndarray
    """The two factors of a swap's last term."""
    thresholds: np.ndarray
    """A swap passes if it costs at most the temperature times one of these. Exponential ones give Metropolis's rule."""
    most_swaps: int
    """A sweep ends early after so many, as a hot replica's would take too long."""


class Assignments(NamedTuple):
    places: np.ndarray
    """By slot and facility."""
    fields: np.ndarray
    """By slot, facility and padded place. A last row is scratch."""
    best: np.ndarray
    best_energy: np.ndarray
    """In its first element."""


def swap_weights(flows: np.ndarray, distances: np.ndarray, quantiles: np.ndarray, most_swaps: int) -> SwapWeights:
    """In int32 where that holds every field exactly, which doubles the lanes."""
    if np.array_equal(flows, flows.T):
        terms = [flows], [distances + distances.T]
    elif np.array_equal(distances, distances.T):
        terms = [flows + flows.T], [distances]
    else:
        terms = [flows, flows.T], [distances, distances.T]
    size, (flow_terms, distance_terms) = len(flows), map(np.array, terms)
    # By the inequality of Cauchy and Schwarz, no field is larger.
    largest = math.prod(max(1, np.hypot.reduce(np.vstack(each), initial=0).max()) for each in terms)
    whole = not (flows % 1).any() and not (distances % 1).any()
    dtype = np.int32 if whole and largest < 2**30 else np.float64
    padded = np.pad(distance_terms, [(0, 0), (0, 0), (0, -size % WIDTH)])
    thresholds = shared(np.resize(np.random.default_rng(0).permutation(quantiles), len(quantiles) + size))
    return SwapWeights(
        shared(flow_terms, dtype), shared(padded, dtype), _pairs(flows), _pairs(distances), thresholds, most_swaps
    )


def new_fields(weights: SwapWeights, slots: int) -> np.ndarray:
    _, size, padded = weights.distances.shape
    return aligned_zeros((slots, size + 1, padded), weights.distances.dtype)


def _pairs(matrix: np.ndarray) -> np.ndarray:
    return shared(np.add.outer(matrix.diagonal(), matrix.diagonal()) - matrix - matrix.T)


@kernel
def fill_fields(weights: SwapWeights, places: np.ndarray, fields: np.ndarray) -> None:
    fields[:] = 0
    for term in range(len(weights.flows)):
        for other, place in enumerate(places):
            for facility in range(len(places)):
                flow, row, distances = (
                    weights.flows[term, other, facility],
                    fields[facility],
                    weights.distances[term, place],
                )
                for column in range(len(row) if flow else 0):
                    row[column] += flow * distances[column]


@inline
def _move_fields(weights: SwapWeights, fields: np.ndarray, r: int, s: int, a: int, b: int) -> None:
    size, padded = len(fields) - 1, fields.shape[1]
    change = fields[size]
    for term in range(len(weights.flows)):
        flows, distances = weights.flows[term], weights.distances[term]
        for column in range(0, padded, WIDTH):
            simd.store(change, column, simd.load(distances[b], column, WIDTH) - simd.load(distances[a], column, WIDTH))
        for facility in range(size):
            flow, row = flows[r, unsigned(facility)] - flows[s, unsigned(facility)], fields[unsigned(facility)]
            if flow == 0:
                continue
            for vector in range(padded // WIDTH):
                at = vector * WIDTH
                simd.store(row, at, simd.fma(simd.load(change, at, WIDTH), flow, simd.load(row, at, WIDTH)))


@subroutine
def sweep_pairs(
    weights: SwapWeights, state: Assignments, slot: int, temperature: float, energy: float, rng: np.ndarray
) -> tuple[float, int]:
    """Try each pair once. Return the new energy and the trials."""
    places, fields, size = state.places[slot], state.fields[slot], state.places.shape[1]
    trials = swaps = 0
    first = below(rng, size)
    for turn in range(size):
        r = unsigned((first + turn) % size)
        thresholds, a = weights.thresholds[below(rng, len(weights.thresholds) - size) :], unsigned(places[r])
        own_fields, flow_pairs = fields[r], weights.flow_pairs[r]
        for s in range(r):
            b = unsigned(places[s])
            cost = float(own_fields[b] + fields[s, a] - own_fields[a] - fields[s, b])
            cost += flow_pairs[s] * weights.distance_pairs[a, b]
            if cost <= temperature * thresholds[s]:
                _move_fields(weights, fields, np.int64(r), np.int64(s), np.int64(a), np.int64(b))
                places[r], places[s], a = b, a, b
                energy += cost
                swaps += 1
                if energy < state.best_energy[0]:
                    state.best_energy[0] = energy
                    for facility in range(size):
                        state.best[facility] = places[facility]
        trials += int(np.int64(r))
        if swaps >= weights.most_swaps:
            break
    return energy, trials
