"""The one table reader."""

import codecs
import os
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from distneuro.errors import InputError
from distneuro.tables.arff import read_arff
from distneuro.tables.delimited import read_delimited
from distneuro.tables.numerals import flags
from distneuro.tables.settings import TableKeys
from distneuro.tables.table import Table
from distneuro.tables.text import WORKBOOKS, decoded, file_kind, read_bytes


def read_table(
    path: str | os.PathLike[str], header: bool | None = None, decimal: str | None = None, sheet: str | None = None
) -> Table:
    """A workbook, an ARFF file or a text table, gzipped or not, without its titles, blank rows and blank columns.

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
    return _without_blanks(replace(table, decimal=table.decimal or keys.decimal))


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
