"""Races Spate's defaults against RecTools' SASRec, to the same recall at 10.

    recommend.py --events FILE.csv [--minutes 15]

The file has the columns user, item and time. Each user's last event is the test, and the one before
it is for validation. Both contestants train on the rest, on all cores.
"""

import argparse
import logging
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd
from rectools.dataset import Dataset
from rectools.models import SASRecModel

TOP = 10


def recall(lists: pd.DataFrame, test: pd.DataFrame) -> float:
    return len(test.merge(lists[["user", "item"]], on=["user", "item"])) / len(test)


def run_spate(parts: dict[str, pd.DataFrame], *flags: str) -> tuple[float, float]:
    """Its recall, and its seconds from the file to the saved model."""
    with tempfile.TemporaryDirectory() as folder:

        def spate(*words: str) -> None:
            subprocess.run(["spate", *words], cwd=folder, check=True, capture_output=True)

        for name, rows in parts.items():
            rows.to_csv(Path(folder, f"{name}.csv"), index=False)
        columns = ["--user", "user", "--item", "item", "--time", "time"]
        started = time.perf_counter()
        spate("train", "train.csv", "--out", "model", *columns, *flags)
        seconds = time.perf_counter() - started
        spate("recommend", "model", "history.csv", "--top", str(TOP), "--out", "lists.csv")
        return recall(pd.read_csv(Path(folder, "lists.csv")), parts["test"]), seconds


def dataset_of(rows: pd.DataFrame) -> Dataset:
    names = {"user": "user_id", "item": "item_id"}
    order = pd.to_datetime(rows["time"].rank(method="first"), unit="s")
    return Dataset.construct(rows.rename(columns=names).assign(weight=1.0, datetime=order))


def run_rectools(parts: dict[str, pd.DataFrame], wanted: float, most_seconds: float) -> None:
    """Only its training is timed."""
    model = SASRecModel(
        n_blocks=1,
        n_heads=1,
        n_factors=64,
        session_max_len=50,
        dropout_rate=0.2,
        loss="sampled_softmax",
        n_negatives=256,
    )
    train, history = dataset_of(parts["train"]), dataset_of(parts["history"])
    users = parts["test"]["user"].unique()
    found, seconds, epochs = 0.0, 0.0, 0
    while found < wanted and seconds < most_seconds:
        started = time.perf_counter()
        model.fit_partial(train, min_epochs=1, max_epochs=1)
        seconds += time.perf_counter() - started
        epochs += 1
        lists = model.recommend(
            users, history, k=TOP, filter_viewed=True, on_unsupported_targets="ignore"
        )
        found = recall(lists.rename(columns={"user_id": "user", "item_id": "item"}), parts["test"])
        print(f"RecTools, {epochs} epochs: recall {found:.4f} in {seconds:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", required=True)
    parser.add_argument("--minutes", type=float, default=15, help="when RecTools is stopped")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)

    events = pd.read_csv(arguments.events, usecols=["user", "item", "time"])
    events = events.sort_values("time", kind="stable")
    left = events.groupby("user").cumcount(ascending=False)
    chosen = {"train": left > 1, "valid": left == 1, "history": left > 0, "test": left == 0}
    parts = {name: events[rows] for name, rows in chosen.items()}

    for epochs in (1, 2, 4, 8):
        found, seconds = run_spate(parts, "--valid", "none", "--epochs", str(epochs))
        print(f"Spate, {epochs} epochs: recall {found:.4f} in {seconds:.1f} s", flush=True)
    found, seconds = run_spate(parts, "--valid", "valid.csv")
    print(f"Spate, on its defaults: recall {found:.4f} in {seconds:.1f} s", flush=True)
    run_rectools(parts, found, 60 * arguments.minutes)


if __name__ == "__main__":
    main()
