"""The one table reader."""

import codecs
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from distneuro.errors import InputError
from distneuro.tables import format_1
from distneuro.tables.formats.arff import read_arff
from distneuro.tables.formats.delimited import read_delimited
from distneuro.tables.numerals import ERROR, flags
from distneuro.tables.settings import MARKS, TableKeys
from distneuro.tables.table import Table
from distneuro.tables.text import WORKBOOKS, FilePath, decoded, file_kind, read_bytes
from distneuro.tables.totals import without_total_rows
from distneuro.tables.wide import joined


def read_table(path: FilePath, most_lines: int | None = None, former: bool = False, **options: Any) -> Table:
    """A table of at least one row, without titles, notes, blanks or total rows. `options` are the `TableKeys`.

    `former` reads it as a run of format 1 did.
    """
    keys, source, kind = TableKeys(**options), str(path), file_kind(path)
    if kind in WORKBOOKS:
        from distneuro.tables.formats.workbook import read_workbook

        table = read_workbook(read_bytes(path), source, keys.header, keys.sheet, former)
    else:
        content = read_bytes(path, most_lines)
        marked, text = content.startswith(codecs.BOM_UTF8), decoded(content, source)
        del content
        table = read_arff(text, source) if kind == ".arff" else read_delimited(text, source, kind, keys.header, former)
        table = replace(table, byte_order_mark=marked)
    table = replace(table, decimal=table.decimal or MARKS.get(keys.decimal or ""), date_order=keys.dates)
    if not former:
        return without_total_rows(_without_blanks(table), keys.totals)
    if kind in (*WORKBOOKS, ".arff"):
        table = format_1.with_blanks(table, "^[?]$" if kind == ".arff" else ERROR)
    return format_1.without_last_total(_without_blanks(replace(table, former=True)))


def _without_blanks(table: Table) -> Table:
    rows, columns = np.zeros(len(table), bool), []
    for group, cells in joined(table.cells):
        filled = flags(pc.binary_length(pc.utf8_trim_whitespace(cells))).reshape(len(group), len(table)) > 0
        rows |= filled.any(axis=0)
        for column, used in zip(group, filled.sum(axis=1), strict=True):
            if used or (table.headings and table.headings[column].strip()):
                columns.append(column)
    if not rows.any():
        raise InputError(f"{table.source} has no rows{' below its header' if table.has_header else ''}.")
    table, count = table.select(columns), int(rows.sum())
    if count == len(table):
        return table
    if rows[:count].all():  # a slice copies nothing
        return replace(table, cells=[cells[:count] for cells in table.cells], lines=table.lines[:count])
    return table.take(np.flatnonzero(rows))
