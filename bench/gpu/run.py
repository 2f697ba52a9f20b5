#!/usr/bin/env python3
"""Tests Spate on this machine's GPU, and times it beside PyTorch.

A GPU is often lent for a short time, so every stage runs whatever became of those before it, and
each has a deadline. Their output, the traces and summary.json are left in --out.

The stage `tests` runs the CUDA cases of every suite, with NCCL on one rank, and `memcheck` and
`synccheck` run the kernels' cases under compute-sanitizer. `digests` checks that a model does not
depend on how much of its table is on the GPU. `traces` traces the job and the default model.
`spate` times the job, `spate-host-table` does so with --device-table 0, and `spate-far-ahead` with
--scope-limit 0. `pytorch`, `pytorch-compiled` and `pytorch-host-table` time it in PyTorch, in bf16.

The job is DeepFM of dimension 16, over 26 ID fields and 13 numbers. IDs follow a power law over the
sizes of Criteo's vocabularies, 34 million in all. The target is twice the better rate of PyTorch
with its table on the GPU. Spate parses text, deduplicates on the host, grows its table, and
measures log loss and AUC. PyTorch starts from IDs in pinned memory and a table of full size
(2.4 GB), deduplicates on the GPU, and measures log loss.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click_log

HERE = Path(__file__).resolve().parent
TARGET = 2  # times the best rate of PyTorch with its table on the GPU
Figures = dict[str, Any]


class StageError(Exception):
    pass


class Bundle:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args = args
        self.out: Path = args.out
        self.on_gpu = args.device == "cuda"
        self.scratch = scratch
        self.toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))

    def call(self, name: str, *command: object, ours: bool = True) -> str:
        """Runs a program, keeps all that it says, and returns its standard output."""
        environment = dict(os.environ)
        if ours:  # PyTorch brings a cuBLAS of its own
            folders = [environment.get("LD_LIBRARY_PATH"), str(self.toolkit / "lib64")]
            environment["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        out, errors = self.out / f"{name}.out", self.out / f"{name}.err"
        with out.open("w") as stdout, errors.open("w") as stderr:
            words = [str(word) for word in command]
            status = subprocess.call(
                words, stdout=stdout, stderr=stderr, env=environment, timeout=self.args.deadline
            )
        if status != 0:
            last = (errors.read_text() or out.read_text()).splitlines()[-5:]
            raise StageError("\n".join([f"{name} exited with {status}", *last]))
        return out.read_text()

    def log(self, batches: int) -> Path:
        path = self.scratch / f"clicks-{batches}.tsv"
        if not path.exists():
            click_log.write(path, batches, self.args.batch_size, self.args.most_ids)
        return path

    def train(self, name: str, log: Path, *flags: object) -> Figures:
        command = [self.args.bin / "spate", "train", log, "--out", self.scratch / name, "--json"]
        return dict(json.loads(self.call(name, *command, "--device", self.args.device, *flags)))

    def job(self) -> list[object]:
        """What torch_deepfm.py does too."""
        args = self.args
        shape = ["--model", "deepfm", "--dim", 16, "--hidden", args.hidden, "--numbers", "plain"]
        order = ["--batch-size", args.batch_size, "--valid", "none", "--threads", args.threads]
        return [*shape, *order, "--counts", "none", "--members", 1]

    def probe(self) -> Figures:
        self.train("probe", self.log(1), *self.job(), "--epochs", 1)
        return {}

    def tests(self, name: str = "tests", *under: object, cases: str = "*") -> Figures:
        chosen = f"{cases}/{self.args.device}*" + (":*Cuda*" if self.on_gpu and not under else "")
        said = self.call(name, *under, self.args.bin / "gpu_tests", f"--gtest_filter={chosen}")
        if "[       OK ]" not in said:
            raise StageError("no case ran")
        return {"passed": said.count("[       OK ]"), "skipped": said.count("[  SKIPPED ]")}

    def sanitized(self, tool: str) -> Figures:
        program = shutil.which("compute-sanitizer") or self.toolkit / "bin" / "compute-sanitizer"
        under = [program, "--tool", tool, "--error-exitcode", 1]
        return self.tests(tool, *under, cases="*KernelTest.*")

    def rates(self, name: str, *flags: object) -> Figures:
        """After the warm-up: of a first pass, which parses the file, and of a second."""
        args = self.args
        log = self.log(args.warm_up + args.steps)
        run = self.train(name, log, *self.job(), "--epochs", 2, *flags)
        lines = (self.scratch / name / "metrics.jsonl").read_text().splitlines()
        steps = [event for event in map(json.loads, lines) if event["event"] == "steps"]
        figures = {key: run[key] for key in ("input_wait_share", "table_rows", "peak_bytes")}
        for number, key in ((1, "rows_per_second"), (2, "second_pass_rows_per_second")):
            warm = ((number - 1) * (args.warm_up + args.steps) + args.warm_up) * args.batch_size
            timed = [step for step in steps if step["pass"] == number and step["rows"] >= warm]
            rows = timed[-1]["rows"] - timed[0]["rows"]
            figures[key] = round(rows / (timed[-1]["seconds"] - timed[0]["seconds"]))
        return figures

    def traces(self) -> Figures:
        log = self.log(self.args.warm_up)
        for name, flags in (("deepfm", self.job()), ("default", [])):
            self.train(name, log, *flags, "--epochs", 1, "--trace", self.out / f"{name}.json")
        return {}

    def digests(self) -> Figures:
        """Of the default model, with the least of its rows on the device, about half, and all."""
        log = self.log(self.args.warm_up)
        flags = ["--epochs", 1, "--batch-size", self.args.batch_size, "--members", 1]
        whole = self.train("all", log, *flags)
        digests = {"all": whole["digest"]}
        for name, size in (("half", f"{whole['table_rows'] * 36}B"), ("least", "1KiB")):
            digests[name] = self.train(name, log, *flags, "--device-table", size)["digest"]
        if len(set(digests.values())) > 1:
            raise StageError(f"the digests differ: {digests}")
        return digests

    def pytorch(self, table: str, *flags: str) -> Figures:
        shared = ("batch_size", "warm_up", "steps", "hidden", "most_ids", "threads")
        options = [f"--{name.replace('_', '-')}={getattr(self.args, name)}" for name in shared]
        where = ["--device", "cuda" if self.on_gpu else "cpu", "--table", table]
        command = [sys.executable, HERE / "torch_deepfm.py", *where, *options, *flags]
        return dict(json.loads(self.call(f"pytorch-{table}{''.join(flags)}", *command, ours=False)))

    def stages(self) -> dict[str, Callable[[], Figures]]:
        """The most useful come first."""
        return {
            "tests": self.tests,
            "spate": lambda: self.rates("spate"),
            "pytorch": lambda: self.pytorch("gpu"),
            "digests": self.digests,
            "traces": self.traces,
            "spate-host-table": lambda: self.rates("spate-host-table", "--device-table", 0),
            "spate-far-ahead": lambda: self.rates("spate-far-ahead", "--scope-limit", 0),
            "pytorch-host-table": lambda: self.pytorch("host"),
            "pytorch-compiled": lambda: self.pytorch("gpu", "--compile"),
            "memcheck": lambda: self.sanitized("memcheck"),
            "synccheck": lambda: self.sanitized("synccheck"),
        }


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help="run only these")
    add("--out", type=Path, default="spate-gpu-results", help="a folder")
    add("--device", choices=["cuda", "sim"], default="cuda", help="sim checks the bundle itself")
    add("--bin", type=Path, default=HERE / "bin", help="where the programs are")
    add("--deadline", type=float, default=300, help="seconds for each program")
    add("--batch-size", type=int, default=16384, help="rows")
    add("--warm-up", type=int, default=20, help="steps before the clock starts")
    add("--steps", type=int, default=200, help="steps that are timed")
    add("--hidden", default="400,400,400", help="the layers")
    add("--most-ids", type=int, default=max(click_log.VOCABULARY), help="in any one field")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="on the host")
    return parser.parse_args()


def attempt(name: str, stage: Callable[[], Figures]) -> Figures:
    print(f"==> {name}", flush=True)
    try:
        figures = stage()
    except Exception as error:  # whatever it was, the other stages can run
        figures = {"error": str(error)}
    print(figures.get("error") or json.dumps(figures), flush=True)
    return figures


def main() -> int:
    args = arguments()
    args.out.mkdir(parents=True, exist_ok=True)
    kept = args.out / "summary.json"  # a stage that is tried again leaves the others' figures
    summary: dict[str, Figures] = json.loads(kept.read_text()) if kept.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Bundle(args, Path(scratch))
        stages = bundle.stages()
        if unknown := set(args.stages) - set(stages):
            sys.exit(f"There is no stage {min(unknown)}. Choose from: {' '.join(stages)}")
        # Without a GPU every test would be skipped. Any other failure is for the tests to explain.
        if "probe exited with 2" in attempt("probe", bundle.probe).get("error", ""):
            return 2
        for name in args.stages or stages:
            summary[name] = attempt(name, stages[name])
            kept.write_text(json.dumps(summary, indent=2))

    def rate(name: str) -> float:
        return float(summary.get(name, {}).get("rows_per_second", 0))

    if (
        bundle.on_gpu
        and rate("spate")
        and (theirs := max(rate("pytorch"), rate("pytorch-compiled")))
    ):
        print(
            f"Spate's rate is {rate('spate') / theirs:.2f} times PyTorch's; the target is {TARGET}."
        )
    if failed := [name for name in args.stages or stages if "error" in summary[name]]:
        print(f"Failed: {', '.join(failed)}. See {args.out}.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
