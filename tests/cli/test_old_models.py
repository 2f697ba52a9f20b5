"""A model or checkpoint that any release wrote still opens, and means what it meant.

Each folder of models/ has a finished model beside a checkpoint, the rows that they were trained on,
and the scores that the model gave them. Add one for each new format; never change one.

held-out-checkpoint/ is a run of format 1 on the same rows, which held some out at random although
they have a time. Its scores are those of the model that its own release went on to make.

inferred-checkpoint/ is a run of format 2 on rows of its own, in which it read as numbers what would
now be IDs and a vector. Its scores were made likewise.
"""

import shutil
from pathlib import Path

import pytest
from program import read_rows, result, run, scores

HERE = Path(__file__).parent
VERSIONS = sorted((HERE / "models").iterdir())
RESUME = ["train", "rows.csv", "--out", "model", "--config", "run.toml", "--resume"]


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name)
def _a_copy_of_each(request, _in_a_folder_of_its_own):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


def saved_scores():
    return [float(row["score"]) for row in read_rows("scores.csv")]


@pytest.mark.usefixtures("_a_copy_of_each")
def test_it_gives_the_scores_that_it_gave():
    assert scores("model", "rows.csv") == pytest.approx(saved_scores(), abs=1e-5)


@pytest.mark.usefixtures("_a_copy_of_each")
def test_it_can_be_continued_with_the_rows_that_it_has():
    before = result("inspect", "model")
    after = result("train", "rows.csv", "--init-from", "model", "--out", "next")
    assert after["table_rows"] == before["table_rows"]
    assert after["logloss"] < before["training"]["logloss"]


@pytest.mark.usefixtures("_a_copy_of_each")
def test_its_checkpoint_resumes():
    assert "resuming" in run(*RESUME).stderr
    assert result("inspect", "model")["training"]["rows"] == 400 * 60


def test_a_checkpoint_of_format_1_keeps_its_hold_out_and_makes_no_final_pass():
    shutil.copytree(HERE / "held-out-checkpoint", ".", dirs_exist_ok=True)
    shutil.copy(HERE / "models/version-1/rows.csv", ".")
    found = result(*RESUME)
    assert (found["rows"], found["valid_rows"], found["validation_time"]) == (350 * 30, 50, None)
    assert scores("model", "rows.csv") == pytest.approx(saved_scores(), abs=2e-3)


def test_a_finished_run_of_format_1_is_not_made_again_for_new_defaults():
    shutil.copytree(HERE / "models/version-1", ".", dirs_exist_ok=True)
    digest = result(*RESUME)["digest"]
    assert "already finished" in run(*RESUME).stderr
    assert result("inspect", "model")["training"]["digest"] == digest


def test_a_checkpoint_keeps_the_schema_that_its_release_inferred():
    def kinds(path):
        return [column["kind"] for column in result("inspect", path)["schema"]["columns"]]

    shutil.copytree(HERE / "inferred-checkpoint", ".", dirs_exist_ok=True)
    assert "resuming" in run(*RESUME).stderr
    assert kinds("rows.csv") == ["label", "id", "vector"]
    assert kinds("model") == ["label", "integer", "number"]
    assert scores("model", "rows.csv") == pytest.approx(saved_scores(), abs=2e-3)


def test_a_checkpoint_of_format_1_takes_no_columns_from_folders():
    shutil.copytree(HERE / "held-out-checkpoint", ".", dirs_exist_ok=True)
    Path("log/site=a").mkdir(parents=True)
    rows = shutil.copy(HERE / "models/version-1/rows.csv", ".")
    shutil.copy(rows, "log/site=a")
    assert "resuming" in run("train", "log", *RESUME[2:]).stderr
    assert scores("model", rows) == pytest.approx(saved_scores(), abs=2e-3)
