"""Rows that come as dicts: one row, a dict of columns, or a list of rows."""

import json
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from spate._errors import InputError
from spate._values import text_of

Row: TypeAlias = Mapping[str, Any]
Dicts: TypeAlias = Row | Sequence[Row]


def is_dicts(data: object) -> TypeGuard[Dicts]:
    if isinstance(data, list | tuple):
        return len(data) > 0 and all(isinstance(row, Mapping) for row in data)
    return isinstance(data, Mapping)


def rows_of(data: Dicts, of_lists: Callable[[], Collection[str]] = tuple) -> tuple[list[Row], Row]:
    """The rows, and the values that they share.

    In a dict, a sequence is a column and anything else stands for every row. But if only columns of
    lists have sequences, and those are flat, the dict is one row.
    """
    if not isinstance(data, Mapping):
        return list(data), {}
    columns = {name: list(values) for name, values in data.items() if _is_sequence(values)}
    if not columns or (
        set(columns) <= set(of_lists())
        and not any(_is_sequence(value) for values in columns.values() for value in values)
    ):
        return [{**data, **columns}], {}
    (first, count), *others = ((name, len(values)) for name, values in columns.items())
    for name, length in others:
        if length != count:
            raise InputError(
                f"column {name!r} has {length} values, but column {first!r} has {count}. Give each "
                "as many, or a single value for all."
            )
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return list(rows), {name: value for name, value in data.items() if name not in columns}


def request_of(**parts: object) -> str:
    """As `spate serve` takes it."""
    return json.dumps(_plain(parts))


def _is_sequence(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return not isinstance(value, str | bytes | Mapping) and (
        hasattr(value, "__len__") or isinstance(value, Iterator)
    )


def _plain(value: Any) -> object:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | np.floating) and math.isfinite(value):
        return float(str(value))  # a float32 keeps its own digits
    if isinstance(value, Mapping):
        return {text_of(name): _plain(inner) for name, inner in value.items()}
    if _is_sequence(value):
        return [_plain(item) for item in value]
    return text_of(value.as_py() if hasattr(value, "as_py") else value)
