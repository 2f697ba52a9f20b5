"""A recommender is continued, resumed, gated and shared out as any model is."""

import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from made_logs import QUICK, TIMED, USERS, by_user, catalogue, events, next_events, sequel
from program import command, contents, read_rows, refusal, result, run, wait_until, write_rows

ROWS = events()
KINDS = pytest.mark.parametrize(
    "kind", [TIMED, [*USERS, "--ignore", "time"]], ids=["sasrec", "two"]
)
SAMPLED = [*QUICK, "--negatives", 20, "--temperature", 0.2]


def listed(model, data):
    result("recommend", model, data, "--out", "lists.csv")
    return read_rows("lists.csv")


def share_of_sequels(model, rows):
    found, taken = by_user(listed(model, write_rows("asked.csv", rows))), by_user(rows)
    return sum(sequel(taken[user][-1]) in found[user][:3] for user in taken) / len(taken)


def test_a_night_adds_users_and_items_and_keeps_the_old(log):
    result("train", log, *TIMED, "--batch-size", 1024, "--out", "base")
    shutil.copytree("base", "model")
    new = events(200, seed=1, genres=[10, 11], prefix="new")
    assert share_of_sequels("model", new) == 0
    flags = ["--init-from", "model", "--out", "model", "--resume"]
    trained = result("train", write_rows("night.csv", new), *flags)
    assert share_of_sequels("model", new) > 0.9
    assert share_of_sequels("model", ROWS) > 0.9
    assert result("train", "night.csv", *flags)["digest"] == trained["digest"]
    result("rollback", "model")
    assert listed("model", "asked.csv") == listed("base", "asked.csv")


@KINDS
def test_a_night_is_measured_only_on_events_that_the_model_cannot_have_learnt(log, kind):
    result("train", log, *kind, "--out", "model")
    night = ["--init-from", "model", "--out", "model"]
    for _ in range(2):
        assert result("train", log, *night)["valid_rows"] == 0
    grown = write_rows("grown.csv", ROWS + next_events(ROWS)[:300])
    measured = result("train", grown, *night)["valid_rows"]
    assert 120 < measured < 180 if kind is TIMED else measured == 0
    broken = write_rows("broken.csv", shifted(events(seed=2)))
    assert "look shifted" in run("train", broken, *night, status=3).stderr


def shifted(rows):
    items = random.Random(0).sample([row["item"] for row in rows], len(rows))
    return [{**row, "item": item} for row, item in zip(rows, items, strict=True)]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (shifted, "look shifted"),
        (lambda rows: [{**row, "item": "g1t1"} for row in rows], "the same item"),
        (lambda rows: [{**row, "user": "guest"} for row in rows], "the same user"),
        (lambda rows: [{**row, "time": ""} for row in rows], "have no time"),
        (lambda rows: rows[:20] + [{**row, "user": ""} for row in rows], "have both a user"),
    ],
)
def test_a_broken_night_is_not_published(sasrec, spoil, cause):
    shutil.copytree(sasrec, "model")
    before = contents("model")
    night = ["train", write_rows("night.csv", spoil(events(seed=2))), "--init-from", "model"]
    assert cause in run(*night, "--out", "model", status=3).stderr
    assert contents("model") == before
    run(*night, "--out", "model", "--force")


def test_a_model_that_is_worse_on_valid_is_not_published(sasrec):
    rows = events(seed=2)
    fine = write_rows("valid.csv", next_events(rows))
    flags = ["--init-from", sasrec, "--out", "model", "--top", 1, "--epochs", 3]
    run("train", write_rows("same.csv", rows), *flags, "--valid", fine)
    done = run(
        "train", "same.csv", *flags, "--sparse-lr", 1000, "--lr", 1, "--valid", fine, status=3
    )
    assert "clearly worse on --valid" in done.stderr


@pytest.mark.sanitized
@KINDS
def test_a_run_that_is_stopped_resumes_to_the_same_model(log, kind):
    write_rows("items.csv", catalogue(titles=21))
    flags = [log, *kind, *SAMPLED, "--join", "items.csv:item", "--epochs", 3]
    expected = result("train", *flags, "--out", "whole")
    again = ["train", *flags, "--out", "model", "--resume"]
    with subprocess.Popen(
        command(*again, "--checkpoint-every", 2), stderr=subprocess.DEVNULL
    ) as job:
        wait_until(Path("model/model.json").exists, job)
        job.send_signal(signal.SIGTERM)
    assert job.returncode == 143
    assert "is of another run" in refusal(*again, "--max-history", 9)
    assert result(*again)["digest"] == expected["digest"]
    assert listed("model", log) == listed("whole", log)
    assert result("inspect", "model")["schema"]["events"]["items"] == 210


@KINDS
def test_ranks_threads_and_a_device_learn_what_one_thread_does(log, kind):
    flags = [log, *kind, *SAMPLED, "--epochs", 2, "--batch-size", 512, "--dropout", 0]

    def scores(model, *more, **options):
        trained = result("train", *flags, *more, "--out", model, **options)
        best = [float(row["score"]) for row in listed(model, log)[::10]]
        return [trained["rows"], trained["recall"], *best]

    expected = pytest.approx(scores("one", "--threads", 1), abs=5e-3)
    assert scores("threads", "--threads", 2) == expected
    assert scores("sim", "--device", "sim") == expected
    assert scores("ranks", ranks=3) == expected
    on_cpu = result("eval", "one", log)
    assert result("eval", "one", log, "--device", "sim")["ndcg"] == pytest.approx(
        on_cpu["ndcg"], abs=2e-3
    )
    assert result("eval", "one", log, ranks=2)["ndcg"] == pytest.approx(on_cpu["ndcg"], abs=2e-3)
