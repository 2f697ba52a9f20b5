"""What the defaults learn: pairs, counts, drift and the common rate, in every mode."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from exported import assert_onnx_scores_alike
from program import read_rows, refusal, result, run, train, write_rows
from pyarrow import csv, parquet

SMALL = ["--dim", 4, "--hidden", 16, "--threads", 1]


def save(path, logit, rng, **columns):
    clicked = (rng.random(len(logit)) < 1 / (1 + np.exp(-logit))).astype(int)
    write = parquet.write_table if str(path).endswith(".parquet") else csv.write_csv
    write(pa.table({"clicked": clicked, **columns}), path)
    return path


def named(prefix, ids):
    return np.char.add(prefix, ids.astype(str))


def auc(data, model="model"):
    return result("eval", model, data)["auc"]


def test_a_pair_is_found_among_idle_columns():
    """The planted model's AUC is 0.89, and that of the items alone 0.5."""
    rng = np.random.default_rng(0)
    tastes = rng.normal(size=(2, 300, 3))
    for path, rows in (("log.csv", 30_000), ("test.csv", 4000)):
        user, item = rng.integers(300, size=(2, rows))
        idle = {f"idle{n}": named("x", rng.integers(4, size=rows)) for n in range(5)}
        match = 1.5 * (tastes[0, user] * tastes[1, item]).sum(1)
        save(path, match, rng, user=named("u", user), item=named("i", item), **idle)
    train("log.csv", "--counts", "none", "--members", 1)
    assert auc("test.csv") > 0.82


@pytest.fixture(scope="module")
def crossed(tmp_path_factory):
    """Each pair of a team and a door has an effect of its own, as has each weekday and size."""
    folder, rng = tmp_path_factory.mktemp("crossed"), np.random.default_rng(1)
    doors, days = rng.normal(size=(30, 30)), rng.normal(size=(7, 5))
    teams = [{"team": f"t{team}", "floor": f"f{team % 6}"} for team in range(28)]
    write_rows(folder / "teams.csv", teams)
    for name, rows in (("log.csv", 8000), ("test.csv", 1500)):
        team, door, size, day = (rng.integers(n, size=rows) for n in (30, 30, 5, 7))
        columns = {
            "team": named("t", team),
            "door": np.where(door == 0, "", named("d", door)),
            "size": size + 0.5,
            "delivery": named("2024-01-0", day + 1),
            "idle": named("x", rng.integers(30, size=rows)),
        }
        save(folder / name, 2.5 * doors[team, door] + days[day, size], rng, **columns)
    return folder


def test_the_pairs_that_matter_are_crossed(crossed):
    train(crossed / "log.csv", "--time", "none")
    shown = result("inspect", "model")
    names = [field["name"] for field in shown["fields"]]
    crosses = [[names[field] for field in cross] for cross in shown["schema"]["crosses"]]
    assert crosses == [["team", "door"], ["size:bucket", "delivery:weekday"]]
    assert (names[-1], shown["fields"][-1]["rows"]) == ("(crosses)", pytest.approx(935, abs=3))
    assert auc(crossed / "test.csv") > 0.85


FAST = [*SMALL, "--time", "none", "--epochs", 2, "--lr", 0.01]


def test_a_graph_finds_the_same_crosses(crossed):
    train(crossed / "log.csv", *FAST, "--join", f"{crossed / 'teams.csv'}:team")
    schema = result("inspect", "model")["schema"]
    assert [1, 5] in schema["crosses"]  # a door and the joined floor
    assert_onnx_scores_alike("model", crossed / "test.csv")


@pytest.mark.parametrize("mode", ["ranks", "async", "servers", "sim"])
def test_every_mode_learns_from_counts(crossed, mode, cluster):
    flags = {"async": ["--mode", "async"], "sim": ["--device", "sim"]}.get(mode, [])
    flags = cluster.add_servers(1) if mode == "servers" else flags
    train(crossed / "log.csv", *FAST, *flags, ranks=2 if mode == "ranks" else None)
    assert auc(crossed / "test.csv") > 0.84


@pytest.mark.parametrize("flags", [[], ["--mode", "async"]])
def test_no_pass_shows_a_row_its_own_label(flags):
    """Labels are coin flips, and nothing but the counts can learn."""
    rng = np.random.default_rng(2)
    save("log.csv", np.zeros(4000), rng, user=named("u", rng.integers(1500, size=4000)))
    only_counts = ["--counts", "ids", "--sparse-lr", 1e-9, "--lr", 0.01, "--anneal", 0]
    train("log.csv", *SMALL, *only_counts, "--epochs", 4, *flags)
    lines = map(json.loads, Path("model/metrics.jsonl").read_text().splitlines())
    assert min(line["loss"] for line in lines if line["event"] == "pass") > 0.685


def test_an_input_with_copies_gets_no_counts(crossed):
    """A copy would show a row its label."""
    rows = [row | {"size": number} for number, row in enumerate(read_rows(crossed / "test.csv"))]
    for times, crosses in ((1, True), (2, False)):
        train(
            write_rows("log.csv", [row | {"size": row["size"] / 7} for row in rows] * times), *FAST
        )
        assert ("crosses" in result("inspect", "model")["schema"]) == crosses


def test_counts_are_for_one_target(crossed):
    flags = ["--label", "clicked", "--regress", "size", "--counts", "ids", "--out", "model"]
    assert "--counts is for" in refusal("train", crossed / "log.csv", *flags)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_scores_average_the_rate_of_the_log(mode):
    """Without annealing, the last steps leave the common rate several percent off."""
    rng = np.random.default_rng(3)
    item = rng.integers(50, size=220_000)
    save("log.parquet", rng.normal(size=50)[item] / 2 - 2.5, rng, item=named("i", item))
    for seed in range(2):
        train("log.parquet", *SMALL, "--epochs", 1, "--anneal", 0, "--seed", seed, "--mode", mode)
        assert result("eval", "model", "log.parquet")["calibration"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_short_trial_shows_that_a_second_pass_would_not_help(mode):
    rng = np.random.default_rng(4)
    item = rng.integers(20, size=60_000)
    save("log.parquet", rng.normal(size=20)[item], rng, item=named("i", item))
    trained = train("log.parquet", "--model", "lr", "--batch-size", 32, "--mode", mode)
    assert trained["passes"] == 2
    assert 60_000 + 300 * 32 < trained["rows"] < 75_000


@pytest.mark.parametrize("turnover", [True, False])
def test_a_log_whose_items_come_and_go_is_learnt_in_order(turnover):
    """An item is clicked less as it ages, so the latest rows alone tell how it does now."""
    rng, rows = np.random.default_rng(5), 110_000
    time, age = np.arange(rows), rng.integers(100, size=rows)
    item = age if not turnover else time // 150 - age
    save("log.parquet", 1 - age / 25, rng, item=named("i", item), time=1_700_000_000 + time)
    done = run("train", "log.parquet", "--model", "lr", "--out", "model", "--json")
    assert ("learnt once, in order" in done.stderr) == turnover
    assert (json.loads(done.stdout)["passes"] == 1) == turnover
