"""The one CSV writer. What a spreadsheet would run as a formula is written so that it stays text."""

import codecs
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distneuro.tables.numerals import NUMBER, flags, is_number
from distneuro.tables.table import Table
from distneuro.tables.wide import joined, split

_FORMULA = r"^(?:[\t\r]|\s*[=@]|\s*[+-]\s*\S)"
_BATCH, _CELLS_AT_ONCE = 2**16, 2**20


def as_text(cell: str) -> str:
    """The cell, after an apostrophe if a spreadsheet would take it for a formula. A number such as -1.5 is none."""
    return f"'{cell}" if re.match(_FORMULA, cell) and not is_number(cell) else cell


def write_table(path: Path, columns: Mapping[str, Sequence[Any] | np.ndarray], beside: Table | None = None) -> None:
    """Write columns of numbers or text, by heading. None and NaN leave a cell blank.

    The columns of `beside` come first, as typed, and the file then has that table's delimiter and decimal mark. A new
    heading that the table already has gets a number.
    """
    headings, cells, delimiter, mark = [], [], ",", "."
    if beside is not None:
        headings, cells = list(beside.headings or beside.names), _jointly(_guarded, beside.cells)
        mark = beside.evident_decimal or ("," if beside.delimiter == ";" else ".")
        delimiter = ";" if beside.delimiter == ";" or mark == "," else ","
    taken = set(headings)
    for heading in columns:
        names = itertools.chain([heading], (f"{heading}_{number}" for number in itertools.count(2)))
        headings.append(next(name for name in names if name not in taken))
        taken.add(headings[-1])
    rows, step = len([*cells, *columns.values()][0]), max(1, _CELLS_AT_ONCE // len(headings))

    def lines(at: slice) -> bytes:
        given = cells if rows <= step else [column[at] for column in cells]
        return _lines(given + _as_cells([column[at] for column in columns.values()], mark), delimiter)

    header = (delimiter.join(_quoted(_guarded(pa.array(headings)), delimiter).to_pylist()) + "\n").encode()
    pieces: Iterable[bytes] = itertools.chain([header], (lines(slice(at, at + step)) for at in range(0, rows, step)))
    # Excel reads UTF-8 only after this mark, and other programs trip over it: so it is kept, never introduced.
    if beside is not None and beside.byte_order_mark and not all(map(bytes.isascii, pieces := list(pieces))):
        pieces = [codecs.BOM_UTF8, *pieces]
    with path.open("wb") as file:
        file.writelines(pieces)


def _as_cells(columns: Sequence[Sequence[Any] | np.ndarray], mark: str) -> list[pa.Array]:
    cells = []
    for dtype, run in itertools.groupby(columns, lambda each: _is_numeric(each) and np.asarray(each).dtype.str):
        group = list(run)
        if dtype and len(group[0]) < _BATCH:
            cells += _numbers(group, mark)
        else:
            cells += [_cells(each, mark) if dtype else _guarded(_cells(each, mark)) for each in group]
    return cells


def table_of(frame: Any, source: str) -> Table:
    """A data frame or a mapping of columns as a table, with the cells that would be written for it."""
    if hasattr(frame, "reset_index") and frame.index.dtype.kind == "O":  # pandas keeps rows' names in the index
        frame = frame.reset_index()
    headings = list(getattr(frame, "columns", frame))
    columns = [frame[heading] for heading in headings]
    cells = [_cells(each if isinstance(each, list) else np.asarray(each), ".") for each in columns]
    lines = np.arange(len(cells[0]) if cells else 0) + 1
    return Table(source=source, cells=cells, lines=lines, headings=list(map(str, headings)), delimiter="", decimal=".")


def _is_numeric(values: Sequence[Any] | np.ndarray) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "iuf"


def _cells(values: Sequence[Any] | np.ndarray, mark: str) -> pa.Array:
    if not _is_numeric(values):
        items = values.tolist() if isinstance(values, np.ndarray) else values
        return pa.array([_cell(item, mark) for item in items], pa.string())
    text = pc.cast(pa.array(values, from_pandas=True), pa.string()).fill_null("")
    return text if mark == "." else pc.replace_substring(text, ".", mark)


def _numbers(columns: Sequence[Any], mark: str) -> list[pa.Array]:
    """`_cells` for short arrays of one type and length."""
    count = _BATCH // max(1, len(columns[0]))
    groups = [columns[first : first + count] for first in range(0, len(columns), count)]
    return [column for group in groups for column in split(_cells(np.stack(group).ravel(), mark), len(group))]


def _cell(item: Any, mark: str) -> str:
    if isinstance(item, float | np.floating):
        return "" if np.isnan(item) else str(item).removesuffix(".0").replace(".", mark)
    return "" if item is None else str(item)


def _guarded(cells: pa.Array) -> pa.Array:
    """`as_text` for a column."""
    formulas = pc.match_substring_regex(cells, _FORMULA)
    if not flags(formulas).any():
        return cells
    formulas = pc.and_not(formulas, pc.match_substring_regex(pc.utf8_trim_whitespace(cells), NUMBER))
    return pc.if_else(formulas, pc.binary_join_element_wise("'", cells, ""), cells)


def _quoted(cells: pa.Array, delimiter: str) -> pa.Array:
    """Also at semicolons and tabs: a spreadsheet may cut there, and start a formula."""
    needs_quotes = pc.match_substring_regex(cells, f'["\n\r\t;{delimiter}]')
    if not flags(needs_quotes).any():
        return cells
    enclosed = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, enclosed, cells)


def _lines(columns: Sequence[pa.Array], delimiter: str) -> bytes:
    """Arrow's own writer would quote every cell that is held as text, the user's numbers included."""
    quoted = _jointly(lambda cells: _quoted(cells, delimiter), columns)
    return "\n".join([*pc.binary_join_element_wise(*quoted, delimiter).to_pylist(), ""]).encode()


def _jointly(change: Callable[[pa.Array], pa.Array], columns: Sequence[pa.Array]) -> list[pa.Array]:
    changed = list(columns)
    for group, cells in joined(columns):
        if (new := change(cells)) is not cells:
            changed[group.start : group.stop] = split(new, len(group))
    return changed
