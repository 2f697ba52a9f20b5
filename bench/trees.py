"""Races Spate against LightGBM, each on its defaults, from Parquet files to scores for a test file.

    trees.py --train FILE... --test FILE --label COL --ids COL,... [--ignore COL,...]

Only LightGBM is told which columns are IDs. Spate is timed as two whole processes, saving
included; LightGBM from its first read, after its imports. Figures are medians over the rounds.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import lightgbm
import pandas as pd
from sklearn.metrics import roc_auc_score


def spate_scores(args: argparse.Namespace) -> pd.Series:
    flags = ["--label", args.label, *(["--ignore", args.ignore] if args.ignore else [])]
    with tempfile.TemporaryDirectory() as folder:
        model, scores = Path(folder, "model"), Path(folder, "scores.parquet")
        for words in (
            ["train", *args.train, *flags, "--out", model],
            ["predict", model, args.test, "--out", scores],
        ):
            subprocess.run(["spate", *words], check=True, capture_output=True)
        return pd.read_parquet(scores)["score"]


def lightgbm_scores(args: argparse.Namespace) -> pd.Series:
    train, test = pd.concat(map(pd.read_parquet, args.train)), pd.read_parquet(args.test)
    features = train.columns.difference([args.label, *args.ignore.split(",")], sort=False)
    kinds = {
        name: pd.CategoricalDtype(train[name].dropna().unique()) for name in args.ids.split(",")
    }
    model = lightgbm.LGBMClassifier(verbose=-1)
    model.fit(train[features].astype(kinds), train[args.label])
    return pd.Series(model.predict_proba(test[features].astype(kinds))[:, 1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", nargs="+", required=True)
    parser.add_argument("--test", required=True)
    parser.add_argument("--label", required=True)
    parser.add_argument("--ids", required=True)
    parser.add_argument("--ignore", default="")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    labels = pd.read_parquet(args.test)[args.label]
    contestants = {"Spate": spate_scores, f"LightGBM {lightgbm.__version__}": lightgbm_scores}
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in contestants}
    for _ in range(args.rounds):
        for name, scores_of in contestants.items():
            started = time.perf_counter()
            scores = scores_of(args)
            runs[name].append((time.perf_counter() - started, roc_auc_score(labels, scores)))
    for name, figures in runs.items():
        seconds, auc = map(median, zip(*figures, strict=True))
        print(f"{name}: {seconds:.1f} s, AUC {auc:.4f}")


if __name__ == "__main__":
    main()
