"""Columns that a later night adds or drops."""

import json
import random

import pytest
from exported import assert_onnx_scores_alike
from program import read_rows, refusal, result, run, scores, train, write_rows

SMALL = ["--dim", 4, "--hidden", 16, "--lr", 0.01, "--batch-size", 64, "--threads", 1]
OLD = ["clicked", "item", "price", "seen", "idle"]
NEW = ["shop", "rating", "image"]
NIGHT = ["--init-from", "model", "--threads", 1]


def log(path, columns, seed, count=3000):
    draw, rows = random.Random(seed), []
    for number in range(count):
        item, shop, price, rating = (
            draw.randrange(20),
            draw.randrange(6),
            *draw.sample(range(99), 2),
        )
        odds = 2 * (item % 2) + 2 * (shop % 2) + (rating - price) / 40 - 2
        clicked = int(draw.gauss(odds, 0.7) > 0)
        row = {"clicked": clicked, "item": f"i{item}", "price": price + 0.5, "shop": f"s{shop}"}
        row |= {"rating": rating / 7, "idle": draw.choice("abc"), "order": "paid" * clicked}
        row |= {"seen": f"i{draw.randrange(20)}|i{draw.randrange(20)}", "click_id": f"c{number}"}
        rows.append(row | {"image": json.dumps([round(draw.random(), 3) for _ in range(8)])})
    return write_rows(path, rows, columns)


def first_night(*flags):
    train(log("first.csv", OLD, 0), "--list", "seen:|", *SMALL, "--epochs", 2, *flags)


def auc(data):
    return result("eval", "model", data)["auc"]


def presence():
    columns = result("inspect", "model")["schema"]["columns"]
    return {column["name"]: column["presence"] for column in columns if "presence" in column}


@pytest.mark.parametrize(
    "flags",
    [
        "--model deepfwfm --members 2",
        "--model lr",
        "--model dcn --optimizer nesterov",
        "--model dcn --cross-rank 2",
        "--model dlrm",
        "--model din --share item,seen",
        "--model mmoe",
    ],
)
def test_a_wider_model_starts_from_the_old_scores(flags):
    first_night(*flags.split())
    test = log("test.csv", OLD + NEW, 2, 100)
    before = scores("model", test)
    train(log("second.csv", OLD + NEW, 1), *NIGHT, "--lr", 1e-9, "--sparse-lr", 1e-9)
    assert presence() == dict.fromkeys(NEW, "optional")
    # Counts move whatever the rates are.
    assert scores("model", test) == pytest.approx(before, abs=0.06 if "fwfm" in flags else 1e-4)


@pytest.mark.parametrize(
    ("flags", "ranks"), [([], None), (["--mode", "async"], None), (["--compress", "dgc"], 2)]
)
def test_new_columns_are_learnt_and_may_be_left_out(flags, ranks):
    first_night()
    test, as_before = log("test.csv", OLD + NEW, 2, 1000), log("old.csv", OLD, 2, 1000)
    before = auc(test)
    train(log("second.csv", OLD + NEW, 1), *NIGHT, *flags, ranks=ranks)
    assert auc(test) > before + 0.08
    assert auc(as_before) > before - 0.03


@pytest.mark.parametrize("listed", [False, True])
def test_scores_stay_sound_for_input_that_lacks_a_new_column(listed):
    """It is known only after a click, though not after every one."""
    first_night("--counts", "none")
    as_before = log("old.csv", OLD, 2, 1000)
    before = result("eval", "model", as_before)["logloss"]
    draw, rows = random.Random(0), read_rows(log("second.csv", OLD, 1, 6000))
    for row in rows:
        stayed = row["clicked"] == "1" and draw.random() < 0.7
        row["dwell"] = f"[{'long' if stayed else 'short'}, any]" if listed else stayed * 7.5
    train(write_rows("second.csv", rows), *NIGHT)
    assert presence() == {"dwell": "optional"}
    assert result("eval", "model", as_before)["logloss"] < before + 0.02


def test_a_new_column_that_is_unsafe_or_ignored_is_left_out():
    first_night()
    second = log("second.csv", [*OLD, "order", "click_id", "shop"], 1)
    said = run("train", second, *NIGHT, "--out", "model", "--ignore", "shop").stderr
    assert '"order" is new, but it gives the label away' in said
    assert '"click_id" is new, but it has a value of its own' in said
    assert presence() == {}
    assert '"shops"' in refusal("train", second, *NIGHT, "--out", "model", "--ignore", "shops")
    train(log("third.csv", [*OLD, "shop"], 2), *NIGHT, "--ignore", "idle", "--categorical", "shop")
    assert presence() == {"idle": "dropped", "shop": "optional"}


def test_a_column_may_change_within_a_night():
    first_night()
    files = [log("a.csv", OLD, 1), log("b.csv", [*OLD[:-1], "shop"], 2)]
    result("train", *files, *NIGHT, "--out", "model")
    assert presence() == {"idle": "optional", "shop": "optional"}


def test_a_column_goes_and_comes_back():
    first_night()
    train(log("second.csv", OLD[:-1], 1), *NIGHT)
    assert presence() == {"idle": "dropped"}
    full, narrow = log("full.csv", OLD, 2, 100), log("narrow.csv", OLD[:-1], 2, 100)
    assert scores("model", full) == scores("model", narrow)
    assert "Note" not in run("predict", "model", narrow).stderr
    assert_onnx_scores_alike("model", full)

    train(log("third.csv", OLD, 3), *NIGHT)
    assert scores("model", full) != scores("model", narrow)


def test_a_column_that_matters_goes_only_on_purpose():
    first_night()
    second = log("second.csv", [name for name in OLD if name != "item"], 1)
    assert '"item"' in run("train", second, *NIGHT, "--out", "model", status=3).stderr
    train(second, *NIGHT, "--ignore", "item")
    train(log("third.csv", OLD, 2), *NIGHT)
    assert presence() == {"item": "dropped"}


def test_a_night_cannot_read_a_column_another_way():
    first_night()
    message = refusal("train", "first.csv", *NIGHT, "--out", "model", "--categorical", "price")
    assert 'keeps how column "price" is read' in message
