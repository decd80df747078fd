"""Where a table starts and ends among the rows of a file, and whether it has a header."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from distneuro.errors import InputError
from distneuro.tables.numerals import is_missing, is_number

SAMPLE_ROWS = 100
_JUDGED_COLUMNS = 200

Row = Sequence[str]


class Extent(NamedTuple):
    first: int
    """The table's first row. Titles and blank rows stand above it."""
    start: int
    """Its first row of data."""
    headings: Row | None


def filled(row: Row) -> list[str]:
    return list(filter(None, map(str.strip, row)))


def find_layout(rows: Sequence[Row], width: int, header: bool | None, source: str, former: bool) -> Extent:
    """Judge from a file's first rows, most of which have `width` cells, and at least one of which is not blank.

    A header has words where the rows below it have numbers. No row that has numbers in those places is passed over.
    """
    full = [index for index, row in enumerate(rows) if len(row) == width and filled(row)]
    lower = [rows[index] for index in full[len(full) // 2 :]]
    used = ((column, filled(cells)) for column, cells in enumerate(zip(*lower, strict=True)) if filled(cells))
    columns = dict(islice(used, _JUDGED_COLUMNS))
    numeric = {column: cells for column, cells in columns.items() if sum(map(_vote, cells)) > 0}
    votes = [[_vote(row[column], cells) for column, cells in numeric.items() if column < len(row)] for row in rows]
    dense = [index for index in full if 2 * len(filled(rows[index])) > len(columns)] or full
    data = next((index for index in dense if 2 * votes[index].count(1) > len(numeric)), full[-1] + 1)
    naming = [index for index in range(data) if _names_columns(rows[index], votes[index], len(columns), width)]
    if naming:
        first = max(naming, key=lambda at: (len(filled(rows[at])), bool(rows[at + 1 :] and filled(rows[at + 1]))))
        extent = _with_second_row(rows, first, first + 1 in naming, list(numeric))
        return Extent(first, first, None) if header is False else extent
    # Without such a header, a lone word that stands apart or above numbers is a title.
    alone = [at for at in full[:-1] if len(filled(rows[at])) == 1 < len(columns) and 1 not in votes[at]]
    first = next(at for at in full if at not in alone or (numeric and -1 not in votes[at] and filled(rows[at + 1])))
    if header is None and numeric:
        header = _counts_columns(rows[first], numeric, [rows[index] for index in full if index > first], source, former)
    elif header is None:  # among words alone, a header has distinct cells that do not come again in their columns
        top, below = rows[first], [rows[index] for index in full if index > first]
        again = any(row[column].strip() == top[column].strip() != "" for row in below for column in columns)
        header = len(set(filled(top))) == len(filled(top)) and not again
    return Extent(first, first + header, rows[first] if header else None)


def count_notes(rows: Sequence[Row]) -> int:
    """How many of a table's last rows are notes: a few words, below a blank row or after a label such as `Source:`."""
    body = [row[:_JUDGED_COLUMNS] for row in rows if len(filled(row)) > 1]
    numeric = {column for row in body for column, cell in enumerate(row) if is_number(cell)}
    notes, half = 0, max([1, *(len(filled(row)) // 2 for row in body)])
    for count, row in enumerate(reversed(rows) if numeric else (), 1):
        cells = filled(row)
        has_numbers = any(is_number(row[column]) for column in numeric if column < len(row))
        if has_numbers or (len(cells) > half and len(row) == len(body[0])):
            break
        if not cells or re.match(r"[^\W\d]+:( |$)|\*|©", cells[0]):
            notes = count
    return notes


def _vote(cell: str, column: Row = ()) -> int:
    """1 for a number, -1 for a word and 0 for neither. A time is a word above a column that has none."""
    if is_missing(cell) or (cell.startswith("#") and cell.endswith(("!", "?", "/A"))):
        return 0
    return 1 if is_number(cell) and (":" not in cell or not column or ":" in "".join(column)) else -1


def _names_columns(row: Row, votes: list[int], used: int, width: int) -> bool:
    cells, words = len(filled(row)), votes.count(-1)
    is_title = cells == 1 < used and bool(row[0].strip())
    fits = abs(len(row) - width) <= 1 or cells == width
    return fits and not is_title and (2 * words > len(votes) or (words > 0 and 1 not in votes and cells > 1))


def _with_second_row(rows: Sequence[Row], first: int, continued: bool, numeric: list[int]) -> Extent:
    """Merged cells make a header of two rows, each of which has blanks. The lower heading counts."""
    last = first + (continued and not all("".join(rows[first][column : column + 1]).strip() for column in numeric))
    upper, lower = rows[last - 1] if last else [], rows[last]
    if len(upper) == len(lower) > len(filled(lower)) and len(filled(upper)) > 1:
        return Extent(last - 1, last + 1, [low.strip() or high for high, low in zip(upper, lower, strict=True)])
    return Extent(first, first + 1, rows[first])


def _counts_columns(row: Row, numeric: dict[int, list[str]], below: Sequence[Row], source: str, former: bool) -> bool:
    """Whether a first row of numbers is a header that counts, as in `0,1,2,target`, or gives years."""
    above = [row[column].strip() for column in numeric if is_number(row[column])]
    counts = [int(cell) for cell in above if cell.isdecimal() and len(cell) < 10]
    steps = set(np.diff(counts).tolist())
    if len(counts) < len(above) or len(steps) != 1 or min(steps) < 1 or not below:
        return False
    has_words = any(_vote(row[column]) < 0 for column in numeric)
    has_corner = not row[0].strip() and all(other[0].strip() for other in below)
    if steps == {1} and counts[0] <= 1 and (has_words or has_corner) and (not has_words or _vote(row[-1]) < 0):
        return True
    wholes = [int(cell) for cells in numeric.values() for cell in cells if cell.isdecimal() and len(cell) < 10]
    if former:  # as a run of format 1 judged
        is_count = steps == {1} and (counts[0] == 0 or 1900 <= counts[0] < 2100)
        return is_count and sum(map(len, numeric.values())) >= 8 and not wholes
    if 1900 <= counts[0] < 2100 and (steps == {1} or len(counts) > 2) and not any(1800 < n < 2200 for n in wholes):
        return True
    fractions = 8 + 10 * len(wholes) <= sum(map(len, numeric.values()))
    if fractions and len(counts) > 3:
        return True
    is_matrix = len(below) <= len(row) and (below[0][0].strip() in ("0", "1") or len(row) > _JUDGED_COLUMNS)
    if counts[:2] == [0, 1] and (fractions or (len(counts) > 4 and not is_matrix)):
        raise InputError(f"The first row of {source} may number its columns, or be data. Set header=true or false.")
    return False
