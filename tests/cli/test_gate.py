"""A broken night is not published, and an ordinary one always is."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from planted import NIGHT, amounts_of, auc_on, clicks_of, digest_of, news_of, saved, with_times
from program import contents, result, run
from servers import ending


def first_night(folder, frame, *flags):
    result("train", saved(frame, folder.with_suffix(".csv")), "--out", folder, *flags)
    return folder


@pytest.fixture(scope="module")
def of_clicks(shared):
    return first_night(shared / "of_clicks", clicks_of(30_000, 0).assign(w=1), "--weight", "w")


@pytest.fixture(scope="module")
def of_amounts(shared):
    return first_night(shared / "of_amounts", amounts_of(20_000, 0), "--regress", "spent")


def night_of(rows=10_000, seed=1, **changes):
    return clicks_of(rows, seed, **changes).assign(w=1)


def rejection(frame, *flags, **options):
    before = contents("model")
    done = run("train", saved(frame), *NIGHT, *flags, "--json", status=3, **options)
    assert (done.stdout, contents("model")) == ("", before)
    assert "--force" in done.stderr
    return done.stderr[done.stderr.rindex("spate: ") :]


BROKEN_CLICKS = {
    "all negative": lambda night: night.assign(clicked=0),
    "all positive": lambda night: night.assign(clicked=1),
    "inverted": lambda night: night.assign(clicked=1 - night.clicked),
    "shifted": lambda night: night.assign(clicked=np.roll(night.clicked, 1)),
    "usually are": lambda night: night.assign(clicked=night.clicked * (night.index % 50 == 0)),
    "their mean is 1000,": lambda night: night.assign(w=1000),
    "their mean is 0.01,": lambda night: night.assign(w=0.01),
    '"item", which the model relies on, is empty': lambda night: night.assign(item=None),
    '"price", which the model relies on, is empty': lambda night: night.assign(price="NULL"),
}


@pytest.mark.parametrize("cause", BROKEN_CLICKS)
def test_a_broken_night_is_rejected_by_its_cause(cause, of_clicks):
    shutil.copytree(of_clicks, "model")
    assert cause in rejection(BROKEN_CLICKS[cause](night_of()))


@pytest.mark.parametrize(
    ("cause", "spoil"),
    [
        ("another scale", lambda spent: 100 * spent),
        ("another scale", lambda spent: spent / 60),
        ("another scale", lambda spent: spent + 273),
        ("another scale", lambda spent: 0 * spent),
        ("shifted", lambda spent: np.roll(spent, 1)),
    ],
)
def test_broken_amounts_are_rejected(cause, spoil, of_amounts):
    shutil.copytree(of_amounts, "model")
    night = amounts_of(10_000, 1)
    assert cause in rejection(night.assign(spent=spoil(night.spent)))


def test_a_night_that_is_clearly_worse_on_valid_is_rejected(of_clicks):
    shutil.copytree(of_clicks, "model")
    valid = ["--valid", saved(night_of(seed=2), "valid.csv")]
    assert "clearly worse on --valid" in rejection(night_of(30_000, taste=1), *valid)
    result("train", saved(night_of()), *NIGHT, *valid)


def test_a_rate_that_has_drifted_from_that_of_valid_is_published(of_clicks):
    shutil.copytree(of_clicks, "model")
    valid = saved(night_of(seed=2), "valid.csv")
    assert (
        result("train", saved(night_of(bias=-1.3)), *NIGHT, "--valid", valid)["calibration"] > 1.2
    )


def test_a_model_that_has_no_figure_of_its_own_still_judges_a_night():
    result("train", saved(clicks_of(30_000, 0)), "--out", "model", "--valid", "none", "--epochs", 2)
    assert "inverted" in rejection(BROKEN_CLICKS["inverted"](clicks_of(10_000, 1)))


def test_a_rejected_run_leaves_no_checkpoint_in_the_way_of_the_next(of_clicks):
    shutil.copytree(of_clicks, "model")
    rejection(BROKEN_CLICKS["shifted"](night_of()), "--checkpoint-every", 10)
    assert result("train", saved(night_of()), *NIGHT)["rows"] == 10_000


def test_no_model_reaches_another_folder_either(of_clicks):
    night = saved(night_of().assign(clicked=0))
    run("train", night, "--init-from", of_clicks, "--out", "next", status=3)
    assert not Path("next").exists()


@pytest.mark.parametrize("cause", ["inverted", "shifted"])
@pytest.mark.parametrize("mode", ["pipe", "ranks", "async", "timed"])
def test_every_mode_has_the_gate(mode, cause, of_clicks):
    shutil.copytree(of_clicks, "model")
    night = BROKEN_CLICKS[cause](night_of())
    if mode == "pipe":
        message = run("train", "-", *NIGHT, input=night.to_csv(index=False), status=3).stderr
    else:
        flags = ["--mode", "async"] if mode == "async" else []
        night = with_times(night) if mode == "timed" else night
        message = rejection(night, *flags, ranks=2 if mode == "ranks" else None)
    assert cause in message
    assert digest_of() == digest_of(of_clicks)


def test_servers_are_free_for_the_night_after_a_rejected_one(of_clicks, cluster):
    shutil.copytree(of_clicks, "model")
    flags = [*NIGHT, "--mode", "async", *cluster.add_servers(1), "--json"]
    broken = saved(BROKEN_CLICKS["shifted"](night_of()))
    assert "shifted" in ending(cluster.start("train", broken, *flags), status=3)
    assert ending(cluster.start("train", saved(night_of()), *flags))["digest"] == digest_of()


def test_drift_and_small_nights_are_published(of_clicks):
    shutil.copytree(of_clicks, "model")
    valid = ["--valid", saved(night_of(seed=99), "valid.csv")]
    for seed, rows in enumerate([1, 3, 20, 100, 500, 2000], start=1):
        result("train", saved(night_of(rows, seed)), *NIGHT, *valid)
    ordinary = [
        night_of(15, 10).assign(clicked=0),
        night_of(seed=11, bias=-3),
        night_of(seed=12, bias=-0.8),
        night_of(seed=13, taste=1),
        night_of(seed=14, users=500_000, items=50_000),
        night_of(seed=15).assign(w=2.5),
        night_of(seed=16).assign(idle=None),
        night_of(seed=17).assign(item=lambda night: night.item.where(night.index % 2 == 0)),
    ]
    for night in ordinary:
        assert result("train", saved(night), *NIGHT)["rows"] == len(night)


def test_a_slow_drift_may_go_any_distance(of_clicks):
    shutil.copytree(of_clicks, "model")
    for day in range(1, 7):
        result("train", saved(night_of(seed=day, bias=-1.8 - 0.6 * day).assign(w=2**day)), *NIGHT)
    assert auc_on(night_of(seed=9)) > 0.74


def test_a_world_that_has_changed_wholly_is_learnt():
    def items_alone(taste):
        return saved(clicks_of(30_000, taste, taste=taste)[["clicked", "item"]])

    result("train", items_alone(0), "--out", "model", "--epochs", 1)
    assert result("train", items_alone(1), *NIGHT)["auc"] > 0.6


def test_news_that_yesterdays_model_knows_nothing_of_is_published():
    result("train", saved(news_of(20_000)[["clicked", "item"]]), "--out", "model")
    for day, rows in enumerate([8000, 400, 8000], start=1):
        result("train", saved(news_of(rows, 100 * day)[["clicked", "item"]]), *NIGHT)


def test_a_model_that_is_stale_by_the_next_night_still_has_a_gate():
    def night_of_new_items(seed):
        rows = clicks_of(20_000, seed, users=10**6, taste=seed).drop(columns=["user", "price"])
        return rows.assign(item=rows.item + f"@{seed}")

    result("train", saved(night_of_new_items(0)), "--out", "model")
    for seed in (1, 2):
        valid = saved(night_of_new_items(seed + 1), "valid.csv")
        result("train", saved(night_of_new_items(seed)), *NIGHT, "--valid", valid)
    result("train", saved(night_of_new_items(3)), *NIGHT)
    for cause in ("inverted", "shifted"):
        assert cause in rejection(BROKEN_CLICKS[cause](night_of_new_items(4)))


def test_rare_and_heavy_amounts_do_not_look_broken():
    first_night(Path("model"), amounts_of(30_000, 0, paying=0.02), "--regress", "spent")
    for seed, rows in enumerate([10, 100, 1000, 3000, 20_000] * 2, start=1):
        night = amounts_of(rows, seed, paying=0.02)
        night.loc[0, "spent"] = 99_999 * (seed % 2)
        result("train", saved(night), *NIGHT)


def test_force_publishes_and_rollback_undoes_it(of_clicks):
    shutil.copytree(of_clicks, "model")
    done = run("train", saved(night_of().assign(clicked=0)), *NIGHT, "--force")
    assert "all negative" in done.stderr
    assert digest_of() != digest_of(of_clicks)
    assert "all negative" in rejection(night_of(seed=2).assign(clicked=0))
    run("rollback", "model")
    assert digest_of() == digest_of(of_clicks)


def test_a_forced_night_of_other_weights_does_not_stop_later_learning(of_clicks):
    def auc_after(weight):
        shutil.rmtree("model", ignore_errors=True)
        shutil.copytree(of_clicks, "model")
        result("train", saved(night_of().assign(w=weight)), *NIGHT, "--force")
        for day in (2, 3, 4):
            result("train", saved(night_of(20_000, day, taste=1)), *NIGHT)
        return auc_on(night_of(seed=9, taste=1))

    assert auc_after(1000) == pytest.approx(auc_after(1), abs=0.002)


def test_a_new_unit_has_to_be_forced_once(of_amounts):
    def in_cents(seed):
        return amounts_of(10_000, seed).assign(spent=lambda night: 100 * night.spent)

    shutil.copytree(of_amounts, "model")
    before = result("eval", "model", saved(amounts_of(10_000, 9)))["r2"]
    result("train", saved(in_cents(1)), *NIGHT, "--force")
    result("train", saved(in_cents(2)), *NIGHT)
    assert result("eval", "model", saved(in_cents(9)))["r2"] > before - 0.05
    assert "another scale" in rejection(amounts_of(10_000, 3))
