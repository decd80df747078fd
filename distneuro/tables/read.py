"""The one table reader."""

import codecs
import logging
import os
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from distneuro.errors import InputError
from distneuro.tables.arff import read_arff
from distneuro.tables.delimited import read_delimited
from distneuro.tables.numerals import flags, is_number
from distneuro.tables.settings import MARKS, TableKeys
from distneuro.tables.table import Table
from distneuro.tables.text import WORKBOOKS, decoded, file_kind, read_bytes

log = logging.getLogger(__name__)

_TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|suma|somme|gesamt\w*) ?:?", re.IGNORECASE)


def read_table(
    path: str | os.PathLike[str], header: bool | None = None, decimal: str | None = None, sheet: str | None = None
) -> Table:
    """A workbook, an ARFF file or a text table, gzipped or not, without titles, blank rows or columns, or a total.

    The table has at least one row. `TableKeys` describes the options.
    """
    keys = TableKeys(header=header, decimal=decimal, sheet=sheet)
    source, kind, content = os.fspath(path), file_kind(path), read_bytes(path)
    if kind in WORKBOOKS:
        from distneuro.tables.workbook import read_workbook

        table = read_workbook(content, source, keys.header, keys.sheet)
    else:
        marked, text = content.startswith(codecs.BOM_UTF8), decoded(content, source)
        del content
        table = read_arff(text, source) if kind == ".arff" else read_delimited(text, source, kind, keys.header)
        table = replace(table, byte_order_mark=marked)
    table = replace(table, decimal=table.decimal or MARKS.get(keys.decimal or ""))
    return _without_total(_without_blanks(table))


def _without_blanks(table: Table) -> Table:
    rows, columns = np.zeros(len(table), bool), []
    for column, cells in enumerate(table.cells):
        filled = flags(pc.binary_length(pc.utf8_trim_whitespace(cells))) > 0
        rows |= filled
        if filled.any() or (table.headings and table.headings[column].strip()):
            columns.append(column)
    if not rows.any():
        raise InputError(f"{table.source} has no rows{' below its header' if table.has_header else ''}.")
    table, count = table.select(columns), int(rows.sum())
    if rows[:count].all():  # a slice copies nothing
        return replace(table, cells=[cells[:count] for cells in table.cells], lines=table.lines[:count])
    return table.take(np.flatnonzero(rows))


def _without_total(table: Table) -> Table:
    """A last row is a total if it says so, and one of its numbers is the sum of its column."""
    last = table.row(len(table) - 1)
    if len(table) < 3 or not any(map(_TOTAL.fullmatch, last)):
        return table
    for column in (column for column, cell in enumerate(last) if is_number(cell)):
        with suppress(InputError):
            values = table.numbers([column], missing=0.0)[:, 0]
            if values[-1] and np.isclose(values[:-1].sum(), values[-1], rtol=1e-3, atol=0):
                log.info("%s holds totals, and is passed over.", table.where(len(table) - 1))
                return table.take(np.arange(len(table) - 1))
    return table
