"""eval, predict, inspect and synth."""

import gzip
import math
import os
import select
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet
import pytest
from program import (
    command,
    contents,
    labels,
    read_rows,
    refusal,
    result,
    run,
    scores,
    wait_until,
    write_rows,
)


@pytest.mark.parametrize("count", [1, 1023, 1024, 1025])
def test_there_is_one_score_for_each_row_in_order(count, model, tomorrow):
    some = write_rows("some.csv", read_rows(tomorrow)[:count])
    assert scores(model, some) == pytest.approx(
        scores(model, tomorrow, "--threads", 1)[:count], abs=1e-6
    )


def test_columns_are_matched_by_name_and_no_label_is_needed(model, tomorrow):
    rows = [row | {"new": "x"} for row in read_rows(tomorrow)]
    turned = write_rows(
        "turned.csv", rows, [name for name in reversed(rows[0]) if name != "clicked"]
    )
    assert scores(model, turned) == scores(model, tomorrow)
    assert "clicked" in refusal("eval", model, turned)


def test_csv_parquet_gzip_and_a_pipe_give_the_same_scores(model, tomorrow):
    expected = scores(model, tomorrow)
    for name in ("rows.parquet", "rows.tsv", "rows.csv.gz", "rows.tsv.zst"):
        result("synth", "--rows", 3000, "--seed", 1, "--out", name)
        assert scores(model, name) == expected, name
    assert scores(model, "-", input=tomorrow.read_text()) == expected
    assert gzip.decompress(Path("rows.csv.gz").read_bytes()) == tomorrow.read_bytes()


def test_rows_of_only_unseen_ids_get_finite_scores(model, tomorrow):
    ids = ("user", "item", "category", "publisher", "country", "device")
    rows = [
        row | {name: f"new-{i}" for name in ids} for i, row in enumerate(read_rows(tomorrow)[:50])
    ]
    assert all(0 < score < 1 for score in scores(model, write_rows("new.csv", rows)))


def test_one_class_has_a_loss_and_no_auc(model, tomorrow):
    misses = write_rows("misses.csv", [row for row in read_rows(tomorrow) if row["clicked"] == "0"])
    figures = result("eval", model, misses)
    assert figures["auc"] is None
    assert math.isfinite(figures["logloss"])
    assert "undefined" in run("eval", model, misses).stdout


def test_kept_columns_come_before_the_score_in_either_format(model, tomorrow):
    for name, read in (("s.csv", pyarrow.csv.read_csv), ("s.parquet", pyarrow.parquet.read_table)):
        assert (
            result("predict", model, tomorrow, "--keep", "item,user", "--out", name)["rows"] == 3000
        )
        table = read(name).to_pydict()
        assert list(table) == ["item", "user", "score"]
        assert table["user"] == [row["user"] for row in read_rows(tomorrow)]
        assert table["score"] == pytest.approx(scores(model, tomorrow), abs=1e-7)


@pytest.mark.parametrize("kind", [pyarrow.uuid(), pyarrow.binary(16), pyarrow.binary()], ids=str)
def test_a_kept_uuid_is_written_as_its_text(kind, model, tomorrow):
    ids = [uuid.UUID("0f8fad5b-d9cb-469f-a165-70867728950e"), None]
    rows = pyarrow.Table.from_pylist(read_rows(tomorrow)[:2])
    kept = pyarrow.array([ids[0].bytes, None], kind)
    pyarrow.parquet.write_table(rows.append_column("request", kept), "rows.parquet")
    run("predict", model, "rows.parquet", "--keep", "request", "--out", "s.csv")
    assert [row["request"] for row in read_rows("s.csv")] == [str(ids[0]), ""]


def test_kept_text_stays_text(model, tomorrow):
    notes = ['a,"b"\nc', "=1+1", "@cmd", "-2+3", "-2.5", "-5,3", "+1.234,5", "007", ""]
    rows = [row | {"note": note} for row, note in zip(read_rows(tomorrow), notes)]
    write_rows("notes.csv", rows)
    done = run("predict", model, "notes.csv", "--keep", "note", "--out", "s.csv")
    assert [row["note"] for row in read_rows("s.csv")] == [
        notes[0],
        "'=1+1",
        "'@cmd",
        "'-2+3",
        *notes[4:],
    ]
    assert "3 values" in done.stderr
    run("predict", model, "notes.csv", "--keep", "note", "--out", "s.parquet")
    assert pyarrow.parquet.read_table("s.parquet")["note"].to_pylist()[:-1] == notes[:-1]


def test_a_skipped_row_gets_an_empty_score_that_readers_do_not_drop(model, tomorrow):
    lines = tomorrow.read_text().splitlines(keepends=True)
    Path("ragged.csv").write_text("".join([*lines[:3], "1,2\n", *lines[3:]]))
    expected = scores(model, tomorrow)
    found = scores(model, "ragged.csv", "--max-bad-rows", 1)
    assert found.pop(2) is None
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_failed_predict_leaves_the_earlier_scores_and_never_replaces_its_input(model, tomorrow):
    Path("ragged.csv").write_text(tomorrow.read_text() + "1,2\n")
    Path("s.csv").write_text("yesterday")
    assert "3002" in refusal("predict", model, "ragged.csv", "--out", "s.csv").replace(",", "")
    assert "replace the input" in refusal("predict", model, "ragged.csv", "--out", "./ragged.csv")
    assert "folder" in refusal("predict", model, tomorrow, "--out", "nowhere/s.csv")
    assert sorted(file.name for file in Path().iterdir()) == ["ragged.csv", "s.csv"]
    assert Path("s.csv").read_text() == "yesterday"


def test_scores_never_go_among_the_inputs(model, tomorrow):
    Path("logs/day").mkdir(parents=True)
    for copy in ("logs/day/0.csv", "outside.csv"):
        shutil.copy(tomorrow, copy)
    Path("logs/linked.csv").symlink_to("../outside.csv")
    Path("alias").symlink_to("logs")
    for out in ("logs/day/0.csv", "logs/new.csv", "alias/new", "logs/linked.csv", "outside.csv"):
        assert "within the input folder" in refusal("predict", model, "logs/", "--out", out), out
    with open("outside.csv") as rows:
        assert "input" in refusal("predict", model, "-", "--out", "outside.csv", stdin=rows)
    assert Path("outside.csv").read_text() == tomorrow.read_text()
    run("predict", model, "logs", "--out", "logs.csv")


def test_scores_never_replace_a_file_of_the_model(model, tomorrow):
    for file in shutil.copytree(model, Path("m")).iterdir():
        link = Path(f"{file.name}.csv")
        link.symlink_to(file)
        for out in (file, link):
            assert "of the model" in refusal("predict", "m", tomorrow, "--out", out)
    assert contents("m") == contents(model)


def test_a_name_that_says_another_format_is_refused():
    for name in ("x.json", "x.parquet.gz", "x.csv.bz2", "x.xlsx", "x.gz.gz"):
        assert ".parquet, .csv or .tsv" in refusal("synth", "--rows", 1, "--out", name)
    assert not list(Path().iterdir())
    Path("null.json").symlink_to("/dev/null")
    for name in ("x", "x.gz", "X.CSV", "x.txt.zst", "x.pq", "x.1.tsv", "null.json"):
        run("synth", "--rows", 1, "--out", name)


def test_a_column_is_kept_only_once(model, tomorrow):
    assert '"user" more than once' in refusal("predict", model, tomorrow, "--keep", "user,age,user")


def test_a_replaced_file_keeps_its_permissions(model, tomorrow):
    out = Path("s.csv")
    out.touch()
    for mode in (0o600, 0o664):
        out.chmod(mode)
        run("predict", model, tomorrow, "--out", out)
        assert out.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_a_named_pipe_gets_what_a_file_would(name):
    run("synth", "--rows", 3000, "--out", name)
    os.mkfifo(f"pipe-{name}")
    with subprocess.Popen(command("synth", "--rows", 3000, "--out", f"pipe-{name}")):
        assert Path(f"pipe-{name}").read_bytes() == Path(name).read_bytes()


@pytest.mark.parametrize("messages_too", [False, True])
@pytest.mark.parametrize("name", ["predict", "synth"])
def test_ctrl_c_stops_a_writer_whose_pipe_nobody_reads(name, messages_too, model, clicks):
    arguments = [model, clicks] if name == "predict" else []
    unread, pipe = os.pipe()
    errors = pipe if messages_too else subprocess.DEVNULL
    process = subprocess.Popen(command(name, *arguments), stdout=pipe, stderr=errors)
    try:
        wait_until(lambda: not select.select([], [pipe], [], 0)[1], process)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) == 130
    finally:
        process.kill()
        os.close(unread)
        os.close(pipe)


def test_a_full_disk_is_a_failure(model, tomorrow):
    assert "No space" in run("predict", model, tomorrow, "--out", "/dev/full", status=1).stderr


def test_damage_to_any_file_of_a_model_is_refused_by_name(model, tomorrow):
    for file in [model / "model.json", *model.glob("*.arrow")]:
        if file.stat().st_size == 0:
            continue
        copy = Path(shutil.copytree(model, f"without-{file.name}"))
        damaged = bytearray(file.read_bytes())
        damaged[len(damaged) // 2] ^= 1
        (copy / file.name).write_bytes(damaged)
        assert file.name in refusal("inspect", copy)


def test_inspect_gives_the_rows_and_bytes_of_each_field(model, clicks):
    summary = result("inspect", model)
    fields = {field["name"]: field for field in summary["fields"]}
    assert fields["device"]["rows"] == len({row["device"] for row in read_rows(clicks)})
    assert sum(field["rows"] for field in fields.values()) == summary["table_rows"]
    assert sum(field["bytes"] for field in fields.values()) == pytest.approx(
        summary["table_bytes"], rel=0.01
    )
    assert summary["options"]["model"] == "deepfwfm"
    assert summary["training"]["digest"] in run("inspect", model).stdout


def test_inspect_shows_how_data_would_be_read(clicks):
    assert result("inspect", clicks)["rows"] == 20_000
    assert all(name in run("inspect", clicks).stdout for name in read_rows(clicks)[0])


def test_synth_repeats_itself_for_a_seed(tomorrow):
    assert run("synth", "--rows", 3000, "--seed", 1).stdout == tomorrow.read_text()
    assert run("synth", "--rows", 3000, "--seed", 2).stdout != tomorrow.read_text()
    assert 0.05 < sum(labels(tomorrow)) / 3000 < 0.3
