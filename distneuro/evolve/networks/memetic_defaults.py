"""What `memetic` chooses for a table: its constants, the layers, and the folds for validation."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distneuro.evolve.networks.dataset import Dataset, stratified

RATE, RIDGE, LASSO = range(3)


@dataclass(frozen=True)
class MemeticTuning:
    """Fitted to the splits of `python -m benchmarks.evolve_tables accuracy --first-seed 0`."""

    first_traits: tuple[tuple[float, float, float], ...] = (
        *((0.04, 1.0, 0.1), (0.03, 0.02, 0.003)),
        *((0.02, 3.0, 0.1), (0.12, 0.002, 1.0)),
        *((0.03, 10.0, 0.03), (0.04, 0.3, 0.01)),
        *((0.04, 0.05, 0.3), (0.06, 1.0, 0.5)),
    )
    """By member: its step size, its ridge penalty times the rows, and its lasso penalty times their root."""
    mutation: tuple[float, float, float] = (0.35, 1.0, 0.7)
    """The deviations of their logarithms."""
    rate_decay: float = 0.7
    """Of a mutated copy, on average: longer cycles do better with smaller steps."""
    largest_rate: float = 0.15
    fewest_to_validate: int = 20
    large_table: int = 5000
    """From here on, a table can spare its validation rows."""
    folds: int = 4
    validation_rows: tuple[int, int] = (280, 4000)
    """Folds are added up to the first number, and a large table gives no more than the second."""
    first_passes: int = 5
    first_steps: tuple[int, int] = (120, 4000)
    """The first cycle makes `first_passes` over the rows, within these bounds."""
    chance_gain: float = 2.0
    """The log-likelihood by which the best of several members beats a constant on noise."""
    least_gain: float = 0.02
    price: float = 0.03
    """The share of a constant's loss that the next cycle must gain in a second, on a table of up to 20,000 rows."""
    most_cycles_on_a_hidden_pattern: int = 6
    certain_pattern: float = 5.0
    """Standard deviations. If validation never confirms so clear a pattern, as in two spirals, the rows are fitted."""
    longest_run_seconds: float = 60.0
    shard_rows: int = 2000
    """The fewest in a shard."""
    shard_steps: int = 32
    """The most of each shard between two averagings."""
    shard_exponents: tuple[float, float] = (-0.9, -1 / 3)
    """With n shards, the outer momentum is 1 - n to the first, and the step size is multiplied by n to the second."""
    rounds_to_validation: int = 8
    """Within a long cycle."""
    nanoseconds: tuple[float, float] = (0.11, 60.0)
    """For each weight and row, and for each row."""


TUNING = MemeticTuning()


class Fold(NamedTuple):
    training: np.ndarray
    validation: np.ndarray


def suitable_layers(dataset: Dataset) -> tuple[int, ...]:
    """More rows can pay for more units, and few inputs need a second layer to bend."""
    rows, inputs = len(dataset.training), dataset.encoded.shape[1]
    if rows >= TUNING.large_table:
        return (64, 64)
    return (32, 32) if inputs <= 3 else (32,) if rows < 1000 else (64,)


def folds_of(dataset: Dataset) -> list[Fold]:
    """Of the training rows, which are numbered from 0."""
    assert dataset.targets is not None
    rows = np.arange(len(dataset.training))
    if len(rows) < TUNING.fewest_to_validate:
        return [Fold(rows, rows)]
    order = stratified(rows, dataset.labels[0], dataset.targets[dataset.training], seed=0)
    fewest, most = TUNING.validation_rows
    if len(rows) >= TUNING.large_table:
        whole, validation = [], [order[:: max(10, len(rows) // most)]]
    else:
        count = min(TUNING.folds, math.ceil(fewest * TUNING.folds / len(rows)))
        whole, validation = [Fold(rows, rows[:0])], [order[fold :: TUNING.folds] for fold in range(count)]
    return whole + [Fold(np.delete(rows, each), np.sort(each)) for each in validation]
