"""Adding up the arrays that parts report under `Method.summed`, in the order of the parts wherever it is done."""

from collections.abc import Sequence

import numpy as np

from distneuro.engine.state import State, size_of
from distneuro.engine.threads import parallel_map

SLICE_BYTES = 2**18
MOST_SLICES = 16


def add_up(reports: Sequence[State], key: str) -> None:
    """Leave the total in the first report that has arrays under `key`, and an empty list in the others."""
    having = [report for report in reports if report.get(key)]
    if len(having) > 1:
        having[0][key] = total([report[key] for report in having])
        for report in having[1:]:
            report[key] = []


def total(addends: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    sums = [np.empty(array.shape, array.dtype) for array in addends[0]]
    count = max(1, size_of(sums) // SLICE_BYTES)

    def add_slice(number: int) -> None:
        for result, first, *others in zip(*(slice_of(each, number, count) for each in [sums, *addends]), strict=True):
            result[:] = first
            for other in others:
                result += other

    parallel_map(add_slice, range(count))
    return sums


def slice_of(arrays: Sequence[np.ndarray], number: int, count: int) -> list[np.ndarray]:
    """That one of `count` equal, flat pieces of each array."""
    return [array.reshape(-1)[array.size * number // count : array.size * (number + 1) // count] for array in arrays]


def slices_between_actors(size: int, parts: int) -> int:
    """In how many slices the actors add up sums of `size` bytes a part; 0 if they cost less sent to the driver."""
    return min(parts, MOST_SLICES, size // SLICE_BYTES) if parts > 2 and parts * size >= 12 * SLICE_BYTES else 0
