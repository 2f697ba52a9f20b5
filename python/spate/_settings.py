"""Turns keyword arguments into the words of a command line, for the engine to check."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np

from spate import _core
from spate._dicts import Dicts, is_dicts, rows_of
from spate._errors import InputError


@runtime_checkable
class Table(Protocol):
    """Rows with Arrow's C stream interface, such as a pandas, Polars or Arrow table."""

    def __arrow_c_stream__(self) -> object: ...


Path: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = Path | Table | Dicts | Sequence[Path | Table]
Option: TypeAlias = Data | float | Iterable[str | float] | Mapping[str, Path | Table] | None

# The options that take data, and what messages call a table that they are given.
_TABLE_NAMES = {"data": "table", "valid": "validation table", "history": "history table"}


def settings_of(command: _core.Command, options: Mapping[str, Option]) -> _core.Settings:
    """A string is read as it would be typed, commas and all. A list's items are taken whole."""
    declared = _core.options(command)
    settings = _core.Settings(command)
    for name, value in options.items():
        if name == "config" or name in _TABLE_NAMES:
            continue
        _, has_default = declared.get(name.replace("_", "-"), (None, None))
        if value is None and has_default is not None:
            continue
        if name == "join" and isinstance(value, Mapping):
            _set_joins(settings, value)
        elif isinstance(value, str | bytes) or not isinstance(value, Iterable):
            settings.set_typed(name, _word(value))
        elif (items := [_word(item) for item in value]) or has_default is not False:
            settings.set(name, items)
    if (config := options.get("config")) is not None:
        settings.fill_from_file(command, _word(config))
    # Last, so that a mistyped option does not use up a stream.
    for name in _TABLE_NAMES:
        if (data := options.get(name)) is not None:
            _set_data(settings, name, data)
    return settings


def refuse_others(
    taker: str, command: _core.Command, options: Mapping[str, Option], taken: set[str]
) -> None:
    """Of a command's options, allows only `threads` and the names and groups that are `taken`.

    A name that is no option at all is left for the engine, which knows the nearest.
    """
    for name, (group, _) in _core.options(command).items():
        if name.replace("-", "_") in options and not {name, group} & {"threads", *taken}:
            raise InputError(f"--{name} means nothing to {taker}. Leave it out.")


def _word(value: object) -> bytes:
    if isinstance(value, bool | np.bool_):
        return b"true" if value else b"false"
    return os.fsencode(value if isinstance(value, str | bytes | os.PathLike) else str(value))


def is_pandas_frame(data: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def _stream_of(table: Table, name: str) -> object:
    if is_pandas_frame(table):
        from spate._frames import table_of_frame  # here, since only pandas needs pyarrow

        table = table_of_frame(table, with_index=True)
    try:
        return table.__arrow_c_stream__()
    except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
        remedy = ". For a frame's row, pass its to_dict()." if hasattr(table, "iloc") else ""
        raise InputError(f"cannot read {name}: {error}{remedy}") from error


def _set_joins(settings: _core.Settings, tables: Mapping[str, object]) -> None:
    words = []
    for number, (key, table) in enumerate(tables.items(), 1):
        name = f"<side table {number}>"
        if isinstance(table, Table):
            settings.give_frame(name, _stream_of(table, name))
        elif not isinstance(table, str | bytes | os.PathLike):
            raise TypeError(
                f"join takes a path or a table for each column, not {type(table).__name__}"
            )
        words.append(_word(name if isinstance(table, Table) else table) + b":" + _word(key))
    if words:
        settings.set("join", words)


def _set_data(settings: _core.Settings, option: str, data: object) -> None:
    if is_dicts(data):
        from spate._frames import table_of_rows  # here, since only these need pyarrow

        data = table_of_rows(*rows_of(data))
    parts = data if isinstance(data, list | tuple) else [data]
    words = []
    for number, part in enumerate(parts, 1):
        if isinstance(part, Table):
            name = f"<{_TABLE_NAMES[option]}{f' {number}' if len(parts) > 1 else ''}>"
            settings.give_frame(name, _stream_of(part, name))
            words.append(_word(name))
        elif isinstance(part, str | bytes | os.PathLike):
            words.append(_word(part))
        else:
            raise TypeError(
                f"{option} takes a path, a pandas, Polars or Arrow table or stream, a dict, or "
                f"a list of those, not {type(part).__name__}"
            )
    settings.set(option, words)
