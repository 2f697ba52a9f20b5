"""pandas's frames are read whatever they hold, and as the CSV that they would write."""

import decimal
import uuid

import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest

import spate

pytestmark = pytest.mark.filterwarnings("ignore::spate.Notice")

ROWS = 600
QUICK = {"model": "lr", "epochs": 1, "threads": 1, "progress": False}


def repeated(values, dtype=object):
    return pd.Series([values[i % len(values)] for i in range(ROWS)], dtype=dtype)


def frame_of(column):
    return pd.DataFrame({"label": np.arange(ROWS) % 2, "site": repeated("abc"), "x": column})


class Speechless:
    def __str__(self):
        raise RuntimeError("no text")


COLUMNS = {
    "integers, then text": repeated([1, 2, 42, 42.0, "42", "guest"]),
    "every kind of missing": repeated([7, "a", None, np.nan, pd.NA, pd.NaT]),
    "flags and text": repeated([True, "maybe", False, np.True_]),
    "huge integers": repeated([2**64 + 1, 2**64 + 2, -(2**70), 5]),
    "a huge integer among floats": repeated([2**60 + 1, 2**60 + 2, 1.5, np.nan]),
    "UUIDs": repeated([uuid.UUID(int=i) for i in range(4)]),
    "decimals": repeated([decimal.Decimal(text) for text in ("1.5", "1.25", "3", "NaN")]),
    "mixed categories": repeated([1, "a", None, 2.5], "category"),
    "complex numbers": repeated([1j, 2 + 1j], complex),
    "sparse numbers": repeated([0, 0, 3.5, np.nan], pd.SparseDtype(float, 0)),
    "sparse text": repeated(["a", np.nan, np.nan, "b"], pd.SparseDtype(object)),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_gives_the_model_and_the_scores_of_its_csv(name):
    frame = frame_of(COLUMNS[name])
    frame.to_csv("rows.csv", index=False)
    model = spate.train(frame, categorical="x", **QUICK)
    assert model.digest == spate.train("rows.csv", categorical="x", **QUICK).digest
    np.testing.assert_array_equal(model.predict(frame), model.predict("rows.csv"))


def test_every_call_reads_a_column_that_read_csv_left_mixed():
    frame = frame_of(COLUMNS["integers, then text"])
    model = spate.train(frame, valid=frame, **QUICK)
    assert model.evaluate(frame)["columns"]["x"]["unseen"] == 0
    assert spate.inspect(frame)["rows"] == ROWS
    np.testing.assert_equal(model.encode(frame), model.encode(frame.astype({"x": str})))


def test_collections_of_mixed_items_are_lists():
    mixed = repeated([(1, "a"), frozenset([2]), None, "b"])
    plain = repeated([["1", "a"], ["2"], None, ["b"]])
    digests = {spate.train(frame_of(column), **QUICK).digest for column in (mixed, plain)}
    assert len(digests) == 1


@pytest.mark.parametrize("values", [[{"a": 1}, 2], [[[1], 2]], [Speechless()]])
def test_a_column_without_text_stops_only_a_model_that_uses_it(values):
    frame = frame_of(repeated(values))
    with pytest.raises(spate.InputError, match='column "x"'):
        spate.train(frame, **QUICK)
    model = spate.train(frame, ignore="x", **QUICK)
    assert len(model.predict(frame)) == ROWS


def test_names_need_not_be_strings_and_unused_ones_may_repeat():
    frame = frame_of(repeated([1.5, 2.5])).set_axis(["label", 7, ("a", 1)], axis="columns")
    model = spate.train(frame, **QUICK)
    assert [column["name"] for column in model.schema["columns"]] == ["label", "7", "('a', '1')"]
    extra = pd.DataFrame(np.zeros((ROWS, 2)), columns=["extra", "extra"])
    assert len(model.predict(pd.concat([frame, extra], axis="columns"))) == ROWS
    with pytest.raises(spate.InputError, match='both named "7"'):
        model.predict(pd.concat([frame, frame[[7]]], axis="columns"))


def test_an_ordinary_frame_gives_the_model_of_pyarrows_table():
    frame = frame_of(repeated([["a", "b"], ["c"]])).assign(
        day=pd.date_range("2024-01-01", periods=ROWS, freq="h", tz="Asia/Tokyo"),
        count=repeated([1, None, 3], "Int64"),
        kind=repeated(["p", "q", None], "category"),
        price=repeated([decimal.Decimal("1.5"), decimal.Decimal("2.25")]),
    )
    frame = frame.set_index("site", append=True)
    assert spate.train(frame, **QUICK).digest == spate.train(pa.table(frame), **QUICK).digest


def test_a_frame_can_be_a_side_table_that_goes_with_the_model():
    log = frame_of(repeated(range(20), int))
    items = pd.DataFrame(
        {
            "title": ["Odd one" if x % 2 else "Even one" for x in range(24)],
            "image": [np.float32([x % 2, x / 7]) for x in range(24)],
        },
        index=pd.Index(list(range(23, -1, -1)), name="x"),
    )
    model = spate.train(log, join={"x": items}, text="title", **QUICK | {"epochs": 9})
    model.save("copy")
    new = pd.DataFrame({"site": ["a", "a"], "x": [22, 23]})
    even, odd = scores = spate.load("copy").predict(new, progress=False)
    assert even < 0.5 < odd
    model.export_onnx("model.onnx", progress=False)
    (exported,) = onnxruntime.InferenceSession("model.onnx").run(None, model.encode(new))
    assert exported[:, 0] == pytest.approx(scores, abs=1e-5)
    with pytest.raises(TypeError, match="join takes"):
        spate.train(log, join={"x": 3}, **QUICK)


def test_a_mixed_series_is_no_table():
    with pytest.raises(spate.InputError, match="cannot read <table>"):
        spate.train(repeated([1, "a"]), **QUICK)


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X,
        lambda X: X.to_numpy(),
        lambda X: X.set_axis([0, "x"], axis="columns"),
        lambda X: pd.get_dummies(X.astype(str), sparse=True),
    ],
    ids=["mixed values", "object array", "mixed names", "sparse dummies"],
)
def test_the_classifier_reads_them_too(form):
    X = frame_of(repeated([1, "a", 2**70, "b"]))
    y = X.pop("label")
    fitted = spate.Classifier(model="lr", epochs=3, threads=1).fit(form(X), y)
    assert fitted.score(form(X), y) == 1
