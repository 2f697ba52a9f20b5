"""The small reference job on two servers and three workers: undisturbed, with faults, and slowed.

Every process is real. The servers are in one network namespace and the workers in another, so it
needs root. Each line gives the job's AUC beside one process's.
"""

import argparse
import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from link import INTERFACE, Machine, call, two_machines

JOB = "--model deepfm --hidden 64,32 --numbers plain --batch-size 1024 --precision fp32"
JOB += " --epochs 1 --anneal 0 --json"
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,sm"
WORKERS = 3

Process = subprocess.Popen[str]
Result = dict[str, Any]


class Cluster:
    def __init__(self, stack: ExitStack, machines: list[Machine], job: list[str]) -> None:
        self.stack = stack
        self.near, self.far = machines
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.job = ["spate", "train", *job, "--out", str(self.folder / "model")]
        self.addresses = [f"{self.far.address}:{7070 + i}" for i in range(2)]
        self.served = ["--servers", ",".join(self.addresses), "--insecure"]
        self.servers = [self.server(i) for i in range(2)]

    def start(self, machine: Machine, *words: str) -> Process:
        command = ["ip", "netns", "exec", machine.namespace, *words]
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def server(self, i: int) -> Process:
        flags = ["--listen", self.addresses[i], "--dir", str(self.folder / f"server{i}")]
        return self.start(self.far, "spate", "server", *flags, "--insecure", "--threads", "1")

    def worker(self, threads: int = 2) -> Process:
        return self.start(
            self.near, *self.job, *self.served, "--mode=async", f"--threads={threads}"
        )

    def ranks(self, *flags: str) -> Process:
        """Each writes its process id to the file of its number."""
        note = ["sh", "-c", 'echo $$ > "$0/$PMIX_RANK"; exec "$@"', str(self.folder)]
        launch = [*MPIRUN.split(), "-n", str(WORKERS), *note]
        return self.start(self.near, *launch, *self.job, "--threads=1", *flags)

    def inspect(self, i: int) -> Result:
        return result_of(
            self.start(self.near, "spate", "inspect", self.addresses[i], "--insecure", "--json")
        )

    def wait_for_share(self, share: float) -> None:
        while True:
            job = self.inspect(0)["job"]
            if job and (job["share_of_pass"] >= share or job["passes"] > 0):
                return
            time.sleep(0.1)


def result_of(*processes: Process) -> Result:
    results: list[Result] = [
        json.loads(process.communicate(timeout=600)[0]) for process in processes
    ]
    return results[0]


@contextmanager
def slowed(process_id: int) -> Iterator[None]:
    """Lets the process run for 10 ms in every 50."""
    done = threading.Event()

    def throttle() -> None:
        with suppress(ProcessLookupError):
            while not done.wait(0.01):
                os.kill(process_id, signal.SIGSTOP)
                time.sleep(0.04)
                os.kill(process_id, signal.SIGCONT)

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def under_way(cluster: Cluster, count: int = WORKERS) -> list[Process]:
    workers = [cluster.worker() for _ in range(count)]
    time.sleep(1)
    cluster.wait_for_share(0.4)
    return workers


def undisturbed(cluster: Cluster) -> Result:
    return result_of(*under_way(cluster))


def hybrid(cluster: Cluster) -> Result:
    return result_of(cluster.ranks(*cluster.served))


def worker_killed(cluster: Cluster) -> Result:
    victim, *others = under_way(cluster)
    victim.kill()
    return result_of(*others)


def worker_frozen(cluster: Cluster) -> Result:
    workers = under_way(cluster)
    workers[0].send_signal(signal.SIGSTOP)
    cluster.wait_for_share(0.9)
    workers[0].send_signal(signal.SIGCONT)
    return result_of(*workers)


def worker_late(cluster: Cluster) -> Result:
    return result_of(*under_way(cluster, WORKERS - 1), cluster.worker())


def server_restarted(i: int) -> Callable[[Cluster], Result]:
    def run(cluster: Cluster) -> Result:
        workers = under_way(cluster)
        before = cluster.inspect(i)
        cluster.servers[i].kill()
        print(f"  killed at about step {before['steps']}, with {before['saved_steps']} saved")
        time.sleep(3)
        cluster.server(i)
        return result_of(*workers)

    return run


def network_dropped(cluster: Cluster) -> Result:
    workers = under_way(cluster)
    link = ["ip", "-n", cluster.far.namespace, "link", "set", INTERFACE]
    call(*link, "down")
    time.sleep(10)
    call(*link, "up")
    return result_of(*workers)


def one_slow_async(cluster: Cluster) -> Result:
    workers = [cluster.worker(threads=1) for _ in range(WORKERS)]
    with slowed(workers[-1].pid):
        return result_of(*workers)


def one_slow_sync(cluster: Cluster) -> Result:
    job = cluster.ranks()
    last = cluster.folder / str(WORKERS - 1)
    while not (last.exists() and last.read_text()):
        time.sleep(0.01)
    with slowed(int(last.read_text())):
        return result_of(job)


RUNS: dict[str, Callable[[Cluster], Result]] = {
    **{f"undisturbed {i + 1}": undisturbed for i in range(5)},
    "hybrid": hybrid,
    "worker killed": worker_killed,
    "worker frozen": worker_frozen,
    "worker late": worker_late,
    "first server restarted": server_restarted(0),
    "second server restarted": server_restarted(1),
    "network dropped": network_dropped,
    "one slow, async": one_slow_async,
    "one slow, sync": one_slow_sync,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("valid")
    parser.add_argument("--only", default="", help="the runs whose names hold this")
    args = parser.parse_args()
    job = [args.train, "--valid", args.valid, *JOB.split()]

    with tempfile.TemporaryDirectory() as model:
        command = ["spate", "train", *job, "--out", model]
        alone = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    print(f"one process: AUC {alone['auc']:.4f}, {alone['seconds']:.1f} s", flush=True)
    for name, run in RUNS.items():
        if args.only not in name:
            continue
        with two_machines(None) as machines, ExitStack() as stack:
            found = run(Cluster(stack, machines, job))
        line = f"{name}: AUC {found['auc'] - alone['auc']:+.4f}, {found['rows']:,} rows"
        line += f", {found['seconds']:.1f} s"
        if "mean_staleness" in found:
            line += (
                f", staleness {found['mean_staleness']:.1f}, {found['leased_again']} leased again"
            )
        print(line, flush=True)


if __name__ == "__main__":
    main()
