"""No file in a model's folder holds a raw value of an ID column."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from program import command, contents, run, train, wait_until, write_rows

PHONES = [4_915_100_000_001 + 7919 * user for user in range(2000)]


def rows_with(name):
    return [{"clicked": int(i % 7 < 2), name: PHONES[i % 2000], "x": i % 5} for i in range(8000)]


def phones_in(folder):
    text = b"\n".join(contents(folder).values())
    return {int(digits) for digits in re.findall(rb"\d{13}", text)} & set(PHONES)


@pytest.mark.parametrize(
    ("name", "flags"), [("phone", []), ("c2", []), ("phone", ["--numeric", "phone"])]
)
def test_the_schema_holds_none(name, flags):
    train(write_rows("rows.csv", rows_with(name)), "--epochs", 1, *flags)
    assert not phones_in("model")


def test_notices_keep_their_values_to_the_terminal():
    rows = rows_with("caller")
    rows[3]["caller"] = f"tel:{PHONES[1]}"
    rows[4]["clicked"] = PHONES[2]  # as if its cells were shifted
    arguments = ["train", write_rows("rows.csv", rows), "--out", "model", "--max-bad-rows", 1]
    said = run(*arguments, "--epochs", 1).stderr
    assert str(PHONES[1]) in said
    assert str(PHONES[2]) in said
    assert "rows.csv, line 6" in Path("model/report.html").read_text()
    assert not phones_in("model")


def test_a_checkpoint_knows_its_bad_rows_without_their_values():
    rows = rows_with("phone")
    rows[4]["clicked"] = PHONES[2]
    arguments = ["train", write_rows("rows.csv", rows), "--out", "model", "--max-bad-rows", 1]
    manifest = Path("model/model.json")
    endless = command(*arguments, "--epochs", 10_000, "--checkpoint-every", 20)
    with subprocess.Popen(endless, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: manifest.exists() and "line 6" in manifest.read_text(), process)
        finally:
            process.send_signal(signal.SIGTERM)
    assert "line 6" in json.dumps(json.loads(manifest.read_text())["checkpoint"])
    assert not phones_in("model")
