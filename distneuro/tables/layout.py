"""Where a table starts among the first rows of a file, and whether it starts with a header."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from distneuro.tables.numerals import is_missing, is_number

SAMPLE_ROWS = 100
MOST_COLUMNS = 50_000
_JUDGED_COLUMNS = 200

Row = Sequence[str]


class Layout(NamedTuple):
    first: int
    """The table's first row. Titles, comments and blank rows stand above it."""
    has_header: bool


def filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].lstrip().startswith("#") and not is_missing(row[0])


def uncommented(row: Row) -> Row:
    """A header without the mark that `numpy.savetxt` puts before it."""
    return [row[0].removeprefix("# "), *row[1:]] if row and row[0].startswith("# ") else row


def find_layout(rows: Sequence[Row], width: int) -> Layout:
    """Judge from a file's first rows, most of which have `width` cells, and at least one of which is not blank.

    A header has words where the rows below it have numbers. No row that has numbers in those places is passed over.
    """
    full = [row for row in rows if len(row) == width and filled(row)]
    lower = full[len(full) // 2 :]
    used = [column for column in range(width) if any(row[column].strip() for row in lower)][:_JUDGED_COLUMNS]
    numeric = [column for column in used if _mostly_numbers([row[column] for row in lower])]
    if not numeric:
        return _layout_of_words(rows, width, used)

    first = None
    for index, row in enumerate(rows):
        if not (cells := filled(row)):
            continue
        fits = abs(len(row) - width) <= 1 or len(cells) == width
        if fits and _names_columns(row, numeric, lower) and not _is_title(row, rows[index + 1 :], numeric, lower):
            return Layout(index, True)
        if len(row) != width:
            continue
        numbers = sum(is_number(row[column]) for column in numeric)
        words = any(_is_word(row[column]) for column in numeric)
        stands_apart = index + 1 < len(rows) and not filled(rows[index + 1])
        if first is None and (len(cells) > 1 or numbers or not (words or stands_apart or is_comment(row))):
            first = index
        if first is not None and 2 * numbers > len(numeric) and 2 * len(cells) > len(used):
            break
    return Layout(rows.index(full[0]) if first is None else first, False)


def _is_word(cell: str) -> bool:
    return not (is_missing(cell) or is_number(cell))


def _mostly_numbers(cells: Row) -> bool:
    return sum(map(is_number, cells)) > sum(map(_is_word, cells))


def _names_columns(row: Row, numeric: Sequence[int], lower: Sequence[Row]) -> bool:
    above = [row[column].strip() for column in numeric if column < len(row) and row[column].strip()]
    words = sum(map(_is_word, above))
    if 2 * words > len(numeric) or (words and words == len(above) and len(filled(row)) > 1):
        return True
    # Columns may also be named by counting, as in `0,1,2,target`, or by years.
    counts = [int(cell) for cell in above if cell.isdecimal() and len(cell) < 10]
    if len(counts) < 2 or len(counts) + words < len(above) or any(b != a + 1 for a, b in pairwise(counts)):
        return False
    blank_corner = not row[0].strip() and all(other[0].strip() for other in lower)
    if words or (counts[0] <= 1 and blank_corner and len(counts) == len(lower[0]) - 1):
        return True
    below = [other[column].strip() for other in lower for column in numeric]
    return (counts[0] == 0 or 1900 <= counts[0] < 2100) and len(below) >= 8 and not any(map(str.isdecimal, below))


def _is_title(row: Row, following: Sequence[Row], numeric: Sequence[int], lower: Sequence[Row]) -> bool:
    """Whether a row of words gives way to a better header below it."""
    for other in following:
        if any(is_number(other[column]) for column in numeric if column < len(other)) and len(filled(other)) > 2:
            return False
        if _names_columns(other, numeric, lower) and len(other) == len(lower[0]):
            if is_comment(row) or len(row) != len(other) or len(filled(other)) > len(filled(row)):
                return True
            if len(filled(other)) == len(filled(row)) and not filled(following[0]) and filled(other) != filled(row):
                return True
    return len(filled(row)) == 1 < len(filled(lower[0])) and bool(row[0].strip())


def _layout_of_words(rows: Sequence[Row], width: int, used: Sequence[int]) -> Layout:
    """With no numbers to go by, a header is a row of distinct cells that do not come again in their columns."""
    fitting = [index for index, row in enumerate(rows) if len(row) == width and filled(row)]
    first = next(index for index in fitting if len(filled(rows[index])) >= min(2, len(used)) or index == fitting[-1])
    cells = filled(rows[first])
    below = [rows[index] for index in fitting if index > first]
    again = any(row[column].strip() == rows[first][column].strip() != "" for row in below for column in used)
    return Layout(first, len(set(cells)) == len(cells) and not again)
