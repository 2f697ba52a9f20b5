"""Rows as dicts, a model that stays loaded, and serving and live training from Python."""

import json
import os
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_logs import by_user, events

import spate


@pytest.fixture(scope="module")
def model(clicks):
    return spate.train(clicks, label="clicked", epochs=1)


@pytest.fixture(scope="module")
def frame(tomorrow):
    return pd.read_csv(tomorrow)[:100]


def test_dicts_of_any_form_score_as_their_file_does(model, tomorrow, frame):
    expected = model.predict(tomorrow)[:100]
    arrays = {
        name: column.to_numpy() for name, column in frame.astype({"price": "float32"}).items()
    }
    for data in frame.to_dict("records"), frame.to_dict("list"), dict(frame.items()), arrays:
        scores = model.predict(data)
        assert scores.dtype == np.float32
        np.testing.assert_allclose(scores, expected, atol=1e-6)
    np.testing.assert_allclose(model.predict(frame.iloc[7].to_dict()), expected[7:8], atol=1e-6)
    np.testing.assert_allclose(
        model.predict(arrays | {"user": "u1"}), model.predict(frame.assign(user="u1")), atol=1e-6
    )
    assert model.evaluate(frame.to_dict("records"))["auc"] == model.evaluate(frame)["auc"]
    assert np.isnan(
        model.predict([frame.iloc[0].to_dict() | {"price": "dear"}] * 2, max_bad_rows=2)
    ).all()


def test_a_flat_list_is_one_rows_value_only_where_nothing_else_has_rows():
    rows = [
        {"clicked": i % 2, "user": f"u{i % 7}", "tags": [f"t{i % 2}", "all"]} for i in range(300)
    ]
    model = spate.train(rows, label="clicked", epochs=1)
    expected = model.predict(rows[:2])
    np.testing.assert_allclose(
        model.predict({"user": "u0", "tags": ["t0", "all"]}), expected[:1], atol=1e-6
    )
    columns = {"user": ["u0", "u1"], "tags": [["t0", "all"], ["t1", "all"]]}
    np.testing.assert_array_equal(model.predict(columns), expected)


def test_a_series_is_told_to_become_a_dict(model, frame):
    with pytest.raises(spate.InputError, match="to_dict"):
        model.predict(frame.iloc[0])


def test_a_column_may_be_an_iterator(model, frame):
    expected = model.predict(frame[:3].to_dict("records"))
    columns = {name: iter(values) for name, values in frame[:3].items()}
    np.testing.assert_array_equal(model.predict(columns), expected)


def test_bad_dicts_name_the_column(model, frame):
    row = frame.iloc[0].to_dict()
    with pytest.raises(spate.InputError, match='row 2: column "price" has "dear"'):
        model.predict([row, row | {"price": "dear"}])
    with pytest.raises(spate.InputError, match="'item' has 1 values, but column 'user' has 2"):
        model.predict(row | {"user": ["a", "b"], "item": ["c"]})


def test_a_model_reads_its_table_only_once(model, frame):
    model.save("model")
    loaded = spate.load("model")
    expected = loaded.predict(frame)
    for file in Path("model").glob("rows-*"):
        os.truncate(file, 0)
    np.testing.assert_array_equal(loaded.predict(frame), expected)
    np.testing.assert_array_equal(loaded.predict(frame.to_dict("records")), expected)


def test_one_users_list_is_that_of_recommend():
    rows = events()
    model = spate.train(rows, user="user", item="item", time="time", dim=16, epochs=2)
    lists = pd.DataFrame(model.recommend(rows, 5))
    own = model.recommend_for(by_user(rows)["u3"], 5)
    assert list(own["items"]) == list(lists[lists.user == "u3"].item)
    np.testing.assert_allclose(own["scores"], lists[lists.user == "u3"].score, atol=1e-5)


def test_it_trains_live_until_its_callback_raises(clicks):
    def stop(step):
        if step.rows == 6000:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        spate.train(
            clicks, label="clicked", follow=True, publish_every=0.1, out="model", callback=stop
        )
    assert spate.load("model").summary["rows"] == 6000


def test_it_serves_until_ctrl_c(model, frame):
    script = "import spate, sys; spate.serve(sys.argv[1], listen='127.0.0.1:0')"
    with subprocess.Popen(
        [sys.executable, "-c", script, model], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(line for line in server.stderr if line.startswith("Listening")).split()[
                -1
            ]
            body = f'{{"rows": {frame.to_json(orient="records")}}}'.encode()
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(address + "/score", body) as response:
                np.testing.assert_allclose(
                    json.load(response)["scores"], model.predict(frame), atol=1e-6
                )
        finally:
            server.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in server.stderr.read()
