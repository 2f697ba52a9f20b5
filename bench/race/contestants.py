"""How each contestant is installed and run. A function runs one once, and gives its figures."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0))
PROCESSOR = set(Path("/proc/cpuinfo").read_text().split())
VALID_ROWS = 100_000
# Left alone, glibc may hand a step's tensors back to the kernel and fault them in again, which
# costs PyTorch up to a sixth of its speed.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}

Figures = dict[str, Any]


class WouldNotRun(Exception):
    """Says why in one line."""


def output_of(*command: object, **variables: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode != 0:
        print(done.stderr, file=sys.stderr)
        last_words = done.stderr.strip().splitlines()[-1:]
        raise WouldNotRun(": ".join([f"exit status {done.returncode}", *last_words]))
    return done.stdout


def figures_of(*command: object, **variables: str) -> Figures:
    return dict(json.loads(output_of(*command, **variables).splitlines()[-1]))


@cache
def environment(peer: str) -> Path:
    print(f"Setting up {peer}", file=sys.stderr)
    try:
        return Path(output_of(HERE.parents[1] / "dev", "peer", peer).strip())
    except WouldNotRun as reason:
        raise WouldNotRun(f"installing it ended with {reason}") from None


def clicks(rows: int, seed: int) -> Path:
    """A generated log, which is kept in the working folder."""
    path = Path(f"clicks-{rows}-{seed}.tsv")
    if not path.exists():
        partial = path.with_suffix(".partial")
        command = [sys.executable, str(HERE / "make_clicks.py"), str(partial)]
        subprocess.run([*command, f"--rows={rows}", f"--seed={seed}"], check=True, stdout=2)
        partial.rename(path)
    os.sync()  # or the disk's work would count against whoever runs next
    return path


@dataclass(frozen=True)
class Task:
    """One pass of DeepFM, or of logistic regression if there are no hidden layers."""

    rows: int
    hidden: str = ""
    precision: str = "fp32"

    def files(self) -> tuple[Path, Path]:
        return clicks(self.rows, seed=0), clicks(VALID_ROWS, seed=1)

    def spate_flags(self) -> list[str]:
        model = f"deepfm --dim 16 --hidden {self.hidden}" if self.hidden else "lr"
        common = "--numbers plain --batch-size 1024 --epochs 1 --anneal 0"
        return f"--model {model} --precision {self.precision} {common}".split()


def spate_from_file(task: Task, *flags: str) -> Figures:
    train, valid = task.files()
    with tempfile.TemporaryDirectory() as model:
        command = ["spate", "train", train, "--valid", valid, "--out", model, "--json"]
        started = time.perf_counter()
        summary = json.loads(output_of(*command, *task.spate_flags(), *flags))
        seconds = time.perf_counter() - started
    if summary["rows"] != task.rows:
        raise WouldNotRun(f"it trained on {summary['rows']} of {task.rows} rows")
    return {"seconds": seconds} | {key: summary[key] for key in ("auc", "peak_rss_bytes")}


def spate_steps_alone(task: Task) -> Figures:
    """The seconds of `spate train` include parsing, so this takes a program of its own."""
    if not shutil.which("steps_bench"):
        return {}
    figures = figures_of("steps_bench", task.files()[0], *task.spate_flags())
    return {"step_rows_per_second": figures["step_rows_per_second"]}


def spate(task: Task) -> Figures:
    return spate_from_file(task) | spate_steps_alone(task)


def spate_on_one_thread(task: Task) -> Figures:
    return spate_from_file(task, "--threads", "1")


def deepfm(peer: str, script: str, task: Task, *flags: str, **variables: str) -> Figures:
    command = [environment(peer) / "bin/python", HERE / script, *task.files()]
    return figures_of(*command, "--hidden", task.hidden, *flags, **KEEP_MEMORY, **variables)


def pytorch(task: Task) -> Figures:
    return deepfm("pytorch", "peer.py", task, "--precision", task.precision)


def pytorch_on_spate(task: Task) -> Figures:
    return deepfm("pytorch", "on_spate.py", task)


def torchrec(task: Task) -> Figures:
    return deepfm("torchrec", "peer_torchrec.py", task)


def paddle(task: Task) -> Figures:
    variables = {"OMP_NUM_THREADS": str(CORES)}  # it takes one thread unless it is told
    if {"AuthenticAMD", "avx2"} <= PROCESSOR:
        variables["MKL_DEBUG_CPU_TYPE"] = "5"  # or the MKL in its wheel shuns AVX2 there
    return deepfm("paddle", "peer_paddle.py", task, **variables)


def vowpal_wabbit(task: Task) -> Figures:
    python = environment("vw") / "bin/python"
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        converted = Path(scratch, "train.vw"), Path(scratch, "valid.vw")
        output_of(python, HERE / "to_vw.py", *task.files(), *converted)
        os.sync()
        return figures_of(python, HERE / "peer_vw.py", *converted)


@cache
def limit_program() -> Path:
    """Built on PyTorch's oneDNN, which has threads of its own. Spate's borrows its caller's."""
    prefix, program = environment("pytorch"), Path("gemm_limit").resolve()
    onednn = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ldnnl"]
    compiler = os.environ.get("CXX", "c++")
    output_of(compiler, "-O2", "-std=c++20", HERE / "gemm_limit.cpp", "-o", program, *onednn)
    return program


def limit(task: Task) -> Figures:
    return figures_of(limit_program(), task.precision)
