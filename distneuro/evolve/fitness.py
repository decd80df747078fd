"""The error of many networks at once, one in each SIMD lane. Layer widths are data, so a new shape compiles nothing."""

import math
from typing import Any, NamedTuple

import numpy as np

from distneuro.engine.kernels import routine, step
from distneuro.engine.lane_math import aligned_zeros, exp2
from distneuro.engine.lanes import REGISTER_BYTES, cast, element, fma, load, repeat, splat, store

LANES = REGISTER_BYTES // 4
ROWS = 4
"""Rows that go through a layer together, two units at a time: eight sums stay in registers."""
TILE = ROWS * LANES


class Exam(NamedTuple):
    """The rows that networks are scored on. A genome lists, for each unit in turn, its bias and then its weights."""

    inputs: np.ndarray
    targets: np.ndarray
    widths: np.ndarray
    """Of all layers, from the inputs to the outputs."""
    squashed: np.ndarray
    """By output: logistic, or else linear."""
    scales: np.ndarray
    """By gene: the factor that makes it a weight, times -log2(e) where the unit is logistic."""
    centre: float
    """What is taken off the hidden units' values."""


def new_scratch(exam: Exam) -> tuple[np.ndarray, np.ndarray]:
    """Room for a weight in each lane, and for two layers' values."""
    weights = len(exam.scales) * LANES
    room = aligned_zeros((weights + 2 * max(exam.widths.tolist()) * TILE,), exam.scales.dtype)
    return room[:weights], room[weights:].reshape(2, -1)


@routine
def score(members: np.ndarray, costs: np.ndarray, exam: Exam, weights: np.ndarray, values: np.ndarray) -> None:
    """Set `costs`, by island and member, to the RMS error over all rows and outputs."""
    rows, outputs = exam.targets.shape
    for first in range(0, costs.size, LANES):
        used = min(LANES, costs.size - first)
        _spread(members, first, used, exam.scales, weights)
        squares = splat(0.0, LANES)
        for row in range(0, rows, ROWS):
            found = _forward(exam, row, weights, values)
            for output in range(outputs):
                for offset in range(min(ROWS, rows - row)):
                    sums = load(values[found], output * TILE + offset * LANES, LANES)
                    error = cast(_error(sums, exam.targets[row + offset, output], exam.squashed[output]), np.float64)
                    squares = fma(error, error, squares)
        for lane in range(used):
            costs.flat[first + lane] = math.sqrt(element(squares, lane) / (rows * outputs))


@step
def _spread(members: np.ndarray, first: int, used: int, scales: np.ndarray, weights: np.ndarray) -> None:
    for lane in range(used):
        for gene in range(len(scales)):
            store(weights, gene * LANES + lane, load(members, (first + lane) * members.shape[2] + gene, 1))
    for gene in range(len(scales)):
        block = load(weights, gene * LANES, LANES)
        store(weights, gene * LANES, block * scales[gene])


@step
def _forward(exam: Exam, row: int, weights: np.ndarray, values: np.ndarray) -> int:
    """Take ROWS rows through the networks, and return which half of `values` holds the output units' sums."""
    for offset in range(ROWS):
        inputs = exam.inputs[min(row + offset, len(exam.inputs) - 1)]
        for column in range(len(inputs)):
            store(values, column * TILE + offset * LANES, splat(inputs[column], LANES))
    start, layers = 0, len(exam.widths) - 1
    for layer in range(layers):
        below, above = values[layer & 1], values[~layer & 1]
        fan_in, units = exam.widths[layer], exam.widths[layer + 1]
        stride, hidden = (fan_in + 1) * LANES, layer < layers - 1
        for unit in range(0, units, 2):
            paired = unit + 1 < units
            one, other = start + unit * stride, start + (unit + paired) * stride
            sums = repeat(load(weights, one, LANES), ROWS)
            other_sums = repeat(load(weights, other, LANES), ROWS)
            for source in range(fan_in):
                signal = load(below, source * TILE, TILE)
                sums = fma(signal, repeat(load(weights, one + (source + 1) * LANES, LANES), ROWS), sums)
                other_sums = fma(signal, repeat(load(weights, other + (source + 1) * LANES, LANES), ROWS), other_sums)
            store(above, unit * TILE, _logistic(sums) - exam.centre if hidden else sums)
            if paired:
                store(above, (unit + 1) * TILE, _logistic(other_sums) - exam.centre if hidden else other_sums)
        start += units * stride
    return layers & 1


@step
def _logistic(sums: Any) -> Any:
    """The sums are already times -log2(e)."""
    return 1 / (exp2(sums) + 1)


@step
def _error(sums: Any, target: float, squashed: bool) -> Any:
    """1 - logistic(z) is taken as logistic(-z), which keeps the digits of an output that is nearly 1."""
    return _logistic(sums * (1 - 2 * target)) if squashed else sums - target
