"""Text tables, cut at commas, semicolons, tabs, bars or spaces."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from distneuro.errors import InputError, counted
from distneuro.tables.formats import layout
from distneuro.tables.formats.layout import Row, filled
from distneuro.tables.numerals import is_number
from distneuro.tables.table import Table
from distneuro.tables.text import excerpt

log = logging.getLogger(__name__)

MOST_COLUMNS = 50_000
_COMMENTS = ("# ", "% ")
_DELIMITERS = "\t;,| "
_SAMPLE_CHARACTERS = 2**17
_BLOCK = 2**26  # the longest row; small blocks would also cut a wide table into very many arrays


class _Sample(NamedTuple):
    """The first rows, cut at one delimiter."""

    delimiter: str
    rows: list[Row]
    lines: list[int]
    """The line on which each row starts, and the one after the last."""
    width: int
    """The usual number of cells."""
    agreeing: list[Row]
    """The rows of that width."""

    def numeric_share(self) -> float:
        cells = [cell for row in self.agreeing[-20:] for cell in row[:50]]
        return sum(map(is_number, cells)) / max(1, len(cells))


def read_delimited(text: str, source: str, kind: str, header: bool | None, former: bool = False) -> Table:
    head = _head(text)
    sample = _best_sample(head, kind)
    if not sample.agreeing:
        raise InputError(f"{source} has no rows." if not text.strip() else f"{source} does not start like a table.")
    if sample.width > MOST_COLUMNS:
        raise InputError(f"{source} has {sample.width:,} columns; the limit is {MOST_COLUMNS:,}.")
    first, start, headings = layout.find_layout(sample.rows, sample.width, header, source, former)
    body = _without_notes(text[sum(map(len, head[: sample.lines[start] - 1])) :], sample.delimiter, source)
    if sample.delimiter == " ":
        body = "\n".join("" if line.startswith(_COMMENTS) else " ".join(line.split()) for line in body.split("\n"))
    elif f'{sample.delimiter} "' in body:  # Arrow takes a quote for one only at the very start of a cell
        body = re.sub(f'(^|[{sample.delimiter}]) *("(?:[^"]|"")*+")', r"\1\2", body, flags=re.MULTILINE)
    cells, lines = split_rows(body, sample.lines[start], sample.width, source, sample.delimiter)
    _check_rows_above(sample, first, headings is not None, cells, source)
    if headings is not None:
        headings = _fitted(headings, sample, start, source)
    if header is not False and (comment := head[max(0, sample.lines[first] - 2)]).startswith(_COMMENTS):
        names = filled(_sample([comment[2:]], sample.delimiter).rows[0])  # as numpy.savetxt writes a header
        if headings is None and len(names) == sample.width and not any(map(is_number, names)):
            headings = names
    return Table(source=source, cells=cells, lines=lines, headings=headings, delimiter=sample.delimiter)


def split_rows(text: str, line: int, width: int, source: str, delimiter: str) -> tuple[list[pa.Array], np.ndarray]:
    """The columns of rows that start on `line` of a file, and each row's line. Blank lines give blank rows."""
    if width * text.count("\n") > 4 * len(text) + 10**7:
        raise InputError(f"{source} starts with {width:,} columns, but most of its lines are blank or much shorter.")
    odd_rows: list[Any] = []

    def note(row: Any) -> str:
        if not odd_rows or _is_harmless(odd_rows[-1].text, delimiter):
            odd_rows.append(row)
        return "skip"

    names = [str(column) for column in range(width)]
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(f"{text}\n\n".encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=note
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{source} has a row of over {_BLOCK >> 20} MB, or a quote that is never closed.") from error
    cells = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in parsed.columns]

    heights = np.ones(parsed.num_rows + len(odd_rows), np.int64)
    kept = np.delete(np.arange(len(heights)), [row.number - 1 for row in odd_rows])
    if len(heights) != text.count("\n") + 2:
        heights[kept] += sum(pc.count_substring(column, "\n").to_numpy() for column in cells)
    lines = line + heights.cumsum() - heights
    if odd_rows and not _is_harmless((row := odd_rows[-1]).text, delimiter):
        cause = "a quote is not closed" if "\n" in row.text else _miscounted(row.actual_columns, width)
        raise InputError(f"{source}, line {lines[row.number - 1]}: {cause}: {excerpt(row.text)}")
    if cells[-1][-1].as_py():  # the blank line added above has become part of a cell
        raise InputError(f"{source}, line {lines[-1]}: a quote is not closed.")
    return cells, lines[kept]


def _without_notes(body: str, delimiter: str, source: str) -> str:
    tail = body[-_SAMPLE_CHARACTERS:].split("\n")[-30:]
    count = layout.count_notes(_sample([f"{line}\n" for line in tail], delimiter).rows)
    notes = "\n".join(tail[len(tail) - count :])
    if not notes.strip(_DELIMITERS + "\n") or notes.count('"') % 2:
        return body
    log.info("%s: the text below the table is passed over: %s", source, excerpt(notes.strip(_DELIMITERS + "\n")))
    return body.removesuffix(notes)


def _is_harmless(line: str, delimiter: str) -> bool:
    """Whether a line with the wrong number of cells is blank, or a comment."""
    return "\n" not in line and (not line.strip(f"{delimiter} \t\x1a") or line.lstrip().startswith(_COMMENTS))


def _miscounted(cells: int, width: int) -> str:
    return f"this row has {counted(cells, 'cell')} where the others have {width}"


def _head(text: str) -> list[str]:
    """Enough of the first lines to judge the file by."""
    lines: list[str] = []
    start = rows = 0
    while start < len(text) and rows < layout.SAMPLE_ROWS and (start < _SAMPLE_CHARACTERS or rows < 8):
        end = text.find("\n", start) + 1 or len(text)
        lines.append(text[start:end])
        rows += bool(lines[-1].strip(_DELIMITERS + "\n")) and not lines[-1].startswith(_COMMENTS)
        start = end
    return lines


def _sample(head: Sequence[str], delimiter: str) -> _Sample:
    head = ["\n" if line.startswith(_COMMENTS) else line for line in head]
    if delimiter == " ":
        head = [" ".join(line.split()) + "\n" for line in head]
    reader = csv.reader(io.StringIO("".join(head)), delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    lines = [1]
    with suppress(csv.Error):  # a cell of over 128 kB ends the sample
        for row in reader:
            rows.append(row)
            lines.append(reader.line_num + 1)
    used = [row for row in rows if filled(row)]
    # Later rows win a tie, since titles come first; but a first row of several cells is no title.
    widths = Counter(len(row) for row in reversed(used))
    width = max(widths, key=lambda each: (widths[each], each == len(used[0]) > 1), default=0)
    return _Sample(delimiter, rows, lines, width, [row for row in used if len(row) == width])


def _best_sample(head: Sequence[str], kind: str) -> _Sample:
    """The delimiter on whose count most rows agree."""
    samples = {delimiter: _sample(head, delimiter) for delimiter in _DELIMITERS}
    spaces = samples.pop(" ")
    splitting = [sample for sample in samples.values() if sample.width > 1]
    best = max(splitting, key=lambda sample: len(sample.agreeing), default=samples[","])
    if spaces.width < 2 or spaces.numeric_share() <= (0.5 if kind in (".csv", ".tsv") else 0):
        return best
    # Spaces also stand inside cells, so they need a clear lead; or they alone give numbers throughout.
    clear_lead = best.width < 2 or len(best.agreeing) < 0.8 * len(spaces.agreeing)
    return spaces if clear_lead or spaces.numeric_share() == 1 > best.numeric_share() else best


def _fitted(headings: Row, sample: _Sample, start: int, source: str) -> list[str]:
    """A heading for each column."""
    row, width = list(headings), sample.width
    below = [other for other in sample.rows[start:] if len(other) == width]
    if len(row) < width and not any(filled(other[len(row) :]) for other in below):
        return row + [""] * (width - len(row))
    if len(row) == width - 1 and sample.delimiter in " \t" and len({other[0] for other in below}) == len(below):
        return ["", *row]  # R writes no heading for its row names
    if len(row) < width or filled(row[width:]):
        raise InputError(f"{source}, line {sample.lines[start - 1]}: {_miscounted(len(row), width)}.")
    return row[:width]


def _check_rows_above(sample: _Sample, first: int, has_header: bool, cells: Sequence[pa.Array], source: str) -> None:
    """Refuse to pass over what may be a damaged row or header, and say what is passed over."""
    above = [
        index for index in range(first) if filled(sample.rows[index]) and sample.rows[index][0][:1] not in ("#", "%")
    ]
    for index in above:
        row = filled(sample.rows[index])
        if not has_header and len(sample.rows[index]) != sample.width:
            counts_the_rows = row[0] == str(pc.sum(pc.not_equal(cells[0], "")).as_py())
            adjoins = len(row) > 1 and index == first - 1 and sample.delimiter != " "
            if (adjoins or 2 * sum(map(is_number, row)) >= len(row)) and not counts_the_rows:
                cause = _miscounted(len(sample.rows[index]), sample.width)
                raise InputError(f"{source}, line {sample.lines[index]}: {cause}.")
    if above:
        log.info("%s: the table starts on line %d; the text above it is passed over.", source, sample.lines[first])
