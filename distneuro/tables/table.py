"""A table whose cells stay as they were typed until a task asks for numbers."""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distneuro.errors import InputError
from distneuro.tables import dates, numerals, wide
from distneuro.tables.columns import Schema
from distneuro.tables.identifiers import INDEX_HEADINGS, identifier_columns
from distneuro.tables.text import excerpt

_SAMPLE = 500
_FEWEST_JOINED, _LONGEST_JOINED = 32, 4000
"""The columns from which, and the rows up to which, a table counts as wide."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Table:
    """Rows and columns count from 0 here, and from 1 in messages."""

    source: str
    cells: Sequence[pa.Array]
    """One array of text for each column."""
    lines: np.ndarray
    """Where each row starts in the file."""
    headings: Sequence[str] | None = None
    delimiter: str = ","
    """Empty if the table is not from a text file."""
    decimal: str | None = None
    """The decimal mark, if the user or the format states it."""
    date_order: str | None = None
    """`dmy` or `mdy`, if the user states it."""
    usual_date_order: str | None = None
    """That of a model's training rows, for dates that do not show theirs."""
    byte_order_mark: bool = False
    nominal: frozenset[str] = frozenset()
    """The names of columns that the file declares to hold classes."""
    former: bool = False
    """Whether a run of format 1 resumes on it. That took errors and times for text, and 1.200 for a fraction."""
    _numeric: dict[int, bool] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.lines)

    def __repr__(self) -> str:
        return f"Table({self.source!r}, rows={len(self)}, columns={len(self.cells)})"

    @property
    def has_header(self) -> bool:
        return self.headings is not None

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """Each column's heading or, where it has none, its number."""
        headings = self.headings or [""] * len(self.cells)
        return tuple(heading.strip() or str(number) for number, heading in enumerate(headings, 1))

    @property
    def is_wide(self) -> bool:
        """Whether its numbers are parsed all at once."""
        return len(self.cells) >= _FEWEST_JOINED and 0 < len(self) <= _LONGEST_JOINED

    @functools.cached_property
    def _bare(self) -> dict[int, np.ndarray]:
        return wide.bare_numbers(self.cells, self.evident_decimal, self.delimiter != ";") if self.is_wide else {}

    @property
    def has_index(self) -> bool:
        """Whether the first column is headed as the index that pandas and R write."""
        return self.headings is not None and self.headings[0].strip() in INDEX_HEADINGS

    @functools.cached_property
    def identifiers(self) -> list[int]:
        """The columns of numbers that only name rows. Leading zeros show that too."""

        def values(column: int) -> np.ndarray:
            return numerals.parse(pc.utf8_trim_whitespace(self.cells[column][:10_000]), ".")

        found = set(identifier_columns(self.headings or self.names, values))
        for column, cells in enumerate(self.cells):
            if not len(cells) or not cells[0].as_py().strip().isdecimal():
                continue
            head = [cell.strip() for cell in cells[:20].to_pylist()]
            if all(map(str.isdecimal, head)) and any(cell[0] == "0" and len(cell) > 3 for cell in head):
                found.add(column)
        return [column for column in sorted(found) if self.is_numeric(column)]

    @functools.cached_property
    def schema(self) -> Schema:
        """For finding columns; every one counts as usable."""
        return Schema(self.names, [1] * len(self.names), self.has_header)

    def heading(self, *spellings: str) -> int | None:
        return self.schema.heading(self.source, *spellings)

    def find(self, name: str, key: str = "column") -> int:
        return self.schema.find(self.source, str(name), key)

    def where(self, row: int, column: int | None = None) -> str:
        """The start of a message about a row or a cell."""
        place = f"{self.source}, {'line' if self.delimiter else 'row'} {self.lines[row]}"
        if column is None:
            return place
        return f"{place}, column {excerpt(self.names[column]) if self.has_header else column + 1}"

    def take(self, rows: Sequence[int] | np.ndarray) -> "Table":
        indices = np.asarray(rows, np.int64)
        return replace(self, cells=[cells.take(indices) for cells in self.cells], lines=self.lines[indices])

    def select(self, columns: Sequence[int]) -> "Table":
        headings = None if self.headings is None else [self.headings[column] for column in columns]
        return replace(self, cells=[self.cells[column] for column in columns], headings=headings)

    def headed(self) -> "Table":
        """A table that was read without a header, with its first row as one."""
        headings = [cells[0].as_py() for cells in self.cells]
        return replace(self, cells=[cells[1:] for cells in self.cells], lines=self.lines[1:], headings=headings)

    def row(self, row: int) -> list[str]:
        """A row's cells, without the spaces around them."""
        return [cells[row].as_py().strip() for cells in self.cells]

    def text(self, column: int) -> list[str]:
        """A column's cells, as typed."""
        return self.cells[column].to_pylist()

    def labels(self, column: int) -> list[str]:
        """A column's cells, without the spaces around them."""
        return self._trimmed(column).to_pylist()

    def categories(self, column: int, blanks: bool = False) -> tuple[np.ndarray, list[str]]:
        """Each row's index into the column's sorted, distinct labels, and those. `blanks` admits the blank one."""
        cells = self._trimmed(column)
        refused = numerals.matches(cells, numerals.ERROR) & (not self.former)
        if (refused := refused if blanks else refused | self.holds(column, "")).any():
            raise self._not_a_number(int(refused.argmax()), column)
        levels = pc.unique(cells).sort()
        return pc.index_in(cells, levels).to_numpy().astype(np.int64), levels.to_pylist()

    def distinct(self, column: int) -> int:
        return len(pc.unique(self._trimmed(column)))

    def holds(self, column: int, word: str) -> np.ndarray:
        """For each row, whether its cell is this lower-case word, in any case."""
        return numerals.flags(pc.equal(pc.utf8_lower(self._trimmed(column)), word))

    def is_numeric(self, column: int) -> bool:
        """Whether most values are numbers. A stray word is then an error in `numbers`, not a reason to call it text."""
        if column not in self._numeric:
            self._numeric[column] = self.names[column] not in self.nominal and self._has_mostly_numbers(column)
        return self._numeric[column]

    def _has_mostly_numbers(self, column: int) -> bool:
        if column in self._bare:
            return True
        if (values := numerals.plain(_spread(self.cells[column]), ".")) is not None:
            return not np.isnan(values).all()
        present = self._present(column)
        if self.former:
            present = present.filter(~numerals.matches(present, "(?i)^#n/a$"))
            is_number = numerals.matches(present, numerals.NUMBER) & ~numerals.matches(present, ":")
            return 2 * is_number.sum() > len(present)
        numbers, errors = (numerals.matches(present, each).sum() for each in (numerals.NUMBER, numerals.ERROR))
        return 2 * numbers + errors > len(present) or errors == len(present) > 0

    def is_blank(self, column: int) -> bool:
        """Whether all its values are missing."""
        return not len(self._present(column))

    def is_date(self, column: int) -> bool:
        """Whether most values are dates. `numbers` gives those as days since 1970."""
        present = self._present(column)
        return self.names[column] not in self.nominal and 2 * numerals.matches(present, dates.DATE).sum() > len(present)

    def order_of_dates(self, column: int, usual: str | None = None) -> str | None:
        """`dmy` or `mdy`, as stated, evident or `usual`; None if it makes no difference."""
        usual = usual or self.usual_date_order
        order = self.date_order or dates.evident_order(pc.unique(self._trimmed(column)))
        if order == dates.AMBIGUOUS and not usual:
            raise InputError(
                f"{self.where(0, column)}: the day or the month may be first. Set dates=dmy or dates=mdy. "
                "In a data frame, convert the column to datetime instead, or drop it."
            )
        return usual if order == dates.AMBIGUOUS else order

    def numbers(
        self,
        columns: Iterable[int],
        missing: float | None = None,
        infinite: bool = False,
        ignore: np.ndarray | None = None,
    ) -> np.ndarray:
        """These columns as a (rows, columns) array of float64, with 0 wherever the mask `ignore` is set.

        Text and error cells are refused; so is a missing value unless `missing` stands in for it, and an infinity
        unless `infinite`. Only where missing values become NaN is #N/A one of them.
        """
        columns = list(columns)
        by_column = np.empty((len(columns), len(self)))
        for values, column in zip(by_column, columns, strict=True):
            values[:] = self.parse(column)
        if ignore is not None:
            by_column[ignore.T.astype(bool)] = 0
        for place in np.flatnonzero(~np.isfinite(by_column).all(axis=1)):
            values, column = by_column[place], columns[place]
            absent = np.isnan(values)
            if column not in self._bare:
                gaps = numerals.missing(self._trimmed(column))
                takes_errors = self.former or (missing is not None and np.isnan(missing))
                absent &= gaps | self.holds(column, "#n/a") if takes_errors else gaps
            allowed = np.isfinite(values) | (absent & (missing is not None)) | (np.isinf(values) & infinite)
            if not allowed.all():
                raise self._not_a_number(int(allowed.argmin()), column)
            values[absent] = missing
        return np.ascontiguousarray(by_column.T)

    @functools.cached_property
    def evident_decimal(self) -> str | None:
        """The decimal mark that is stated, or that the numbers of the whole table show."""
        return self.decimal or numerals.evident_mark(
            pc.utf8_trim_whitespace(pa.concat_arrays([_spread(cells) for cells in self.cells[:_SAMPLE]]))
        )

    def _trimmed(self, column: int) -> pa.Array:
        return pc.utf8_trim_whitespace(self.cells[column])

    def _present(self, column: int) -> pa.Array:
        """A sample of the values that are not missing."""
        cells = self._trimmed(column)
        return _spread(cells.filter(~numerals.missing(cells)))

    def parse(self, column: int) -> np.ndarray:
        """A column's values, with NaN where a cell is not a number."""
        if column in self._bare:
            return self._bare[column]
        cells, mark = self._trimmed(column), self.evident_decimal
        is_clear = mark or not numerals.flags(pc.match_substring(cells, ".")).any()
        if is_clear and (values := numerals.plain(cells, mark or ".")) is not None:
            return values
        if self.is_date(column):
            distinct = cells.dictionary_encode()
            return dates.parse_dates(distinct.dictionary, self.order_of_dates(column))[distinct.indices.to_numpy()]
        return numerals.parse(cells, self.decimal or numerals.evident_mark(cells) or mark or self._usual_mark(column))

    def _usual_mark(self, column: int) -> str:
        """Where no cell shows the decimal mark, 1.200 is a fraction, unless it stands beside a number such as 950."""
        cells, usual = self._trimmed(column), "," if self.delimiter == ";" else "."
        if not (doubtful := numerals.matches(cells, numerals.TWO_READINGS)).any():
            return usual
        # Whatever writes 7 for 7.000 would write 1.2 for 1.200.
        bare = "[1-9][0-9]{0,2}" if numerals.matches(cells, "[.,][0-9]{2}0").any() else "[1-9][0-9]{2}"
        cell = cells[row := int(doubtful.argmax())].as_py()
        is_mixed = self.delimiter and numerals.matches(cells, f"^[^0-9.,]*{bare}[^0-9.,]*$").any()
        if usual in cell and (self.former or not is_mixed):
            return usual
        raise InputError(
            f"{self.where(row, column)}: {excerpt(cell)} may have a decimal mark or a thousands separator. "
            "Give the decimal mark with decimal=point or decimal=comma."
        )

    def _not_a_number(self, row: int, column: int) -> InputError:
        cell = self.cells[column][row].as_py().strip()
        if numerals.is_missing(cell):
            cause = f"the value is missing{f' ({cell})' if cell else ''}."
        elif cell == numerals.NO_VALUE:
            cause = "a formula has no saved value. Open the workbook in a spreadsheet, and save it."
        elif re.match(numerals.ERROR, cell):
            cause = f"{excerpt(cell)} is a spreadsheet's error, not a number."
        elif np.isinf(self.parse(column)[row]):
            cause = f"{excerpt(cell)} is not a finite number."
        elif numerals.is_number(cell):
            cause = f"{excerpt(cell)} does not have the decimal mark of the other numbers."
        else:
            cause = f"{excerpt(cell)} is not {'a date like the others' if self.is_date(column) else 'a number'}."
            if row == 0 and not self.has_header:
                cause += " If this row names the columns, set header=true."
        return InputError(f"{self.where(row, column)}: {cause}")


def _spread(cells: pa.Array) -> pa.Array:
    """A sample from all over a column."""
    return cells if len(cells) <= _SAMPLE else cells.take(np.linspace(0, len(cells) - 1, _SAMPLE).astype(np.int64))
