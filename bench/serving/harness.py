"""Servers, trainers and load, as real processes on loopback."""

import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]
COLUMNS = [*(f"I{i}" for i in range(1, 14)), *(f"C{i}" for i in range(1, 27))]


def on_core(core: int) -> list[object]:
    return ["taskset", "--cpu-list", core]


def spate(*arguments: object) -> Any:
    command = ["spate", *map(str, arguments), "--json"]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))


@contextlib.contextmanager
def running(log: str, *command: object, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with open(log, "w") as errors:
        process = subprocess.Popen([*map(str, command)], stderr=errors, **options)
    with process:
        try:
            yield process
        finally:
            process.terminate()


def wait_until(condition: Callable[[], object], pause: float = 0.002) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("see the logs in build/bench")
        time.sleep(pause)


def port_in(log: str) -> int:
    """Of a server that logs its address there."""
    pattern = r"on http://127.0.0.1:(\d+)"
    wait_until(lambda: re.search(pattern + r"\D", Path(log).read_text()))
    return int(re.findall(pattern, Path(log).read_text())[0])


class Client:
    def __init__(self, port: int, pid: int = 0) -> None:
        self.port, self.pid = port, pid
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def ask(self, method: str, path: str, body: str | None = None) -> tuple[bytes, str]:
        self.connection.request(method, path, body)
        response = self.connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise RuntimeError(answer)
        return answer, response.getheader("Spate-Digest", "")

    def scores(self, body: str) -> list[float]:
        return list(json.loads(self.ask("POST", "/score", body)[0])["scores"])

    def digest(self) -> str:
        return self.ask("GET", "/ready")[1]

    def resident_mib(self) -> float:
        return (
            int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0])
            / 1024
        )


@contextlib.contextmanager
def serving(model: str, *launcher: object) -> Iterator[Client]:
    with running(
        "serve.log", *launcher, "spate", "serve", model, "--listen", "127.0.0.1:0"
    ) as server:
        yield Client(port_in("serve.log"), server.pid)


def write_requests(log: str, rows: int, count: int) -> str:
    """From a log in Criteo's layout. Returns the file, which has one on each line."""

    def row_of(line: str) -> dict[str, object]:
        values = zip(COLUMNS, line.rstrip("\n").split("\t")[1:], strict=True)
        return {
            name: (int(text) if name[0] == "I" else text) if text else None for name, text in values
        }

    with open(log) as lines, open(name := f"requests-{rows}.jsonl", "w") as out:
        for _ in range(count):
            print(
                json.dumps(
                    {"rows": [row_of(next(lines)) for _ in range(rows)]}, separators=(",", ":")
                ),
                file=out,
            )
    return name


@contextlib.contextmanager
def load(
    peer: Path, port: int, requests: str, connections: int, pause_ms: int = 0
) -> Iterator[dict[str, float]]:
    """wrk, on a core of its own. The figures are there once it has ended."""
    command = [
        *on_core(CLIENT_CORE),
        peer / "bin/wrk",
        "-t1",
        f"-c{connections}",
        "-d1h",
        "--timeout",
        "10s",
    ]
    command += ["-s", HERE / "post.lua", f"http://127.0.0.1:{port}/score", "--", requests]
    figures: dict[str, float] = {}
    with running(
        "wrk.log", *command, stdout=subprocess.PIPE, env=os.environ | {"PAUSE": str(pause_ms)}
    ) as wrk:
        yield figures
        wrk.send_signal(signal.SIGINT)
        figures.update(json.loads(wrk.communicate()[0].splitlines()[-1]))


def rows_learnt(model: str) -> tuple[int, str]:
    """By the live model in that folder, with those that its gate left out; and its digest."""
    result = json.loads(Path(model, "model.json").read_text())["model"]["description"]["result"]
    return result["rows"] + result["rejected_rows"] if "updates" in result else 0, result["digest"]
