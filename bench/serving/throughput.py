"""Requests a second on one core: spate serve, and FastAPI with ONNX Runtime, on the same JSON."""

import argparse
import os
import statistics
import time
from pathlib import Path

import numpy as np
from harness import (
    HERE,
    SERVER_CORE,
    Client,
    load,
    on_core,
    port_in,
    running,
    serving,
    write_requests,
)


def rate(peer: Path, port: int, requests: str) -> float:
    with load(peer, port, requests, connections=32) as figures:
        time.sleep(4)
    if figures["failed"]:
        raise RuntimeError(figures)
    return figures["requests"] / figures["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("graph", help="the model, exported")
    parser.add_argument("data", help="rows in Criteo's layout")
    parser.add_argument("peer", type=Path, help="the environment that has FastAPI and wrk")
    args = parser.parse_args()

    uvicorn = [*on_core(SERVER_CORE), args.peer / "bin/python", "-m", "uvicorn", "fastapi_peer:app"]
    uvicorn += ["--app-dir", HERE, "--port", 0, "--no-access-log", "--timeout-keep-alive", 600]
    uvicorn += ["--loop", "uvloop", "--http", "httptools"]
    with (
        serving(args.model, *on_core(SERVER_CORE)) as ours,
        running("uvicorn.log", *uvicorn, env=os.environ | {"GRAPH": args.graph}),
    ):
        theirs = Client(port_in("uvicorn.log"))
        for rows, count in (1, 20_000), (500, 200):
            requests = write_requests(args.data, rows, count)
            first = Path(requests).read_text().partition("\n")[0]
            np.testing.assert_allclose(ours.scores(first), theirs.scores(first), atol=1e-5)
            rounds = [
                [rate(args.peer, one.port, requests) for one in (ours, theirs)] for _ in range(3)
            ]
            own, peer = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"  {rows} a request: Spate {own:,.0f}/s, FastAPI {peer:,.0f}/s, "
                f"{own / peer:.1f} times",
                flush=True,
            )


if __name__ == "__main__":
    main()
