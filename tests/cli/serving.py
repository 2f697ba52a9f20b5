"""Inference servers and live runs as real processes on loopback."""

import contextlib
import http.client
import json
import re
import socket
import threading
from pathlib import Path

import pyarrow.ipc
from program import wait_until
from prometheus_client.parser import text_string_to_metric_families


class Served:
    def __init__(self, cluster, model, *flags, **options):
        self.process = cluster.start("serve", model, "--listen", "127.0.0.1:0", *flags, **options)
        wait_until(lambda: re.search("Listening on .*\n", self.log()), self.process)
        ports = re.findall(r":(\d+)", re.search("Listening on .*", self.log())[0])
        self.port, self.grpc_port = int(ports[0]), int(ports[-1])

    def log(self):
        return self.process.log.read_text()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def ask(self, path, body=None, status=200, headers=(), connection=None):
        """Its JSON, with the response's digest under "digest"."""
        with contextlib.ExitStack() as own:
            connection = connection or own.enter_context(contextlib.closing(self.connect()))
            text = body if body is None or isinstance(body, str | bytes) else json.dumps(body)
            connection.request("GET" if body is None else "POST", path, text, dict(headers))
            response = connection.getresponse()
            answer = json.loads(response.read())
        assert response.status == status, answer
        return answer | {"digest": response.getheader("Spate-Digest")}

    def scores(self, rows, **more):
        return self.ask("/score", {"rows": rows, **more})["scores"]

    def refusal(self, body, path="/score", status=400, **options):
        return self.ask(path, body, status, **options)["error"]

    def digest(self):
        return self.ask("/ready")["digest"]

    def wait_for(self, digest):
        wait_until(lambda: self.digest() == digest, self.process)

    def metric(self, name, **labels):
        with contextlib.closing(self.connect()) as connection:
            connection.request("GET", "/metrics")
            families = text_string_to_metric_families(connection.getresponse().read().decode())
        samples = [sample for family in families for sample in family.samples]
        (value,) = (s.value for s in samples if (s.name, s.labels) == (name, labels))
        return value

    @contextlib.contextmanager
    def hammered(self, rows, clients=3):
        """Gives a set that has each digest and its scores. No request may fail."""
        seen, faults, done = set(), [], threading.Event()

        def keep_asking():
            try:
                with contextlib.closing(self.connect()) as connection:
                    while not done.is_set():
                        answer = self.ask("/score", {"rows": rows}, connection=connection)
                        seen.add((answer["digest"], tuple(answer["scores"])))
            except Exception as fault:
                faults.append(fault)

        threads = [threading.Thread(target=keep_asking) for _ in range(clients)]
        for thread in threads:
            thread.start()
        try:
            yield seen
        finally:
            done.set()
            for thread in threads:
                thread.join()
        assert faults == []


def published(folder="model"):
    """The folder's model, as model.json has it; None if it has none."""
    manifest = Path(folder, "model.json")
    return json.loads(manifest.read_text()).get("model") if manifest.exists() else None


def live_result(folder="model"):
    """What a live run has published, with no rows if it has not."""
    result = model["description"]["result"] if (model := published(folder)) else {}
    return result if "updates" in result else {"rows": 0}


def wait_for_rows(process, rows, folder="model"):
    wait_until(lambda: live_result(folder)["rows"] >= rows, process)
    assert live_result(folder)["rows"] == rows
    return live_result(folder)


def shows_of_users(folder="model"):
    """How often the model has learnt each ID of its first field."""
    shows = {}
    for layer in published(folder)["snapshot"]["table"]["layers"]:
        for file in layer["rows"]:
            rows = pyarrow.ipc.open_file(Path(folder, file["name"])).read_all().to_pylist()
            shows |= {row["key"]: round(row["shows"]) for row in rows if row["space"] == 0}
    return shows
