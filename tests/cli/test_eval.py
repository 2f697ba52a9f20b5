"""eval's figures, groups, slices, coverage and baseline, against scikit-learn and pandas."""

import io

import numpy as np
import pandas as pd
import pytest
from program import refusal, result, run, train
from sklearn import metrics


def read(path):
    return pd.read_csv(path, dtype={"age": "Int64"})


def save(rows, path="rows.csv"):
    rows.to_csv(path, index=False)
    return path


def scored(model, path):
    scores = pd.read_csv(io.StringIO(run("predict", model, path).stdout))
    return pd.concat([read(path), scores], axis=1)


def figures_of(rows, label="clicked", score="score", weight=None):
    y, p, w = rows[label], rows[score], rows[weight] if weight else None
    loss = metrics.log_loss(y, p, sample_weight=w)
    rate = np.average(y, weights=w)
    return {
        "auc": metrics.roc_auc_score(y, p, sample_weight=w),
        "logloss": loss,
        "normalized_entropy": loss / metrics.log_loss(y, np.full(len(y), rate), sample_weight=w),
        "calibration": np.average(p, weights=w) / rate,
    }


def grouped_auc(rows, group, label="clicked", score="score", weight=None):
    groups = [some for _, some in rows.groupby(group) if some[label].nunique() == 2]
    weights = [some[weight] if weight else np.ones(len(some)) for some in groups]
    aucs = [
        metrics.roc_auc_score(g[label], g[score], sample_weight=w) for g, w in zip(groups, weights)
    ]
    mean = np.average(aucs, weights=[w.sum() for w in weights])
    return {"grouped_auc": mean, "groups": len(groups)}


def assert_has(found, expected):
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=2e-6)


def with_targets(path):
    rows = read(path)
    noise = np.random.default_rng(0).random((2, len(rows)))
    return rows.assign(
        bought=(noise[0] < 0.6 / rows.position).astype(int), watched=rows.hour + 30 * noise[1]
    )


@pytest.fixture(scope="module")
def other(shared, clicks):
    """A weaker model of the same label, from fewer columns."""
    train(clicks, "--model", "lr", "--ignore", "item,price", "--epochs", 1, out=shared / "other")
    return shared / "other"


@pytest.fixture(scope="module")
def several(shared, clicks):
    data = save(with_targets(clicks), shared / "targets.csv")
    flags = ["--label", "bought,clicked", "--regress", "watched", "--epochs", 1]
    result("train", data, *flags, "--out", shared / "several")
    return shared / "several"


@pytest.mark.parametrize("weight", [None, "weight"])
def test_figures_groups_and_slices_are_those_of_scikit_learn(weight, model, tomorrow):
    path = save(read(tomorrow).assign(weight=np.arange(3000) % 4 + 0.5))
    rows = scored(model, path)
    flags = ["--weight", weight] if weight else []
    found = result("eval", model, path, "--group", "user", "--by", "device,position", *flags)
    assert_has(found, figures_of(rows, weight=weight) | grouped_auc(rows, "user", weight=weight))
    for column, slices in found["slices"].items():
        values = rows[column].astype(str)
        assert [one["rows"] for one in slices] == list(values.value_counts())
        for one in slices:
            assert_has(one, figures_of(rows[values == one["value"]], weight=weight))


def test_the_text_shows_what_the_json_has(model, other, tomorrow):
    flags = [model, tomorrow, "--group", "user", "--by", "device", "--baseline", other]
    found, text = result("eval", *flags), run("eval", *flags).stdout
    for key in ("auc", "logloss", "normalized_entropy", "grouped_auc"):
        now, then = found[key], found["baseline"][key]
        assert f"{now:.4f} against {then:.4f} ({now - then:+.4f})" in text
    phone = next(line for line in text.splitlines() if line.startswith("phone"))
    assert f"{found['slices']['device'][0]['auc']:.4f}" in phone
    assert f"{found['columns']['user']['unseen']:.1%}" in text


def test_rows_without_a_group_are_in_none(model, tomorrow):
    rows = scored(model, tomorrow)
    found = result("eval", model, tomorrow, "--group", "age", "--by", "age")
    assert_has(found, grouped_auc(rows, "age"))
    assert_has(found["slices"]["age"][0], {"value": "", "rows": rows.age.isna().sum()})


def test_a_column_of_many_values_has_slices_for_the_commonest(model, tomorrow):
    counts = read(tomorrow).item.value_counts()
    *named, rest = result("eval", model, tomorrow, "--by", "item")["slices"]["item"]
    assert [one["rows"] for one in named] == list(counts[:64])
    assert all(one["rows"] == counts[one["value"]] for one in named)
    assert (rest["value"], rest["rows"]) == (None, counts[64:].sum())


def test_formats_and_pipes_agree_and_may_be_mixed(model, tomorrow):
    flags = ["--group", "hour", "--by", "age"]
    read(tomorrow).to_parquet("rows.parquet")
    expected = result("eval", model, tomorrow, *flags)
    assert result("eval", model, "rows.parquet", *flags) == expected
    assert result("eval", model, "-", *flags, input=tomorrow.read_text()) == expected
    both = result("eval", model, tomorrow, "rows.parquet", *flags)
    assert_has(both, {"rows": 6000, "grouped_auc": expected["grouped_auc"]})


@pytest.mark.parametrize(("numbers", "device"), [("embed", "sim"), ("plain", "cpu")])
def test_missing_and_unseen_shares_are_those_of_pandas(numbers, device, clicks, tomorrow):
    def with_tags(path):
        rows = read(path)
        return rows.assign(tags=(rows.item + "|" + rows.category).where(rows.hour > 3))

    seen, valid = with_tags(clicks), with_tags(tomorrow)
    flags = ["--list", "tags:|", "--numbers", numbers, "--model", "lr", "--epochs", 1]
    train(save(seen, "seen.csv"), "--valid", save(valid, "valid.csv"), *flags)
    drifted = valid.assign(
        user=valid.user.where(valid.hour > 11),
        price=valid.price.where(valid.position > 1),
        device=valid.device.replace("tv", "fridge"),
    )
    found = result("eval", "model", save(drifted), "--device", device)["columns"]

    def unseen(rows, column):
        def ids(some):
            return some[column].dropna().str.split("|").explode()

        return 1 - ids(rows).isin(ids(seen)).mean()

    assert set(found) == set(seen) - {"clicked"}
    for column, shares in found.items():
        missing = [rows[column].isna().mean() for rows in (drifted, seen)]
        assert [shares["missing"], shares["training_missing"]] == pytest.approx(missing)
    for column in ("user", "device", "tags"):
        shares = [found[column]["unseen"], found[column]["training_unseen"]]
        assert shares == pytest.approx([unseen(drifted, column), unseen(valid, column)])
    assert found["price"]["unseen"] is None


def test_a_baseline_has_its_own_figures_under_the_models_weights(other, clicks, tomorrow):
    def weighted(path):
        return read(path).assign(weight=lambda rows: rows.hour + 1)

    train(save(weighted(clicks), "seen.csv"), "--weight", "weight", "--model", "lr", "--epochs", 1)
    path, flags = save(weighted(tomorrow)), ["--group", "user", "--by", "country"]
    baseline = result("eval", "model", path, *flags, "--baseline", other)["baseline"]
    assert baseline.pop("model") == str(other)
    assert baseline.items() <= result("eval", other, path, *flags, "--weight", "weight").items()
    unweighted = result("eval", other, path, "--baseline", "model")["baseline"]
    assert_has(unweighted, figures_of(scored("model", path)))


def test_each_of_several_targets_has_its_figures(several, model, tomorrow):
    path = save(with_targets(tomorrow))
    rows = scored(several, path)
    flags = [several, path, "--group", "country", "--by", "device", "--baseline", model]
    found = result("eval", *flags)
    *labels, watched = found["targets"]
    for name, label in zip(["bought", "clicked"], labels, strict=True):
        columns = name, f"score_{name}"
        assert_has(label, figures_of(rows, *columns) | grouped_auc(rows, "country", *columns))
    phones = rows[rows.device == "phone"]
    for figures, some in ((watched, rows), (found["slices"]["device"][0]["targets"][2], phones)):
        error = metrics.root_mean_squared_error(some.watched, some.score_watched)
        assert (figures["rmse"], figures["auc"]) == (pytest.approx(error, rel=1e-5), None)

    aucs = [target["auc"] for target in found["baseline"]["targets"]]
    assert aucs == [None, result("eval", model, path)["auc"], None]
    text = run("eval", *flags).stdout
    assert f"{watched['rmse']:.5g}" in text
    assert text.count("Grouped AUC") == 2


def test_what_cannot_be_measured_is_refused_with_the_reason(model, other, tomorrow):
    assert 'Did you mean "user"' in refusal("eval", model, tomorrow, "--group", "usr")
    assert "--by" in refusal("eval", model, tomorrow, "--by", "nothing")
    assert "pipe" in refusal("eval", model, "-", "--baseline", other, input=tomorrow.read_text())
    result("train", tomorrow, "--regress", "price", "--epochs", 1, "--out", "amount")
    assert "only regression targets" in refusal("eval", "amount", tomorrow, "--group", "user")
    assert '"price"' in refusal("eval", model, tomorrow, "--baseline", "amount")


def test_bad_rows_are_in_no_slice_and_must_be_the_same_for_a_baseline(model, other, tomorrow):
    rows = read(tomorrow)
    bad = rows.index % 500 == 7
    path = save(rows.assign(price=rows.price.astype(str).mask(bad, "dear")))
    flags = ["--by", "device", "--group", "user", "--max-bad-rows", 10]
    found = result("eval", model, path, *flags)
    clean = result("eval", model, save(rows[~bad], "clean.csv"), *flags)
    assert_has(found, {"bad_rows": 6, "grouped_auc": clean["grouped_auc"]})
    for one, expected in zip(found["slices"]["device"], clean["slices"]["device"], strict=True):
        assert_has(one, {"rows": expected["rows"], "auc": expected["auc"]})
    assert "different bad rows" in refusal("eval", model, path, *flags, "--baseline", other)


def test_ranks_give_what_one_process_does(model, other, tomorrow):
    flags = [model, tomorrow, "--baseline", other]
    alone, shared = result("eval", *flags), result("eval", *flags, ranks=2)
    assert shared["columns"] == alone["columns"]
    assert_has(shared["baseline"], {"auc": alone["baseline"]["auc"], "rows": 3000})
    flags += ["--group", "user", "--by", "device", "--report", "report.html"]
    assert result("eval", *flags, ranks=2) == result("eval", *flags)
