"""spate.Classifier and spate.Regressor within scikit-learn's own tools."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_regression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import spate

pytestmark = pytest.mark.filterwarnings("ignore::spate.Notice")

SMALL = {"hidden": [8], "dim": 4, "epochs": 2}


@pytest.fixture(scope="module")
def rows(clicks):
    frame = pd.read_csv(clicks)
    return frame.drop(columns="clicked"), frame.clicked


def test_it_is_the_model_that_train_makes_whatever_the_classes_are_called(clicks, rows):
    X, y = rows
    indexed = X.rename_axis("row").rename(index=str)
    fitted = spate.Classifier(**SMALL).fit(indexed, y.map({0: "ignored", 1: "opened"}))
    model = spate.train(clicks, progress=False, **SMALL)
    assert fitted.model_.digest == model.digest
    scores = model.predict(clicks)
    np.testing.assert_array_equal(fitted.predict_proba(pl.from_pandas(X))[:, 1], scores)
    np.testing.assert_array_equal(fitted.predict(X), np.where(scores > 0.5, "opened", "ignored"))


def test_weights_are_a_weight_column(rows):
    X, y = rows
    weights = 1 + np.arange(len(y)) % 3
    fitted = spate.Classifier(**SMALL).fit(X, y, sample_weight=weights)
    model = spate.train(X.assign(label=y, w=weights), weight="w", progress=False, **SMALL)
    assert fitted.model_.digest == model.digest


@pytest.mark.parametrize("classes", [(1, 2), ("click", "skip"), (False, True)])
def test_a_validation_table_has_the_classes_and_class_weights_of_y(rows, classes):
    X, y = rows

    def fitted(classes):
        named = y.map(dict(enumerate(classes)))
        valid = X[5000:6000].assign(y=named)
        estimator = spate.Classifier(label="y", valid=valid, class_weight="balanced", **SMALL)
        return estimator.fit(X[:5000], named[:5000]).model_.summary

    found, plain = fitted(classes), fitted((0, 1))
    assert (found["logloss"], found["valid_rows"]) == (plain["logloss"], 1000)
    assert found["calibration"] == pytest.approx(1, abs=0.3)  # unweighted, it would be over 3


@pytest.mark.parametrize(
    ("parameters", "told"),
    [({"positive": "0"}, "classes from y"), ({"valid": pd.DataFrame({"a": [1]})}, "in label=")],
)
def test_parameters_that_contradict_y_are_refused(rows, parameters, told):
    with pytest.raises(spate.InputError, match=told):
        spate.Classifier(**parameters).fit(*rows)


def test_cross_validation_of_a_pipeline_of_arrays():
    X, y = make_classification(1_500, n_features=6, random_state=0)
    pipeline = make_pipeline(StandardScaler(), spate.Classifier(model="lr"))
    assert cross_val_score(pipeline, X, y, cv=2, scoring="roc_auc").min() > 0.85


def test_a_sparse_matrix_is_ids_with_weights():
    X = pd.DataFrame({"id": np.arange(1_000) % 50})
    pipeline = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["id"])), spate.Classifier(model="lr")
    )
    assert pipeline.fit(X, X.id % 2).score(X, X.id % 2) == 1


def test_grid_search_in_other_processes_sets_options_that_were_not_given(rows):
    grid = {"classifier__sparse_lr": [1e-9, 0.2]}
    pipeline = make_pipeline(spate.Classifier(model="lr", lr=1e-9, epochs=2, threads=1))
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc", n_jobs=2).fit(*rows)
    assert search.best_params_ == {"classifier__sparse_lr": 0.2}
    assert search.best_estimator_[0].model_.options["sparse_lr"] == 0.2


def test_clone_pickle_and_a_mistyped_option(rows):
    fitted = spate.Classifier(**SMALL).fit(*rows)
    assert {k: v for k, v in clone(fitted).get_params().items() if v is not None} == SMALL
    assert repr(fitted) == "Classifier(dim=4, epochs=2, hidden=[8])"
    restored = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(restored.predict_proba(rows[0]), fitted.predict_proba(rows[0]))
    with pytest.raises(ValueError, match='Did you mean "epochs"'):
        spate.Classifier(epoch=1)


@pytest.mark.parametrize("estimator", [spate.Classifier, spate.Regressor])
def test_parameters_are_listed_before_they_are_set_and_others_are_refused(estimator):
    pipeline = Pipeline([("last", estimator(dim=4))])
    listed = pipeline.get_params()
    assert (listed["last__dim"], listed["last__lr"], listed["last__random_state"]) == (
        4,
        None,
        None,
    )
    assert ("last__class_weight" in listed) == (estimator is spate.Classifier)
    assert clone(pipeline.set_params(last__lr=0.5))[0].lr == 0.5
    for name in ["epoch", "fit"]:
        with pytest.raises(ValueError, match=f"Invalid parameter '{name}'"):
            pipeline[0].set_params(**{name: 1})


def test_a_pickle_that_has_only_the_given_parameters_still_predicts(rows):
    fitted = spate.Classifier(**SMALL).fit(*rows)
    sparing = spate.Classifier.__new__(spate.Classifier)
    sparing.__setstate__({k: v for k, v in fitted.__getstate__().items() if v is not None})
    np.testing.assert_array_equal(sparing.predict_proba(rows[0]), fitted.predict_proba(rows[0]))
    assert sparing.get_params() == fitted.get_params()


@pytest.mark.parametrize("classes", [[0, 1], ["no", "yes"], [False, True]])
def test_a_skipped_row_has_no_class(rows, classes):
    X, y = rows
    fitted = spate.Classifier(max_bad_rows=1, **SMALL).fit(X, np.array(classes)[y])
    predicted = fitted.predict(X[:3].assign(price=["1.5", "dear", "2"]))
    assert pd.isna(predicted).tolist() == [False, True, False]
    assert list(predicted[::2]) == list(fitted.predict(X[:3:2].assign(price=[1.5, 2])))


def test_the_regressor_is_the_model_that_train_makes(rows):
    X, y = rows[0].drop(columns="price"), rows[0].price.fillna(0)
    weights = 1 + np.arange(len(y)) % 3
    fitted = spate.Regressor(random_state=3, **SMALL).fit(X, y, sample_weight=weights)
    table = X.assign(y=y, w=weights)
    model = spate.train(table, regress="y", weight="w", seed=3, progress=False, **SMALL)
    assert fitted.model_.digest == model.digest
    np.testing.assert_allclose(fitted.predict(X), model.predict(X), rtol=1e-6)


def test_the_regressor_predicts_in_the_targets_unit():
    X, y = make_regression(1_500, n_features=5, bias=1_000, random_state=0)
    assert cross_val_score(spate.Regressor(n_jobs=1), X, y, cv=2).min() > 0.9


def test_only_fitting_draws_from_a_random_state(rows):
    state = np.random.RandomState(0)
    fitted = spate.Classifier(random_state=state, **SMALL).fit(*rows)
    position = state.get_state()[2]
    fitted.predict(rows[0])
    assert state.get_state()[2] == position
    assert fitted.model_.digest != fitted.fit(*rows).model_.digest


def test_scikit_learns_common_parameters_are_options(rows, capsys):
    fitted = spate.Classifier(random_state=3, n_jobs=1, verbose=1, **SMALL).fit(*rows)
    assert capsys.readouterr().err
    assert (
        fitted.model_.digest
        == spate.Classifier(seed=3, threads=1, **SMALL).fit(*rows).model_.digest
    )
    unsaid = spate.Classifier(random_state=np.random.RandomState(0), n_jobs=-1, class_weight=None)
    assert len(unsaid.set_params(**SMALL).fit(*rows).predict(rows[0])) == len(rows[1])
    with pytest.raises(spate.InputError, match="random_state is another name for seed"):
        spate.Classifier(random_state=1, seed=2).fit(*rows)


def test_class_weights_multiply_the_rows_weights(rows):
    X, y = rows
    own = np.where(y, 1, 1 + np.arange(len(y)) % 3)

    def digest(weights, **parameters):
        return spate.Classifier(**parameters, **SMALL).fit(X, y, weights).model_.digest

    assert digest(own, class_weight={1: 4}) == digest(own * np.where(y, 4, 1)) != digest(own)
    halves = own.sum() / 2 / np.where(y, own[y == 1].sum(), own[y == 0].sum())
    assert digest(own, class_weight="balanced") == digest(own * halves)
    assert digest(None, class_weight="balanced") == digest(len(y) / 2 / np.bincount(y)[y])


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("learning_rate", 'Did you mean "lr"?'),
        ("max_iter", 'Did you mean "epochs"?'),
        ("max_depth", "is not an option of spate train."),
        ("n_estimators", "is not an option of spate train."),
    ],
)
def test_another_librarys_parameter_gets_the_right_advice_or_none(name, ending):
    with pytest.raises(spate.InputError) as raised:
        spate.Classifier(**{name: 1})
    assert str(raised.value).endswith(ending)


# These two want a weight of 2 to give exactly the model of a row that is there twice. Repeating it
# changes the batches, the validation set and the counts of IDs. scikit-learn's own SGD estimators
# fail them too.
EXPECTED_FAILURES = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ["dense", "sparse"]],
    "repeating a row changes the batches",
)


@parametrize_with_checks(
    [spate.Classifier(n_jobs=1), spate.Regressor(n_jobs=1)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
