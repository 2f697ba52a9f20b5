"""Flags that tune a run or a reader, each by what it is there to change."""

import re
from pathlib import Path

import pytest
from program import refusal, result, train

ROOT = Path(__file__).parents[2]
ONE_PASS = ["--dim", 4, "--batch-size", 128, "--epochs", 1, "--valid", "none"]
SMALL = [*ONE_PASS, "--hidden", 8]
DGC = [*ONE_PASS, "--hidden", 512, "--compress", "dgc", "--dgc-rampup", 0]
ASYNC = [*SMALL, "--mode", "async"]


def test_every_flag_is_passed_by_some_test():
    flags = re.findall(r"^\| `--([\w-]+)", (ROOT / "docs/options.md").read_text(), re.MULTILINE)
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert len(flags) > 80
    assert [
        f for f in flags if not re.search(rf"--{f}(?![\w-])|\b{f.replace('-', '_')}=", tests)
    ] == []


def test_eviction_goes_by_a_score_of_decaying_shows_and_clicks(clicks):
    def rows(*flags):
        return train(clicks, *SMALL, "--evict-every", 10, *flags)["table_rows"]

    evicted = rows("--evict-below", 2)
    assert evicted < rows()
    assert rows("--evict-below", 2, "--click-weight", 0) < evicted
    assert rows("--evict-below", 2, "--half-life", 5) < evicted


def test_servers_evict_as_one_process_does(cluster, clicks):
    flags = [
        *SMALL,
        "--evict-every",
        10,
        "--evict-below",
        2,
        "--click-weight",
        0,
        "--half-life",
        50,
    ]
    served = train(clicks, *flags, *cluster.add_servers(2), out="served")
    assert served["digest"] == train(clicks, *flags)["digest"]


def test_compression_begins_when_told_and_sends_its_share(clicks):
    def sent(*flags):
        return train(clicks, *DGC, *flags, ranks=2)["dense_bytes_sent"]

    plain = sent("--compress", "none")
    assert sent("--dgc-begin", 10_000) == plain
    assert sent("--dgc-begin", 78) == pytest.approx((plain + sent()) / 2, rel=0.05)  # of 157 steps
    assert sent("--dgc-sparsity", 0.999) < sent("--dgc-sparsity", 0.9) < plain / 2


def test_compression_clips_only_a_gradient_that_is_too_long(clicks):
    unclipped = train(clicks, *DGC)["digest"]
    assert train(clicks, *DGC, "--dgc-clip", 1e9)["digest"] == unclipped
    assert train(clicks, *DGC, "--dgc-clip", 1e-4)["digest"] != unclipped


def test_staleness_follows_its_limits(clicks):
    def staleness(every, stale, pushes):
        limits = ["--pull-every", every, "--max-stale", stale, "--max-pushes", pushes]
        return train(clicks, *ASYNC, "--train-threads", 1, *limits)["max_staleness"]

    assert staleness(every=1, stale=1, pushes=1) <= 2
    assert 19 <= staleness(every=20, stale=20, pushes=1) <= 21


def test_slow_start_holds_other_threads_back():
    result("synth", "--rows", 150_000, "--out", "windows.csv")
    flags = [*ASYNC, "--train-threads", 4, "--max-stale", 1, "--max-pushes", 1]
    assert train("windows.csv", *flags, "--slow-start", 10**6)["max_staleness"] <= 2
    assert train("windows.csv", *flags, "--slow-start", 0)["max_staleness"] > 2


def test_by_default_a_model_makes_its_first_64_steps_on_one_thread():
    """If others join sooner, their stale gradients can ruin the embeddings of frequent IDs."""
    result("synth", "--rows", 64 * 1024, "--out", "windows.csv")
    flags = ["--mode", "async", "--train-threads", 4, "--max-stale", 1, "--max-pushes", 1]
    found = train("windows.csv", *flags, "--batch-size", 1024, "--epochs", 1, "--valid", "none")
    assert found["max_staleness"] <= 2


def test_each_device_needs_a_train_thread(clicks):
    flags = [
        "--label",
        "clicked",
        "--out",
        "model",
        "--device",
        "sim:0,sim:1",
        "--train-threads",
        1,
    ]
    assert "at least the 2 of --device" in refusal("train", clicks, *ASYNC, *flags)


def test_a_pool_takes_chunks_of_the_size_that_it_is_told(clicks):
    def reserved(*flags):
        steps_alone = ["--device", "sim", "--device-table", 0]
        return train(clicks, *SMALL, *steps_alone, *flags)["reserved_bytes"]["device 0"] / 2**20

    assert reserved("--pool-first", 48) == 48
    assert reserved("--pool-first", 1, "--pool-refill", 20, "--batch-size", 8192) == 21
    assert reserved("--pool-fraction", 0.125) == 1024  # of the simulated 8 GiB


def test_a_scope_limit_changes_no_result(clicks):
    flags = [*SMALL, "--device", "sim", "--batch-size", 4096]
    assert train(clicks, *flags, "--scope-limit", 1)["digest"] == train(clicks, *flags)["digest"]


def columns(*arguments):
    return [column["name"] for column in result("inspect", *arguments)["schema"]["columns"]]


def test_a_delimiter_is_taken_as_given():
    Path("rows.csv").write_text("label~a,b\n" + "1~x,y\n0~z,y\n" * 20)
    assert columns("rows.csv", "--delimiter", "~") == ["label", "a,b"]


def test_a_format_and_its_slots_are_taken_as_given():
    Path("rows").write_text("1 1 1 42 2 7 9\n1 0 1 43 1 7\n" * 20)
    assert columns("rows", "--format", "multislot", "--slots", "label,user,tags") == [
        "label",
        "user",
        "tags",
    ]


def test_negative_names_the_values_that_mean_no():
    Path("rows.csv").write_text("clicked,user\n" + "buy,a\nskip,b\nhide,c\n" * 20)
    flags = ["rows.csv", *SMALL, "--positive", "buy", "--max-bad-rows", 20]
    assert train(*flags, "--negative", "skip")["bad_rows"] == 20
    assert train(*flags, "--negative", "skip,hide")["bad_rows"] == 0


def test_the_order_of_a_date_decides_which_rows_are_the_latest():
    # Days and months both run to 12. Only in the last month are there clicks.
    rows = [
        f"{day:02}/{month:02}/2024,{int(month == 12 and i < 5)},u{i}"
        for day in range(1, 13)
        for month in range(1, 13)
        for i in range(10)
    ]
    Path("rows.csv").write_text("\n".join(["when,clicked,user", *rows]))
    flags = ["rows.csv", "--time", "when", "--epochs", 1]
    assert (
        train(*flags, "--date-order", "dmy")["logloss"]
        > 2 * train(*flags, "--date-order", "mdy")["logloss"]
    )
