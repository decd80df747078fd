"""The rules by which the runs of format 1 read a table. They resume only on what they began with."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

from distneuro.errors import InputError

if TYPE_CHECKING:
    from distneuro.tables.table import Table

_KEY = re.compile(r"(?i:(.*[ _.-])?id|index|row[ _]?number|unnamed: 0)|.*[a-z](Id|ID)|")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|totale|totaal|sum|summe|suma|somme|gesamt\w*) ?:?")


def names_a_key(heading: str) -> bool:
    return _KEY.fullmatch(heading.strip()) is not None


def key_columns(table: "Table") -> list[int]:
    keys = [column for column, heading in enumerate(table.headings or ()) if names_a_key(heading)]
    return [column for column in keys if all(map(str.isdecimal, filter(None, table.labels(column))))]


def with_blanks(table: "Table", pattern: str) -> "Table":
    """For a workbook's errors, and for ARFF's missing values."""
    return replace(table, cells=[pc.replace_substring_regex(cells, pattern, "") for cells in table.cells])


def without_last_total(table: "Table") -> "Table":
    """A last row is a total if it says so, and one of its numbers is the sum of its column."""
    if len(table) < 3 or not any(map(_TOTAL.fullmatch, table.row(len(table) - 1))):
        return table
    for column in filter(table.is_numeric, range(len(table.cells))):
        with suppress(InputError):
            values = table.numbers([column], missing=0.0)[:, 0]
            if values[-1] and np.isclose(values[:-1].sum(), values[-1], rtol=1e-3, atol=0):
                return table.take(np.arange(len(table) - 1))
    return table
