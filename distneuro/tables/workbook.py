"""Excel and OpenDocument workbooks."""

import datetime
import io
import logging
import re
import zipfile
import zlib
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from distneuro.errors import InputError, SettingError, UserError, suggestion
from distneuro.tables import layout
from distneuro.tables.table import Table
from distneuro.tables.text import MOST_BYTES, folded

log = logging.getLogger(__name__)

MOST_CELLS = 10**8
_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def read_workbook(content: bytes, source: str, header: bool | None, sheet: str | None) -> Table:
    try:
        _check_size(content, source)
        values = _sheet_values(CalamineWorkbook.from_filelike(io.BytesIO(content)), source, sheet)
    except UserError:
        raise
    except (CalamineError, zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, OSError) as error:
        raise InputError(f"{source} is damaged, has a password, or is not a workbook ({error}).") from error
    columns = [[_text(value) for value in column] for column in zip(*values, strict=True)]
    top = next((index for index, row in enumerate(values) if layout.filled([_text(value) for value in row])), None)
    if top is None:
        raise InputError(f"{source} has no rows.")
    sample = list(zip(*(column[top : top + layout.SAMPLE_ROWS] for column in columns), strict=True))
    first, has_header = layout.find_layout(sample, len(columns))
    has_header = has_header if header is None else header
    if first:
        log.info("%s: the table starts in row %d; the text above it is passed over.", source, top + first + 1)
    start = top + first + has_header
    return Table(
        source=source,
        cells=[pa.array(column[start:], pa.string()) for column in columns],
        lines=np.arange(start, len(values)) + 1,
        headings=sample[first] if has_header else None,
        delimiter="",
        byte_order_mark=True,
    )


def _check_size(content: bytes, source: str) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell in a far corner would fill the memory."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise InputError(f"{source} unpacks to more than {MOST_BYTES / 1e9:g} GB, which is the limit.")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and (extent := _EXTENT.search(archive.open(name).read(4096))):
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(extent[1])))
                if columns * int(extent[2]) > MOST_CELLS:
                    corner = (extent[1] + extent[2]).decode()
                    raise InputError(
                        f"{source} has a sheet that reaches to {corner}; the limit is {MOST_CELLS:,} cells."
                    )


def _sheet_values(book: CalamineWorkbook, source: str, sheet: str | None) -> list[list[Any]]:
    names = book.sheet_names
    if sheet is not None:
        known = {str(number): name for number, name in enumerate(names, 1)} | {folded(name): name for name in names}
        if folded(sheet) not in known:
            raise SettingError(f"{source} has no sheet {sheet!r}. {suggestion(sheet, names)}")
        return _rows(book, known[folded(sheet)])
    visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    chosen = ""
    values: list[list[Any]] = []
    for name in visible:
        rows = _rows(book, name)
        # A cover sheet has words, and at most a lone figure such as a date.
        has_numbers = sum(any(isinstance(value, float) for value in row) for row in rows[: layout.SAMPLE_ROWS]) > 1
        if has_numbers or not values:
            chosen, values = name, rows
        if has_numbers:
            break
    if len(visible) > 1:
        log.info("%s has %d sheets. Reading %r; sheet= chooses another.", source, len(visible), chosen)
    return values


def _rows(book: CalamineWorkbook, name: str) -> list[list[Any]]:
    return book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)


def _text(value: Any) -> str:
    """A cell as a spreadsheet shows it by default, with all its digits."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
