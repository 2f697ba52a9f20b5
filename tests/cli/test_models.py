"""The architectures, each on a log with the planted effect that it is for."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from program import refusal, result, run, scores, train
from sklearn.metrics import roc_auc_score, root_mean_squared_error

HISTORY = ["--list", "history:|", "--share", "item,history"]
TARGETS = ["--label", "clicked,bought", "--regress", "seconds"]


def happens(random, logits):
    return (random.random(len(logits)) < 1 / (1 + np.exp(-logits))).astype(int)


def split(frame, folder):
    cut = len(frame) * 4 // 5
    frame[:cut].to_csv(folder / "train.csv", index=False)
    frame[cut:].to_csv(folder / "test.csv", index=False)
    return folder / "train.csv", folder / "test.csv"


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    """People click on what they have seen before, which is one item among many."""
    random = np.random.default_rng(0)
    seen = [random.integers(500, size=random.integers(30)) for _ in range(20_000)]
    items = [
        random.choice(h) if len(h) and random.random() < 0.4 else random.integers(500) for h in seen
    ]
    again = np.array([item in history for item, history in zip(items, seen)])
    frame = pd.DataFrame({"item": items, "history": ["|".join(map(str, h)) for h in seen]})
    frame["clicked"] = happens(random, 4.0 * again - 2)
    return split(frame, tmp_path_factory.mktemp("histories"))


@pytest.fixture(scope="module")
def funnel(tmp_path_factory):
    """A click, a purchase and a watch time, from tastes that overlap in part."""
    random = np.random.default_rng(0)
    rows = 25_000
    user, item, price = (
        random.integers(200, size=rows),
        random.integers(100, size=rows),
        random.normal(size=rows),
    )
    users, items = random.normal(size=(3, 200))[:, user], random.normal(size=(3, 100))[:, item]
    frame = pd.DataFrame({"user": user, "item": item, "price": price.round(3)})
    frame["bought"] = happens(random, users[0] / 2 + users[1] + items[1] - price - 2)
    frame["clicked"] = happens(random, users[0] + items[0] + price / 2 - 1)
    frame["seconds"] = (300 + 40 * (users[2] + items[0]) + random.normal(0, 20, rows)).round(1)
    return split(frame, tmp_path_factory.mktemp("funnel"))


def predictions(model, data):
    return pd.read_csv(io.StringIO(run("predict", model, data).stdout))


@pytest.mark.parametrize(
    "flags",
    [
        "dcn",
        "dcn --cross-rank 8 --cross-layers 3",
        "dlrm",
        "mmoe --experts 2",
        "mlp --wide --layer-norm --dropout 0.2 --weight-decay 0.0001",
    ],
)
def test_each_model_learns_and_scores_as_it_was_validated(funnel, flags):
    data, test = funnel
    flags = ["--model", *flags.split(), "--ignore", "bought,seconds", "--epochs", 3]
    trained = train(data, *flags, "--valid", test)
    assert trained["auc"] > 0.78
    labels = pd.read_csv(test)["clicked"]
    assert trained["auc"] == pytest.approx(roc_auc_score(labels, scores("model", test)), abs=1e-6)


def test_attention_beats_mean_pooling(histories):
    data, test = histories
    auc = {
        model: train(data, *HISTORY, "--model", model, "--valid", test)["auc"]
        for model in ("din", "deepfm")
    }
    assert auc["din"] > max(0.85, auc["deepfm"] + 0.05)


def test_a_shared_namespace_gives_an_id_one_row(histories):
    assert (
        train(histories[0], *HISTORY, "--epochs", 1)["table_rows"] == 500 + 1
    )  # and the empty list
    assert [field["name"] for field in result("inspect", "model")["fields"]] == ["item"]


@pytest.mark.parametrize("mode", [["--device", "sim"], ["--mode", "async"]])
def test_attention_and_several_targets_work_in_other_modes(histories, funnel, mode):
    small = ["--dim", 8, "--hidden", "16,8", "--epochs", 2, *mode]
    assert train(histories[0], *HISTORY, "--model", "din", *small)["auc"] > 0.7
    clicked, bought, seconds = result("train", funnel[0], *TARGETS, *small, "--out", "all")[
        "targets"
    ]
    assert min(clicked["auc"], bought["auc"], seconds["r2"]) > 0.7


def test_one_model_of_several_targets_matches_a_model_for_each(funnel):
    data, test = funnel
    result("train", data, *TARGETS, "--out", "all")
    truth, together = pd.read_csv(test), predictions("all", test)
    assert list(together) == ["score_clicked", "score_bought", "score_seconds"]
    reported = {target["target"]: target for target in result("eval", "all", test)["targets"]}

    for name in reported:
        others = ",".join(sorted(set(reported) - {name}))
        flag = "--regress" if name == "seconds" else "--label"
        result("train", data, flag, name, "--ignore", others, "--out", name)
        alone = result("eval", name, test)
        if name == "seconds":
            rmse = root_mean_squared_error(truth[name], together[f"score_{name}"])
            assert reported[name]["rmse"] == pytest.approx(rmse, rel=1e-5)
            assert rmse < min(24, 1.1 * alone["rmse"])
        else:
            auc = roc_auc_score(truth[name], together[f"score_{name}"])
            assert reported[name]["auc"] == pytest.approx(auc, abs=1e-6)
            assert auc > alone["auc"] - 0.005


def test_a_missing_amount_is_named():
    Path("log.csv").write_text("user,seconds\na,1.5\nb,\nc,2\n")
    message = refusal("train", "log.csv", "--regress", "seconds", "--out", "model")
    assert "line 3" in message
    assert 'the target in column "seconds" is missing' in message


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--label clicked,bought --model deepfm", "use --model mmoe"),
        ("--label clicked,bought --negative-rate 0.5", "--weight"),
        ("--label seconds", "--regress"),
        ("--label clicked --model din", "--share"),
        ("--label clicked --share user", "two columns"),
        ("--label clicked --share user,price --numeric price", "both --numeric and --share"),
    ],
)
def test_what_a_model_cannot_do_is_refused(funnel, flags, says):
    assert says in refusal("train", funnel[0], *flags.split(), "--out", "model")


def test_the_example_trains_a_model_of_its_own(clicks):
    shown = subprocess.run(
        ["own_model_example", clicks, "clicked"], capture_output=True, text=True, check=True
    )
    assert float(shown.stdout.split()[-1]) > 0.6
