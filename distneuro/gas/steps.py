"""The online step: each row x moves each prototype by rate * G * (x - w)."""

import math
from typing import NamedTuple

import numpy as np

from distneuro.engine.kernels import kernel, routine, step
from distneuro.gas.grid import gaussian
from distneuro.gas.schedule import decayed

LAST_RANK = 20
"""In units of sigma. Beyond it G is under 2e-9, and ranks are not sorted out."""


class Rule(NamedTuple):
    """Row i is learned at `share` + i * `pace` of the schedule."""

    share: float
    pace: float
    rate: float
    rate_end: float
    sigma: float
    sigma_end: float
    linear: bool
    ranks: int
    cosine: bool


@kernel
def learn_rows(
    points: np.ndarray, units: np.ndarray, rule: Rule, down: np.ndarray, across: np.ndarray, hexagonal: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """Learn `points` in order. `units` has a column for each prototype.

    With a grid's squared gaps `down` and `across`, G is a Gaussian of the distance on the grid from the winner; if they
    are empty, G = exp(-rank / sigma). Returns each prototype's sum of rate * G, its wins, and the total squared distance
    to the winners before their steps.
    """
    count = units.shape[1]
    mass, wins, error = np.zeros(count), np.zeros(count), 0.0
    squares, pulls, sideways = np.zeros(count), np.zeros(count), np.zeros(len(across))
    order = np.zeros(count, np.int64)
    for row in range(len(points)):
        share = rule.share + row * rule.pace
        rate = decayed(rule.rate, rule.rate_end, share, rule.linear)
        sigma = decayed(rule.sigma, rule.sigma_end, share, rule.linear)
        ranks = 1 if len(down) else int(min(rule.ranks, 1 + LAST_RANK * sigma))
        _measure(points, row, units, squares)
        _rank(squares, order, ranks)
        wins[order[0]] += 1
        error += squares[order[0]]
        if len(down):
            _grid_pulls(order[0], rate, sigma, down, across, hexagonal, sideways, pulls)
            _pull_all(points, row, units, pulls, mass)
        else:
            fall = math.exp(-1 / sigma) if ranks > 1 else 0.0
            for rank in range(ranks):
                _pull_one(points, row, units, order[rank], rate, mass)
                rate *= fall
        if rule.cosine:
            _normalise(units, squares)
    return mass, wins, error


@step
def _measure(points: np.ndarray, row: int, units: np.ndarray, squares: np.ndarray) -> None:
    for unit in range(len(squares)):
        squares[unit] = 0
    for column in range(len(units)):
        x = points[row, column]
        for unit in range(len(squares)):
            gap = x - units[column, unit]
            squares[unit] += gap * gap


@routine
def _rank(squares: np.ndarray, order: np.ndarray, ranks: int) -> None:
    """The nearest `ranks`, in order: a heap with the farthest of them on top, which is then sorted."""
    for unit in range(ranks):
        order[unit] = unit
    for place in range(ranks // 2 - 1, -1, -1):
        _sink(squares, order, order[place], place, ranks)
    bar = squares[order[0]]
    for unit in range(ranks, len(squares)):
        if squares[np.uint64(unit)] < bar:
            _sink(squares, order, unit, 0, ranks)
            bar = squares[order[0]]
    for size in range(ranks - 1, 0, -1):
        unit, order[size] = order[size], order[0]
        _sink(squares, order, unit, 0, size)


@step
def _sink(squares: np.ndarray, heap: np.ndarray, unit: int, place: int, size: int) -> None:
    while (child := 2 * place + 1) < size:
        if child + 1 < size:
            child += squares[heap[child + 1]] > squares[heap[child]]
        if squares[heap[child]] <= squares[unit]:
            break
        heap[place], place = heap[child], child
    heap[place] = unit


@routine
def _grid_pulls(
    winner: int,
    rate: float,
    sigma: float,
    down: np.ndarray,
    across: np.ndarray,
    hexagonal: bool,
    sideways: np.ndarray,
    pulls: np.ndarray,
) -> None:
    columns = len(across) // 2
    home, halves = winner // columns, 2 * (winner % columns) + (winner // columns % 2) * hexagonal
    for gap in range(0, len(across), 2 - hexagonal):
        sideways[gap] = gaussian(across[gap], sigma)
    for row in range(len(down)):
        strength, shift = rate * gaussian(down[abs(row - home)], sigma), row % 2 * hexagonal - halves
        for column in range(columns):
            pulls[row * columns + column] = strength * sideways[abs(2 * column + shift)]


@step
def _pull_all(points: np.ndarray, row: int, units: np.ndarray, pulls: np.ndarray, mass: np.ndarray) -> None:
    for unit in range(len(mass)):
        mass[unit] += pulls[unit]
    for column in range(len(units)):
        x = points[row, column]
        for unit in range(len(mass)):
            units[column, unit] += pulls[unit] * (x - units[column, unit])


@step
def _pull_one(points: np.ndarray, row: int, units: np.ndarray, unit: int, pull: float, mass: np.ndarray) -> None:
    mass[unit] += pull
    for column in range(len(units)):
        units[column, unit] += pull * (points[row, column] - units[column, unit])


@routine
def _normalise(units: np.ndarray, room: np.ndarray) -> None:
    for unit in range(len(room)):
        room[unit] = 1e-300
    for column in range(len(units)):
        for unit in range(len(room)):
            room[unit] += units[column, unit] * units[column, unit]
    for unit in range(len(room)):
        room[unit] = 1 / math.sqrt(room[unit])
    for column in range(len(units)):
        for unit in range(len(room)):
            units[column, unit] *= room[unit]
