"""Spate as a regressor for scikit-learn."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d

from spate._estimator import Estimator, weights_of, with_parameters


@with_parameters()
class Regressor(RegressorMixin, Estimator):
    """A regressor by squared error, whose parameters are those of `spate.train`.

    It also takes scikit-learn's `random_state`, `n_jobs` and `verbose`. X is a data frame of raw
    columns, an array, or a sparse matrix. Once it is fitted, `model_` is its `spate.Model`.
    """

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Regressor:
        """`regress` and `weight` name the columns of y and the weights, for a `valid` table."""
        X = self._checked(X, reset=True)
        targets = column_or_1d(y, warn=True).astype(np.float64)
        weights = weights_of(sample_weight)
        check_consistent_length(X, targets, weights)
        assert_all_finite(targets, input_name="y")
        self._train(X, "regress", targets, weights)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """A value for each row. One that is skipped under `max_bad_rows` has NaN."""
        return self._scores(X)
