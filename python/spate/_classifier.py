"""Spate as a classifier for scikit-learn."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from spate._errors import InputError
from spate._estimator import Estimator, Weights, weights_of, with_parameters


@with_parameters("class_weight")
class Classifier(ClassifierMixin, Estimator):
    """A binary classifier whose parameters are those of `spate.train`.

    It also takes scikit-learn's `class_weight`, `random_state`, `n_jobs` and `verbose`. X is a data
    frame of raw columns, an array, or a sparse matrix. Once it is fitted, `model_` is its
    `spate.Model`.
    """

    class_weight: Any

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Classifier:
        """`label` and `weight` name the columns of y and the weights, for a `valid` table."""
        X = self._checked(X, reset=True)
        y = column_or_1d(y, warn=True)
        weights = weights_of(sample_weight)
        check_consistent_length(X, y, weights)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) != 2:
            count = "one class" if len(classes) == 1 else f"{len(classes)} classes"
            raise InputError(f"Only binary classification is supported, and y has {count}.")

        if self.class_weight == "balanced":  # each class gets half of all the weight
            totals = np.bincount(labels, weights)
            by_class = totals.mean() / np.where(totals > 0, totals, np.inf)
        else:
            by_class = compute_class_weight(self.class_weight, classes=classes, y=y)

        def encode(y: NDArray[Any], weights: Weights) -> tuple[NDArray[Any], Weights]:
            if not np.isin(y, classes).all():  # the engine reads 0 and 1, and names anything else
                return y, weights
            labels = (y == classes[1]).astype(np.int64)
            if self.class_weight is None:
                return labels, weights
            return labels, by_class[labels] * (1 if weights is None else weights)

        self._train(X, "label", np.asarray(y), weights, encode)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column for each of `classes_`. A row that is skipped under `max_bad_rows` has NaN."""
        scores = self._scores(X)
        return np.column_stack([1 - scores, scores])

    def predict(self, X: Any) -> NDArray[Any]:
        """The likelier class of each row. A skipped row has NaN among numbers, or else None."""
        scores = self._scores(X)
        likelier: NDArray[Any] = self.classes_[(scores > 0.5).astype(int)]
        if (skipped := np.isnan(scores)).any():
            likelier = likelier.astype(float if likelier.dtype.kind in "iuf" else object)
            likelier[skipped] = None
        return likelier

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
