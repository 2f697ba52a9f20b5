"""No file's name or contents can drive the terminal."""

import json
import os
import pty
import subprocess
from pathlib import Path

from program import command, read_rows, refusal, run, write_rows

NAME = "a\x1b[2J\x9b\x07\x7f\u202e"
SHOWN = r"a\x1b[2J\u009b\x07\u007f\u202e"


def is_harmless(text):
    return text.replace("\n", "").isprintable()


def test_an_error_is_one_harmless_line():
    message = refusal("inspect", NAME + os.fsdecode(b"\n\xff.csv"))
    assert is_harmless(message)
    assert message.count("\n") == 1
    assert SHOWN in refusal("rollback", NAME)


def test_notices_and_results_are_harmless():
    done = run("demo", "--rows", 2000, "--out", NAME)
    for text in (done.stdout, done.stderr):
        assert SHOWN in text
        assert is_harmless(text)


def test_json_is_harmless_and_exact():
    text = run("synth", "--rows", 10, "--out", NAME, "--json").stdout
    assert is_harmless(text)
    assert json.loads(text)["out"] == NAME
    assert Path(NAME).exists()


def test_kept_text_is_escaped_only_for_a_terminal(model, tomorrow):
    write_rows("one.csv", [{**read_rows(tomorrow)[0], "note": NAME}])
    words = ["predict", model, "one.csv", "--keep", "note"]
    assert NAME in run(*words).stdout
    screen, terminal = pty.openpty()
    subprocess.run(command(*words), stdout=terminal, check=True)
    os.close(terminal)
    with open(screen) as shown:
        assert shown.readline() == "note,score\n"
        assert shown.readline().startswith(SHOWN + ",")
