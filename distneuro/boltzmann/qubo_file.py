"""Writing a model in qbsolv's .qubo format."""

import os
from pathlib import Path

import numpy as np

from distneuro.boltzmann.conventions import BITS
from distneuro.boltzmann.model import IsingModel
from distneuro.engine.files import replacing

OFFSET_COMMENT = "c distneuro offset"


def write_qubo(model: IsingModel, path: str | os.PathLike[str]) -> None:
    """The file's value plus the offset is `model.energy`, with bit 1 for spin +1 and variables numbered from 0."""
    pairs = model.couplings.tocoo()
    if model.values == BITS:
        sign = -1.0 if model.maximise else 1.0
        offset, diagonal, weights = sign * model.offset, sign * model.fields, sign * pairs.data
    else:
        offset, fields, factor = model.spin_form()
        ones = np.ones(len(model))
        offset += factor * pairs.data.sum() - fields.sum()
        diagonal = 2 * (fields - factor * (model.couplings @ ones + ones @ model.couplings))
        weights = 4 * factor * pairs.data
    nodes = np.arange(len(model))
    with replacing(Path(path)) as file:
        file.write(f"{OFFSET_COMMENT} {offset + 0.0:.17g}\np qubo 0 {len(model)} {len(model)} {pairs.nnz}\n".encode())
        for lines in ([nodes, nodes, diagonal + 0.0], [pairs.row, pairs.col, weights]):
            np.savetxt(file, np.column_stack(lines), "%d %d %.17g")
