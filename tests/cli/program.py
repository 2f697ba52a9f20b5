"""Ways to run the spate program, and to read and write the files that it works on."""

import csv
import io
import json
import socket
import subprocess
import time
from pathlib import Path


def command(*arguments):
    return ["spate", *map(str, arguments)]


def run(*arguments, status=0, ranks=None, **options):
    launcher = ["mpirun", "-n", str(ranks)] if ranks else []
    done = subprocess.run(
        [*launcher, *command(*arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == status, done.stderr
    return done


def result(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def refusal(*arguments, **options):
    """The message of a command that must end as bad usage or input does."""
    done = run(*arguments, status=2, **options)
    assert done.stdout == ""
    return done.stderr[done.stderr.rindex("spate: ") :]


def train(data, *flags, out="model", **options):
    return result("train", data, "--label", "clicked", "--out", out, *flags, **options)


def scores(model, *arguments, **options):
    rows = csv.DictReader(io.StringIO(run("predict", model, *arguments, **options).stdout))
    return [float(row["score"]) if row["score"] else None for row in rows]


def read_rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows, columns=None):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(
            file, columns or list(rows[0]), extrasaction="ignore", lineterminator="\n"
        )
        writer.writeheader()
        writer.writerows(rows)
    return path


def labels(path):
    return [int(row["clicked"]) for row in read_rows(path)]


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def wait_until(condition, process=None):
    """Returns once the condition holds, which it must before the process, if any, ends."""
    deadline = time.monotonic() + 120
    while not condition():
        assert process is None or process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.002)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"
