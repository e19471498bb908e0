"""The rows of an Arrow table, whose audio stays in the table's own buffers."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ._table_files import Binary

# So many rows are Python objects at once.
ROWS = 4096


def rows(table: Any) -> Iterator[dict[str, Any]]:
    """`table` is a `pyarrow.Table`."""
    for batch in table.to_batches(ROWS):
        for cells in zip(*map(_cells, batch.columns), strict=True):
            yield dict(zip(table.column_names, cells, strict=True))


def _cells(column: Any) -> list[Any]:
    kind, types = column.type, pa.types
    if isinstance(kind, pa.BaseExtensionType) and types.is_nested(kind.storage_type):
        return _cells(column.storage)
    if types.is_struct(kind):
        names = [member.name for member in kind]
        cells: list[Any] = [
            dict(zip(names, own, strict=True)) for own in zip(*map(_cells, column.flatten()), strict=True)
        ]
    elif (types.is_binary(kind) or types.is_large_binary(kind)) and column.buffers()[2] is not None:
        _, offsets, data = column.buffers()
        ends = np.frombuffer(offsets, np.int32 if types.is_binary(kind) else np.int64, column.offset + len(column) + 1)
        contents, places = np.frombuffer(memoryview(data).toreadonly(), np.uint8), ends[column.offset :].tolist()
        cells = [Binary(contents[start:end]) for start, end in itertools.pairwise(places)]
    elif _is_of_numbers(kind):
        cells = [_array(cell.values) if cell.is_valid else None for cell in column]
    elif types.is_float32(kind):
        # A cell is the number that it prints as. Widened, 10.1 would pass the condition `snr > 10.1`.
        cells = column.cast(pa.string()).cast(pa.float64()).to_pylist()
    else:
        return list(column.to_pylist())
    if not column.null_count:
        return cells
    return [cell if is_valid else None for cell, is_valid in zip(cells, column.is_valid().to_pylist(), strict=True)]


def _is_of_numbers(kind: Any) -> bool:
    """Whether it is a list of numbers, or of such lists."""
    if not (pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)):
        return False
    item = kind.value_type
    return pa.types.is_floating(item) or pa.types.is_int16(item) or _is_of_numbers(item)


def _array(items: Any) -> Any:
    """The items of one list as an array, if they make one."""
    shape, numbers = [len(items)], items
    while pa.types.is_nested(numbers.type) and not numbers.null_count:
        lengths = numbers.value_lengths().unique().to_pylist()
        if len(lengths) != 1:
            return items.to_pylist()
        shape, numbers = shape + lengths, numbers.flatten()
    return items.to_pylist() if numbers.null_count else numbers.to_numpy().reshape(shape)
