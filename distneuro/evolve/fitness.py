"""The error of many networks at once, one in each SIMD lane. Layer widths are data, so a new shape compiles nothing."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from distneuro.engine.kernels import routine, step
from distneuro.engine.lanes import (
    REGISTER_BYTES,
    cast,
    element,
    fma,
    load,
    maximum,
    minimum,
    repeat,
    splat,
    store,
    reinterpret,
)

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
    """Room for a weight in each lane, and for two layers' values. Both start on a cache line."""
    weights, values = len(exam.scales) * LANES, 2 * int(exam.widths.max()) * TILE
    room = np.zeros(weights + values + 64, exam.scales.dtype)
    room = room[-room.ctypes.data % 64 // room.itemsize :]
    return room[:weights], room[weights : weights + values].reshape(2, -1)


def _logistic(exponent: Any) -> Any:
    """1 / (1 + 2^exponent), with a relative error of 4e-6 in float32 and 1e-15 in float64, in the lower tail too."""


@overload(_logistic, jit_options={"forceinline": True, "_nrt": False, "no_cfunc_wrapper": True})
def _logistic_of_type(exponent: Any) -> Callable[[Any], Any]:
    single = exponent.dtype.bitwidth == 32
    real, whole, degree, limit = (np.float32, np.int32, 5, 60) if single else (np.float64, np.int64, 12, 500)
    fraction_bits, bias = np.finfo(real).nmant, np.finfo(real).maxexp - 1
    # Adding this rounds to a whole number, and leaves in the lowest bits the exponent field of 2 to that power.
    rounder = 1.5 * 2**fraction_bits + bias
    taylor = tuple(math.log(2) ** power / math.factorial(power) for power in range(degree, -1, -1))

    def compute(exponent: Any) -> Any:
        clamped = maximum(minimum(exponent, limit), -limit)
        rounded = clamped + rounder
        rest = clamped - (rounded - rounder)
        series = fma(rest, taylor[0], taylor[1])
        for term in range(2, degree + 1):
            series = fma(series, rest, taylor[term])
        return 1 / fma(series, reinterpret(reinterpret(rounded, whole) << fraction_bits, real), 1)

    return compute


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
            for offset in range(min(ROWS, rows - row)):
                for output in range(outputs):
                    guess = load(values[found], output * TILE + offset * LANES, LANES)
                    error = cast(guess - exam.targets[row + offset, output], np.float64)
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
    """Take ROWS rows through the networks, and return which half of `values` holds the outputs."""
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
            store(above, unit * TILE, _activate(exam, sums, hidden, unit))
            if paired:
                store(above, (unit + 1) * TILE, _activate(exam, other_sums, hidden, unit + 1))
        start += units * stride
    return layers & 1


@step
def _activate(exam: Exam, sums: Any, hidden: bool, unit: int) -> Any:
    if hidden or exam.squashed[unit]:
        return _logistic(sums) - (exam.centre if hidden else 0.0)
    return sums
