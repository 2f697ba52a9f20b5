"""Outliers, sorted or repeated rows and integer IDs neither spoil a model nor flatter it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from program import result, scores, train


def clicks(rows, seed):
    """Each user and item has an effect of its own, and so has `x`."""
    effects, random = np.random.default_rng(99), np.random.default_rng(seed)
    user, item = random.integers(3000, size=rows), random.integers(300, size=rows)
    x = random.normal(size=rows).round(4)
    logit = effects.normal(0, 0.8, 3000)[user] + effects.normal(0, 0.8, 300)[item] + 0.7 * x - 1.5
    clicked = (random.logistic(size=rows) < logit).astype(int)
    return pd.DataFrame({"clicked": clicked, "user": user, "item": item, "x": x})


def amounts(rows, seed):
    """At best, R² is 0.69."""
    x, noise = np.random.default_rng(seed).normal(size=(2, rows))
    return pd.DataFrame({"x": x, "y": np.exp(0.5 * x + 0.3 * noise)}).round(4)


def save(rows, path="rows.csv"):
    rows.to_parquet(path) if path.endswith(".parquet") else rows.to_csv(path, index=False)
    return path


def test_wild_amounts_spoil_neither_the_model_nor_its_validation():
    rows = amounts(60_000, 1)
    rows.loc[::1500, "y"] = 99_999_999  # so some are sampled, some not, and some held out
    trained = result("train", save(rows), "--regress", "y", "--out", "model")
    assert trained["rmse"] < 10
    assert result("eval", "model", save(amounts(10_000, 2)))["r2"] > 0.5


def test_one_wild_weight_does_not_spoil_the_model():
    test = save(clicks(10_000, 2), "test.csv")
    rows = clicks(40_000, 1).assign(w=1.0)
    train(save(rows), "--weight", "w", "--epochs", 2, out="clean")
    rows.loc[5, "w"] = 1e12
    train(save(rows), "--weight", "w", "--epochs", 2)
    clean = result("eval", "clean", test)["auc"]
    assert result("eval", "model", test)["auc"] == pytest.approx(clean, abs=0.005)


@pytest.mark.parametrize("path", ["rows.parquet", "rows.csv.gz"])
def test_input_that_is_sorted_by_its_amount_trains_well(path):
    save(amounts(300_000, 1).sort_values("y", ignore_index=True), path)
    result("train", path, "--regress", "y", "--epochs", 1, "--out", "model")
    assert result("eval", "model", save(amounts(10_000, 2)))["r2"] > 0.6


def test_duplicate_rows_do_not_flatter_the_printed_figure():
    rows = clicks(30_000, 1)
    printed = train(save(pd.concat([rows, rows])), "--members", 1)["auc"]
    tested = result("eval", "model", save(clicks(20_000, 2)))["auc"]
    assert printed == pytest.approx(tested, abs=0.03)
    assert tested > 0.73


def test_a_link_does_not_double_a_folder():
    Path("logs/monday").mkdir(parents=True)
    save(clicks(2000, 1), "logs/monday/rows.csv")
    Path("logs/latest").symlink_to("monday")
    assert result("inspect", "logs")["rows"] == 2000


@pytest.mark.parametrize("name", ["user", "c2"])
def test_unseen_integer_ids_score_alike(name):
    train(save(clicks(30_000, 1).rename(columns={"user": name})), "--epochs", 1)
    new = pd.DataFrame({name: [3000, 100_000, "guest_17", 1], "item": 1, "x": 0})
    *unseen, seen = scores("model", save(new))
    assert unseen == [unseen[0]] * 3
    assert seen != unseen[0]
