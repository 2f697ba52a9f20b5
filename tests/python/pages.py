"""Runs the examples of a page of the documentation, in order, in the working directory."""

import contextlib
import re
import shutil
import subprocess
from pathlib import Path

import made_logs
from program import free_address, result, write_rows

ROOT = Path(__file__).parents[2]

# A block of commands is run unless it has one of these.
NOT_ON_ONE_MACHINE = [
    r"\.\.\.",  # a synopsis
    r"--device cuda",
    r"\bsrun\b",
    r"://",
    r"(--listen|--servers) (?!127\.0\.0\.1:\d+(,127\.0\.0\.1:\d+)*\s)",
]


def examples_of(page, pytorch=False):
    """Its blocks of Python, and of commands that run spate, each with its language.

    A last section called PyTorch needs another environment, so its blocks are given apart.
    """
    plain, _, with_pytorch = page.read_text().partition("\n## PyTorch\n")
    part, found = with_pytorch if pytorch else plain, []
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```$", part, re.M | re.S):
        if language == "python":
            found.append((language, text))
            continue
        lines = text.replace("\\\n", "").replace("./dev run ", "").splitlines()
        commands = [line for line in lines if line and not line.startswith("#")]
        if all(re.match(r"(mpirun .*)?spate ", line) for line in commands) and not any(
            re.search(pattern, text) for pattern in NOT_ON_ONE_MACHINE
        ):
            found += [("shell", line) for line in commands]
    return found


def lay_out(clicks, tomorrow):
    """The files that the examples take for granted."""
    for path in ["clicks.csv", "logs/day-1/part-0.csv"]:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clicks, path)
    for path in ["tomorrow.csv", "logs/day-2/part-0.csv"]:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tomorrow, path)
    events = made_logs.events(200)
    write_rows("events.csv", events)
    write_rows("later.csv", made_logs.next_events(events))
    write_rows("items.csv", made_logs.catalogue())
    write_rows("requests.csv", made_logs.requests(100))
    result("train", "clicks.csv", "--label", "clicked", "--epochs", 1, "--out", "model")
    shutil.copytree("model", "yesterday")


def run_examples(page, pytorch=False):
    """Returns what its Python left defined. Its ports are swapped for free ones."""
    addresses, names = {}, {"__name__": "example"}
    with contextlib.ExitStack() as background:
        for language, example in examples_of(page, pytorch):
            text = re.sub(
                r"127\.0\.0\.1:\d+",
                lambda found: addresses.setdefault(found[0], free_address()),
                example,
            )
            if language == "python":
                exec(compile(text, page.name, "exec"), names)
            elif text.endswith("&"):
                process = subprocess.Popen(["bash", "-c", "exec " + text[:-1]])
                background.enter_context(process)
                background.callback(process.kill)
            else:
                command = ["bash", "-o", "pipefail", "-c", text]
                done = subprocess.run(command, capture_output=True, text=True, timeout=300)
                assert done.returncode == 0, f"{text}\n{done.stderr}"
    return names
