"""Random thresholds for a line of replicas: a spin flips if half its cost is at most its lane's threshold."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from distneuro.engine import lanes
from distneuro.engine.kernels import routine, step

LINE = 64
"""Bytes. One spin of all the replicas in a pack fills a cache line, whatever their type and the CPU's registers."""

_ROOT_HALF = 0x3F3504F3  # the bits of sqrt(1/2) in float32
_LOG_SERIES = (-0.0989535074, 0.161262479, -0.172782061, 0.199133479, -0.24968907, 0.33334606, -0.500003751, 1.0)
"""ln(1 + f) / f for f from sqrt(1/2) - 1 to sqrt(2) - 1, highest power first: Chebyshev's interpolant."""


@intrinsic
def width(_: Any, array: Any) -> Any:
    """How many of an array's elements fill a line, as a constant."""
    count = LINE * 8 // array.dtype.bitwidth
    return types.literal(count)(array), lambda context, *_: context.get_constant(types.intp, count)


@step
def _log(x: Any, shift: int) -> Any:
    """ln(x / 2^shift), to float32's precision. numba has no vector logarithm."""
    bits = lanes.reinterpret(x, np.int32) - (_ROOT_HALF + (shift << 23))
    fraction = lanes.reinterpret((bits & 0x7FFFFF) + _ROOT_HALF, np.float32) - 1
    series = lanes.fma(fraction, _LOG_SERIES[0], _LOG_SERIES[1])
    for coefficient in _LOG_SERIES[2:]:
        series = lanes.fma(series, fraction, coefficient)
    return lanes.fma(series, fraction, lanes.cast(bits >> 23, np.float32) * 0.6931471805599453)


@step
def _floor(real: Any, pool: np.ndarray, limit: float) -> Any:
    """In the pool's type; real lanes keep their fraction."""
    real = lanes.maximum(lanes.minimum(real, limit), -limit)
    whole = lanes.cast(real, pool.dtype)
    return lanes.where(lanes.cast(whole, np.float32) > real, whole - 1, whole)


@routine
def draw_thresholds(
    pool: np.ndarray, rows: int, streams: np.ndarray, temperatures: np.ndarray, pack: int, heat_bath: bool, limit: float
) -> None:
    """Fill `rows` lines with half of each lane's temperature times a variate: exponential, or logistic (heat bath).

    Each lane has its own xoroshiro64* stream (Blackman and Vigna, 2021). Integer lanes take the floor, which decides
    exactly as the real number would; `limit` is the most that they hold.
    """
    count = width(pool)
    first = lanes.load(streams, 2 * pack * count, width(pool))
    second = lanes.load(streams, (2 * pack + 1) * count, width(pool))
    scale = lanes.load(temperatures, pack * count, width(pool)) * 0.5
    signed = lanes.mask_bits(scale < 0) != 0
    for row in range(rows):
        odd = lanes.reinterpret(((first * 0x9E3779BB) >> 1) | 1, np.int32)
        second ^= first
        first = ((first << 26) | (first >> 6)) ^ second ^ (second << 9)
        second = (second << 13) | (second >> 19)
        if heat_bath:
            odds = lanes.cast(odd, np.float32) / lanes.cast((odd ^ 0x7FFFFFFE), np.float32)
            line = _floor(_log(odds, 0) * scale, pool, limit)
        else:
            real = _log(lanes.cast(odd, np.float32), 31) * (0 - scale)
            line = _floor(real, pool, limit) if signed else lanes.cast(lanes.minimum(real, limit), pool.dtype)
        lanes.store(pool, row * count, line)
    lanes.store(streams, 2 * pack * count, first)
    lanes.store(streams, (2 * pack + 1) * count, second)
