"""The time from a row's arrival in a followed file to a served score that reflects it.

The table has ten million rows, and other rows keep coming all the while. Each probe is a click on a
new item. It has been served once that item no longer scores as one that the model has never seen.
"""

import argparse
import json
import shutil
import statistics
import threading
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import running, serving, spate, wait_until

ITEMS = 100_000


def rows_of(users: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
    items = random.zipf(1.2, len(users)) % ITEMS
    clicked = random.random(len(users)) < 0.05 + 0.3 * (items % 7 == 0)
    return {"clicked": clicked.astype(np.int8), "user": users, "item": items}


def train_base(users: int) -> None:
    random = np.random.default_rng(0)
    pq.write_table(pa.table(rows_of(np.tile(np.arange(users), 2), random)), "users.parquet")
    flags = ["--label", "clicked", "--categorical", "user,item", "--valid", "none"]
    spate("train", "users.parquet", *flags, "--out", "large")


def append_rows(users: int, rate: int, done: threading.Event) -> None:
    random = np.random.default_rng(1)
    with open("stream/traffic.csv", "w") as file:
        file.write("clicked,user,item\n")
        while not done.wait(0.1):
            rows = rows_of(random.integers(users, size=rate // 10), random)
            file.writelines(
                f"{c},{u},{i}\n"
                for c, u, i in zip(*(v.tolist() for v in rows.values()), strict=True)
            )
            file.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=10_000_000)
    parser.add_argument("--rate", type=int, default=10_000, help="other rows a second")
    parser.add_argument("--probes", type=int, default=100)
    args = parser.parse_args()
    for folder in "stream", "large":
        shutil.rmtree(folder, ignore_errors=True)
    Path("stream").mkdir()
    train_base(args.users)

    done = threading.Event()
    traffic = threading.Thread(target=append_rows, args=(args.users, args.rate, done))
    random = np.random.default_rng(2)
    delays = []
    with (
        serving("large") as client,
        running("train.log", "spate", "train", "stream", "--follow", "--out", "large"),
        open("stream/probes.csv", "w", buffering=1) as probes,
    ):
        probes.write("clicked,user,item\n")
        traffic.start()
        try:
            first = client.digest()
            wait_until(lambda: client.digest() != first)
            for item in range(ITEMS, ITEMS + args.probes):
                body = json.dumps({"rows": [{"item": item}, {"item": -1}], "shared": {"user": 1}})
                time.sleep(random.random())
                started = time.perf_counter()
                probes.write(f"1,1,{item}\n")
                wait_until(lambda body=body: np.ptp(client.scores(body)) > 1e-6, pause=0.005)  # type: ignore[misc]
                delays.append(time.perf_counter() - started)
        finally:
            done.set()
    rows = spate("inspect", "large")["training"]["table_rows"]
    print(
        f"{rows:,} rows in the table, {args.rate:,} a second arriving: median "
        f"{statistics.median(delays):.2f} s, longest of {args.probes} {max(delays):.2f} s"
    )


if __name__ == "__main__":
    main()
