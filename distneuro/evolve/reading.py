"""Examples from a user's table."""

import logging
from pathlib import Path

import numpy as np

from distneuro.errors import InputError, SettingError, suggestion
from distneuro.evolve.columns import CLASS, NUMBER, Column, encode
from distneuro.evolve.examples import Examples, new_examples, without_identifiers
from distneuro.evolve.network import Network
from distneuro.evolve.settings import EvolveKeys
from distneuro.tables.numerals import is_missing
from distneuro.tables.table import Table

log = logging.getLogger(__name__)

_MAY_BE_A_CLASS = ("none", "-")


def table_examples(table: Table, keys: EvolveKeys) -> Examples:
    """To train on."""
    labels = [table.find(name, "label") for name in keys.label] if keys.label else [len(table.names) - 1]
    others = [column for column in range(len(table.names)) if column not in labels]
    inputs = [table.find(name, "columns") for name in keys.columns] if keys.columns else others
    if both := set(inputs) & set(labels):
        raise SettingError(f"Column {table.names[min(both)]!r} cannot be both an input and a label. Set label=.")
    for column in inputs + labels:
        table.heading(table.names[column])  # refuses a name that two columns have
    texts = [column for column in inputs if not table.is_numeric(column)]
    values = {
        table.names[column]: np.array(table.labels(column)) if column in texts else _numbers(table, column)
        for column in inputs
    }
    values = values if keys.columns else without_identifiers(values)
    values |= {table.names[column]: _texts(table, column) for column in texts if table.names[column] in values}
    targets = {
        table.names[column]: _numbers(table, column)
        if keys.kind == "numbers" or table.is_numeric(column)
        else _texts(table, column)
        for column in labels
    }
    name, flat = Path(table.source).name, len(targets) == 1
    examples = new_examples(name, values, targets, keys, named=table.has_header, flat=flat, table=table)
    for label in examples.labels:
        what = "a number" if label.kind == NUMBER else f"{len(label.levels) or 2} classes"
        log.info("Learning column %r as %s, from %d input columns.", label.name, what, len(values))
    return examples


def examples_for(network: Network, table: Table) -> Examples:
    """To predict. The labels are read too, if the table has them in full."""
    inputs, labels = _places(network, table)
    known = None not in labels and not any("" in table.labels(place) for place in labels)
    try:
        encoded = encode(network.inputs, [_read(table, *pair) for pair in zip(inputs, network.inputs, strict=True)])
    except InputError as error:
        raise InputError(str(error) if table.source in str(error) else f"{table.source}: {error}") from None
    targets = None
    if known:
        try:
            targets = encode(network.labels, [_read(table, *pair) for pair in zip(labels, network.labels, strict=True)])
        except InputError as error:
            log.warning("The predictions are not scored. %s", error)
    return Examples(
        name=Path(table.source).name,
        inputs=network.inputs,
        labels=network.labels,
        encoded=encoded,
        targets=targets,
        held=np.zeros(len(table), bool),
        table=table,
    )


def _places(network: Network, table: Table) -> tuple[list[int], list]:
    """The table's column for each input, and its column or None for each label."""
    count, width, columns = len(network.inputs), len(table.names), [*network.inputs, *network.labels]
    places = [table.heading(column.name) for column in columns]
    if None not in places[:count]:
        return [place for place in places[:count] if place is not None], places[count:]
    if network.named and table.has_header:
        name = columns[places.index(None)].name
        raise InputError(
            f"The network needs a column {name!r}, which {table.source} lacks. {suggestion(name, table.names)}"
        )
    if width == count:
        return list(range(count)), [None]
    numbers = [column.name for column in columns]
    if all(name in map(str, range(1, width + 1)) for name in numbers):
        return [int(name) - 1 for name in numbers[:count]], [int(name) - 1 for name in numbers[count:]]
    if not network.named and width == len(columns):
        return list(range(count)), list(range(count, width))
    names = ", ".join(numbers[:count])
    raise InputError(f"{table.source} has {width} columns. The network takes {count}, by name or in order: {names}.")


def _read(table: Table, place: int, column: Column) -> np.ndarray:
    textual = column.kind == CLASS and isinstance(column.levels[0], str | bool)
    return _texts(table, place) if textual else _numbers(table, place)


def _numbers(table: Table, column: int) -> np.ndarray:
    """Whole numbers stay whole, since they may be classes."""
    values = table.numbers([column])[:, 0]
    return values.astype(np.int64) if np.abs(values).max() < 2**53 and not (values % 1).any() else values


def _texts(table: Table, column: int) -> np.ndarray:
    codes, levels = table.categories(column)
    for code, level in enumerate(levels):
        if is_missing(level) and level.lower() not in _MAY_BE_A_CLASS:
            where = table.where(int((codes == code).argmax()), column)
            raise InputError(f"{where}: the value is missing ({level}). If that is a class, give it another name.")
    return np.array(levels)[codes]
