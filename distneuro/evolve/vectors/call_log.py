"""The calls of a run, appended to a file of its folder as each returns, so that a resume pays for none again.

After a heading, the file is rows of little-endian float64: a call's number, island, status, values and vector.
"""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from distneuro.errors import SettingError
from distneuro.evolve.vectors.objective import STATUSES, Failure, Scored
from distneuro.evolve.vectors.variables import Variables

NAME = "distneuro-calls.bin"
_HEADING = b"distneuro calls\n"
MOST_CALLS, MOST_NUMBERS = 10**6, 2**24
_NUMBER, _ISLAND, _STATUS, _VALUES = range(4)
_FLUSH_SECONDS = 0.002


class LoggedCalls(NamedTuple):
    numbers: np.ndarray
    islands: np.ndarray
    statuses: np.ndarray
    values: np.ndarray
    vectors: np.ndarray


class CallLog:
    def __init__(self, folder: Path, values: int, variables: int) -> None:
        self._path, self._vector = folder / NAME, _VALUES + values
        self._width = self._vector + variables
        self._most = min(MOST_CALLS, MOST_NUMBERS // self._width)
        self._unwritten: list[np.ndarray] = []
        self._flushed_at = 0.0
        self._ahead: dict[int, np.ndarray] = {}

    def recall_from(self, number: int) -> None:
        """Get ready to answer for the calls that an earlier stretch of the run made from `number` on."""
        with self._path.open("a+b") as file:
            file.seek(0)
            if not (heading := file.read(len(_HEADING))):
                file.write(_HEADING)
                file.flush()
            elif heading != _HEADING:
                raise SettingError(f"{self._path} is not a log of calls. Move it, or choose another folder.")
            rows = self._read()
            file.truncate(len(_HEADING) + rows.nbytes)  # a kill may have left half a row
        self._ahead = {int(row[_NUMBER]): row for row in rows[rows[:, _NUMBER] >= number]}

    def discard(self) -> None:
        self._path.write_bytes(_HEADING)
        self._ahead = {}

    def knows(self, number: int, vector: np.ndarray) -> bool:
        return number in self._ahead and np.array_equal(self._ahead[number][self._vector :], vector)

    def recalled(self, first: int, vectors: np.ndarray) -> Scored | None:
        """The outcome of as many of the leading calls as have been made before; None if the first has not."""
        rows: list[np.ndarray] = []
        while len(rows) < len(vectors) and self.knows(first + len(rows), vectors[len(rows)]):
            rows.append(self._ahead[first + len(rows)])
        if not rows:
            return None
        statuses = [int(row[_STATUS]) for row in rows]
        failures = [
            Failure(at, each, f"{STATUSES[each]}, before the resume") for at, each in enumerate(statuses) if each
        ]
        return Scored(np.array(rows)[:, _VALUES : self._vector].copy(), failures)

    def append(self, first: int, island: int, vectors: np.ndarray, scored: Scored) -> None:
        """Cheap calls are written many at a time, and any other at once."""
        count = min(len(scored.values), self._most - first)
        if count <= 0 or self.knows(first + count - 1, vectors[count - 1]):
            return
        rows = np.zeros((count, self._width), "<f8")
        rows[:, _NUMBER], rows[:, _ISLAND] = range(first, first + count), island
        rows[:, _VALUES : self._vector], rows[:, self._vector :] = scored.values[:count], vectors[:count]
        for failure in scored.failures:
            rows[failure.row : failure.row + 1, _STATUS] = failure.status
        self._unwritten.append(rows)
        if time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self._unwritten:
            with self._path.open("ab") as file:
                file.write(np.concatenate(self._unwritten).data)
            self._unwritten, self._flushed_at = [], time.monotonic()

    def calls(self) -> LoggedCalls:
        """All that are kept, in their order."""
        self.flush()
        rows = self._read()
        if (np.diff(rows[:, _NUMBER]) < 0).any():
            rows = rows[np.argsort(rows[:, _NUMBER], kind="stable")]
        numbers, islands, statuses = rows[:, :_VALUES].astype(np.int64).T
        return LoggedCalls(numbers, islands, statuses, rows[:, _VALUES : self._vector].copy(), rows[:, self._vector :])

    def columns(self, variables: Variables) -> list[tuple[str, np.ndarray]]:
        """The headings and columns of calls.csv."""
        calls = self.calls()
        slacks = [(f"slack{at}", column) for at, column in enumerate(calls.values.T[1:])]
        own = [("call", calls.numbers), ("island", calls.islands), ("status", np.array(STATUSES)[calls.statuses])]
        return [*own, ("loss", calls.values[:, 0]), *slacks, *variables.columns(calls.vectors).items()]

    def _read(self) -> np.ndarray:
        numbers = np.fromfile(self._path, "<f8", offset=len(_HEADING))
        return numbers[: len(numbers) // self._width * self._width].reshape(-1, self._width)
