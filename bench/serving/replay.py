"""A day of a log, replayed live, beside the model of the night before.

Each stretch of the day is scored by the server, and only then given to the trainer. So a row is
scored by a model of the stretches before its own.
"""

import argparse
import json
import shutil
from pathlib import Path

import pandas as pd
from harness import Client, rows_learnt, running, serving, spate, wait_until
from sklearn.metrics import roc_auc_score


def wait_until_served(client: Client, rows: int) -> None:
    wait_until(lambda: rows_learnt("replayed") == (rows, client.digest()), 0.01)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", nargs="+", required=True, help="the days of last night's model")
    parser.add_argument("--day", required=True, help="a Parquet file, in order of time")
    parser.add_argument("--label", default="clicked")
    parser.add_argument("--ignore", help="as for train")
    parser.add_argument("--stretches", type=int, default=1440, help="of equally many rows")
    args = parser.parse_args()
    for folder in "stream", "replayed":
        shutil.rmtree(folder, ignore_errors=True)
    Path("stream").mkdir()

    flags = ["--label", args.label, *(["--ignore", args.ignore] if args.ignore else [])]
    spate("train", *args.before, *flags, "--out", "replayed")
    nightly = spate("eval", "replayed", args.day)["auc"]

    day = pd.read_parquet(args.day, dtype_backend="numpy_nullable")
    size = -(-len(day) // args.stretches)
    scores: list[float] = []
    train = ["spate", "train", "stream", "--follow", "--publish-every", 0.01, "--out", "replayed"]
    with serving("replayed") as client, running("train.log", *train):
        for start in range(0, len(day), size):
            rows = day[start : start + size]
            scores += client.scores(f'{{"rows": {rows.to_json(orient="records")}}}')
            rows.to_csv("stream/day.csv", mode="a", header=start == 0, index=False)
            wait_until_served(client, len(scores))
    live = roc_auc_score(day[args.label], scores)
    rejected = spate("inspect", "replayed")["training"]["rejected_rows"]
    print(
        json.dumps(
            {"rows": len(day), "nightly_auc": nightly, "live_auc": live, "rejected": rejected}
        )
    )


if __name__ == "__main__":
    main()
