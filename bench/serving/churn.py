"""A server under load, while it takes a thousand updates and reloads, and while it takes none.

The server has one core and the load another, which a trainer would disturb. So a live run's commits
are recorded first, and then put in the folder again one by one.
"""

import argparse
import itertools
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from harness import (
    CLIENT_CORE,
    SERVER_CORE,
    Client,
    load,
    on_core,
    rows_learnt,
    running,
    serving,
    wait_until,
    write_requests,
)

Commit = tuple[bytes, str]  # its model.json, and its digest
FOLDER = Path("churned")


def record(model: str, data: str, count: int) -> list[Commit]:
    """Leaves the files of all the commits in FOLDER."""
    for folder in Path("recorded"), FOLDER:
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(model, folder)
    commits = []
    command = ["spate", "train", "-", "--publish-every", 0.001, "--out", "recorded"]
    with (
        running("train.log", *command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as trainer,
        open(data, "rb") as lines,
    ):
        assert trainer.stdin is not None
        for sent in range(100, 100 * count + 1, 100):
            trainer.stdin.write(b"".join(itertools.islice(lines, 100)))
            trainer.stdin.flush()
            wait_until(lambda sent=sent: rows_learnt("recorded")[0] == sent)  # type: ignore[misc]
            manifest = Path("recorded/model.json").read_bytes()
            for file in Path("recorded").glob("*.arrow"):
                if file.name.encode() in manifest and not (FOLDER / file.name).exists():
                    os.link(file, FOLDER / file.name)
            commits.append((manifest, rows_learnt("recorded")[1]))
    return commits


def replay(client: Client, commits: list[Commit], seconds: float) -> list[float]:
    """Returns the server's memory after each."""
    memory = []
    for manifest, digest in commits:
        due = time.monotonic() + seconds
        (FOLDER / ".draft").write_bytes(manifest)
        (FOLDER / ".draft").replace(FOLDER / "model.json")
        wait_until(lambda digest=digest: client.digest() == digest, pause=0.05)  # type: ignore[misc]
        time.sleep(max(due - time.monotonic(), 0))
        memory.append(client.resident_mib())
    return memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", help="rows that it was trained on, so that its table need not grow")
    parser.add_argument("peer", type=Path, help="the environment that has wrk")
    parser.add_argument("--updates", type=int, default=900)
    parser.add_argument("--reloads", type=int, default=100)
    parser.add_argument(
        "--seconds",
        type=float,
        default=0.2,
        help="between updates; five times that between reloads",
    )
    parser.add_argument(
        "--pause", type=int, default=2, help="ms between a connection's requests; 0 saturates"
    )
    args = parser.parse_args()
    commits = record(args.model, args.data, args.updates)
    requests = write_requests(args.data, 1, 20_000)
    os.sched_setaffinity(0, {CLIENT_CORE})

    # To go back to an earlier commit, as a rollback does, takes loading all of it.
    phases = {
        "Quiet": ([], 0),
        "Updates": (commits, args.seconds),
        "Reloads": (commits[-2 : -2 - args.reloads : -1], 5 * args.seconds),
    }
    with serving(str(FOLDER), *on_core(SERVER_CORE)) as client:
        for name, (changes, seconds) in phases.items():
            with load(args.peer, client.port, requests, 32, args.pause) as figures:
                time.sleep(0 if changes else 15)
                memory = replay(client, changes, seconds) or [client.resident_mib()]
            tenth = len(memory) // 10 + 1
            print(
                f"{name} ({len(changes)}): "
                f"{figures['requests'] / figures['seconds']:,.0f} requests/s, "
                f"{figures['failed']} failed; median {figures['p50_us']} us, 99th percentile "
                f"{figures['p99_us']} us; {statistics.median(memory[:tenth]):.0f} MiB at first, "
                f"{statistics.median(memory[-tenth:]):.0f} MiB at last",
                flush=True,
            )


if __name__ == "__main__":
    main()
