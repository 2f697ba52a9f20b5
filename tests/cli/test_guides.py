"""Each guide, pasted into a shell in an empty folder, prints what its page shows."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from program import free_address

GUIDES = Path(__file__).parents[2] / "docs/guides"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page, re.M | re.S)


def without_numbers(text):
    return re.sub(r"-?\d[\d,]*(\.\d+)?(e-\d+)?(?<!,)", "N", text)


def follow(name):
    """Returns what the guide's commands printed."""
    page = (GUIDES / f"{name}.md").read_text()
    script = "".join(blocks(page, "sh")).replace("127.0.0.1:8000", free_address())
    with open("printed.txt", "w") as printed:
        shell = subprocess.Popen(
            ["bash", "-e", "-o", "pipefail", "-c", script + "wait"],
            stdout=printed,
            start_new_session=True,
        )
    try:
        assert shell.wait(timeout=300) == 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    found = Path("printed.txt").read_text()
    shown = "".join(blocks(page, "text")).splitlines()
    assert shown
    assert [line for line in shown if without_numbers(line) not in without_numbers(found)] == []
    return found


def test_the_click_model_serves_the_score_that_predict_wrote():
    served = re.search(r'"scores":\[([\d.]+),', follow("click-model"))[1]
    written = Path("scores.csv").read_text().splitlines()[1].split(",")[-1]
    assert float(served) == pytest.approx(float(written), abs=1e-6)


def test_the_recommender_serves_what_follows_the_history():
    assert '{"items":["i17",' in follow("recommender")


def test_a_broken_night_is_refused_and_a_stream_is_published():
    printed = follow("staying-fresh")
    assert "exit status 3" in printed
    assert "Restored" in printed
