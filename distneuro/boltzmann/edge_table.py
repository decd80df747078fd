"""A table with a row for each edge: two labels, and a weight unless all are 1."""

import logging
import re
import unicodedata
from collections.abc import Hashable
from typing import Any

import numpy as np

from distneuro.boltzmann.entries import Entries
from distneuro.boltzmann.settings import IsingKeys
from distneuro.errors import InputError, counted
from distneuro.tables.read import read_table
from distneuro.tables.table import Table
from distneuro.tables.text import excerpt, lookalikes

log = logging.getLogger(__name__)

_HEADINGS = (
    ("source", "from", "u", "i", "node1", "row"),
    ("target", "to", "v", "j", "node2", "column", "col"),
    ("weight", "w", "value", "coupling", "bias"),
)
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")


def read_edges(source: str, keys: IsingKeys) -> Entries:
    table = read_table(source, **keys.table_options())
    if keys.header is None and not any(map(table.is_numeric, range(len(table.names)))):
        table = _judge_header(source, keys)
    elif keys.header is None and table.has_header and all(_WHOLE.fullmatch(name) for name in table.names[:2]):
        # Two vertices and a word are a bad edge, which must not be dropped as a header.
        table = read_table(source, **{**keys.table_options(), "header": False})
    first, second, weight = _columns(table)
    (rows, row_labels), (columns, column_labels) = table.categories(first), table.categories(second)
    names = _names(row_labels + column_labels, source)
    labels: list[Hashable] = sorted(set(names))
    places = {label: place for place, label in enumerate(labels)}
    codes = np.array([places[name] for name in names], np.int32)
    values = np.ones(len(table)) if weight is None else table.numbers([weight])[:, 0]
    return Entries(codes[rows], codes[len(row_labels) + columns], values, labels, "maxcut")


def _names(texts: list[str], source: str) -> list[Any]:
    """Whole numbers if all are, so that 7 and 7.0 are one vertex; else the texts, however their accents are stored."""
    wholes = [_WHOLE.fullmatch(text) for text in texts]
    if all(wholes):
        return [int(whole[1]) for whole in wholes if whole]
    names = [unicodedata.normalize("NFC", text) for text in texts]
    if pair := next(lookalikes(names), None):
        log.warning("%s: %s and %s look alike, and are two variables.", source, *map(excerpt, pair))
    return names


def _judge_header(source: str, keys: IsingKeys) -> Table:
    """Among names alone, the first row is a header if it has the usual headings, and an edge if its names recur."""
    table = read_table(source, **{**keys.table_options(), "header": False})
    top = table.row(0)
    if len(top) != 2 or all(cell.casefold() in usual for cell, usual in zip(top, _HEADINGS, strict=False)):
        return read_table(source, **{**keys.table_options(), "header": True})
    if set(top).isdisjoint(table.labels(0)[1:] + table.labels(1)[1:]):
        raise InputError(f"{table.where(0)} may be a header or an edge. Say which with header=true or header=false.")
    return table


def _columns(table: Table) -> tuple[int, int, int | None]:
    count = len(table.names)
    first, second, weight = (table.heading(*usual) for usual in _HEADINGS)
    others = [column for column in range(count) if column not in (first, second, weight)]
    if first is not None and second is not None:
        if weight is not None:
            return first, second, weight
        numeric = [column for column in others if table.is_numeric(column) or count == 3]
        if len(numeric) <= 1:
            return first, second, next(iter(numeric), None)
    elif count == 3 and weight is not None:
        ends = [column for column in range(count) if column != weight]
        return ends[0], ends[1], weight
    elif count in (2, 3) and weight is None:
        return 0, 1, 2 if count == 3 else None
    raise InputError(
        f"{table.source} has {counted(count, 'column')}, which do not make a list of edges. It needs two of "
        "labels and then one of weights, or the headings source, target and weight."
    )
