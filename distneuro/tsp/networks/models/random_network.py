"""Gelenbe's random neural network (1989), whose most excited neuron is decided at each step.

In the steady state a neuron is excited with probability q = (positive signals) / (firing rate + negative signals).
That state is unique, and so alike in all positions: only signals from outside can make it spell a tour.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from distneuro.engine.state import shared
from distneuro.kernels.decorators import kernel, subroutine
from distneuro.kernels.random import below, exponential
from distneuro.tempering.settings import chosen_ends
from distneuro.tsp.networks.models.distances import Distances
from distneuro.tsp.networks.models.network import NeuronStates, TourNetwork
from distneuro.tsp.networks.models.stepping import MOVING, STILL, TourTracker, cool
from distneuro.tsp.networks.settings import RandomSettings

KEPT = 0.5
"""The greatest share of a neuron's signals that stay in the network. No undecided neuron's q can exceed it."""
FAINTEST = 1e-3
"""A neuron with a lower q sends nothing, and a smaller change counts as none."""
FARTHEST = 300.0
"""In units. Distances are bent toward it, so that no weight underflows."""
_MOST_SWEEPS = 20
"""Each at least halves the error of the flow equations."""
_UNLIKELY = 20.0
"""Minus the logarithm of odds too low to be worth a draw."""


class RandomState(NamedTuple):
    weights: np.ndarray
    """By side, city j and city i: between i and j in the position before it (side 0), or in the one after it."""
    matrix: np.ndarray
    unit: float
    leak: float
    excitations: np.ndarray
    """q, by position and city."""
    peaks: np.ndarray
    """By position: the highest q."""
    free: np.ndarray
    """By city: whether it has no position yet."""
    winners: np.ndarray
    to_free: np.ndarray
    """By side and city: the sum of its weights to the free cities."""
    flows: np.ndarray
    """Scratch: one position's rates of arriving signals, and of signals sent to other neurons."""


@subroutine
def _choose(net: RandomState, temperature: float, rng: np.ndarray) -> tuple[int, int]:
    """An undecided neuron, with odds q^(unit / temperature), by Gumbel's maximum. The first is any at position 0."""
    winners, noise, highest = net.winners[0], temperature / net.unit, 0.0
    if winners[0] < 0:
        return 0, below(rng, len(winners))
    for position in range(len(winners)):
        if winners[position] < 0:
            highest = max(highest, net.peaks[position])
    least, best, chosen = highest * math.exp(-_UNLIKELY * noise), -math.inf, (0, 0)
    for position in range(len(winners)):
        if winners[position] < 0 and net.peaks[position] >= least:
            for city in range(len(winners)):
                q = net.excitations[position, city]
                if q >= least and q > 0:
                    score = math.log(q) - noise * math.log(exponential(rng))
                    if score > best:
                        best, chosen = score, (position, city)
    return chosen


@subroutine
def _decide(net: RandomState, position: int, city: int) -> None:
    """Saturate a neuron, and silence the others of its position and its city, which leave the network."""
    net.excitations[position] = 0.0
    net.excitations[:, city] = 0.0
    net.excitations[position, city] = net.peaks[position] = 1.0
    net.winners[0, position], net.free[city] = city, False
    for side in range(2):
        sums = net.to_free[side]
        sums[:] = 0.0
        for other in range(len(sums)):
            if net.free[other]:
                _add(sums, net.weights[side, other], 1.0)


@subroutine
def _add(sums: np.ndarray, row: np.ndarray, factor: float) -> None:
    for city in range(len(sums)):
        sums[city] += factor * row[city]


@subroutine
def _balance(net: RandomState, position: int) -> float:
    """Solve the flow equations of an undecided position, given its neighbours; return the largest change."""
    size, arriving, sent = len(net.free), net.flows[0], net.flows[1]
    neighbours = (position - 1) % size, (position + 1) % size
    if max(net.peaks[neighbours[0]], net.peaks[neighbours[1]]) < FAINTEST and not net.peaks[position]:
        return 0.0
    net.flows[:] = 0.0
    for side, neighbour in enumerate(neighbours):
        winner = net.winners[0, neighbour]
        _add(sent, net.to_free[side] if winner < 0 else net.weights[side, winner], 1.0)
        for city, q in enumerate(net.excitations[neighbour]):
            if q >= FAINTEST:
                _add(arriving, net.weights[side, city], q)
    own, change, peak = net.excitations[position], 0.0, 0.0
    for city in range(size):
        q = KEPT * arriving[city] / (sent[city] + net.leak) if net.free[city] else 0.0
        own[city], change, peak = q, max(change, abs(q - own[city])), max(peak, q)
    net.peaks[position] = peak
    return change


@subroutine
def _update(net: RandomState, slot: int, temperature: float, rng: np.ndarray) -> tuple[float, int]:
    """The energy is the length of the legs that are decided."""
    winners, motion = net.winners[0], STILL
    for is_free in net.free:
        motion = MOVING if is_free else motion
    if motion == MOVING:
        position, city = _choose(net, temperature, rng)
        _decide(net, position, city)
        for _ in range(_MOST_SWEEPS):
            change = 0.0
            for position in range(len(winners)):
                if winners[position] < 0:
                    change = max(change, _balance(net, position))
            if change < FAINTEST:
                break
    length = 0.0
    for position, city in enumerate(winners):
        if min(winners[position - 1], city) >= 0:
            length += net.matrix[winners[position - 1], city]
    return length, motion


@kernel
def _cool(net: RandomState, tracker: TourTracker, rng: np.ndarray, trace: np.ndarray, still: int, target: float) -> int:
    return cool(_update, net, tracker, rng, trace, still, target)


class RandomNetwork(TourNetwork):
    advice = "It needs a step for each city: raise method.steps."
    still_steps = 1
    patient_runs = 200

    def __init__(self, distances: Distances, settings: RandomSettings) -> None:
        super().__init__(distances)
        lengths = distances.matrix / distances.unit
        weights = np.exp(-FARTHEST * (lengths / (FARTHEST + lengths))) * (1 - np.eye(self.size))
        self._weights, self._leak = shared(np.stack([weights, weights.T])), settings.leak
        self.hot, self.cold = chosen_ends(settings.hot, settings.cold, 0.25 * distances.unit, 0.05 * distances.unit)
        self.first_steps = self.most_steps = self.size
        self.updates = self.size**2
        self.nanoseconds = 2e5 / self.size + 300 * self.size + self.size**2

    def start(self, rng: np.ndarray, slots: int, stiffness: float = 1.0) -> NeuronStates:
        """No neuron is excited."""
        return {
            "excitations": np.zeros((self.size, self.size)),
            "peaks": np.zeros(self.size),
            "free": np.ones(self.size, np.bool_),
            "winners": np.full((1, self.size), -1, np.int32),
            "to_free": np.zeros((2, self.size)),
            "flows": np.zeros((2, self.size)),
        }

    def net(self, states: NeuronStates) -> RandomState:
        return RandomState(self._weights, self.distances.matrix, self.distances.unit, self._leak, **states)

    def cool(self) -> Callable[..., int]:
        return _cool

    def outputs(self, states: NeuronStates, slot: int) -> np.ndarray:
        return states["excitations"]
