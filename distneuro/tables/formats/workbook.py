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
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from distneuro.errors import InputError, SettingError, UserError, suggestion
from distneuro.tables.formats import layout
from distneuro.tables.numerals import NO_VALUE
from distneuro.tables.table import Table
from distneuro.tables.text import check_unpacked_size, folded

log = logging.getLogger(__name__)

MOST_CELLS = 10**8
_PLACE = re.compile(rb' r="([A-Z]*)(\d+)"')
_BARE_FORMULA = re.compile(rb'<c( r="\w+")(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


def read_workbook(content: bytes, source: str, header: bool | None, sheet: str | None, former: bool = False) -> Table:
    try:
        content, lines = _mended(content, source) if zipfile.is_zipfile(io.BytesIO(content)) else (content, None)
        rows = _chosen_sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)), source, sheet)
    except UserError:
        raise
    except (CalamineError, zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, OSError) as error:
        raise InputError(f"{source} is damaged, has a password, or is not a workbook ({error}).") from error
    numbers = np.array(lines or range(1, len(rows) + 1))
    if (top := next((index for index, row in enumerate(rows) if layout.filled(row)), None)) is None:
        raise InputError(f"{source} has no rows.")
    end = len(rows) - layout.count_notes(rows[top:][-30:])
    first, start, headings = layout.find_layout(
        rows[top:end][: layout.SAMPLE_ROWS], len(rows[0]), header, source, former
    )
    if first or end < len(rows):
        log.info("%s: the text outside rows %d to %d is passed over.", source, numbers[top + first], numbers[end - 1])
    cells = [pa.array(column[top + start : end], pa.string()) for column in zip(*rows, strict=True)]
    numbers = numbers[top + start : end]
    return Table(source=source, cells=cells, lines=numbers, headings=headings, delimiter="", byte_order_mark=True)


def _mended(content: bytes, source: str) -> tuple[bytes, list[int] | None]:
    """The workbook as calamine needs it, and the original number of each row if those have changed.

    Calamine takes a formula with no saved value for a blank, so that becomes an error cell. It loads a sheet as a
    full rectangle, so the gap before a stray cell in a far corner is closed.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked_size(source, sum(member.file_size for member in archive.infolist()), len(content))
        files = {name: archive.read(name) for name in archive.namelist()}
    sheets = [name for name in files if name.startswith("xl/worksheets/")]
    rows, columns, sparse = {1}, set[bytes](), False
    for name in sheets:
        files[name] = _BARE_FORMULA.sub(rb'<c\1 t="str"><v>%b</v></c>' % NO_VALUE.encode(), files[name])
        letters = set(re.findall(rb' r="([A-Z]+)\d+"[^>/]*>', files[name]))
        used = set(map(int, re.findall(rb'row r="(\d+)"[^>/]*>', files[name]))) or {1}
        width = max((sum((c - 64) * 26**at for at, c in enumerate(each[::-1])) for each in letters), default=0)
        sparse |= width * max(used) > len(files[name]) + 10**5
        rows, columns = rows | used | {row + 1 for row in used}, columns | letters
        if len(used) * len(letters) > min(MOST_CELLS, len(files[name]) + 10**7):
            raise InputError(f"{source} has a sheet of {len(used):,} by {len(letters):,} cells: over the limit.")
    new_rows = {row: place for place, row in enumerate(sorted(rows), 1)}
    new_columns = {old: _letters(place) for place, old in enumerate(sorted(columns, key=lambda c: (len(c), c)), 1)}
    mended = io.BytesIO()
    with zipfile.ZipFile(mended, "w") as archive:
        for name, file in files.items():
            if sparse and name in sheets:
                file = _PLACE.sub(
                    lambda at: b' r="%b%d"' % (new_columns.get(at[1], at[1]), new_rows.get(int(at[2]), 1)), file
                )
            archive.writestr(name, file)
    return mended.getvalue(), list(new_rows) if sparse else None


def _letters(number: int) -> bytes:
    return _letters((number - 1) // 26) + bytes([65 + (number - 1) % 26]) if number else b""


def _chosen_sheet(book: CalamineWorkbook, source: str, sheet: str | None) -> list[list[str]]:
    names = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    if sheet is not None:
        known = {key: name for at, name in enumerate(book.sheet_names, 1) for key in (str(at), folded(name))}
        if folded(sheet) not in known:
            raise SettingError(f"{source} has no sheet {sheet!r}. {suggestion(sheet, book.sheet_names)}")
        names = [known[folded(sheet)]]
    chosen, values = "", list[list[Any]]()
    for name in names:
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(False, preserve_errors=True)
        # A cover sheet has words, and at most a lone figure such as a date.
        has_numbers = sum(any(isinstance(value, float) for value in row) for row in rows[: layout.SAMPLE_ROWS]) > 1
        if has_numbers or not values:
            chosen, values = name, rows
        if has_numbers:
            break
    if len(names) > 1:
        log.info("%s has %d sheets. Reading %r; sheet= chooses another.", source, len(names), chosen)
    return [[_text(value) for value in row] for row in values]


def _text(value: Any) -> str:
    """A cell as a spreadsheet shows it by default, with all its digits."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value.value if isinstance(value, CellError) else str(value).upper() if value in (True, False) else str(value)
