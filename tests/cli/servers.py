"""Servers and workers as real processes on loopback."""

import contextlib
import json
import re
import subprocess
from pathlib import Path

from program import command, result, wait_until


class Cluster(contextlib.ExitStack):
    """Ends every process that it started."""

    def __init__(self):
        super().__init__()
        self.servers = []
        self.addresses = []
        self.started = 0

    def start(self, *arguments, ranks=None, **options):
        self.started += 1
        log = Path(f"process{self.started}.log")
        launcher = ["mpirun", "-n", str(ranks)] if ranks else []
        with log.open("w") as errors:
            process = subprocess.Popen(
                [*launcher, *command(*arguments)],
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                **options,
            )
        self.enter_context(process)
        self.callback(process.terminate if ranks else process.kill)  # mpirun passes that on
        process.log = log
        return process

    def serve(self, folder, address, *flags):
        server = self.start("server", "--listen", address, "--dir", folder, "--threads", 1, *flags)
        wait_until(lambda: re.search("listening on .*\n", server.log.read_text()), server)
        return server, re.search("listening on (.*)", server.log.read_text())[1]

    def add_servers(self, count, *flags):
        for _ in range(count):
            server, address = self.serve(f"shard{len(self.servers)}", "127.0.0.1:0", *flags)
            self.servers.append(server)
            self.addresses.append(address)
        return ["--servers", ",".join(self.addresses[-count:])]

    def restart(self, i):
        self.servers[i].wait()
        self.servers[i], _ = self.serve(f"shard{i}", self.addresses[i])

    def inspect(self, i=0):
        return result("inspect", self.addresses[i])

    def wait_for_steps(self, steps, worker):
        wait_until(lambda: self.inspect()["steps"] >= steps, worker)


def ending(process, status=0):
    """Its result, or else its last words."""
    output = process.communicate(timeout=200)[0]
    assert process.returncode == status, process.log.read_text()
    return json.loads(output) if status == 0 else process.log.read_text()
