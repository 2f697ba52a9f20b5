"""The large reference job on two ranks over links of several speeds: Spate, and PyTorch DDP.

Spate's time for a step is the difference between a long run and a short one, so it leaves out
starting and saving, and includes parsing. DGC is at its last sparsity. PyTorch's is of steps alone.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

from link import INTERFACE, NETWORK, Machine, call, two_machines

HERE = Path(__file__).resolve().parent
BATCH = 1024
STEPS = (10, 110)
JOB = f"--numbers plain --hidden 400,400,400 --batch-size {BATCH} --precision fp32 --valid none"
JOB += " --model deepfm --anneal 0"
DGC = "--compress dgc --dgc-rampup 0"
WAYS = {"plain": "", "dgc": DGC, "dgc, bf16 rows": f"{DGC} --wire bf16"}


def mpirun(machines: list[Machine], scratch: Path) -> list[str]:
    """Runs on the first machine, and reaches the second by what stands in for ssh."""
    agent = scratch / "agent"
    agent.write_text(f'#!/bin/sh\nshift\nexec {shlex.join(machines[1].prefix())} sh -c "$*"\n')
    agent.chmod(0o700)
    hosts = ",".join(machine.address for machine in machines)
    flags = f"--allow-run-as-root --bind-to none --host {hosts} --prtemca plm_ssh_agent {agent}"
    flags += f" --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include {NETWORK} -x PATH"
    return [*machines[0].prefix(), "mpirun", *flags.split()]


def spate_step(machines: list[Machine], logs: list[Path], flags: str) -> dict[str, float]:
    def totals(log: Path) -> dict[str, float]:
        before = sum(machine.bytes_sent() for machine in machines)
        job = ["spate", "train", str(log), "--out", str(log.parent / "model"), "--json"]
        command = [*mpirun(machines, log.parent), *job, *JOB.split(), *flags.split()]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stderr)
        result = json.loads(done.stdout)
        return {
            "ms": 1000 * result["seconds"],
            "dense_kB": result["dense_bytes_sent"] / 2000,
            "sparse_kB": result["sparse_bytes_sent"] / 2000,
            "link_kB": (sum(machine.bytes_sent() for machine in machines) - before) / 2000,
        }

    short, long = map(totals, logs)
    return {key: round((long[key] - short[key]) / (STEPS[1] - STEPS[0]), 1) for key in long}


def ddp_step(machines: list[Machine], log: Path) -> str:
    def start(rank: int) -> "subprocess.Popen[str]":
        settings = f"MASTER_ADDR={machines[0].address} MASTER_PORT=29500 WORLD_SIZE=2 RANK={rank}"
        settings += f" GLOO_SOCKET_IFNAME={INTERFACE} TORCH_CPP_LOG_LEVEL=ERROR"
        peer = [
            f"PYTHONPATH={HERE.parent / 'race'}",
            sys.executable,
            str(HERE / "ddp.py"),
            str(log),
        ]
        command = [*machines[rank].prefix(), "env", *settings.split(), *peer]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    with start(0) as first, start(1):
        return first.communicate()[0].splitlines()[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--megabits", type=int, nargs="+", default=[100, 1000, 0], help="0: unshaped"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        short, long = logs = [Path(scratch, f"{steps}.tsv") for steps in STEPS]
        call(sys.executable, HERE.parent / "race/make_clicks.py", long, "--rows", STEPS[1] * BATCH)
        with long.open() as lines:
            short.write_text("".join(islice(lines, STEPS[0] * BATCH)))
        for megabits in args.megabits:
            link = f"{megabits} Mbit/s" if megabits else "unshaped"
            with two_machines(megabits) as machines:
                for name, flags in WAYS.items():
                    print(f"{link}, {name}: {json.dumps(spate_step(machines, logs, flags))}")
                print(f"{link}, PyTorch DDP: {ddp_step(machines, long)}", flush=True)


if __name__ == "__main__":
    main()
