"""The model that a run replaced: keeping it, reading it, and putting it back."""

import fcntl
import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from program import command, contents, refusal, result, run, scores, train, wait_until


def manifest():
    return json.loads(Path("model/model.json").read_text())


def digest(model="model"):
    return result("inspect", model)["training"]["digest"]


def night(data, *flags):
    return result("train", data, "--init-from", "model", "--out", "model", *flags)["digest"]


@pytest.fixture(scope="module")
def two_nights(shared, model, tomorrow):
    folder = shutil.copytree(model, shared / "two-nights")
    result("train", tomorrow, "--init-from", folder, "--out", folder)
    return folder


@pytest.fixture(autouse=True)
def _after_two_nights(_in_a_folder_of_its_own, two_nights):
    shutil.copytree(two_nights, "model")


def test_rollback_restores_the_scores_of_the_night_before(model, tomorrow):
    withdrawn = digest()
    assert scores("model", tomorrow) != scores(model, tomorrow)
    assert result("rollback", "model") == {
        "model": "model",
        "digest": digest(model),
        "withdrawn": withdrawn,
        "dropped_checkpoint": False,
    }
    assert scores("model", tomorrow) == scores(model, tomorrow)
    assert digest("model/previous") == withdrawn
    assert not {"report.html", "metrics.jsonl"} & set(contents("model"))


def test_a_retry_cannot_bring_back_the_withdrawn_model(model, tomorrow):
    withdrawn = digest()
    assert digest(model) in run("rollback", "model").stdout
    before = contents("model")
    assert "--force" in refusal("rollback", "model")
    assert contents("model") == before
    assert "a rollback withdrew" in run("inspect", "model").stdout

    assert result("rollback", "model", "--force")["digest"] == withdrawn
    result("synth", "--rows", 3000, "--seed", 2, "--out", "later.csv")
    night("later.csv")
    assert result("rollback", "model")["digest"] == withdrawn


def test_the_previous_model_is_read_like_any_other(model, tomorrow):
    assert result("inspect", model)["previous"] is None
    assert result("inspect", "model")["previous"] == {
        "digest": digest(model),
        "bytes_on_disk": result("inspect", model)["bytes_on_disk"],
        "withdrawn": False,
    }
    assert scores("model/previous/", tomorrow) == scores(model, tomorrow)
    compared = result("eval", "model", tomorrow, "--baseline", "model/previous")
    assert compared["baseline"]["auc"] == result("eval", model, tomorrow)["auc"]
    result("export", "model/previous", "--onnx", "a.onnx")
    result("export", model, "--onnx", "b.onnx")
    assert Path("a.onnx").read_bytes() == Path("b.onnx").read_bytes()
    again = result("train", tomorrow, "--init-from", "model/previous", "--out", "again")
    assert again["digest"] == digest()


def test_a_folder_that_is_named_previous_is_itself(two_nights):
    shutil.copytree(two_nights, "model/previous")
    assert digest("model/previous") == digest()


def test_an_export_replaces_the_files_of_neither_model():
    for reading, kept in [("model", "previous"), ("model/previous", "model")]:
        out = "model/" + manifest()[kept]["snapshot"]["dense"]["name"]
        assert "a file of the model" in refusal("export", reading, "--onnx", out)


def test_one_model_is_kept_and_the_same_model_does_not_displace_it(clicks):
    replaced, files = digest(), len(contents("model"))
    for _ in range(2):
        train(clicks, "--epochs", 1, "--seed", 5)
        assert digest("model/previous") == replaced
        assert len(contents("model")) == files


@pytest.mark.parametrize("continues", [True, False])
def test_only_a_checkpoint_that_continues_the_withdrawn_model_goes(continues, clicks):
    start = ["--init-from", "model"] if continues else ["--label", "clicked"]
    flags = ["--out", "model", "--epochs", 1000, "--checkpoint-every", 5, *start]
    with subprocess.Popen(command("train", clicks, *flags), stderr=subprocess.DEVNULL) as job:
        wait_until(lambda: "checkpoint" in manifest(), job)
        job.send_signal(signal.SIGTERM)
    assert result("rollback", "model")["dropped_checkpoint"] == continues
    assert ("checkpoint" in manifest()) != continues


@pytest.mark.parametrize(("damaged", "status"), [("previous", 2), ("model", 0)])
def test_only_the_model_to_restore_has_to_be_sound(damaged, status):
    file = Path("model", manifest()[damaged]["snapshot"]["dense"]["name"])
    file.write_bytes(file.read_bytes()[::-1])
    before = contents("model")
    run("rollback", "model", status=status)
    assert (contents("model") == before) == (status == 2)
    run("inspect", "model")


def test_refusals_change_nothing(model):
    shutil.copytree(model, "first")
    assert "no previous model" in refusal("rollback", "first")
    assert "no previous model" in refusal("inspect", "first/previous")
    assert contents("first") == contents(model)
    assert "MODEL" in refusal("rollback")
    assert "Check the path" in refusal("rollback", "no/where")
    assert not Path("no").exists()
    with open("model/.spate-lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another job" in refusal("rollback", "model")
