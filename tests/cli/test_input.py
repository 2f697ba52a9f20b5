"""What a model remembers of its input, and what the program says about odd input."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from program import refusal, result, run, scores, train, write_rows

ROWS = [{"id": f"u{i % 2}", "day": i // 50, "clicked": i % 2} for i in range(500)]


def test_a_model_remembers_the_decimal_mark():
    lines = [f"{int(n > 999)}\t{n:,}".replace(",", ".") for n in range(1, 2000)]
    Path("eu.tsv").write_text("\n".join(["clicked\tn", *lines]))
    train("eu.tsv", "--decimal", "comma", "--epochs", 2)
    assert result("eval", "model", "eu.tsv")["auc"] > 0.99
    assert result("train", "eu.tsv", "--init-from", "model", "--out", "next")["auc"] > 0.99


def test_a_model_of_parquet_lists_reads_them_from_csv():
    rows = [{"tags": [f"t{i % 2}", f"t{i % 7}"], "clicked": i % 2} for i in range(500)]
    pq.write_table(pa.Table.from_pylist(rows), "lists.parquet")
    text = write_rows("lists.csv", [row | {"tags": "|".join(row["tags"])} for row in rows])
    train("lists.parquet", "--epochs", 1)
    assert "--list" in refusal("eval", "model", text)
    assert scores("model", text, "--list", "tags:|") == scores("model", "lists.parquet")
    result("eval", "model", text, "--list", "tags:|")
    result("train", text, "--init-from", "model", "--list", "tags:|", "--out", "next")
    assert scores("next", text) == scores("next", "lists.parquet")


def test_a_continued_model_keeps_its_new_label():
    data = write_rows("two.csv", [row | {"bought": 1 - row["clicked"]} for row in ROWS])
    train(data, "--ignore", "bought", "--epochs", 1)
    result("train", data, "--init-from", "model", "--label", "bought", "--epochs", 9, "--out", "b")
    assert result("eval", "b", data) == result("eval", "b", data, "--label", "bought")


def test_the_scale_of_weights_does_not_change_what_is_learnt():
    def scores_with(scale):
        rows = [row | {"w": scale * (1 + i % 3)} for i, row in enumerate(ROWS)]
        train(write_rows("weighted.csv", rows), "--weight", "w", "--epochs", 1)
        return scores("model", "weighted.csv")

    assert scores_with(0.001) == pytest.approx(scores_with(100), abs=1e-4)


def test_eval_says_what_to_do_without_weights_or_labels():
    train(write_rows("w.csv", [row | {"w": 2} for row in ROWS]), "--weight", "w", "--epochs", 1)
    plain = write_rows("plain.csv", ROWS)
    assert "count equally" in run("eval", "model", plain).stderr
    unweighted, weighted = (result("eval", "model", rows) for rows in (plain, "w.csv"))
    assert unweighted.pop("columns") == weighted.pop("columns")
    assert unweighted == pytest.approx(weighted)
    assert "for --weight" in refusal("eval", "model", plain, "--weight", "w")
    message = refusal("eval", "model", write_rows("test.csv", ROWS, ["id", "day"]))
    assert "spate predict" in message
    assert "Did you mean" not in message


@pytest.mark.parametrize(("negatives", "sorted_"), [(40_000, True), (20_000, True), (0, False)])
def test_a_pipe_sorted_by_label_gets_a_notice(negatives, sorted_):
    text = "clicked,id\n" + "0,a\n" * negatives + "1,a\n1,b\n1,b\n0,a\n" * 10_000
    done = run("train", "-", "--model", "lr", "--out", "model", input=text)
    assert ("sorted by label" in done.stderr) == sorted_


def test_input_with_one_label_cannot_start_a_model_and_continues_one_only_if_it_is_small():
    quiet = write_rows("quiet.csv", ROWS[::2])
    assert "no row has a positive label" in refusal("train", quiet, "--out", "model")
    train(write_rows("all.csv", ROWS), "--epochs", 1)
    run("train", quiet, "--init-from", "model", "--out", "model", status=3)
    result("train", write_rows("few.csv", ROWS[:20:2]), "--init-from", "model", "--out", "model")


def test_time_is_known_to_inspect_and_yields_to_valid_aloud():
    data = write_rows("at.csv", [row | {"day": 1_700_000_000 + row["day"]} for row in ROWS])
    assert "timestamp" in run("inspect", data, "--time", "day").stdout
    assert "--time" in run("train", data, "--time", "day", "--valid", "none", "--out", "m").stderr
