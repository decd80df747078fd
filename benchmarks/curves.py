"""Quality over time, averaged over runs. Higher is better."""

import statistics
from collections.abc import Sequence

import numpy as np

Curve = tuple[np.ndarray, np.ndarray]
"""Seconds, and the quality from then on."""


def mean_curve(runs: Sequence[Curve]) -> Curve:
    """At the times when any run has ended a round. It is -inf until each has a solution."""
    times = np.sort(np.concatenate([seconds for seconds, _ in runs]))
    found = [np.r_[np.nan, quality][np.searchsorted(seconds, times, "right")] for seconds, quality in runs]
    return times, np.nan_to_num(np.mean(found, axis=0), nan=-np.inf, neginf=-np.inf)


def seconds_to(quality: float, curve: Curve) -> float:
    return float(curve[0][(curve[1] >= quality).argmax()])


def mean_ratio(one: Curve, other: Curve, after: float) -> tuple[float, float, float]:
    """The qualities from the first curve's `after` seconds to the best that both reach, and how much sooner the other
    has them. Curves rise in steps, so the ratio at any one quality is mostly chance."""
    levels = np.linspace(np.interp(after, *one), min(one[1][-1], other[1][-1]), 20)
    ratio = statistics.geometric_mean(seconds_to(level, one) / seconds_to(level, other) for level in levels)
    return levels[0], levels[-1], ratio
