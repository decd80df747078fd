"""Reading a model from a file."""

import logging

import numpy as np

from distneuro.boltzmann.entries import Entries
from distneuro.boltzmann.listings import Listing
from distneuro.boltzmann.model import IsingModel
from distneuro.boltzmann.settings import IsingKeys
from distneuro.boltzmann.terms import matrix_of
from distneuro.errors import InputError, SettingError
from distneuro.tables.text import WORKBOOKS, file_kind, file_stem

log = logging.getLogger(__name__)


def read_model(keys: IsingKeys) -> IsingModel:
    source = str(keys.input)
    entries = _entries(source, keys)
    rows, columns, values, labels = entries[:4]
    if (keys.problem or 1) > entries.problems:
        raise SettingError(f"problem={keys.problem}, but {source} holds only one.")
    convention, loops = keys.convention or entries.convention, rows == columns
    if convention == "maxcut" and not keys.convention and values[loops].any():
        raise InputError(
            f"{source} joins {labels[rows[loops & (values != 0)][0]]!r} to itself, so it may not be a graph. Say what "
            "it is with convention=maxcut, qubo, ising or physics (or format=orlib, where other lines count twice)."
        )
    fields = np.bincount(rows[loops], values[loops], len(labels))
    model = IsingModel(
        matrix_of(rows[~loops], columns[~loops], values[~loops], len(labels)),
        None if convention == "maxcut" else fields,
        entries.offset,
        convention=convention,
        sense=keys.sense or (entries.sense if convention == entries.convention else None),
        labels=labels,
        name=file_stem(source) + (f"#{keys.problem or 1}" if entries.problems > 1 else ""),
    )
    if repeats := np.count_nonzero(values[~loops]) - model.couplings.nnz:
        log.warning("%s: %d lines repeat a pair, in either order. Their values are added up.", source, repeats)
    return model


def _entries(source: str, keys: IsingKeys) -> Entries:
    if keys.format != "edges" and (keys.format or file_kind(source) not in (".csv", ".tsv", *WORKBOOKS)):
        listing = Listing(source)
        if kind := keys.format or listing.evident_format():
            return listing.entries(kind, keys.problem)
    from distneuro.boltzmann.edge_table import read_edges

    return read_edges(source, keys)
