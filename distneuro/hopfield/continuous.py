"""The continuous Hopfield network (Hopfield, 1984), for any table of weights."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, expit

from distneuro.hopfield.discrete import per_neuron, symmetric_weights
from distneuro.settings import checked

UNITS = ("sigmoid", "linear", "hard")


class ContinuousNetwork:
    """du/dt = -u / tau + W v + I, with outputs v = activation(u / u0) from 0 to 1.

    With symmetric weights W, the energy falls along every trajectory.
    """

    def __init__(
        self, weights: ArrayLike, inputs: ArrayLike = 0.0, *, u0: float = 1.0, tau: float = 1.0, units: str = "sigmoid"
    ) -> None:
        self.weights = symmetric_weights(weights)
        self.inputs = per_neuron("inputs", inputs, len(self.weights))
        self.u0: float = checked("u0", u0, float, {"above": 0})
        self.tau: float = checked("tau", tau, float, {"above": 0})
        self.units: str = checked("units", units, str, {"choices": UNITS})

    def outputs(self, potentials: ArrayLike) -> np.ndarray:
        """The linear unit is the sigmoid's tangent at 0, cut off at 0 and 1."""
        x = np.asarray(potentials) / self.u0
        if self.units == "sigmoid":
            return expit(x)
        return np.clip(0.5 + x / 4, 0, 1) if self.units == "linear" else (x > 0).astype(np.float64)

    def energy(self, outputs: ArrayLike) -> np.ndarray:
        """-1/2 v W v - I v + 1/tau sum of the integrals of u dv, for each row v."""
        v = np.asarray(outputs, np.float64)
        integrals = {"sigmoid": -entr(v) - entr(1 - v), "linear": 2 * (v - 0.5) ** 2, "hard": 0.0}[self.units]
        return (self.u0 / self.tau * integrals - v * (v @ self.weights / 2 + self.inputs)).sum(axis=-1)

    def flow(self, potentials: ArrayLike, steps: int, time_step: float) -> np.ndarray:
        """The outputs at the start and after each of `steps` steps of Euler's method."""
        u = per_neuron("potentials", potentials, len(self.weights))
        time_step = checked("time_step", time_step, float, {"above": 0, "high": self.tau})
        path = [self.outputs(u)]
        for _ in range(checked("steps", steps, int, {"low": 0})):
            u += time_step * (self.weights @ path[-1] + self.inputs - u / self.tau)
            path.append(self.outputs(u))
        return np.array(path)
