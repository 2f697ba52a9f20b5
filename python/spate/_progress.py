"""Where a job's progress and notices go."""

import contextlib
import os
import sys
import warnings
from collections.abc import Callable
from typing import TypeAlias

from spate import _core
from spate._errors import Notice

Callback: TypeAlias = Callable[[_core.Step], object]

_NOTEBOOK_COLUMNS = 88


def audience(
    progress: bool, callback: Callback | None = None, resumable: bool = True
) -> _core.Audience:
    """With `progress`, standard error gets what the command line shows there."""
    if callback is not None and not callable(callback):
        raise TypeError(f"callback takes a function of a Step, not {type(callback).__name__}")
    return _core.Audience(_write if progress else None, _columns(), warn, callback, resumable)


def tell(notice: str, progress: bool) -> None:
    """As a job would give a notice."""
    if progress:
        _write(f"Note: {notice}\n")
    else:
        warn(notice)


def warn(notice: str) -> None:
    """Blames the first caller outside this package."""
    level = 1
    while sys._getframe(level - 1).f_globals.get("__package__") == __package__:
        level += 1
    warnings.warn(notice, Notice, stacklevel=level)


def _write(text: str) -> None:
    # Progress that cannot be shown is no reason to stop.
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stderr.write(text)
        sys.stderr.flush()


def _columns() -> int:
    """The width of a line that can be drawn again, or 0 if standard error is a log."""
    if any(base.__module__.startswith("ipykernel.") for base in type(sys.stderr).__mro__):
        return _NOTEBOOK_COLUMNS
    if os.environ.get("TERM") == "dumb":
        return 0
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (AttributeError, OSError, ValueError):
        return 0
