"""From the trace of a run on one thread: how much of each stage only one thread can do.

What lies in a loop of several items, or in a task of which many run at once, counts as parallel.
So the ceiling is Amdahl's, and leaves out barriers, memory traffic and loops with few items.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

CORES = 64
PARALLEL = {"loop", "parse", "encode", "shuffle", "collate"}
STAGES = {
    "survey": "Survey",
    "infer the schema": "Schema",
    "wait for input": "Input",
    "pull": "Pull",
    "queue step": "Forward and backward",
    "push": "Push",
    "save": "Saving",
}
REST = "The rest"


def main() -> None:
    spans = [event for event in json.loads(Path(sys.argv[1]).read_text()) if event["ph"] == "X"]
    spans = [span for span in spans if span["name"] in PARALLEL or span["name"] in STAGES]
    spans.sort(key=lambda span: (span["ts"], -span["dur"]))
    whole = max(span["ts"] + span["dur"] for span in spans)

    total: dict[str, float] = defaultdict(float)
    parallel: dict[str, float] = defaultdict(float)
    stage, stage_end, parallel_end = REST, 0.0, 0.0
    for span in spans:
        name, start, length = span["name"], span["ts"], span["dur"]
        if start >= stage_end:
            stage = STAGES.get(name, REST)
            stage_end = start + length
            total[stage] += length
        if name in PARALLEL and start >= parallel_end:
            parallel_end = start + length
            parallel[stage] += length
    total[REST] += whole - sum(total.values())

    print("| Stage | Seconds | Of them serial |\n|---|---|---|")
    for stage in [*STAGES.values(), REST]:
        serial = total[stage] - parallel[stage]
        print(f"| {stage} | {total[stage] / 1e6:.2f} | {serial / 1e6:.3f} |")
    share = 1 - sum(parallel.values()) / whole
    ceiling = 1 / (share + (1 - share) / CORES)
    print(f"Serial: {share:.1%}. On {CORES} cores, at most {ceiling:.0f} times")


if __name__ == "__main__":
    main()
