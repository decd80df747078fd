"""Gset, OR-Library and .qubo files: a line that gives the sizes, then lines `i j value`."""

import logging
import math
import re

import numpy as np

from distneuro.boltzmann.entries import Entries
from distneuro.boltzmann.qubo_file import OFFSET_COMMENT
from distneuro.boltzmann.terms import LARGEST, check_size
from distneuro.errors import InputError, SettingError
from distneuro.tables.text import excerpt, file_kind, read_text

log = logging.getLogger(__name__)

_COUNT = r"\s*([0-9]{1,18})"
_ONE_COUNT, _TWO_COUNTS = re.compile(rf"{_COUNT}\s*"), re.compile(rf"{_COUNT}\s{_COUNT}\s*")
_PROGRAM = re.compile(rf"\s*p\s+qubo\s+\S+\s{_COUNT}\s{_COUNT}\s{_COUNT}\s*", re.IGNORECASE)
_COMMENT_OR_BLANK = ("", "c", "C", "#", "%")
_BATCH = 4096


class Listing:
    """A file's lines, without blank ones and comments."""

    def __init__(self, source: str) -> None:
        lines = read_text(source, errors="replace").split("\n")
        kept = np.fromiter((line.lstrip()[:1] not in _COMMENT_OR_BLANK for line in lines), bool, len(lines))
        self.source, self.numbers = source, np.flatnonzero(kept) + 1
        self.preface = lines[: int(kept.argmax())]
        self.lines = [line for line, keep in zip(lines, kept.tolist(), strict=True) if keep]

    def evident_format(self) -> str | None:
        """None for a table of edges."""
        first = self.lines[0] if self.lines else ""
        if first.lower().split()[:2] == ["p", "qubo"] or file_kind(self.source) == ".qubo":
            return "qubo"
        return "orlib" if _ONE_COUNT.fullmatch(first) else "gset" if _TWO_COUNTS.fullmatch(first) else None

    def entries(self, kind: str, problem: int | None) -> Entries:
        return self._orlib(problem) if kind == "orlib" else self._qubo() if kind == "qubo" else self._gset()

    def _gset(self) -> Entries:
        size, count = self._counts(0, _TWO_COUNTS, "the numbers of vertices and edges")
        self._check_length(0, count, last=True, advice=" If that line is itself an edge, set format=edges.")
        unweighted = count > 0 and len(self.lines[1].split()) == 2
        return Entries(*self._block(0, count, range(1, size + 1), 2 if unweighted else 3), "maxcut")

    def _qubo(self) -> Entries:
        size, diagonals, couplers = self._counts(0, _PROGRAM, "`p qubo 0 nodes diagonals couplers`")
        self._check_length(0, diagonals + couplers, last=True)
        return Entries(*self._block(0, diagonals + couplers, range(size)), "qubo", offset=self._offset())

    def _orlib(self, problem: int | None) -> Entries:
        counted = _ONE_COUNT.fullmatch(self.lines[0]) if self.lines else None
        problems, head = (int(counted[1]), 1) if counted else (1, 0)
        if (problem or 1) > problems:
            raise SettingError(f"problem={problem or 1}, but {self.source} says that it holds {problems}.")
        if problem is None and problems > 1:
            log.info("%s holds %d problems. This is the first; problem=K chooses another.", self.source, problems)
        for number in range(1, problems + 1):
            size, count = self._counts(head, _TWO_COUNTS, f"the numbers of variables and entries of problem {number}")
            self._check_length(head, count, last=number == problems)
            if number == (problem or 1):
                rows, columns, values, labels = self._block(head, count, range(1, size + 1))
            head += count + 1
        # The file holds one triangle of a symmetric matrix.
        values = np.where(rows == columns, values, 2 * values)
        return Entries(rows, columns, values, labels, "qubo", "max", problems=problems)

    def _offset(self) -> float:
        for number, line in enumerate(self.preface, 1):
            if line.startswith(OFFSET_COMMENT):
                try:
                    if math.isfinite(offset := float(line.removeprefix(OFFSET_COMMENT))):
                        return offset
                except ValueError:
                    pass
                raise InputError(f"{self.source}, line {number}: the offset is not a number in {excerpt(line)}.")
        return 0.0

    def _counts(self, index: int, pattern: re.Pattern[str], meaning: str) -> list[int]:
        if index >= len(self.lines):
            raise InputError(f"{self.source} ends before {meaning}.")
        if not (match := pattern.fullmatch(self.lines[index])):
            raise self._error(index, f"expected {meaning}")
        counts = [int(group) for group in match.groups()]
        check_size(counts[0], sum(counts[1:]), self.source)
        return counts

    def _check_length(self, head: int, count: int, last: bool, advice: str = "") -> None:
        left = len(self.lines) - head - 1
        if left < count or (last and left > count):
            raise InputError(
                f"{self.source}, line {self.numbers[head]} promises {count:,} entries, but {left:,} follow.{advice}"
            )

    def _block(
        self, head: int, count: int, labels: range, width: int = 3
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, range]:
        table = np.ones((count, 3))
        for first in range(0, count, _BATCH):
            indices = range(head + 1 + first, head + 1 + min(count, first + _BATCH))
            if (numbers := _parsed(self.lines[indices.start : indices.stop], width)) is None:
                bad = next(index for index in indices if _parsed([self.lines[index]], width) is None)
                raise self._error(bad, "expected the numbers `i j value`" if width == 3 else "expected `i j`")
            table[first : first + _BATCH, :width] = numbers
        ends, values = table[:, :2], table[:, 2]
        for right, cause in (
            (
                ((ends >= labels.start) & (ends < labels.stop) & (ends == np.floor(ends))).all(axis=1),
                f"this file's variables are numbered {labels.start} to {labels.stop - 1}",
            ),
            (abs(values) <= LARGEST / 2, f"a value must be finite, and below {LARGEST / 2:g} in size"),
        ):
            if not right.all():
                raise self._error(head + 1 + int(right.argmin()), cause)
        rows, columns = (ends - labels.start).astype(np.int32).T
        return rows, columns, values, labels

    def _error(self, index: int, cause: str) -> InputError:
        found = excerpt(self.lines[index].strip())
        return InputError(f"{self.source}, line {self.numbers[index]}: {cause}; found {found}.")


def _parsed(lines: list[str], width: int) -> np.ndarray | None:
    try:
        numbers = np.loadtxt(lines, ndmin=2)
    except ValueError:
        return None
    return numbers if numbers.shape == (len(lines), width) else None
