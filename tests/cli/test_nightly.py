"""A job that runs every night: bounded tables, checkpoints, and continuing yesterday's model."""

import json
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from program import (
    command,
    contents,
    read_rows,
    refusal,
    result,
    run,
    scores,
    train,
    wait_until,
    write_rows,
)

SMALL = ["--hidden", 8, "--dim", 4, "--batch-size", 64]


def start(data, *flags, **options):
    arguments = command("train", data, "--label", "clicked", "--out", "model", "--json", *flags)
    return subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def manifest():
    path = Path("model/model.json")
    return json.loads(path.read_text()) if path.exists() else {}


def wait_for_a_checkpoint(process):
    before = manifest()
    wait_until(lambda: manifest() != before, process)


def field_rows(model):
    return {field["name"]: field["rows"] for field in result("inspect", model)["fields"]}


def test_killed_twenty_times_it_ends_as_an_unbroken_run_does(clicks):
    # With a checkpoint every third step, most of its time goes on saving.
    flags = [*SMALL, "--min-count", 2, "--evict-after", 150, "--evict-every", 50, "--seed", 3]
    unbroken = train(clicks, *flags, out="unbroken")
    chance = random.Random(0)
    for _ in range(20):
        with start(clicks, *flags, "--resume", "--checkpoint-every", 3) as process:
            for _ in range(chance.randrange(1, 12)):
                wait_for_a_checkpoint(process)
            time.sleep(chance.uniform(0, 0.005))
            process.kill()
    resumed = train(clicks, *flags, "--resume", "--checkpoint-every", 100)
    for key in ("digest", "rows", "auc", "kept_pass", "table_rows"):
        assert resumed[key] == unbroken[key]
    assert len(contents("model")) == len(contents("unbroken"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_a_checkpoint_and_leaves_yesterdays_model(stop, model, clicks, tomorrow):
    shutil.copytree(model, "model")
    flags = [*SMALL, "--epochs", 20]
    with start(clicks, *flags) as process:
        next(line for line in process.stderr if line.startswith("Pass 1"))
        process.send_signal(stop)
        out, log = process.communicate()
    assert (process.returncode, out) == (128 + stop, "")
    assert "--resume" in log
    assert scores("model", tomorrow) == scores(model, tomorrow)

    arguments = ["--label", "clicked", "--out", "model", "--resume", *flags]
    assert "--dim is 8 but was 4" in refusal("train", clicks, *arguments, "--dim", 8)
    assert "training data" in refusal("train", tomorrow, *arguments)
    resumed = run("train", clicks, *arguments, "--json")
    assert "Pass 1/" not in resumed.stderr
    assert json.loads(resumed.stdout)["digest"] == train(clicks, *flags, out="unbroken")["digest"]


@pytest.mark.sanitized
def test_a_signal_stops_a_job_that_is_waiting_on_a_pipe():
    with start("-", stdin=subprocess.PIPE) as process:
        wait_until(Path("model").exists, process)
        process.terminate()
        assert process.wait(timeout=60) == 128 + signal.SIGTERM


@pytest.mark.sanitized
def test_resume_starts_afresh_then_repeats_the_result_then_takes_the_next_day(clicks, tomorrow):
    first = train(clicks, "--epochs", 1, "--resume")
    before = contents("model")
    assert train(clicks, "--epochs", 1, "--resume") == first
    assert contents("model") == before
    assert train(tomorrow, "--epochs", 1, "--resume")["rows"] == 3000


def test_a_run_on_a_pipe_resumes_only_on_the_same_rows():
    text = run("synth", "--rows", 150_000).stdout
    flags = [*SMALL, "--resume"]
    with (
        start("-", *flags, "--checkpoint-every", 10, stdin=subprocess.PIPE) as process,
        subprocess.Popen(command("synth", "--rows", 150_000), stdout=process.stdin) as source,
    ):
        wait_for_a_checkpoint(process)
        process.kill()
        source.kill()
    other = run("synth", "--rows", 150_000, "--seed", 1).stdout
    assert "cannot resume" in refusal(
        "train", "-", "--label", "clicked", "--out", "model", *flags, input=other
    )
    resumed = train("-", *flags, input=text)
    assert (resumed["rows"], resumed["validation"]) == (150_000, "progressive")
    assert resumed["digest"] == train("-", *flags, out="unbroken", input=text)["digest"]


def test_a_resumed_run_remembers_its_bad_rows(clicks):
    rows = [
        r | {"clicked": "?"} if i % 1000 == 999 else r for i, r in enumerate(read_rows(clicks) * 8)
    ]
    data = write_rows("bad.csv", rows)
    flags = [*SMALL, "--shuffle", "none", "--valid", "none", "--max-bad-rows", 160, "--resume"]
    with start(data, *flags, "--checkpoint-every", 1500) as process:
        wait_for_a_checkpoint(process)
        process.kill()
    assert train(data, *flags)["bad_rows"] == 160


def test_two_jobs_cannot_write_one_folder(clicks):
    with start(clicks, "--epochs", 10_000) as process:
        next(line for line in process.stderr if line.startswith("Pass 1"))
        message = refusal("train", clicks, "--label", "clicked", "--out", "model")
        process.kill()
    assert "another" in message.lower()
    assert train(clicks, "--epochs", 1)["auc"] > 0.68


def test_a_disk_that_fills_leaves_the_last_checkpoint_whole(clicks):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    flags = [*SMALL, "--epochs", 1, "--checkpoint-every", 2, "--counts", "none"]
    arguments = [
        "train",
        clicks,
        "--label",
        "clicked",
        "--out",
        "model",
        "--resume",
        *flags,
        "--json",
    ]
    assert "too large" in run(*arguments, status=1, preexec_fn=small_disk).stderr
    resumed = run(*arguments)
    assert "resuming" in resumed.stderr
    assert json.loads(resumed.stdout)["digest"] == train(clicks, *flags, out="unbroken")["digest"]


def test_running_out_of_memory_ends_with_a_message_and_the_last_checkpoint():
    result("synth", "--rows", 200_000, "--out", "log.csv")
    flags = ["--dim", 384, "--hidden", 8, "--epochs", 1, "--checkpoint-every", 20, "--threads", 2]
    arguments = command("train", "log.csv", "--label", "clicked", "--out", "model", *flags)
    failures_after_a_checkpoint = 0
    for mib in range(320, 4096, 48):
        done = subprocess.run(
            [*arguments, "--resume"],
            capture_output=True,
            text=True,
            timeout=120,
            preexec_fn=lambda most=mib << 20: resource.setrlimit(resource.RLIMIT_AS, (most, most)),
        )
        if done.returncode == 0:
            break
        assert (done.returncode, "memory" in done.stderr) == (1, True), done.stderr
        failures_after_a_checkpoint += bool(manifest().get("checkpoint"))
    assert failures_after_a_checkpoint > 0
    unbroken = train("log.csv", *flags, out="unbroken")
    assert result("inspect", "model")["training"]["digest"] == unbroken["digest"]


def test_seven_days_chained_end_as_one_ordered_pass_does():
    Path("week").mkdir()
    days = [f"week/{day}.csv" for day in range(7)]
    for seed, day in enumerate([*days, "test.csv"]):
        result("synth", "--rows", 12_800, "--seed", seed, "--out", day)
    flags = ["--valid", "none", "--shuffle", "none", "--batch-size", 128]
    train("week", *flags, out="whole")

    rows = [train(days[0], *flags)["table_rows"]]
    for day in days[1:]:
        trained = result("train", day, "--init-from", "model", "--out", "model", "--resume")
        assert (trained["rows"], trained["validation"]) == (12_800, "progressive")
        rows.append(trained["table_rows"])
    assert rows == sorted(set(rows))
    chained, whole = (result("eval", name, "test.csv")["auc"] for name in ("model", "whole"))
    assert chained == pytest.approx(whole, abs=0.001)
    # A scheduler that runs the last night again must not train on it twice.
    again = ["train", days[-1], "--init-from", "model", "--out", "model", "--resume"]
    assert result(*again) == trained


def test_init_from_keeps_the_architecture(model, tomorrow):
    message = refusal("train", tomorrow, "--init-from", model, "--out", "model", "--hidden", 3)
    assert "--hidden is 3 but was" in message


def test_a_continued_model_is_not_penalised_as_if_it_had_seen_only_the_new_rows(
    model, clicks, tomorrow
):
    few = write_rows("few.csv", read_rows(clicks)[:300])

    def auc_after(*flags):
        night = ["--init-from", model, "--epochs", 2, "--id-dropout", 1]
        result("train", few, *night, "--out", "model", *flags)
        return result("eval", "model", tomorrow)["auc"]

    assert auc_after() == auc_after("--sparse-decay", 0, "--weight-decay", 0)
    assert auc_after() > auc_after("--sparse-decay", 0.3) + 0.01


def test_min_count_counts_sightings_on_the_first_pass_only():
    rows = [{"id": f"u{i}", "clicked": i % 2} for i in range(300) for _ in range(1 + i % 3)]
    train(write_rows("counted.csv", rows), "--min-count", 3, "--epochs", 3, "--valid", "none")
    assert field_rows("model") == {"id": 100}


def test_an_impression_id_does_not_grow_the_table(clicks):
    rows = [row | {"impression": f"x{i}"} for i, row in enumerate(read_rows(clicks))]
    done = run(
        "train", write_rows("ids.csv", rows), "--label", "clicked", "--out", "model", "--epochs", 2
    )
    assert any("impression" in line and "twice" in line for line in done.stderr.splitlines())
    assert field_rows("model")["impression"] == 0


def test_ten_times_the_rows_need_no_more_memory():
    result("synth", "--rows", 600_000, "--out", "day.csv")
    flags = ["--hidden", 8, "--dim", 4, "--epochs", 1, "--threads", 1, "--out", "model"]
    once, tenfold = (result("train", *["day.csv"] * n, *flags)["peak_rss_bytes"] for n in (1, 10))
    assert tenfold < 1.25 * once  # it holds out 100,000 rows, and not 60,000


@pytest.mark.sanitized
def test_a_capped_table_keeps_the_ids_that_matter():
    rows = [{"key": f"k{i % 10}", "visit": f"v{i // 3}", "clicked": i % 2} for i in range(120_000)]
    data = write_rows("visits.csv", rows)
    assert train(data, "--epochs", 1, "--hidden", 8)["table_bytes"] > 3 << 20
    capped = train(data, "--epochs", 1, "--hidden", 8, "--max-table-memory", "2MiB")
    assert capped["table_bytes"] == pytest.approx(2 << 20, rel=0.1)
    assert field_rows("model")["key"] == 10
