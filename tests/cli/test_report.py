"""What a run leaves beside its model, eval's page, and the warning of a label given away."""

import io
import json
import shutil
import signal
import subprocess
from html.parser import HTMLParser
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from program import command, contents, refusal, result, run, train, wait_until
from sklearn import metrics

TAGS = """body bdi circle dd div dl dt figure g h1 h2 h3 head header html li line main meta p path
rect section small span style svg table tbody td text th thead title tr ul"""
HOSTILE = ["<script>alert(1)</script>", "x' onload='y", "</title><img src=//x>", "&lt;{0}{"]


class Page(HTMLParser):
    """A report's text. It must be well formed, and have nothing that runs or loads."""

    def __init__(self, path):
        super().__init__()
        self.texts, self.open = [], []
        self.feed(Path(path).read_text())
        assert not self.open

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS.split()
        for name, value in attributes:
            assert name not in ("src", "href", "style")
            assert not name.startswith("on")
            assert name == "title" or not any(word in value for word in ("nan%", "inf%", "Lnan"))
        if tag != "meta":
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.texts.append(data)


def events(model, kind):
    lines = map(json.loads, (Path(model) / "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if line["event"] == kind]


def save(rows, path="rows.csv"):
    rows.to_csv(path, index=False)
    return path


def planted(rows=6000, seed=0):
    """`strong` and `size` decide the label, the list `tags` helps, and `noise` is nothing."""
    random = np.random.default_rng(seed)
    strong, tag, noise = random.integers(0, 8, (3, rows))
    size = random.normal(size=rows)
    logit = 0.7 * (strong - 3.5) + size + 0.8 * (tag % 2)
    return pd.DataFrame(
        {
            "clicked": (random.logistic(size=rows) < logit).astype(int),
            "strong": [f"s{one}" for one in strong],
            "tags": [f"t{one}" + "|x" * (row % 3) for row, one in enumerate(tag)],
            "size": size,
            "noise": noise,
        }
    )


def test_the_metrics_follow_the_run(clicks):
    trained = train(clicks, "--epochs", 2)
    passes, steps, (end,) = (events("model", kind) for kind in ("pass", "steps", "end"))
    assert trained.items() <= end.items()
    counted = trained["rows"] - trained["valid_rows"]  # the final pass is not validated
    assert [one["rows"] for one in passes] == [counted / 2, counted]
    assert passes[1]["auc"] == trained["auc"]
    assert sum(end["seconds_by_phase"].values()) >= trained["seconds"]

    assert sum(step["pass"] == 1 for step in steps) > 20
    steps = [step for step in steps if step["rows"] <= counted]
    lengths = np.diff([0] + [step["rows"] for step in steps])
    mean = np.average([step["loss"] for step in steps], weights=lengths)
    assert mean == pytest.approx(np.mean([one["loss"] for one in passes]))

    texts = Page("model/report.html").texts
    assert {"Loss", "AUC by pass", "ROC curve", "Calibration", "Time", "Memory"} <= set(texts)
    assert f"{trained['auc']:.4f}" in texts
    for field in result("inspect", "model")["fields"]:
        assert {field["name"], f"{field['rows']:,}"} <= set(texts)


@pytest.mark.parametrize(
    ("flags", "ranks"),
    [([], None), (["--device", "sim"], None), ([], 2), (["--mode", "async"], None)],
)
def test_every_mode_finds_the_columns_that_matter(flags, ranks):
    valid = save(planted(seed=1), "valid.csv")
    flags = ["--valid", valid, "--list", "tags:|", "--epochs", 2, *flags]
    trained = train(save(planted()), *flags, ranks=ranks)
    (end,) = events("model", "end")
    rises = {column: found["rise"] for column, found in end["importance"].items()}
    assert sorted(rises, key=rises.get) == ["noise", "tags", "size", "strong"]
    assert abs(rises["noise"]) < 0.01
    assert trained["unseen"] == {"noise": 0, "strong": 0, "tags": 0}
    assert [one["pass"] for one in events("model", "pass")] == [1, 2]
    assert {"ROC curve", "strong"} <= set(Page("model/report.html").texts)


def test_importance_is_what_shuffling_the_file_costs():
    train(save(planted()), "--list", "tags:|", "--epochs", 2)
    rows = planted(20_000, seed=1)

    def loss(some):
        scores = pd.read_csv(io.StringIO(run("predict", "model", save(some)).stdout))
        return metrics.log_loss(some.clicked, scores.score)

    plain = loss(rows)
    found = result("eval", "model", "rows.csv", "--report", "page.html")
    assert found["importance_rows"] == len(rows)
    for column, importance in found["importance"].items():
        rise = loss(rows.assign(**{column: np.roll(rows[column], 1)})) / plain - 1
        assert importance["rise"] == pytest.approx(rise, abs=4 * importance["error"])
        assert importance["error"] < 0.02


def test_a_run_measures_the_pass_that_it_keeps(clicks, tomorrow):
    trained = train(clicks, "--valid", tomorrow, "--members", 1)
    assert 1 < trained["kept_pass"] < trained["passes"]
    (end,) = events("model", "end")
    again = result("eval", "model", tomorrow, "--report", "page.html")
    train(clicks, "--valid", tomorrow, "--epochs", trained["kept_pass"], out="short")
    assert end["importance"] == events("short", "end")[0]["importance"]
    assert trained["unseen"]["user"] == again["columns"]["user"]["unseen"]


def test_a_resumed_run_has_the_curve_of_an_unbroken_one(clicks):
    flags = ["--epochs", 3, "--batch-size", 32, "--checkpoint-every", 700]
    train(clicks, *flags, out="unbroken")
    arguments = command("train", clicks, "--label", "clicked", "--out", "model", *flags)
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process:
        wait_until(Path("model/model.json").exists, process)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert not Path("model/report.html").exists()
    train(clicks, *flags, "--resume")

    def column(model, kind, key):
        return [event[key] for event in events(model, kind)]

    assert column("model", "pass", "auc") == column("unbroken", "pass", "auc")
    assert column("model", "end", "importance") == column("unbroken", "end", "importance")
    resumed, unbroken = (column(model, "steps", "loss") for model in ("model", "unbroken"))
    assert resumed[:10] == unbroken[:10]
    assert np.mean(resumed) == pytest.approx(np.mean(unbroken), rel=0.01)


def test_a_run_without_validation_says_how_to_get_importance(tomorrow):
    train(tomorrow, "--valid", "none")
    text = " ".join(Page("model/report.html").texts)
    assert "each scored before it was trained on" in text
    assert "--report FILE" in text
    train(tomorrow, "--valid", "none", "--epochs", 2)
    assert "ROC curve" not in Page("model/report.html").texts


def test_a_new_model_replaces_only_the_files_that_spate_wrote(model, tomorrow):
    shutil.copytree(model, "model")
    Path("model/metrics.jsonl").write_text('{"mine": 1}\n')
    done = run("train", tomorrow, "--epochs", 1, "--out", "model", "--json")
    assert "metrics.jsonl is not a file that Spate wrote" in done.stderr
    assert Path("model/metrics.jsonl").read_text() == '{"mine": 1}\n'
    assert json.loads(done.stdout)["digest"] in Path("model/report.html").read_text()


def test_evals_page_replaces_only_a_report(model, tomorrow):
    shutil.copytree(model, "model")
    Path("logs").mkdir()
    shutil.copy(tomorrow, "logs/rows.csv")
    Path("mine.html").write_text("<!doctype html>\n")
    for path in ("mine.html", "model/model.json", "model", "logs/rows.csv", "logs/a", "no/a.html"):
        assert "--report" in refusal("eval", "model", "logs", "--report", path)
    assert contents("model") == contents(model)
    for _ in range(2):
        run("eval", "model", "logs", "--report", "page.html")
    assert "ROC curve" in Page("page.html").texts


def test_names_and_values_stay_text():
    rows = planted(2000).rename(columns=dict(zip(["clicked", "strong", "size"], HOSTILE)))
    rows[HOSTILE[3]] = [*HOSTILE, "\x1b[2J"] * 400
    rows["<b>leak"] = rows[HOSTILE[0]]
    model, data = "<i>model", save(rows, "<u>.csv")
    result("train", data, "--label", HOSTILE[0], "--epochs", 2, "--out", model)
    flags = ["--by", HOSTILE[3], "--group", HOSTILE[1], "--baseline", model]
    text = run("eval", model, data, *flags, "--report", "page.html").stdout
    assert "\x1b" not in text + Path("page.html").read_text()
    assert {model, *HOSTILE, "\\x1b[2J"} <= set(Page("page.html").texts)
    texts = Page(f"{model}/report.html").texts
    assert {model, *HOSTILE} <= set(texts)
    assert any(text.startswith('column "<b>leak" gives') for text in texts)


def test_each_target_has_its_part_of_both_pages():
    data = save(planted().assign(watched=lambda rows: 100 + 9 * rows["size"] + 3 * rows.noise))
    flags = ["--label", "clicked", "--regress", "watched", "--epochs", 2]
    result("train", data, *flags, "--out", "model")
    found = result("eval", "model", data, "--by", "strong", "--report", "page.html")
    for targets in (found["targets"], events("model", "end")[0]["targets"]):
        rises = [{name: one["rise"] for name, one in t["importance"].items()} for t in targets]
        assert [max(some, key=some.get) for some in rises] == ["strong", "size"]
    for path in ("model/report.html", "page.html"):
        expected = {"Predicting clicked", "Predicting watched", "RMSE", "Mean target"}
        assert expected <= set(Page(path).texts)


def leaks(rows, *flags, name="inspect"):
    """The columns that are said to give a target away."""
    lines = run(name, save(rows), *flags).stderr.splitlines()
    return {line.split('"')[1] for line in lines if "gives the label away" in line}


@pytest.mark.parametrize("rate", [0.3, 0.005])
def test_a_column_that_gives_the_label_away_is_named_and_no_other(rate):
    random = np.random.default_rng(0)
    count = 20_000
    clicked = random.random(count) < rate
    noisy = clicked ^ (random.random(count) < 0.002)
    moments = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.permutation(count), unit="s")
    leaking = {
        "outcome": np.where(noisy, "sale", random.choice(["left", "idle"], count)),
        "dwell": random.random(count) + clicked,
        "order": np.where(clicked, [f"o{row}" for row in range(count)], ""),
        "closed": moments + pd.to_timedelta(clicked * 9, unit="D"),
    }
    innocent = {
        "request": [f"r{row}" for row in range(count)],
        "serial": random.permutation(count),
        "user": [f"u{one}" for one in random.integers(0, count // 2, count)],
        "useful": random.normal(size=count) + 2 * clicked,
        "constant": "same",
        "empty": "",
    }
    assert leaks(pd.DataFrame({"clicked": clicked, **leaking, **innocent})) == set(leaking)


def test_a_few_positives_are_no_evidence():
    rows = planted().assign(clicked=lambda rows: (rows["size"] > 3).astype(int))
    assert 0 < rows.clicked.sum() < 20
    assert not leaks(rows)


def test_train_warns_of_any_target_unless_the_column_is_ignored():
    rows = planted(2000).assign(watched=lambda rows: np.exp(3 * rows["size"]))
    flags = ["--label", "clicked", "--regress", "watched"]
    assert leaks(rows, *flags, "--epochs", 1, "--out", "model", name="train") == {"size"}
    assert not leaks(rows, *flags, "--ignore", "size")


def options_in(model):
    texts = Page(Path(model, "report.html")).texts
    return {flag: value for flag, value in pairwise(texts) if flag.startswith("--")}


@pytest.mark.parametrize(
    ("flags", "shown", "hidden"),
    [
        ("", "dim hidden", "experts cross-layers dgc-sparsity half-life wide no-header mode top"),
        ("--model lr", "lr sparse-lr", "dim hidden dropout"),
        ("--model dcn --wide", "cross-layers cross-rank wide", "experts"),
        ("--max-table-memory 1GiB", "max-table-memory half-life", "evict-every"),
        ("--evict-after 50 --compress dgc", "evict-every half-life dgc-sparsity", "wire"),
    ],
)
def test_a_report_has_the_options_that_apply(flags, shown, hidden):
    result("train", save(planted(500)), "--epochs", 1, "--out", "model", *flags.split())
    found = {flag[2:] for flag in options_in("model")}
    assert found >= set(shown.split())
    assert found.isdisjoint(hidden.split())


def test_a_recommenders_report_has_none_of_a_click_models_options(sasrec):
    found = options_in(sasrec)
    assert (found["--dim"], found["--dropout"], found["--heads"]) == ("128", "0.2", "1")
    assert not found.keys() & {"--hidden", "--shuffle", "--negative-rate", "--experts"}


def test_a_night_says_what_it_continued_and_joined():
    sizes = save(
        pd.DataFrame({"strong": planted(500).strong.unique()}).assign(kind="a"), "side.csv"
    )
    first = run("train", save(planted(500)), "--join", f"{sizes}:strong", "--out", "model")
    assert "Continuing" not in first.stderr
    assert "--init-from" not in options_in("model")
    digest = result("inspect", "model")["training"]["digest"]
    night = run("train", save(planted(500, 1)), "--init-from", "model", "--out", "model")
    assert "Continuing a model" in night.stderr
    found = options_in("model")
    assert (found["--init-from"], found["--join"]) == (f"digest {digest}", "8 rows by strong")


def test_a_report_rounds_what_the_model_keeps_exactly():
    flags = ["--sparse-lr", "0.040000003", "--epochs", 1, "--out", "model"]
    result("train", save(planted(500)), *flags)
    assert options_in("model")["--sparse-lr"] == "0.04"
    assert result("inspect", "model")["options"]["sparse-lr"] == 0.040000003


@pytest.mark.parametrize(
    ("flags", "ranks"), [([], None), ([], 2), (["--mode", "async"], None)], ids=str
)
def test_the_inputs_rows_are_told_from_those_of_all_passes(flags, ranks):
    flags = [*flags, "--epochs", 3, "--valid", "none", "--out", "model"]
    found = result("train", save(planted(2000)), *flags, ranks=ranks)
    assert (found["input_rows"], found["rows"]) == (2000, 6000)
    for text in " ".join(Page("model/report.html").texts), run("inspect", "model").stdout:
        assert "3 passes over 2,000 rows" in text
        assert "6,000 rows seen" in text
