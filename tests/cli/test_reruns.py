"""Under --resume, no night is learnt twice and none is undone."""

import gzip
import json
import random
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import FIRST_NIGHT, NIGHT, clicks_of, digest_of, saved, with_times
from program import command, contents, refusal, result, run, wait_until

ROWS = 4000


def day(number):
    return f"day{number}.csv"


@pytest.fixture(scope="module")
def three_nights(shared):
    folder = shared / "three_nights"
    folder.mkdir()
    for number in (1, 2, 3):
        saved(clicks_of(ROWS, number), folder / day(number))
        result("train", day(number), *(NIGHT if number > 1 else FIRST_NIGHT), cwd=folder)
    return folder


@pytest.fixture
def after_three_nights(three_nights):
    shutil.copytree(three_nights, ".", dirs_exist_ok=True)
    return contents("model")


@pytest.mark.parametrize(
    "again",
    [
        [day(1), *FIRST_NIGHT],
        [day(1), *NIGHT],
        [day(2), *NIGHT],
        [day(3), *NIGHT],
        [day(3), day(2), *NIGHT],
        [day(2), *NIGHT, "--mode", "async"],
    ],
    ids=" ".join,
)
def test_a_night_that_is_run_again_changes_nothing(again, after_three_nights):
    done = run("train", *again, "--json")
    assert "already learnt" in done.stderr
    assert json.loads(done.stdout)["digest"] == digest_of()
    assert contents("model") == after_three_nights


def test_a_night_is_known_by_its_rows_and_not_by_its_file(after_three_nights):
    text = Path(day(2)).read_text()
    Path("moved.csv.gz").write_bytes(gzip.compress(text.encode()))
    result("train", "moved.csv.gz", *NIGHT)
    result("train", "-", *NIGHT, input=text)
    result("train", "-", *FIRST_NIGHT, input=Path(day(1)).read_text())
    result("train", day(2), *NIGHT, ranks=2)
    assert contents("model") == after_three_nights


@pytest.mark.parametrize("ranks", [None, 2])
@pytest.mark.parametrize(("number", "flags"), [(1, FIRST_NIGHT), (2, NIGHT), (3, NIGHT)])
@pytest.mark.usefixtures("after_three_nights")
def test_a_night_with_a_late_file_learns_only_that(number, flags, ranks):
    late = saved(clicks_of(500, 9), "late.csv")
    alone = result("train", late, "--init-from", "model", "--out", "alone", ranks=ranks)
    both = result("train", day(number), late, *flags, ranks=ranks)
    assert (both["rows"], both["table_rows"]) == (500, alone["table_rows"])
    assert result("train", day(number), late, *flags, ranks=ranks) == both


EDITS = {
    "late rows in between": lambda rows: pd.concat([rows[:99], clicks_of(300, 9), rows[99:]]),
    "a mended row": lambda rows: rows.assign(price=rows.price.mask(rows.index == 7, 0.5)),
    "columns in another order": lambda rows: rows[rows.columns[::-1]],
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_first_night_does_not_undo_the_later_ones(edit, after_three_nights):
    edited = EDITS[edit](clicks_of(ROWS, 1))
    for data, text in (("-", edited.to_csv(index=False)), (saved(edited, day(1)), None)):
        assert "later nights" in run("train", data, *FIRST_NIGHT, input=text, status=3).stderr
    assert contents("model") == after_three_nights
    assert result("train", day(1), "--out", "model")["validation"] == "held_out"


@pytest.mark.usefixtures("after_three_nights")
def test_late_rows_do_not_stand_for_the_nights_before_them():
    late = saved(clicks_of(500, 9), "late.csv")
    digest = result("train", late, *NIGHT)["digest"]
    assert result("train", day(1), late, *FIRST_NIGHT)["digest"] == digest


@pytest.mark.usefixtures("after_three_nights")
def test_a_first_night_that_began_from_another_model_does_not_undo_later_ones_either():
    opening = ["--init-from", "model", "--out", "tuned", "--resume"]
    result("train", saved(clicks_of(ROWS, 4), day(4)), *opening)
    result("train", saved(clicks_of(ROWS, 5)), "--init-from", "tuned", "--out", "tuned")
    late = saved(clicks_of(500, 9))
    assert "later nights" in run("train", day(4), late, *opening, status=3).stderr


@pytest.mark.usefixtures("after_three_nights")
def test_an_edited_night_is_learnt_again_with_a_notice():
    edited = saved(clicks_of(ROWS, 2)[1:])
    assert "will look better" in run("train", edited, *NIGHT).stderr
    assert "will look better" not in run("train", saved(clicks_of(ROWS, 4)), *NIGHT).stderr


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.usefixtures("after_three_nights")
def test_a_killed_night_may_be_run_again_with_a_late_file(mode):
    night = [saved(clicks_of(40_000, 4), day(4)), *NIGHT, "--mode", mode]
    assert stop_at_a_checkpoint(night, signal.SIGKILL, 1)
    assert "of another run" in refusal("train", saved(clicks_of(50_000, 5)), *night[1:])
    assert result("train", saved(clicks_of(500, 9)), *night)["rows"] == 40_500


@pytest.mark.usefixtures("after_three_nights")
def test_a_file_that_has_grown_gives_only_its_new_rows():
    clicks_of(300, 9).to_csv(day(3), mode="a", header=False, index=False)
    assert result("train", day(3), *NIGHT)["rows"] == 300


@pytest.mark.usefixtures("after_three_nights")
def test_without_resume_rows_are_learnt_again():
    done = run("train", day(2), "--init-from", "model", "--out", "model", "--json")
    assert "same rows" in done.stderr
    assert json.loads(done.stdout)["rows"] == ROWS
    assert "same rows" in refusal("train", day(2), "--init-from", "model", "--out", "b", "--resume")


@pytest.mark.usefixtures("after_three_nights")
def test_a_new_model_may_still_be_trained_on_all_the_nights():
    assert result("train", day(1), day(2), day(3), *FIRST_NIGHT)["validation"] == "held_out"


@pytest.mark.usefixtures("after_three_nights")
def test_a_night_that_was_rolled_back_can_be_learnt_again():
    before = digest_of()
    run("rollback", "model")
    assert result("train", day(3), *NIGHT)["digest"] == before


def test_parquet_is_told_apart_by_its_contents():
    def trained(frame, **how):
        frame.astype({"clicked": bool}).to_parquet("day.parquet", compression=None, **how)
        return result("train", "day.parquet", "--init-from", "base", *FIRST_NIGHT)

    result("train", saved(clicks_of(ROWS, 1).astype({"clicked": bool})), "--out", "base")
    frame = clicks_of(ROWS, 9)
    first = trained(frame)
    assert trained(frame, row_group_size=1000) == first
    frame.loc[frame.index[frame.clicked == 0][::100], "clicked"] = 1
    assert trained(frame)["digest"] != first["digest"]


def stop_at_a_checkpoint(arguments, how, checkpoints):
    """Returns whether the run was stopped before it had ended."""
    manifest = Path("model/model.json")
    arguments = command("train", *arguments, "--checkpoint-every", 5)
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        for _ in range(checkpoints):
            seen = manifest.exists() and manifest.read_text()
            wait_until(
                lambda seen=seen: (
                    job.poll() is not None or (manifest.exists() and manifest.read_text() != seen)
                ),
            )
        job.send_signal(how)
    return job.returncode != 0


@pytest.mark.parametrize("timed", [False, True], ids=["untimed", "timed"])
def test_thirty_troubled_nights_end_with_the_model_of_thirty_clean_ones(timed):
    def night_of(seed):
        frame = clicks_of(ROWS, seed, taste=seed // 12)
        return with_times(frame) if timed else frame

    def arguments(number, out="model"):
        base = ["--init-from", out] if number > 1 else []
        return [day(number), *base, "--out", out, "--resume"]

    spoilers = [
        lambda labels: 0 * labels,
        lambda labels: 1 - labels,
        lambda labels: np.roll(labels, 1),
    ]
    chance = random.Random(int(timed))
    stopped = 0
    for number in range(1, 31):
        saved(night_of(number), day(number))
        result("train", *arguments(number, "clean"))

        if number % 4 == 0:
            night = night_of(number)
            broken = night.assign(clicked=spoilers[number % 3](night.clicked))
            run("train", saved(broken, "broken.csv"), *NIGHT, status=3)
        if number % 9 == 0:
            run("train", saved(night_of(100 + number).assign(clicked=1)), *NIGHT, "--force")
            run("rollback", "model")
        for _ in range(chance.randrange(3)):
            how = chance.choice([signal.SIGKILL, signal.SIGTERM])
            stopped += stop_at_a_checkpoint(arguments(number), how, chance.randrange(25))
        if number > 1 and chance.random() < 0.5:
            result("train", *arguments(chance.randrange(1, number)))
        result("train", *arguments(number))

    assert stopped >= 10
    assert digest_of("model") == digest_of("clean")
