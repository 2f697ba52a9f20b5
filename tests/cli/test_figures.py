"""The figure that a run prints is the one that its model goes on to get."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import NIGHT, auc_on, clicks_of, news_of, saved, with_times
from program import result, run

MODES = {"one": ([], None), "ranks": ([], 2), "async": (["--mode", "async"], None)}


def trained(frame, *flags, out="model", **options):
    return result("train", saved(frame), "--out", out, *flags, **options)


@pytest.fixture(scope="module")
def news():
    """The past, in no order, and what follows it."""
    rows = news_of(80_000)
    return rows[:60_000].sample(frac=1, random_state=0), rows[60_000:]


def test_rows_that_have_a_time_are_measured_forward(news):
    past, future = news
    done = run("train", saved(past), "--out", "model")
    assert 'forward in time by "shown"' in done.stdout
    printed = result("inspect", "model")["training"]
    assert (printed["validation"], printed["validation_time"]) == ("held_out", "shown")
    assert printed["auc"] == pytest.approx(auc_on(future), abs=0.03)

    at_random = trained(past, "--time", "none")
    assert at_random["validation_time"] is None
    assert at_random["auc"] > printed["auc"] + 0.04


@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
def test_a_nights_figure_does_not_learn_from_its_later_rows(piped, news):
    trained(news[0], "--epochs", 1)
    night = news_of(120_000 if piped else 40_000, seed=1000)
    if piped:
        found = result("train", "-", *NIGHT, input=night.to_csv(index=False))
        flattered = result(
            *("train", "-", "--init-from", "model/previous", "--out", "b", "--shuffle", "rows"),
            input=night.to_csv(index=False),
        )
    else:
        found = result("train", saved(night), *NIGHT)
        flattered = trained(night, "--init-from", "model/previous", "--time", "none", out="b")
    assert (found["validation_time"], found["rows"]) == ("shown", len(night))
    assert flattered["auc"] > found["auc"] + 0.01


def test_later_nights_keep_to_the_first_ones_time():
    def numbered(seed):
        return saved(with_times(clicks_of(2000, seed)).assign(turn=range(2000)))

    for seed, time in enumerate(["turn", "none"]):
        result("train", numbered(seed), "--out", "model", "--time", time, "--epochs", 1)
        result("train", saved(with_times(clicks_of(5, 8)).assign(turn=1)), *NIGHT)
        assert (result("train", numbered(9), *NIGHT)["validation_time"] or "none") == time


@pytest.mark.parametrize("mode", MODES)
def test_the_latest_rows_are_learnt_too(mode):
    today = clicks_of(9000, 2, items=40, taste=1)
    rows = with_times(pd.concat([clicks_of(46_000, 1), today.assign(item="new" + today.item)]))
    flags, ranks = MODES[mode]
    printed = trained(rows[:50_000], *flags, ranks=ranks)
    assert auc_on(rows[50_000:]) > printed["auc"] + 0.02


@pytest.mark.parametrize("mode", MODES)
def test_every_row_is_learnt_and_counted_once(mode):
    pairs = clicks_of(3000, 1).assign(user=[f"user{row // 2}" for row in range(3000)])
    flags, ranks = MODES[mode]
    found = trained(with_times(pairs), "--epochs", 1, *flags, ranks=ranks)
    assert (found["rows"], found["passes"], found["kept_pass"]) == (3000, 1, 1)
    fields = {field["name"]: field["rows"] for field in result("inspect", "model")["fields"]}
    assert fields["user"] == 1500


@pytest.mark.parametrize("mode", MODES)
def test_clicks_that_have_yet_to_arrive_do_not_drag_the_scores_down(mode):
    rows = with_times(clicks_of(50_000, 1))
    arrived = np.random.default_rng(0).random(len(rows)) < np.where(rows.index < 45_000, 1, 0.1)
    flags, ranks = MODES[mode]
    lagging = saved(rows.assign(clicked=rows.clicked * arrived))
    assert "arrive late" in run("train", lagging, "--out", "model", *flags, ranks=ranks).stderr
    later = result("eval", "model", saved(with_times(clicks_of(20_000, 2))))
    assert later["calibration"] == pytest.approx(1, abs=0.25)


def test_a_time_costs_rows_of_the_same_period_nothing():
    rows = with_times(clicks_of(50_000, 1)).sample(frac=1, random_state=0)
    trained(rows[:35_000])
    trained(rows[:35_000], "--time", "none", out="at_random")
    assert auc_on(rows[35_000:]) > auc_on(rows[35_000:], "at_random") - 0.003


def test_duplicate_rows_do_not_flatter():
    rows = clicks_of(25_000, 1)
    printed = trained(pd.concat([rows, rows]))["auc"]
    assert printed == pytest.approx(auc_on(clicks_of(20_000, 2)), abs=0.03)


def test_nor_do_those_of_a_night():
    trained(clicks_of(5000, 0, users=20_000))
    rows = clicks_of(15_000, 1, users=20_000)
    printed = result("train", saved(pd.concat([rows] * 3)), *NIGHT)
    assert (printed["validation"], printed["rows"]) == ("held_out", 45_000)
    assert printed["auc"] == pytest.approx(auc_on(clicks_of(20_000, 2, users=20_000)), abs=0.03)
    assert result("train", saved(clicks_of(15_000, 3)), *NIGHT)["validation"] == "progressive"


def test_rare_positives_in_a_file_of_their_own_are_counted_and_mixed():
    def parted(seed):
        Path(f"day{seed}").mkdir()
        for label, rows in clicks_of(300_000, seed, bias=-6).groupby("clicked"):
            saved(rows, f"day{seed}/{label}.csv")
        return f"day{seed}"

    result("train", parted(1), "--out", "model", "--epochs", 1)
    printed = result("train", parted(2), *NIGHT)
    later = result("eval", "model", saved(clicks_of(200_000, 3, bias=-6)))
    assert printed["auc"] < later["auc"] + 0.02
    assert later["calibration"] == pytest.approx(1, abs=0.35)
