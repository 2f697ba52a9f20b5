"""A server under full load, while it takes a thousand updates and reloads, and while it takes none.

The server has one core. The load, the trainer and the rollbacks share the other.
"""

import argparse
import itertools
import shutil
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

BESIDE = [*on_core(CLIENT_CORE), "nice", "-n", 19]


def wait_for_folders_model(client: Client) -> None:
    digest = rows_learnt("churned")[1]
    wait_until(lambda: client.digest() == digest, pause=0.02)


def update(client: Client, data: str, count: int, memory: list[float]) -> None:
    lines = itertools.cycle(Path(data).read_bytes().splitlines(keepends=True))
    command = [*BESIDE, "spate", "train", "-", "--publish-every", 0.01, "--out", "churned"]
    with running(
        "train.log", *command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as trainer:
        assert trainer.stdin is not None
        for sent in range(100, 100 * count + 1, 100):
            trainer.stdin.write(b"".join(itertools.islice(lines, 100)))
            trainer.stdin.flush()
            wait_until(lambda sent=sent: rows_learnt("churned")[0] == sent, pause=0.02)  # type: ignore[misc]
            wait_for_folders_model(client)
            memory.append(client.resident_mib())


def reload(client: Client, count: int, memory: list[float]) -> None:
    for _ in range(count):
        command = [*BESIDE, "spate", "rollback", "churned", "--force"]
        subprocess.run([*map(str, command)], check=True, stdout=subprocess.DEVNULL)
        wait_for_folders_model(client)
        memory.append(client.resident_mib())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", help="rows in Criteo's layout")
    parser.add_argument("peer", type=Path, help="the environment that has wrk")
    parser.add_argument("--updates", type=int, default=900)
    parser.add_argument("--reloads", type=int, default=100)
    args = parser.parse_args()
    shutil.rmtree("churned", ignore_errors=True)
    shutil.copytree(args.model, "churned")
    requests = write_requests(args.data, 1, 20_000)

    with serving("churned", *on_core(SERVER_CORE)) as client:
        memory: list[float] = []
        phases = {
            "Quiet": lambda: time.sleep(15),
            f"{args.updates} updates": lambda: update(client, args.data, args.updates, memory),
            f"{args.reloads} reloads": lambda: reload(client, args.reloads, memory),
        }
        for name, work in phases.items():
            memory.clear()
            with load(args.peer, client.port, requests, connections=8) as figures:
                work()
            tenth = len(memory) // 10
            ends = [
                max(some or [client.resident_mib()])
                for some in (memory[tenth : 2 * tenth], memory[-tenth:])
            ]
            print(
                f"{name}: {figures['requests']:,} requests in {figures['seconds']:.0f} s, "
                f"{figures['failed']} failed; median {figures['p50_us']} us, 99th percentile "
                f"{figures['p99_us']} us; {ends[0]:.0f} MiB early on, {ends[1]:.0f} MiB at the end",
                flush=True,
            )


if __name__ == "__main__":
    main()
