"""Side tables, content vectors and free text, from training to every way of scoring."""

import json
import random
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from exported import assert_onnx_scores_alike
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

WORDS = ["Fresh", "stale", "Crème", "BRÛLÉE", "Straße", "手机", "ﬁne", "ΟΔΟΣ", "x-ray", "it's"]
SMALL = ["--dim", 4, "--hidden", 16, "--lr", 0.01, "--batch-size", 64, "--threads", 1]
ONE_PASS = [*SMALL, "--epochs", 1]


def item_row(item, flipped=False):
    """Even items are the good ones, as each of the columns tells."""
    draw = random.Random(item)
    good = (item % 2 == 0) != flipped
    return {
        "item": f"sku{item}",
        "brand": f"maker{2 * draw.randrange(4) + good}",
        "price": round(draw.gauss(10 + good, 1), 2),
        "stock": draw.randrange(9),
        "listed": f"2024-03-{draw.randrange(1, 29):02}T{draw.randrange(24):02}:00:00",
        "title": " ".join([WORDS[not good], *draw.choices(WORDS[2:], k=draw.randrange(5))]),
        "tags": "|".join(f"t{draw.randrange(9)}={n}" for n in range(1, draw.randrange(4))),
        "image": json.dumps([round(draw.gauss(good, 1), 3) for _ in range(6)]),
    }


def events(count, items, seed=0):
    draw = random.Random(seed)
    return [
        {
            "clicked": int(draw.random() < (0.8 if item % 2 == 0 else 0.2)),
            "user": f"u{draw.randrange(50)}",
            "item": f"sku{item}",
            "slot": draw.randrange(5),
        }
        for item in draw.choices(items, k=count)
    ]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """No item of the test rows is in the log, and the table lacks their last ten."""
    folder = tmp_path_factory.mktemp("shop")
    write_rows(folder / "items.csv", [item_row(item) for item in range(1500)])
    write_rows(folder / "log.csv", events(3000, range(1000)))
    write_rows(folder / "next.csv", events(1000, range(1000), seed=1))
    write_rows(folder / "test.csv", events(600, range(1300, 1510)))
    train("log.csv", *joining(folder), *ONE_PASS, cwd=folder)
    return folder


def joining(folder, table="items.csv"):
    return ["--join", f"{folder / table}:item", "--list", "tags:|:="]


def auc(model, data):
    return result("eval", model, data)["auc"]


def test_new_items_are_scored_by_their_ids_alone(shop):
    assert auc(shop / "model", shop / "test.csv") > 0.75
    assert b"sku1" not in b"".join(contents(shop / "model").values())
    assert b"maker" not in b"".join(contents(shop / "model").values())


def test_inspect_shows_what_is_joined(shop):
    for said in (run("inspect", shop / "model"), run("inspect", shop / "log.csv", *joining(shop))):
        for part in ('joined by "item"', "1,500 rows", "vector of 6", "words"):
            assert part in said.stdout


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--numbers", "plain", "--model", "lr"],
        ["--numbers", "plain", "--ignore", "user,item,slot,brand,stock,listed,title,tags"],
    ],
)
def test_an_exported_graph_holds_the_table(shop, flags):
    train(shop / "log.csv", *joining(shop), *ONE_PASS, *flags)
    rows = read_rows(shop / "test.csv")
    assert_onnx_scores_alike("model", write_rows("rows.csv", [*rows, rows[0] | {"item": ""}]))


def joined(rows):
    return [row | item_row(int(row["item"].removeprefix("sku"))) for row in rows]


@pytest.mark.parametrize(("column", "flags"), [("title", ["--text", "title"]), ("image", [])])
def test_words_or_a_vector_tell_of_new_items(shop, column, flags):
    columns = ["clicked", "item", column, "price", "slot"]
    log, test = (joined(read_rows(shop / name)) for name in ("log.csv", "test.csv"))
    test = [row | {"price": 10} for row in test] + [test[0] | {column: ""}]
    train(write_rows("log.csv", log, columns), *ONE_PASS, *flags)
    assert auc("model", write_rows("test.csv", test, columns)) > 0.72
    assert_onnx_scores_alike("model", "test.csv")


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.large_list(pa.float64()), pa.list_(pa.float32(), 3)]
)
def test_stored_vectors_are_read_as_their_text(kind):
    vectors = np.random.default_rng(0).normal(size=(1500, 3)).round(3).tolist()
    vectors[5], vectors[1100][1] = None, None
    rows = {"clicked": [i % 3 == 0 for i in range(1500)], "v": pa.array(vectors, kind)}
    table = pa.table(rows)
    with pa.ipc.new_file("rows.arrow", table.schema) as file:
        file.write_table(table, max_chunksize=700)
    lines = [{"clicked": c, "v": v} for c, v in zip(rows["clicked"], vectors, strict=True)]
    Path("rows.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    train("rows.arrow", *ONE_PASS)
    columns = result("inspect", "model")["schema"]["columns"]
    assert columns[1]["kind"] == "vector"
    assert columns == result("inspect", "rows.jsonl")["schema"]["columns"]
    assert scores("model", "rows.arrow") == scores("model", "rows.jsonl")


@pytest.mark.parametrize(("flags", "ranks"), [([], 2), (["--mode", "async"], None)])
def test_every_mode_joins_and_keeps_the_table(shop, flags, ranks):
    train(shop / "log.csv", *joining(shop), *ONE_PASS, *flags, ranks=ranks)
    assert result("eval", "model", shop / "test.csv", ranks=ranks)["auc"] > 0.75


def test_a_night_keeps_the_table_or_brings_a_newer_one_that_a_rollback_withdraws(shop):
    shutil.copytree(shop / "model", "model")
    night = [shop / "next.csv", "--init-from", "model"]
    train(*night, out="kept")
    assert auc("kept", shop / "test.csv") > 0.75

    write_rows("newer.csv", [item_row(item, flipped=item >= 1300) for item in range(1600)])
    train(*night, "--join", "newer.csv:item")
    assert auc("model", shop / "test.csv") < 0.25
    assert auc("model/previous", shop / "test.csv") > 0.75
    run("rollback", "model")
    assert scores("model", shop / "test.csv") == scores(shop / "model", shop / "test.csv")


def test_the_gate_stops_a_night_whose_table_has_lost_its_keys(shop):
    write_rows("broken.csv", [item_row(item) | {"item": item} for item in range(1500)])
    night = [shop / "next.csv", "--init-from", shop / "model", "--join", "broken.csv:item"]
    assert "Nothing was published" in run("train", *night, "--out", "model", status=3).stderr


def test_workers_with_servers_publish_the_table(shop, cluster):
    train(shop / "log.csv", *joining(shop), *ONE_PASS, "--mode", "async", *cluster.add_servers(1))
    assert auc("model", shop / "test.csv") > 0.75


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_run_resumes_with_the_same_table_only(shop, mode):
    def arguments(folder, table="items.csv"):
        flags = [*SMALL, "--epochs", 10, "--mode", mode, "--resume"]
        return ["train", shop / "log.csv", "--out", "model", *flags, *joining(folder, table)]

    first = command(*arguments(shop), "--checkpoint-every", 5)
    with subprocess.Popen(first, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(Path("model/model.json").exists, process)
        finally:
            process.send_signal(signal.SIGTERM)
    rows = read_rows(shop / "items.csv")
    write_rows("changed.csv", rows[1:])
    assert "--join are not the same" in refusal(*arguments(Path(), "changed.csv"))
    write_rows("moved.csv", rows[::-1])
    assert "resuming" in run(*arguments(Path(), "moved.csv")).stderr
    assert len(list(Path("model").glob("side-*"))) == 1
    assert auc("model", shop / "test.csv") > 0.65


def test_a_finished_run_is_made_again_for_a_changed_table(shop):
    shutil.copytree(shop / "model", "model")
    again = ["train", shop / "log.csv", "--label", "clicked", "--out", "model", "--resume"]
    assert "already finished" in run(*again, *ONE_PASS, *joining(shop)).stderr
    write_rows("items.csv", read_rows(shop / "items.csv")[:1400])
    run(*again, *ONE_PASS, *joining(Path()))
    assert result("inspect", "model")["schema"]["joins"][0]["rows"] == 1400


def test_a_damaged_table_is_refused_by_name(shop):
    shutil.copytree(shop / "model", "model")
    (file,) = Path("model").glob("side-*")
    file.write_bytes(file.read_bytes()[::-1])
    assert f"{file} is damaged" in refusal("predict", "model", shop / "test.csv")
