"""Where the rungs stand, and how they are dealt to parts."""

from typing import NamedTuple

import numpy as np

from distneuro.tempering.settings import LadderSettings, chosen_ends


class Share(NamedTuple):
    """A part's rungs, from `first` up to but not including `end`, of the ladders of one group of parts."""

    group: int
    first: int
    end: int


def first_ladder(settings: LadderSettings, hot: float, cold: float, rungs: int) -> np.ndarray:
    """The user's betas, or geometric ones."""
    if settings.temperatures is not None:
        return np.sort(1 / np.array(settings.temperatures))
    hot, cold = chosen_ends(settings.hot, settings.cold, hot, cold)
    return np.geomspace(1 / cold, 1 / hot, settings.replicas or rungs)[::-1].copy()


def cumulative_barrier(rejection_rates: np.ndarray) -> np.ndarray:
    """By rung, the sum of the rejection rates above it. The last is the communication barrier."""
    # The floor keeps the curve invertible where no swap is ever rejected.
    return np.concatenate([[0.0], np.cumsum(np.maximum(rejection_rates, 0.01))])


def respaced(betas: np.ndarray, rejection_rates: np.ndarray, rungs: int) -> np.ndarray:
    """`rungs` betas between the same ends, at equal steps of the barrier (Syed and others, 2021)."""
    barrier = cumulative_barrier(rejection_rates)
    steps = np.linspace(0, barrier[-1], rungs)
    # Logarithmic in beta, except that the hot end may be 0.
    shift = 0.0 if betas[0] > 0 else betas[1]
    spaced = np.exp(np.interp(steps, barrier, np.log(betas + shift))) - shift
    spaced[[0, -1]] = betas[[0, -1]]
    return spaced


def deal(rungs: int, parts: int, groups: int) -> list[Share]:
    """Cut each group's ladder into as many blocks as the group has parts."""
    shares = []
    for group in range(groups):
        blocks = (parts + group) // groups
        shares += [Share(group, rungs * i // blocks, rungs * (i + 1) // blocks) for i in range(blocks)]
    return shares


def barriers_between(betas: np.ndarray, rejection_rates: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """From each of the rungs at `anchors` to the next."""
    return np.diff(cumulative_barrier(rejection_rates)[np.searchsorted(betas, anchors)])


def respaced_around(betas: np.ndarray, rejection_rates: np.ndarray, anchors: np.ndarray, rungs: int) -> np.ndarray:
    """`respaced`, but the rungs at `anchors` stay exactly. Each further rung goes where the steps are widest."""
    places, barriers = np.searchsorted(betas, anchors), barriers_between(betas, rejection_rates, anchors)
    steps = np.ones(len(barriers), np.int64)
    for _ in range(rungs - len(anchors)):
        steps[np.argmax(barriers / steps)] += 1
    pieces = [
        respaced(betas[first : last + 1], rejection_rates[first:last], count + 1)[1:]
        for first, last, count in zip(places[:-1], places[1:], steps.tolist(), strict=True)
    ]
    return np.concatenate([anchors[:1], *pieces])
