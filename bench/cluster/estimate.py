"""Estimate the time of a step of the large reference job, on clusters that it has not run on.

A step is compute, then exchange; the overlap of the two is left out. The constants are measured,
and docs/performance.md compares the result with real runs.
"""

import argparse
import math

COMPRESSED, OTHERS = 491_600, 1_601  # dense weights
KEPT = 0.001  # the share that DGC sends
KEY_BYTES = 18 + 68 + 68  # a key with its counts, its row, and its gradient
HEADERS = 1.05  # TCP's and MPI's, with packets of 1,500 bytes
COLLECTIVES = 9  # one after another in a step


def distinct_keys(rows: int) -> float:
    """Fitted to the reference job's log."""
    return 4870 * math.pow(rows / 512, 0.79)


def step_seconds(ranks: int, rows: int, gigabits: float, rate: float, dgc: bool) -> float:
    """`rows` are each rank's in a step, and `rate` is the rows a second that one rank computes."""
    others = (ranks - 1) / ranks
    dense = 8 * others * OTHERS
    dense += min(8 * others, 8 * KEPT * (ranks - 1) if dgc else math.inf) * COMPRESSED
    sparse = others * distinct_keys(rows) * KEY_BYTES
    latency = COLLECTIVES * math.log2(ranks) * 50e-6
    return rows / rate + latency + HEADERS * 8 * (dense + sparse) / (gigabits * 1e9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[8, 32, 256])
    parser.add_argument("--rows", type=int, default=1024, help="of each rank in a step")
    parser.add_argument("--gigabits", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--rate", type=float, default=200_000, help="of one machine, in rows/s")
    args = parser.parse_args()
    for gigabits in args.gigabits:
        for ranks in args.ranks:
            for dgc in (False, True):
                seconds = step_seconds(ranks, args.rows, gigabits, args.rate, dgc)
                print(
                    f"{gigabits:g} Gbit/s, {ranks} ranks, {'dgc' if dgc else 'plain'}: about "
                    f"{1000 * seconds:.0f} ms a step, {ranks * args.rows / seconds:,.0f} rows/s"
                )


if __name__ == "__main__":
    main()
