"""A Parquet file as blocks of rows. A column may hold a number, or a list of them that is equally long in each row."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from distneuro.errors import InputError
from distneuro.gas.columns import Layout
from distneuro.tables.identifiers import names_a_key


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as file:
            self.count = file.metadata.num_rows
            index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            fields = [field for field in file.schema_arrow if field.name not in index]
            keys = [at for at, each in enumerate(fields) if names_a_key(each.name) and pa.types.is_integer(each.type)]
            widths = [self._width(file, field) for field in fields]
            self.layout = Layout([field.name for field in fields], widths, True, keys)
            self._narrow = [_is_narrow(_item_type(field.type)) for field in fields]

    def dtypes(self, positions: Sequence[int]) -> list[Any]:
        return [np.float32 if self._narrow[each] else np.float64 for each in positions]

    def read(self, positions: Sequence[int], first: int, size: int, dtype: np.dtype) -> Iterator[np.ndarray]:
        names, widths = self.layout.at(positions)
        with self._opened() as file:
            group = start = 0
            while start + (count := file.metadata.row_group(group).num_rows) <= first:
                group, start = group + 1, start + count
            for batch in file.iter_batches(size, range(group, file.num_row_groups), names, use_threads=False):
                if (skipped := max(0, first - start)) < len(batch):
                    columns = [
                        self._numbers(batch[name][skipped:], name, width, start + skipped)
                        for name, width in zip(names, widths, strict=True)
                    ]
                    yield np.asarray(columns[0], dtype) if len(columns) == 1 else _side_by_side(columns, dtype)
                start += len(batch)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            # With a buffer and no reading ahead, memory does not grow with the size of a row group.
            with parquet.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read {self.path} as Parquet: {error}") from error

    def _width(self, file: Any, field: Any) -> int:
        """How many numbers a cell holds, by the first that is filled; 0 for text and the like."""
        item = _item_type(field.type)
        if not any(test(item) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)):
            return int(pa.types.is_decimal(field.type))
        if not _is_list(field.type):
            return 1
        for batch in file.iter_batches(64, columns=[field.name], use_threads=False):
            if length := next(filter(None, batch[field.name].value_lengths().to_pylist()), 0):
                return length
        return 0

    def _numbers(self, cells: Any, name: str, width: int, start: int) -> np.ndarray:
        """(rows, width), with NaN for nulls."""
        count = len(cells)
        if _is_list(cells.type):
            lengths = cells.value_lengths().fill_null(0).to_numpy()
            if (lengths != width).any():
                row = int((lengths != width).argmax())
                fault = f"a list of {lengths[row]} numbers" if cells[row].is_valid else "a missing value"
                raise InputError(
                    f"{self.path}, row {start + row + 1} (index {start + row}), column {name!r}: {fault}, "
                    f"where other rows have {width} numbers."
                )
            cells = cells.flatten()
        if not pa.types.is_floating(cells.type):
            cells = cells.cast(pa.float64(), safe=False)
        elif pa.types.is_float16(cells.type):
            cells = cells.cast(pa.float32())
        return cells.to_numpy(zero_copy_only=False).reshape(count, width)


def _side_by_side(columns: Sequence[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """Stacking the columns whole and then turning the table is several times as fast as `hstack`."""
    return np.ascontiguousarray(np.concatenate([column.T for column in columns], dtype=dtype).T)


def _is_list(kind: Any) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _item_type(kind: Any) -> Any:
    return kind.value_type if _is_list(kind) else kind


def _is_narrow(kind: Any) -> bool:
    """Whether float32 holds it exactly."""
    return kind in (pa.float32(), pa.float16(), pa.bool_(), pa.int8(), pa.uint8(), pa.int16(), pa.uint16())
