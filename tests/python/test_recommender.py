"""A recommender, from data frames."""

import pickle

import onnxruntime
import pandas as pd
import pytest
from made_logs import events, next_events

import spate

ROWS = events()
FRAME = pd.DataFrame(ROWS)


@pytest.fixture(scope="module")
def recommender():
    return spate.train(FRAME, user="user", item="item", time="time", progress=False)


def test_lists_are_those_of_the_command(recommender):
    lists = pd.DataFrame(recommender.recommend(FRAME, top=3))
    assert recommender.recommend(FRAME, top=3, out="lists.parquet")["users"] == 600
    assert lists.to_dict("list") == pd.read_parquet("lists.parquet").to_dict("list")
    copy = pickle.loads(pickle.dumps(recommender))
    assert pd.DataFrame(copy.recommend(FRAME, top=3)).equals(lists)
    assert recommender.evaluate(pd.DataFrame(next_events(ROWS)), history=FRAME)["recall"] > 0.95


def test_integer_ids_stay_integers():
    numbered = pd.DataFrame({name: FRAME[name].factorize()[0] for name in ["user", "item"]})
    model = spate.train(numbered, user="user", item="item", epochs=1)
    lists = pd.DataFrame(model.recommend(numbered, repeat=True))
    assert not lists.merge(numbered).empty
    assert model.similar(3, top=2)["item"].tolist() == [3, 3]


def test_similar_items_are_of_one_genre(recommender):
    found = pd.DataFrame(recommender.similar(["g3t5", "g7t0"], top=2))
    assert found["item"].tolist() == ["g3t5", "g3t5", "g7t0", "g7t0"]
    assert (found["similar"].str[:3] == found["item"].str[:3]).all()
    assert (found["similar"] != found["item"]).all()
    with pytest.raises(spate.InputError, match='no item "unheard"'):
        recommender.similar("unheard")


def test_encode_feeds_the_users_tower(recommender):
    own = FRAME[FRAME["user"] == "u5"]
    recommender.export_onnx("tower.onnx")
    recommender.export_vectors("user", "users.parquet", data=own)
    (vector,) = onnxruntime.InferenceSession("tower.onnx").run(None, recommender.encode(own))
    assert vector == pytest.approx(pd.read_parquet("users.parquet")["vector"][0], abs=1e-4)
