"""From the trace of spate-null on one thread: what the host spends on a step, in milliseconds.

Work is parallel if it lies in a loop of several items, or in a task of which many run at once. The
rest belongs to one of three chains, which run side by side but each on one thread at a time. So
with enough cores, the longest chain is the most that the host can delay a step by. A step writes
hundreds of events to the trace, so the least that those can have cost is taken off.
"""

from __future__ import annotations

import json
import sys
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

WARM_UP = 20
STEP, READER, METRICS = "The step's thread", "The reader's task", "The metrics' task"
LOOPS, TASKS, TRACING = "Parallel loops", "Parallel tasks", "Taken off for tracing"
OWNERS = {"read batch": READER, "merge metrics": METRICS, "null device": "The device"}
OWNERS["wait for input"] = READER  # on one thread, that is where the reader's tasks are run
OWNERS |= dict.fromkeys(["parse", "encode", "shuffle", "collate", "measure a step"], TASKS)


@dataclass
class Span:
    name: str
    end: float
    owner: str


def owner_of(name: str, parent: str) -> str:
    if parent in (LOOPS, TASKS):
        return parent
    return LOOPS if name == "loop" else OWNERS.get(name, parent)


def main() -> None:
    events = json.loads(Path(sys.argv[1]).read_text())
    events = [{"dur": 0} | event for event in events if event["ph"] in "XC"]
    ticks = [event["ts"] for event in events if event["name"] == "calibration"]
    event_cost = median(later - earlier for earlier, later in pairwise(ticks))
    events.sort(key=lambda event: (event["ts"], -event["dur"]))
    starts = [event["ts"] for event in events if event["name"] == "queue step"][WARM_UP:]
    if len(starts) < 2:
        sys.exit(f"The trace has to have more than {WARM_UP + 1} steps.")
    first, last, steps = starts[0], starts[-1], len(starts) - 1

    spent: dict[tuple[str, str], float] = defaultdict(float)
    stack = [Span("the rest", last, STEP)]
    spent[STEP, "the rest"] = last - first
    for event in events:
        if not first <= event["ts"] < last:
            continue
        while event["ts"] >= stack[-1].end:
            stack.pop()
        parent = stack[-1]
        span = Span(
            event["name"], event["ts"] + event["dur"], owner_of(event["name"], parent.owner)
        )
        spent[parent.owner, parent.name] -= event["dur"] + event_cost
        spent[TRACING, parent.owner] += event_cost
        spent[span.owner, span.name] += event["dur"]
        stack.append(span)

    print(f"| Over {steps} steps | ms a step | Mostly |\n|---|---|---|")
    for owner in (STEP, READER, METRICS, LOOPS, TASKS, TRACING):
        parts = [(us / steps / 1e3, name) for (whose, name), us in spent.items() if whose == owner]
        large = [(ms, name) for ms, name in sorted(parts, reverse=True)[:6] if ms > 0]
        largest = ", ".join(f"{name} {ms:.2f}" for ms, name in large)
        print(f"| {owner} | {sum(ms for ms, _ in parts):.2f} | {largest} |")


if __name__ == "__main__":
    main()
