"""What Spate's estimators for scikit-learn share: their parameters, and X as a table."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from inspect import Parameter, Signature
from numbers import Integral
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from spate import _core
from spate._core import Command
from spate._errors import InputError
from spate._frames import array_of, table_of_frame
from spate._model import train
from spate._settings import Option, Table, is_pandas_frame, settings_of

_E = TypeVar("_E", bound="Estimator")
Weights: TypeAlias = NDArray[np.float64] | None
# From y and its weights to the targets and weights that the engine learns from.
Encode: TypeAlias = Callable[[NDArray[Any], Weights], tuple[NDArray[Any], Weights]]


def _as_given(y: NDArray[Any], weights: Weights) -> tuple[NDArray[Any], Weights]:
    return y, weights


def _seed_of(state: Any) -> int:
    return int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))


# The parameters that scikit-learn's estimators have in common: each one's option, and its value.
_ALIASES: dict[str, tuple[str, Callable[[Any], Option]]] = {
    "random_state": ("seed", _seed_of),
    "n_jobs": ("threads", effective_n_jobs),
    "verbose": ("progress", bool),
}
_OPTIONS = [name.replace("-", "_") for name in _core.options(Command.TRAIN) if name != "data"]
_OPTIONS += ["callback", "config", "progress"]


def with_parameters(*own: str) -> Callable[[type[_E]], type[_E]]:
    """Gives an estimator a constructor that takes these, the aliases and the options of `train`.

    scikit-learn reads parameters from that signature, and the options are declared in the engine.
    Each is None unless it is given, which leaves it to Spate.
    """
    names = sorted([*own, *_ALIASES, *_OPTIONS])

    def __init__(self: _E, **parameters: Any) -> None:
        _refuse_unknown(parameters, names)
        for name in names:
            setattr(self, name, parameters.get(name))

    keywords = (Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in names)
    signature = Signature([Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *keywords])
    vars(__init__)["__signature__"] = signature

    def declare(estimator: type[_E]) -> type[_E]:
        # The class's own values serve a pickle that was made before an option was added.
        for name, value in {"__init__": __init__, **dict.fromkeys(names)}.items():
            setattr(estimator, name, value)
        return estimator

    return declare


class Estimator(BaseEstimator):
    def __init__(self, **parameters: Any) -> None:
        """`with_parameters` replaces this."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.categorical = inputs.sparse = inputs.string = True
        return tags

    def _train(
        self, X: Any, role: str, y: NDArray[Any], weights: Weights, encode: Encode = _as_given
    ) -> None:
        """X has been checked. `role` is the option that names y's column."""
        options = self._options()
        if refused := options.keys() & {"positive", "negative"}:
            raise InputError(f"an estimator takes its classes from y. Leave out {min(refused)}.")
        target = options.setdefault(role, f"__{role}__")
        table = _table_of(X)
        columns = None if sparse.issparse(X) else table.column_names
        y, weights = encode(y, weights)
        table = table.append_column(target, pa.array(y))
        if weights is not None:
            if not weights.any():
                raise InputError("every row's weight is zero, so there is nothing to learn.")
            table = table.append_column(
                options.setdefault("weight", "__weight__"), pa.array(weights)
            )
        if isinstance(options.get("valid"), Table):
            options["valid"] = _validation_table(options, role, encode)
        self.model_, self._columns = train(table, **options), columns

    def _scores(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        if self._columns is None:
            table = _table_of(sparse.csr_array(X))
        else:
            table = _table_of(X.toarray() if sparse.issparse(X) else X)
            table = table.rename_columns(self._columns)
        options = self._options(aliases=["n_jobs"])  # it must not draw from `random_state`
        shared = {name: options[name] for name in ("threads", "max_bad_rows") if name in options}
        return self.model_.predict(table, out=None, progress=False, **shared).astype(np.float64)

    def _options(self, aliases: Iterable[str] = tuple(_ALIASES)) -> dict[str, Any]:
        options = {name: value for name in _OPTIONS if (value := getattr(self, name)) is not None}
        for alias in aliases:
            name, convert = _ALIASES[alias]
            if (value := getattr(self, alias)) is None:
                continue
            if name in options:
                raise InputError(f"{alias} is another name for {name}. Give only one of them.")
            options[name] = convert(value)
        return {"progress": False, **options}

    def _checked(self, X: Any, reset: bool) -> Any:
        """A frame is left as it is: as an array, its columns would lose their types."""
        if not isinstance(X, Table):
            X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        if is_pandas_frame(X) and not _has_feature_names(X):
            # Its columns then go by their places, as an array's do.
            validate_data(self, np.empty((0, X.shape[1])), reset=reset, skip_check_array=True)
            return X
        return validate_data(self, X, reset=reset, skip_check_array=True)


def weights_of(sample_weight: ArrayLike | None) -> Weights:
    return None if sample_weight is None else column_or_1d(sample_weight, dtype=np.float64)


def _validation_table(options: dict[str, Any], role: str, encode: Encode) -> pa.Table:
    """With its targets and weights encoded as the training rows' are."""
    table = _table_of(options["valid"])
    target, weight = options[role], options.get("weight")
    given = {
        name: table[name].to_numpy() for name in table.column_names if name in (target, weight)
    }
    if target not in given:
        raise InputError(f"valid has no column {target!r}. Name y's column in {role}=.")
    y, weights = encode(given[target], given.get(weight))
    table = table.drop_columns(list(given)).append_column(target, pa.array(y))
    if weight is None:
        return table
    return table.append_column(weight, pa.array(np.ones(len(y)) if weights is None else weights))


def _refuse_unknown(given: Iterable[str], names: list[str]) -> None:
    for name in given:
        if name not in names:
            settings_of(Command.TRAIN, {name: ""})  # the engine knows the nearest option
            raise InputError(f"{name} is not a parameter of this estimator.")


def _has_feature_names(frame: Any) -> bool:
    """scikit-learn refuses names that repeat, or of which only some are strings."""
    return frame.columns.is_unique and all(isinstance(name, str) for name in frame.columns)


def _table_of(X: Any) -> pa.Table:
    if sparse.issparse(X):  # each row is a list of its columns, as IDs with weights
        items = pa.StructArray.from_arrays([X.indices, X.data.astype(np.float64)], ["id", "weight"])
        return pa.table({"x": pa.LargeListArray.from_arrays(X.indptr, items)})
    if is_pandas_frame(X):  # to scikit-learn, its index is not a column
        if list(X.columns) == list(range(X.shape[1])):  # it is an array in a frame's form
            X = X.add_prefix("x")
        return table_of_frame(X, with_index=False)
    if isinstance(X, Table):
        return pa.table(X)
    return pa.table({f"x{i}": array_of(column) for i, column in enumerate(X.T)})
