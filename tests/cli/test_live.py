"""Live training on folders and pipes: what is learnt and when, and what a server makes of it."""

import gzip
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from made_logs import USERS
from program import read_rows, refusal, result, run, scores, train, wait_until, write_rows
from servers import ending
from serving import Served, live_result, published, shows_of_users, wait_for_rows

QUICKLY = ["--publish-every", 0.02]
HEADER = "clicked,user,item\n"
STOPPED = 128 + signal.SIGTERM


def lines(first, count):
    """Each user has two rows, so the table shows how often each row was learnt."""
    return "".join(
        f"{int(i % 5 == 0 or i % 13 == 0)},u{i // 2},i{i % 50}\n"
        for i in range(first, first + count)
    )


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def set_back(path):
    os.utime(path, (time.time() - 3600,) * 2)


@pytest.fixture
def follow(cluster):
    os.mkdir("logs")

    def start(*flags, folder="logs"):
        return cluster.start(
            "train", folder, "--follow", "--label", "clicked", "--out", "model", *QUICKLY, *flags
        )

    return start


@pytest.fixture
def piped(cluster):
    def start(*flags):
        flags = ["--label", "clicked", "--out", "model", "--json", *QUICKLY, *flags]
        return cluster.start("train", "-", *flags, stdin=subprocess.PIPE)

    return start


def send(job, text):
    job.stdin.write(text)
    job.stdin.flush()


def live(text, *flags, **options):
    return train("-", "--publish-every", 1, *flags, input=text, **options)


@pytest.fixture(scope="module")
def day(shared):
    result("synth", "--rows", 60_000, "--seed", 2, "--out", shared / "day.csv")
    return read_rows(shared / "day.csv")


@pytest.mark.sanitized
def test_a_slow_pipe_is_learnt_row_by_row_and_served_in_place(cluster, piped, model, tomorrow):
    shutil.copytree(model, "model")
    header, *rows = Path(tomorrow).read_text().splitlines(keepends=True)
    served, job = Served(cluster, "model"), piped()
    first = served.digest()
    send(job, header)
    with served.hammered(read_rows(tomorrow)[:40]) as seen:
        for count, row in enumerate(rows[:30], 1):
            send(job, row)
            served.wait_for(wait_for_rows(job, count)["digest"])
    assert len(seen) == len(dict(seen)) > 10  # one answer for each model
    assert served.scores(read_rows(tomorrow)) == pytest.approx(scores("model", tomorrow), abs=1e-6)
    assert served.metric("spate_model_changes_total", outcome="loaded") == 1
    assert (ending(job)["rows"], live_result()["updates"]) == (30, 30)

    assert not Path("model/report.html").exists()
    assert result("rollback", "model")["digest"] == first
    served.wait_for(first)


def test_many_updates_keep_the_folder_small_and_a_server_exact(cluster, piped):
    live(HEADER + lines(0, 20_000), "--evict-after", 40, "--evict-every", 25)
    served, job = Served(cluster, "model"), piped()
    send(job, HEADER)
    for update in range(1, 151):
        if update in (60, 90):  # so it misses some
            served.process.send_signal(signal.SIGSTOP if update == 60 else signal.SIGCONT)
        send(job, lines(10_000 + 100 * update, 100))
        wait_for_rows(job, 20_000 + 100 * update)
        table = published()["snapshot"]["table"]
        assert len(table["layers"]) <= 12
        assert sum(layer["entries"] for layer in table["layers"]) < 2 * table["rows"]
    final = ending(job)
    assert final["table_rows"] < 5_000
    assert len(os.listdir("model")) < 30
    served.wait_for(final["digest"])
    Path("all.csv").write_text(HEADER + lines(0, 25_000))
    assert served.scores(read_rows("all.csv")) == pytest.approx(
        scores("model", "all.csv"), abs=1e-6
    )
    assert served.metric("spate_model_changes_total", outcome="updated") > 50


def test_the_figure_is_of_recent_rows(day):
    trained = live(Path(write_rows("day.csv", day)).read_text())
    assert (trained["rows"], trained["validation"]) == (60_000, "progressive")
    assert 25_000 <= trained["valid_rows"] < 52_000
    assert trained["auc"] > 0.68


def test_a_new_model_settles_its_columns_only_once_it_has_enough_rows(piped):
    def rows(first, count):
        return "".join(
            f"{int(i % 3 == 0)},u{i % 500},{'' if i < 20 else i % 90 / 7}\n"
            for i in range(first, first + count)
        )

    job = piped()
    send(job, "clicked,user,price\n" + rows(0, 20))
    wait_for_rows(job, 20)
    send(job, rows(20, 9000))
    assert ending(job)["rows"] == 9020
    columns = published()["description"]["schema"]["columns"]
    assert [column["kind"] for column in columns] == ["label", "id", "number"]
    assert sum(shows_of_users().values()) == pytest.approx(9020, rel=0.01)
    assert result("inspect", "model")["previous"] is None


def test_after_kills_each_row_of_a_folder_is_learnt_once(follow):
    Path("logs/a.csv").write_text(HEADER + lines(0, 9000))
    Path("logs/b.csv").write_text(HEADER)
    job = follow()
    wait_for_rows(job, 9000)
    chance = random.Random(0)
    for turn in range(8):
        first = 9000 + 6000 * turn
        append(chance.choice(["logs/a.csv", "logs/b.csv"]), lines(first, 2000))
        Path(f"logs/{turn}.csv.gz").write_bytes(
            gzip.compress((HEADER + lines(first + 2000, 2000)).encode())
        )
        Path("part.csv").write_text(HEADER + lines(first + 4000, 2000))
        pq.write_table(
            pa.Table.from_pylist(read_rows("part.csv")), f"logs/{turn}.parquet", row_group_size=700
        )
        time.sleep(chance.random() / 2)
        job.kill()
        job.wait()
        job = follow()
    append("logs/a.csv", lines(57_000, 2))
    wait_for_rows(job, 57_002)
    shows = shows_of_users()
    assert (live_result()["rows"], len(shows), set(shows.values())) == (57_002, 28_501, {2})


@pytest.mark.sanitized
def test_a_file_is_known_again_when_it_is_rotated_compressed_or_moved(follow):
    Path("logs/app.log").write_text(HEADER + lines(0, 9000))
    job = follow()
    wait_for_rows(job, 9000)

    append("logs/app.log", lines(9000, 100))
    os.rename("logs/app.log", "logs/app.log.1")
    Path("logs/app.log").write_text(HEADER + lines(9100, 100))
    wait_for_rows(job, 9200)

    subprocess.run(["gzip", "logs/app.log.1"], check=True)
    shutil.copy("logs/app.log", "logs/app.log.2")
    append("logs/app.log", lines(9200, 100))
    wait_for_rows(job, 9300)
    Path("logs/app.log").write_text(HEADER + lines(9300, 100))
    wait_for_rows(job, 9400)

    job.terminate()
    ending(job, STOPPED)
    os.rename("logs", "moved")
    Path("moved/z.csv").write_text(HEADER + lines(9400, 100))
    job = follow(folder="moved")
    wait_for_rows(job, 9500)
    assert set(shows_of_users().values()) == {2}


def test_a_copy_is_known_by_its_rows_and_not_by_its_name(follow):
    Path("logs/day").write_text(HEADER + lines(0, 9000))
    job = follow()
    wait_for_rows(job, 9000)
    shutil.copy("logs/day", "logs/backup.csv")
    Path("logs/day-2").write_text(HEADER + lines(9000, 100))
    wait_until(lambda: "begins with the 9,000 rows of another" in job.log.read_text(), job)
    append("logs/backup.csv", lines(9100, 100))
    wait_for_rows(job, 9200)
    assert set(shows_of_users().values()) == {2}


def test_a_stray_file_is_bad_rows_but_a_changed_header_stops_the_run(follow):
    Path("logs/a.csv").write_text(HEADER + lines(0, 9000))
    job = follow()
    wait_for_rows(job, 9000)
    Path("logs/notes.csv").write_text("who,what\nme,this\n")
    wait_until(lambda: "notes.csv" in job.log.read_text(), job)
    append("logs/a.csv", lines(9000, 100))
    assert wait_for_rows(job, 9100)["bad_rows"] == 1
    Path("logs/b.csv").write_text("click,user,item\n" + lines(9100, 2000))
    assert job.wait(60) == 2
    Path("logs/b.csv").write_text(HEADER + lines(9100, 2000))
    wait_for_rows(follow(), 11_100)


def test_a_night_passes_over_what_a_live_run_has_learnt(follow):
    Path("logs/a.csv").write_text(HEADER + lines(0, 9000))
    job = follow()
    wait_for_rows(job, 9000)
    job.terminate()
    ending(job, STOPPED)
    append("logs/a.csv", lines(9000, 2000))
    train("logs", "--init-from", "model", "--resume", "--valid", "none", "--epochs", 1)
    assert set(shows_of_users().values()) == {2}


def test_only_whole_rows_and_whole_files_are_read(follow):
    Path("logs/a.csv").write_text(HEADER + lines(0, 9000) + "1,u1,i")
    Path("part.csv").write_text(HEADER + lines(9000, 1000))
    pq.write_table(pa.Table.from_pylist(read_rows("part.csv")), "part.parquet")
    whole = Path("part.parquet").read_bytes()
    Path("logs/b.parquet").write_bytes(whole[:-50])
    job = follow()
    wait_for_rows(job, 9000)
    wait_until(lambda: "left out until it changes: " in job.log.read_text(), job)
    assert live_result()["rows"] == 9000

    append("logs/a.csv", '7\r\n0,"u\n')
    Path("logs/b.parquet").write_bytes(whole)
    wait_for_rows(job, 10_001)
    append("logs/a.csv", '1",i7\n')
    Path("logs/c.csv").write_text("\ufeff" + HEADER + "0,u1,i1")
    Path("logs/d.csv").write_text(HEADER + "0,u2")
    set_back("logs/c.csv")
    set_back("logs/d.csv")
    assert wait_for_rows(job, 10_003)["bad_rows"] == 0


def test_files_that_a_night_has_learnt_are_passed_over(follow):
    Path("logs/a.csv").write_text(HEADER + lines(0, 2000))
    Path("part.csv").write_text(HEADER + lines(2000, 2000))
    pq.write_table(pa.Table.from_pylist(read_rows("part.csv")), "logs/b.parquet")
    train("logs", "--valid", "none")
    append("logs/a.csv", lines(4000, 100))
    Path("logs/c.csv").write_text(HEADER + lines(4100, 100))
    job = follow()
    wait_for_rows(job, 200)
    job.terminate()
    ending(job, STOPPED)

    # A night that continues a live model keeps its position.
    Path("logs/d.csv").write_text(HEADER + lines(4200, 2000))
    train("logs/d.csv", "--init-from", "model")
    Path("logs/e.csv").write_text(HEADER + lines(6200, 100))
    wait_for_rows(follow(), 100)
    assert set(shows_of_users().values()) == {2}


def test_a_pipe_may_be_fed_again_or_bring_new_rows(piped):
    job = piped()
    send(job, HEADER + lines(0, 10_000))
    wait_for_rows(job, 10_000)
    job.kill()
    job.wait()
    assert live(HEADER + lines(0, 12_000))["rows"] == 12_000
    assert live(HEADER + lines(0, 12_000))["rows"] == 12_000
    for other in lines(0, 5_000) + lines(5_002, 9_000), lines(0, 11_000):
        assert "does not go on as they did" in refusal(
            "train", "-", *QUICKLY, "--out", "model", input=HEADER + other
        )
    assert live(HEADER + lines(12_000, 500))["rows"] == 12_500
    assert set(shows_of_users().values()) == {2}


def test_a_slow_pipe_is_known_by_more_than_its_first_row(piped):
    job = piped()
    send(job, HEADER + lines(0, 2))
    time.sleep(0.5)
    send(job, lines(2, 9000))
    assert ending(job)["rows"] == 9002
    assert live(HEADER + lines(0, 2) + lines(20_000, 500))["rows"] == 9504


def test_a_restart_that_trims_the_table_stores_what_is_left():
    live(HEADER + lines(0, 60_000))
    trimmed = live(HEADER + lines(60_000, 100), "--max-table-memory", "1M")
    assert trimmed["table_rows"] < 25_000
    assert len(shows_of_users()) < trimmed["table_rows"]
    assert live(HEADER + lines(60_100, 100))["rows"] == 60_200


def test_a_restart_goes_on_from_out_until_init_from_is_another_model(model, tomorrow, clicks):
    shutil.copytree(model, "night")
    rows = Path(tomorrow).read_text().splitlines(keepends=True)
    assert live("".join(rows[:1001]), "--init-from", "night")["rows"] == 1000
    assert live("".join(rows[:2001]), "--init-from", "night")["rows"] == 2000
    withdrawn = live_result()["digest"]
    train(tomorrow, "--epochs", 1, out="night")
    assert live("".join(rows[:501]), "--init-from", "night")["rows"] == 500
    assert result("inspect", "model")["previous"]["digest"] == withdrawn


def test_sigterm_publishes_what_has_been_learnt(piped):
    job = piped("--publish-every", 3600)
    send(job, HEADER + lines(0, 9000))
    wait_until(lambda: live_result()["rows"] > 0, job)
    send(job, lines(9000, 100) + "maybe,u1,i1\n")
    wait_until(lambda: "skipping" in job.log.read_text(), job)
    assert live_result()["rows"] <= 9000
    job.terminate()
    job.wait()
    assert (job.returncode, live_result()["rows"], live_result()["bad_rows"]) == (STOPPED, 9100, 1)


def test_bad_rows_are_counted_and_stop_a_run_only_when_it_is_told(piped):
    job = piped()
    send(job, HEADER + lines(0, 9000) + '1,u1\n?,u1,i1\n1,"u1,i1\n' + lines(9000, 10))
    assert wait_for_rows(job, 9010)["bad_rows"] == 3
    assert "standard input, line 9002: the row has 2 values" in job.log.read_text()
    ending(job)
    flags = ["train", "-", *QUICKLY, "--label", "clicked", "--out", "other"]
    assert "--max-bad-rows allows" in refusal(
        *flags, "--max-bad-rows", 1, input=HEADER + lines(0, 99) + "1\n1\n"
    )
    assert "no rows" in refusal(*flags, input=HEADER)
    assert 'no column "clicked"' in refusal(*flags, input="label,user\n" + "1,a\n0,b\n" * 600)


def broken(rows, how):
    labels = [row["clicked"] for row in rows]
    changes = {
        "inverted": [{"clicked": 1 - int(label)} for label in labels],
        "all negative": [{"clicked": 0}] * len(rows),
        "shifted": [{"clicked": label} for label in labels[1:] + labels[:1]],
        "is empty": [{"position": ""}] * len(rows),
    }
    return [row | change for row, change in zip(rows, changes[how], strict=True)]


@pytest.mark.parametrize("how", ["inverted", "all negative", "shifted", "is empty"])
def test_the_gate_holds_back_a_broken_stream_until_it_is_sound(follow, model, tomorrow, day, how):
    shutil.copytree(model, "model")
    job = follow()
    os.rename(write_rows("next.csv", day[:20_000]), "logs/1.csv")
    wait_for_rows(job, 20_000)
    before = result("eval", "model", tomorrow)["auc"]

    os.rename(write_rows("next.csv", broken(day[20_000:40_000], how)), "logs/2.csv")
    wait_until(lambda: "Nothing is learnt or published" in job.log.read_text(), job)
    assert how in job.log.read_text()
    assert live_result()["rows"] == 20_000

    os.rename(write_rows("next.csv", day[40_000:]), "logs/3.csv")
    wait_until(lambda: live_result()["rows"] + live_result()["rejected_rows"] == 60_000, job)
    assert 17_000 < live_result()["rejected_rows"] < 23_000
    assert result("eval", "model", tomorrow)["auc"] > before - 0.005


@pytest.mark.parametrize("how", ["inverted", "shifted"])
def test_a_broken_stream_is_not_learnt_as_it_trickles_in_nor_after_a_restart(
    follow, model, day, how
):
    shutil.copytree(model, "model")
    header, *rows = (
        Path(write_rows("bad.csv", broken(day[:20_000], how))).read_text().splitlines(True)
    )
    Path("logs/a.csv").write_text(header)
    job = follow()
    for first in range(0, len(rows), 500):
        append("logs/a.csv", "".join(rows[first : first + 500]))
        time.sleep(0.05)
    wait_until(lambda: "Nothing is learnt or published" in job.log.read_text(), job)
    job.kill()
    job.wait()
    before = live_result()["rows"]
    assert before < 10_000
    job = follow()
    wait_until(lambda: "Holding back" in job.log.read_text(), job)
    assert live_result()["rows"] == before


def test_a_pipe_that_ends_broken_is_rejected_unless_it_is_forced(model, day):
    shutil.copytree(model, "model")
    before = published()
    text = Path(write_rows("bad.csv", broken(day[:20_000], "inverted"))).read_text()
    assert (
        "look inverted"
        in run("train", "-", *QUICKLY, "--out", "model", input=text, status=3).stderr
    )
    assert published() == before
    assert live(text, "--force")["rows"] == 20_000


def test_a_burst_of_clicks_is_learnt(model, day):
    shutil.copytree(model, "model")
    burst = [row | {"clicked": 1, "item": "breaking"} for row in day[:2000]]
    write_rows("burst.csv", burst)
    assert live(Path("burst.csv").read_text())["rejected_rows"] == 0
    assert sum(scores("model", "burst.csv")) > 1.2 * sum(scores(model, "burst.csv"))


@pytest.mark.parametrize(
    "flags",
    [
        ["--regress", "price", "--weight", "position"],
        ["--device", "sim", "--model", "lr"],
        ["--counts", "pairs"],
        ["--numbers", "plain", "--min-count", 2],
    ],
    ids=lambda flags: flags[0],
)
def test_other_models_train_live(tomorrow, day, flags):
    text = Path(write_rows("day.csv", day)).read_text().splitlines(keepends=True)
    live("".join(text[:30_001]), *flags)
    trained = live("".join(text), *flags)
    assert (trained["rows"], trained["rejected_rows"]) == (60_000, 0)
    alike = ["--shuffle", "none", "--valid", "none", "--batch-size", 1024]
    train("day.csv", *flags, *alike, out="at-once")
    own, at_once = (result("eval", folder, tomorrow)["auc"] for folder in ("model", "at-once"))
    assert own > at_once - 0.015


def test_what_cannot_be_live_is_refused(clicks, log, sasrec):
    def refused(*flags):
        return refusal("train", *flags, "--follow", "--out", "model")

    assert "cannot be trained live" in refused(log, *USERS)
    assert "cannot be trained live" in refused(log, "--init-from", sasrec)
    assert "learns each row once" in refused(clicks, "--epochs", 2)
    assert "one process" in refused(clicks, "--mode", "async")
    assert "does not exist" in refused("nowhere")
    assert "its one input" in refused(clicks, "-")
    assert not Path("model").exists()
