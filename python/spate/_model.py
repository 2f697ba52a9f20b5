"""Training, and the model that it gives."""

from __future__ import annotations

import json
import os
import pathlib
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from functools import cached_property
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from spate import _core
from spate._core import Command
from spate._dicts import Row, is_dicts, request_of, rows_of
from spate._errors import InputError
from spate._progress import Callback, audience, tell
from spate._settings import Data, Option, Path, Table, refuse_others, settings_of
from spate._values import text_of

Columns: TypeAlias = dict[str, NDArray[Any]]

_ENCODE_OPTIONS = {
    "format",
    "no-header",
    "delimiter",
    "encoding",
    "decimal",
    "date-order",
    "slots",
    "list",
}


def train(
    data: Data,
    label: Option = None,
    *,
    callback: Callback | None = None,
    progress: bool = True,
    **options: Option,
) -> Model:
    """Train a model, as `spate train` does, with its options.

    `data` and `valid` are paths or tables, and `join` may be a dict of those by their keys. Without
    `out`, the model is in a temporary folder until it is saved. `callback` is called with each
    `Step`. Ctrl-C, or an exception from the callback, stops the run after saving a checkpoint in
    `out`. With `follow` or `publish_every` it trains live, until that or the end of a pipe.

    A table gives the model that the command line trains on its CSV file, if rows are under 4 KiB.
    Above 256 bytes a row, values must be written as pandas writes them, since their length decides
    the sample. It gives that of Parquet in one row group if rows are under 256 bytes, and fit one
    shuffle window or are not shuffled. `resume` knows a table by its values.
    """
    settings = settings_of(Command.TRAIN, {"data": data, "label": label, **options})
    scratch = None if settings.has("out") else _Scratch()
    if scratch:
        settings.set("out", [os.fsencode(scratch.path)])
    folder = pathlib.Path(settings.out()).absolute()
    _core.train(settings, audience(progress, callback, resumable=not scratch))
    return scratch.model() if scratch else Model(folder)


def serve(path: Path, *, progress: bool = True, **options: Option) -> None:
    """Answer requests with the folder's latest model until Ctrl-C, as `spate serve` does."""
    _core.serve(_folder_of(path), settings_of(Command.SERVE, options), audience(progress))


def load(path: Path) -> Model:
    """Open a model's folder, whether Python or the command line wrote it."""
    return Model(path)


def rollback(path: Path, *, force: bool = False) -> Model:
    """Put back the model that the folder's last run replaced, as `spate rollback` does."""
    folder = _folder_of(path)
    _core.rollback(folder, settings_of(Command.ROLLBACK, {"force": force}), audience(False))
    return Model(folder)


def inspect(data: Data, *, progress: bool = True, **options: Option) -> dict[str, Any]:
    """What `spate inspect --json` says of data, a model or a server."""
    settings = settings_of(Command.INSPECT, {"data": data, **options})
    return _parse(_core.inspect(settings, audience(progress)))


class Model:
    """A trained model. Its weights are in its folder, and it stands for that folder as a path.

    It keeps those files open, so it stays the same model whatever is saved there later.

    Attributes:
        summary: What `spate train --json` printed, such as `auc` and `rows`.
        schema: How it reads each column.
        options: Those that it was trained with, defaults included.
    """

    def __init__(self, path: Path) -> None:
        self._folder = pathlib.Path(path).absolute()
        self._scratch: _Scratch | None = None
        self._files: _core.SavedModel | None = _core.SavedModel(self._folder)
        described = _parse(self._files.describe())
        self.summary: dict[str, Any] = described["result"]
        self.schema: dict[str, Any] = described["schema"]
        self.options: dict[str, Any] = {
            name.replace("-", "_"): value for name, value in described["options"].items()
        }

    @property
    def digest(self) -> str:
        """A hash of all its weights."""
        return str(self.summary["digest"])

    @overload
    def predict(
        self, data: Data, *, out: None = None, progress: bool = True, **options: Option
    ) -> NDArray[np.float32]: ...

    @overload
    def predict(
        self, data: Data, *, out: Path, progress: bool = True, **options: Option
    ) -> dict[str, Any]: ...

    def predict(
        self, data: Data, *, out: Path | None = None, progress: bool = True, **options: Option
    ) -> NDArray[np.float32] | dict[str, Any]:
        """A score for each row, in order, or a column of them for each of several targets.

        A row that is skipped under `max_bad_rows` gets NaN. With `out`, the scores are written
        to that file as `spate predict` writes them, and its summary is returned.

        `data` may also be a dict of one row, a dict of columns, or a list of rows. For those and
        for small tables, the first call loads the model, which then stays in memory. For files,
        tables of over 65,536 rows and calls with options, each call loads it and uses every core.
        A dict is one row if only columns of lists have sequences, and those are flat.
        """
        is_plain = out is None and not options
        if is_plain and is_dicts(data):
            rows, shared = rows_of(data, self._predictor.columns_of_lists)
            return self._predictor.score(request_of(rows=rows, shared=shared))
        settings = self._settings(Command.PREDICT, {"data": data, "out": out, **options})
        if settings.has("out"):
            return _parse(_core.predict(self._folder, settings, audience(progress)))
        if (
            is_plain
            and isinstance(data, Table)
            and (found := self._predictor.score_table(settings))
        ):
            scores, notices = found
            for notice in notices:
                tell(notice, progress)
            return scores
        return _core.scores(self._folder, settings, audience(progress))

    @overload
    def recommend(
        self,
        data: Data,
        top: int = 10,
        *,
        out: None = None,
        progress: bool = True,
        **options: Option,
    ) -> Columns: ...

    @overload
    def recommend(
        self, data: Data, top: int = 10, *, out: Path, progress: bool = True, **options: Option
    ) -> dict[str, Any]: ...

    def recommend(
        self,
        data: Data,
        top: int = 10,
        *,
        out: Path | None = None,
        progress: bool = True,
        **options: Option,
    ) -> Columns | dict[str, Any]:
        """A recommender's list for each user in `data`, from their events there.

        It gives the columns that `spate recommend` writes, by name, which any data frame takes.
        With `out`, they are written to that file, and its summary is returned.
        """
        settings = self._settings(
            Command.RECOMMEND, {"data": data, "top": top, "out": out, **options}
        )
        if settings.has("out"):
            return _parse(_core.recommend(self._folder, settings, audience(progress)))
        return _columns_of(_core.lists(self._folder, settings, audience(progress)))

    def recommend_for(
        self,
        history: Iterable[object],
        top: int = 10,
        *,
        user: object = None,
        shared: Row | None = None,
        repeat: bool = False,
    ) -> Columns:
        """The `items` and `scores` of one user's list, as POST /recommend gives them.

        `history` has items, or dicts of events, from the earliest on. The first call loads the
        model, which then stays in memory.
        """
        if isinstance(history, str | bytes):
            raise TypeError("history takes several items. Put a single one in a list.")
        request = request_of(
            history=list(history), top=int(top), user=user, shared=shared, repeat=bool(repeat)
        )
        items, scores = self._predictor.recommend(request)
        return {"items": np.array(items, object), "scores": scores}

    def similar(self, items: object, top: int = 10) -> Columns:
        """For one of a recommender's items, or each of several, the others that are most like it.

        The columns are the item's, `similar`, `rank` and `score`, which is the cosine.
        """
        several = isinstance(items, Iterable) and not isinstance(items, str | bytes)
        ids = _texts_of(items if isinstance(items, Iterable) and several else [items])
        settings = self._settings(Command.RECOMMEND, {"top": top})
        return _columns_of(_core.similar(self._folder, ids, settings, audience(False)))

    def evaluate(self, data: Data, *, progress: bool = True, **options: Option) -> dict[str, Any]:
        """What `spate eval --json` says of labelled rows, such as `auc` and `logloss`."""
        settings = self._settings(Command.EVAL, {"data": data, **options})
        return _parse(_core.eval(self._folder, settings, audience(progress)))

    def save(self, path: Path) -> None:
        """Copy it to a folder that is new, empty or an earlier model, all at once."""
        self._saved().copy(path)

    def export_onnx(
        self, path: Path, *, progress: bool = True, **options: Option
    ) -> dict[str, Any]:
        """Write it as `spate export` does, and return that command's summary."""
        settings = self._settings(Command.EXPORT, {"onnx": path, **options})
        return _parse(_core.export(self._folder, settings, audience(progress)))

    def export_vectors(
        self, column: str, path: Path, *, progress: bool = True, **options: Option
    ) -> dict[str, Any]:
        """Write a recommender's IDs and vectors as `spate export --vectors` does.

        Those of users come from their events, which are `data`.
        """
        settings = self._settings(Command.EXPORT, {"vectors": column, "out": path, **options})
        return _parse(_core.export(self._folder, settings, audience(progress)))

    def encode(self, data: Data, **options: Option) -> dict[str, NDArray[Any]]:
        """Raw rows as the inputs of the exported graph, by name. Options say how to read them."""
        refuse_others("encode", Command.PREDICT, options, _ENCODE_OPTIONS)
        settings = self._settings(Command.PREDICT, {"data": data, **options})
        return _core.encode(self._folder, settings, audience(progress=False))

    def embeddings(self, field: str, ids: Iterable[object]) -> NDArray[np.float32]:
        """The vectors of some values of a column, as [ids, dim]. An unseen one gives zeros.

        A model of several members gives its first member's. The first call loads the table, which
        then stays in memory.
        """
        if isinstance(ids, str | bytes):
            raise TypeError("ids takes several values. Put a single one in a list.")
        return self._predictor.embeddings(field, _texts_of(ids))

    @cached_property
    def _predictor(self) -> _core.Predictor:
        return self._saved().load()

    def __fspath__(self) -> str:
        """Once another model has taken its folder, that of a copy of it."""
        self._files = self._saved()
        return os.fspath(self._folder if self._is_in_its_folder() else self._copy.path)

    @cached_property
    def _copy(self) -> _Scratch:
        copy = _Scratch()
        self.save(copy.path)
        return copy

    def __repr__(self) -> str:
        rows = self.summary["table_rows"]
        return f"<spate.Model {self.options['model']} of {rows:,} IDs, digest {self.digest}>"

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds the whole model, so it outlives the folder."""
        copy = _Scratch()
        self.save(copy.path)
        return _unpickle, ({file.name: file.read_bytes() for file in copy.path.iterdir()},)

    def _saved(self) -> _core.SavedModel:
        return self._files or _core.SavedModel(self._folder)

    def _settings(self, command: Command, options: dict[str, Option]) -> _core.Settings:
        settings = settings_of(command, options)
        self._saved().give_to(settings)
        return settings

    def _is_in_its_folder(self) -> bool:
        try:
            return Model(self._folder).digest == self.digest
        except InputError:
            return False


class _Scratch:
    """A temporary folder that goes with this object."""

    def __init__(self) -> None:
        private = pathlib.Path(tempfile.mkdtemp(prefix="spate-"))
        weakref.finalize(self, _remove, private, os.getpid())
        # A copy of a model is as private as its folder, which nobody chose here.
        self.path = private / "model"
        self.path.mkdir()

    def model(self) -> Model:
        """Nothing can save over it until its path is given out, so it keeps no file open."""
        model = Model(self.path)
        model._scratch, model._files = self, None
        return model


def _folder_of(path: Path) -> Path:
    """For what acts on whichever model a folder holds."""
    if not isinstance(path, Model):
        return path
    path._files = path._saved()
    return path._folder


def _remove(folder: pathlib.Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child has only borrowed it
        shutil.rmtree(folder, ignore_errors=True)


def _unpickle(files: dict[str, bytes]) -> Model:
    scratch = _Scratch()
    for name, contents in files.items():
        (scratch.path / name).write_bytes(contents)
    return scratch.model()


def _texts_of(ids: Iterable[object]) -> list[str]:
    return [text_of(value) for value in (ids.to_pylist() if hasattr(ids, "to_pylist") else ids)]


def _columns_of(rows: tuple[Any, ...]) -> Columns:
    *id_columns, ranks, scores = rows
    columns: Columns = {}
    for name, integers, ids in id_columns:
        values = [int(value) if integers else os.fsdecode(value) for value in ids]
        columns[os.fsdecode(name)] = np.array(values, np.int64 if integers else object)
    return {**columns, "rank": ranks, "score": scores}


def _parse(text: str) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(text)
    return result
