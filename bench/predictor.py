"""Time the Predictor and ONNX Runtime on the same requests, one request at a time.

The Predictor starts from raw text. ONNX Runtime is handed keys and numbers that were made
beforehand, so its figures leave out parsing and hashing. They take turns, and each figure is the
median of the rounds'.
"""

import argparse
import csv
import subprocess
import time
from typing import Any

import numpy as np
import onnxruntime
from onnx_client import Client

COLUMNS = ["label", *(f"I{i}" for i in range(1, 14)), *(f"C{i}" for i in range(1, 27))]
WARM_UP = 100  # requests that are not counted

Request = tuple[int, int]  # its first row, and how many


def requests_of(least: int, most: int, count: int, rows: int) -> list[Request]:
    random = np.random.default_rng(0)
    sizes = random.integers(least, most + 1, WARM_UP + count)
    return [(int(random.integers(rows - size)), int(size)) for size in sizes]


def run_predictor(
    model: str, data: str, threads: int, requests: list[Request], shared: bool = False
) -> Any:
    lines = "".join(f"{first} {rows} {shared:d}\n" for first, rows in requests)
    command = ["predictor_bench", model, data, str(threads)]
    return np.loadtxt(subprocess.check_output(command, input=lines, text=True).splitlines())


def open_session(graph: str, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(graph, options)


def run_onnx(graph: str, threads: int, feeds: list[dict[str, Any]]) -> Any:
    session = open_session(graph, threads)
    results = []
    for feed in feeds:
        fresh = {name: array.copy() for name, array in feed.items()}  # in the cache, like ours
        started = time.perf_counter()
        (scores,) = session.run(None, fresh)
        results.append((time.perf_counter() - started, scores.sum(dtype=np.float64)))
    return np.array(results)


def cut(inputs: dict[str, Any], request: Request) -> dict[str, Any]:
    first, rows = request
    cells = (len(inputs["offsets"]) - 1) // len(inputs["numbers"])
    offsets = inputs["offsets"][first * cells : (first + rows) * cells + 1]
    return {
        "keys": inputs["keys"][offsets[0] : offsets[-1]],
        "offsets": offsets - offsets[0],
        "numbers": inputs["numbers"][first : first + rows],
    }


def figures(rounds: list[Any]) -> str:
    each = [np.percentile(results[WARM_UP:, 0], [50, 99]) for results in rounds]
    median, tail = np.median(each, axis=0) * 1e6
    return f"median {median:6.0f} us, 99th percentile {tail:6.0f} us"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("graph", help="the model, exported")
    parser.add_argument("data", help="rows in Criteo's layout")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    with open(args.data, newline="") as file:
        rows = list(csv.DictReader(file, COLUMNS, delimiter="\t"))
    inputs = Client(open_session(args.graph, 1)).encode(rows)

    for least, most, count in [(1, 1, 5000), (500, 500, 500), (1, 500, 300)]:
        requests = requests_of(least, most, count, len(rows))
        feeds = [cut(inputs, request) for request in requests]
        for threads in (1, 2):
            ours, theirs = [], []
            for _ in range(args.rounds):
                ours.append(run_predictor(args.model, args.data, threads, requests))
                theirs.append(run_onnx(args.graph, threads, feeds))
                np.testing.assert_allclose(ours[-1][:, 1], theirs[-1][:, 1], rtol=1e-4)
            print(f"rows {least} to {most}, threads {threads}")
            print(f"  Predictor     {figures(ours)}\n  ONNX Runtime  {figures(theirs)}", flush=True)

    requests = requests_of(500, 500, 500, len(rows))
    for threads in (1, 2):
        ours = [
            run_predictor(args.model, args.data, threads, requests, shared=True)
            for _ in range(args.rounds)
        ]
        print(f"500 candidates that share half their columns, threads {threads}")
        print(f"  Predictor     {figures(ours)}", flush=True)


if __name__ == "__main__":
    main()
