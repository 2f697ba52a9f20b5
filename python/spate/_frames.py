"""Turns pandas's frames, NumPy's columns and dicts into Arrow's, whatever they hold.

pyarrow's own conversion refuses a whole frame for one odd column, even one that the model does not
use. Here such a column becomes the text that `to_csv` would write, so its IDs have the same keys.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from spate._values import is_missing, text_of

_LISTS = (list, tuple, set, frozenset, np.ndarray)


def table_of_frame(frame: Any, *, with_index: bool) -> pa.Table:
    """`with_index` adds the index's named levels, unless it only numbers the rows."""
    columns = list(frame.items())
    if with_index and type(frame.index).__name__ != "RangeIndex":
        columns += [
            (name, frame.index.get_level_values(level))
            for level, name in enumerate(frame.index.names)
            if name is not None and name not in frame.columns
        ]
    return pa.table(
        [array_of(values) for _, values in columns], names=[_name_of(name) for name, _ in columns]
    )


def table_of_rows(rows: Sequence[Mapping[str, Any]], shared: Mapping[str, Any]) -> pa.Table:
    names = list(dict.fromkeys(name for row in [*rows, shared] for name in row))
    columns = ((row.get(name, shared.get(name)) for row in rows) for name in names)
    arrays = [array_of(np.fromiter(values, object, len(rows))) for values in columns]
    return pa.table(arrays, names=[_name_of(name) for name in names])


def array_of(column: Any) -> pa.Array | pa.ChunkedArray:
    """Of a series, an index or an array of one dimension."""
    if hasattr(column.dtype, "fill_value"):  # sparse
        column = np.asarray(column)
    for convert in (_typed, _as_text):
        try:
            return convert(column)
        except MemoryError:
            raise
        except Exception:  # an object's own methods may raise anything
            continue
    # The engine refuses a struct, and names its column, only if it has to read it.
    return pa.nulls(len(column), pa.struct([]))


def _typed(column: Any) -> pa.Array | pa.ChunkedArray:
    """Without a copy where that can be."""
    return pa.array(column, from_pandas=True)


def _as_text(column: Any) -> pa.Array:
    if column.dtype.name == "category":  # spelt once each
        coded = column.array
        codes = pa.array(coded.codes, mask=coded.codes < 0)
        return _as_text(coded.categories.astype(object)).take(codes)
    values = list(column)
    if not any(isinstance(value, _LISTS) for value in values):
        return pa.array([_cell_of(value) for value in values], pa.large_string())
    lists = (value if isinstance(value, _LISTS) else _list_of(value) for value in values)
    return pa.array(
        [[_cell_of(item) for item in items] for items in lists], pa.large_list(pa.large_string())
    )


def _list_of(value: object) -> list[object]:
    return [] if is_missing(value) else [value]


def _cell_of(value: object) -> bytes | None:
    if isinstance(value, (dict, *_LISTS)):
        raise TypeError("a nested value has no text")
    return text_of(value).encode(errors="backslashreplace") or None


def _name_of(name: object) -> str:
    """As pyarrow names it, so that a frame and its Parquet file have the same columns."""
    if isinstance(name, tuple):
        return str(tuple(map(_name_of, name)))
    return text_of(name) if isinstance(name, bytes) else str(name)
