"""From a log of events to each user's list."""

import csv
import io
import math
import random
import resource
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exported import Client
from made_logs import QUICK, TIMED, USERS, by_user, catalogue, events, next_events, sequel
from program import read_rows, refusal, result, run, write_rows

ROWS = events()


def lists(model, data, *flags, **options):
    text = run("recommend", model, data, *flags, **options).stdout
    return by_user(csv.DictReader(io.StringIO(text)))


def vectors(model, column, *data):
    result("export", model, *data, "--vectors", column, "--out", "vectors.parquet")
    table = pq.read_table("vectors.parquet").to_pydict()
    return dict(zip(table[column], np.array(table["vector"]), strict=True))


def share(findings):
    return np.mean(list(findings))


def test_with_a_time_it_lists_what_comes_next(sasrec, log):
    found = result("recommend", sasrec, log, "--top", 5, "--out", "lists.csv")
    assert (found["users"], found["rows"], found["popular_users"]) == (600, 3000, 0)
    rows, taken = read_rows("lists.csv"), by_user(ROWS)
    assert list(rows[0]) == ["user", "item", "rank", "score"]
    assert [row["rank"] for row in rows[:6]] == list("123451")
    listed = by_user(rows)
    assert list(listed) == list(taken)
    assert share(listed[user][0] == sequel(taken[user][-1]) for user in taken) > 0.95
    assert not any(set(listed[user]) & set(taken[user]) for user in taken)
    assert all(len(items) == 200 for items in lists(sasrec, log, "--top", 999, "--repeat").values())


def test_without_a_time_it_lists_what_goes_together(log):
    trained = result("train", log, *USERS, "--ignore", "time", "--out", "model")
    assert trained["recall"] > 0.9 > 0.2 > trained["popular"]["recall"]
    listed, taken = lists("model", log), by_user(ROWS)
    assert (
        share(item[:3] == taken[user][0][:3] for user in taken for item in listed[user][:4]) > 0.95
    )
    assert "Recall at 10" in Path("model/report.html").read_text()


def test_lists_are_the_greatest_products_of_the_exported_vectors(sasrec, log):
    items, users = vectors(sasrec, "item"), vectors(sasrec, "user", log)
    result("recommend", sasrec, log, "--repeat", "--out", "lists.parquet")
    found = pq.read_table("lists.parquet")["score"].to_numpy().reshape(-1, 10)
    products = np.array(list(users.values())) @ np.array(list(items.values())).T
    assert found == pytest.approx(-np.sort(-products)[:, :10], abs=1e-5)
    assert "spate export MODEL EVENTS" in refusal(
        "export", sasrec, "--vectors", "user", "--out", "users.parquet"
    )


def test_eval_and_valid_give_the_figures_of_the_lists(log):
    later = write_rows("later.csv", [*next_events(ROWS), {"user": "u0", "item": "new", "time": 1}])
    flags = [*TIMED, *QUICK, "--epochs", 1, "--top", 3, "--valid", later]
    trained = result("train", log, "--out", "model", *flags)
    found = result("eval", "model", later, "--top", 3, "--report", "eval.html", "--history", log)

    listed, wanted = lists("model", log, "--top", 3), by_user(read_rows(later))
    gains = [1 / math.log2(place + 2) for place in range(3)]
    recall = share(len(set(listed[user]) & set(own)) / len(own) for user, own in wanted.items())
    ndcg = share(
        np.dot(gains, [item in own for item in listed[user]]) / sum(gains[: len(own)])
        for user, own in wanted.items()
    )
    coverage = len({item for own in listed.values() for item in own}) / 200
    assert 0.1 < recall < 1
    for figures in trained, found:
        assert (figures["recall"], figures["ndcg"]) == pytest.approx((recall, ndcg), abs=2e-3)
        assert figures["coverage"] == pytest.approx(coverage, abs=0.011)
    assert found["popular"] == trained["popular"]
    assert "the most popular items have" in Path("eval.html").read_text()


def test_eval_holds_out_last_events_and_compares_with_a_baseline(sasrec, log):
    result("train", log, *TIMED, "--model", "two_tower", "--epochs", 1, "--out", "weak")
    fresh = write_rows("fresh.csv", events(seed=1))
    found = result("eval", sasrec, fresh, "--top", 1, "--baseline", "weak")
    assert found["recall"] > 0.95 > 0.6 > found["baseline"]["recall"]
    assert "--history" in refusal("eval", sasrec, write_rows("later.csv", next_events(ROWS)))


def test_the_order_and_the_format_of_the_events_do_not_matter(log):
    flags = [*TIMED, *QUICK, "--epochs", 2]
    digest = result("train", log, *flags, "--out", "plain")["digest"]
    pq.write_table(pa.Table.from_pylist(random.Random(0).sample(ROWS, len(ROWS))), "mixed.parquet")
    assert result("train", "mixed.parquet", *flags, "--out", "mixed")["digest"] == digest
    assert result("train", "-", *flags, "--out", "piped", input=log.read_text())["digest"] == digest
    assert lists("plain", "mixed.parquet") == lists("plain", "-", input=log.read_text())


def test_a_new_user_gets_a_list_from_their_history_or_the_popular_items(sasrec):
    Path("new.csv").write_text("user,item,time\na,g3t5,2\na,g3t4,1\nb,unheard,1\nc,,\n,g1t1,1\n")
    listed = lists(sasrec, "new.csv")
    takers = Counter(row["item"] for row in ROWS)
    assert list(listed) == ["a", "b", "c"]
    assert listed["a"][0] == "g3t6"
    assert listed["b"] == listed["c"]
    assert [takers[item] for item in listed["b"]] == [count for _, count in takers.most_common(10)]


@pytest.mark.parametrize("flags", [TIMED, [*USERS, "--ignore", "time"]])
def test_an_item_that_nobody_has_taken_is_listed_by_its_attributes(log, flags):
    write_rows("items.csv", catalogue(titles=21))
    result("train", log, *flags, "--join", "items.csv:item", "--out", "model")
    listed, taken = lists("model", log, "--top", 210), by_user(ROWS)
    new = {user: [item for item in listed[user] if item.endswith("t20")] for user in taken}
    assert share(new[user][0][:3] == taken[user][0][:3] for user in taken) > 0.9
    assert np.median([listed[user].index(new[user][0]) for user in taken]) < 25
    assert share(listed[user][0] in new[user] for user in taken) < 0.2


def test_columns_go_to_the_tower_that_they_describe():
    chance = random.Random(0)
    rows = []
    for user in range(1500):
        genre = chance.randrange(10)
        own = {"user": user, "taste": f"k{genre}", "session": f"s{user}"}
        rows.append({**own, "item": "welcome", "genre": "none", "time": 0})
        rows.append(
            {**own, "item": f"g{genre}t{chance.randrange(5)}", "genre": f"g{genre}", "time": 1}
        )
    done = run("train", write_rows("events.csv", rows), *TIMED, "--out", "model")
    assert 'each value in column "session" is of one user' in done.stderr
    columns = {column["name"]: column for column in result("inspect", "model")["schema"]["columns"]}
    assert (columns["genre"].get("of_item"), columns["taste"].get("of_item")) == (True, None)
    Path("new.csv").write_text("user,item,time,taste\n7,welcome,0,k4\n")
    assert {item[:2] for item in lists("model", "new.csv", "--top", 5)["7"]} == {"g4"}


@pytest.mark.parametrize(
    "flags",
    [
        USERS,
        [*TIMED, "--blocks", 2, "--heads", 2, "--max-history", 8],
        [*TIMED, "--max-history", 3],
    ],
)
def test_the_exported_tower_gives_the_users_vectors(flags):
    extra = [{**row, "device": f"d{i % 3}", "paid": i % 7 / 3} for i, row in enumerate(ROWS)]
    data = write_rows("events.csv", extra)
    write_rows("items.csv", catalogue())
    write_rows("users.csv", [{"user": f"u{user}", "age": user % 50} for user in range(600)])
    joins = ["--join", "items.csv:item", "--join", "users.csv:user"]
    result("train", data, *flags, *joins, *QUICK, "--epochs", 1, "--out", "model")
    result("export", "model", "--onnx", "tower.onnx")
    client = Client(onnxruntime.InferenceSession("tower.onnx"))
    expected, rows = vectors("model", "user", data), read_rows(data)
    for user in ["u0", "u1", "u2"]:
        own = [row for row in rows if row["user"] == user]
        (found,) = client.session.run(["vector"], client.encode(own))
        assert found == pytest.approx(expected[user], abs=1e-4)


def test_ids_come_back_as_they_were_written():
    rows = [{"user": user, "item": item} for user in range(5) for item in ["007", "=1+1", "a,b"]]
    result("train", write_rows("odd.csv", rows), *USERS, "--out", "model")
    assert sorted(lists("model", "odd.csv", "--repeat")["0"]) == ["'=1+1", "007", "a,b"]
    result("recommend", "model", "odd.csv", "--repeat", "--out", "lists.parquet")
    table = pq.read_table("lists.parquet")
    assert set(table["item"].to_pylist()) == {"007", "=1+1", "a,b"}
    assert table.schema.field("user").type == pa.int64()


def test_integers_that_were_saved_as_floats_come_back_as_integers():
    Path("events.csv").write_text("user,item\n1.0,7.0\n1.0,8.0\n2.0,\n2.0,7.0\n")
    result("train", "events.csv", *USERS, "--out", "model")
    assert lists("model", "events.csv") == {"2": ["8"]}


def test_only_what_names_a_user_or_a_visit_is_left_out():
    rows = [
        {
            "user": user,
            "item": f"i{(user + n) % 50}",
            "session": 3 * user + n // 20,
            "town": f"t{user % 110}",
        }
        for user in range(440)
        for n in range(60)
    ]
    users = [{"user": user, "email": f"e{user}", "income": 37 * user} for user in range(440)]
    write_rows("users.csv", users)
    found = result("inspect", write_rows("events.csv", rows), *USERS, "--join", "users.csv:user")
    columns = found["schema"]["columns"]
    ignored = [column["name"] for column in columns if column["kind"] == "ignored"]
    assert ignored == ["email"]
    assert {column["kind"] for column in columns if column["name"] in ("session", "income")} == {
        "number"
    }


def test_a_log_of_replays_is_measured_with_them():
    replays = [
        {"user": user, "item": items[0], "time": 10**5} for user, items in by_user(ROWS).items()
    ]
    flags = [*TIMED, *QUICK, "--epochs", 1, "--out", "model"]
    done = run("train", write_rows("most.csv", ROWS + replays[:500]), *flags)
    assert "as recommend --repeat makes them" in done.stderr
    assert "500 of 600 users went on only to" in run("eval", "model", "most.csv").stderr
    assert result("eval", "model", "most.csv", "--repeat")["rows"] == 600
    write_rows("some.csv", ROWS + replays[:250])
    without = result("train", "some.csv", *flags)["valid_rows"]
    assert result("train", "some.csv", *flags, "--repeat")["valid_rows"] > without + 80


def test_a_user_with_a_million_events_drowns_nobody_and_takes_little_memory(log):
    with Path("bot.csv").open("w") as file:
        file.write("user,item,time\n")
        file.writelines(f"bot,g0t{time * 7 % 19},{time}\n" for time in range(1_000_000))
    done = run("train", log, "bot.csv", *TIMED, "--out", "model")
    assert "of 1 user with over 10,000 events" in done.stderr
    trained = result("inspect", "model")["training"]
    assert trained["recall"] > 0.9
    assert trained["peak_rss_bytes"] < 400e6
    assert not {f"g0t{title}" for title in range(19)} & set(lists("model", "bot.csv")["bot"])


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("user,item\na,x\nb,x\n", USERS, "every event has the same item"),
        ("user,item\na,x\nb,y\n", USERS, 'no user in column "user" has two items'),
        ("user,item\n,x\n,y\n", USERS, "no row has both a user"),
        ("user,item,time\na,x,\na,y,\n", TIMED, "most events have no time"),
        ("user,item,w\na,x,0\na,y,0\n", [*USERS, "--weight", "w"], "a weight above 0"),
        ("user,score\na,x\na,y\n", ["--user", "user", "--item", "score"], "another name"),
        ("user,thing\na,x\n", USERS, 'no column "item" for --item'),
        ("user,item\na,x\na,y\n", [], "pass --user and --item"),
        ("user,item\na,x\na,y\n", USERS[:2], "go together"),
        ("user,item\na,x\na,y\n", ["--user", "user", "--item", "user"], "named by both"),
        ("user,item,time\na,x,1\na,y,soon\n", TIMED, "line 3"),
        ("user,item,clicked\na,x,1\na,y,0\n", USERS, "looks like a label"),
        ("user,item,clicked\na,x,1\na,y,0\n", [*USERS, "--label", "clicked"], "have no label"),
        ("user,item,clicked\na,x,1\na,y,0\n", ["--negatives", 5], "is for a recommender"),
        ("user,item\na,x\na,y\n", [*USERS, "--model", "sasrec"], "needs --time"),
        ("user,item\na,x\na,y\n", [*USERS, "--hidden", 8], "not for a recommender"),
        ("user,item\na,x\na,y\n", [*USERS, "--mode", "async"], "leave out --mode async"),
        ("user,item,time\na,x,1\na,y,2\n", [*TIMED, "--heads", 3], "does not divide"),
    ],
)
def test_bad_input_is_refused_with_its_cause(text, flags, cause):
    Path("events.csv").write_text(text)
    assert cause in refusal("train", "events.csv", *flags, "--out", "model")
    assert not Path("model").exists()


def test_each_kind_of_model_points_to_its_own_command(sasrec, log, model):
    assert "Use recommend" in refusal("predict", sasrec, log)
    assert "Use spate predict" in refusal("recommend", model, log)


def test_a_temporary_file_that_cannot_grow_ends_the_run_with_its_remedy(log):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = run("train", log, *TIMED, "--out", "model", status=1, preexec_fn=limit)
    assert "Set TMPDIR" in done.stderr
