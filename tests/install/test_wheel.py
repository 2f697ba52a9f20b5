"""The wheel, in a virtual environment that sees nothing of the checkout or the toolchain."""

import contextlib
import csv
import http.client
import json
import os
import random
import re
import shutil
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from commands import DEV, HERE, main_job, run

PLAIN = {"PATH": os.defpath}
TRAIN = ["train", "clicks.csv", "--label", "clicked", "--out", "another"]
GLIBC_OR_PYTHON = re.compile(r"(ld-linux.*|lib(c|dl|gcc_s|m|pthread|resolv|rt|util))\.so|python")


@pytest.fixture(scope="module")
def wheel(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(DEV, "wheel", request.config.getoption("--python"), folder)
    (wheel,) = folder.iterdir()
    yield wheel
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def venv(request, wheel, tmp_path_factory):
    python = request.config.getoption("--python")
    folder = tmp_path_factory.mktemp("wheel")
    run(python, "-m", "venv", folder / "a venv")
    # The releases that users would get today: a clash with one is news that this is here to bring.
    others = ["pyarrow", "polars", "scikit-learn", "grpcio", "protobuf"]
    others += ["torch"] * request.config.getoption("--torch")
    run(folder / "a venv/bin/python", "-m", "pip", "install", "--no-compile", wheel, *others)
    yield folder / "a venv"
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def job(venv, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    return folder, *main_job(venv / "bin/spate", env=PLAIN, cwd=folder)


@pytest.fixture
def digest(job):
    """That of the command's model. Its logs are then in the current folder."""
    shutil.copytree(job[0], ".", dirs_exist_ok=True)
    return job[1]


@pytest.fixture
def neighbours(request):
    # PyTorch loads the machine's libstdc++ for all to bind to. Without PyTorch, this does.
    first = "torch" if request.config.getoption("--torch") else "libstdc++.so.6"
    return [first, "pyarrow", "polars", "sklearn", "grpc"]


@contextlib.contextmanager
def started(venv, words, *arguments):
    """The running command, and the first line of its log that has those words."""
    command = [venv / "bin/spate", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=PLAIN) as process:
        try:
            yield process, next(line for line in process.stderr if words in line)
        finally:
            process.kill()


def served(venv, model, route, request):
    """What a server of that model answers."""
    with started(venv, "Listening", "serve", model, "--listen", "127.0.0.1:0") as (_, line):
        connection = http.client.HTTPConnection("127.0.0.1", int(line.rpartition(":")[2]))
        connection.request("POST", route, json.dumps(request))
        return json.load(connection.getresponse())


def test_its_tag_is_the_one_that_auditwheel_gives_it(wheel):
    said = " ".join(run("auditwheel", "show", wheel).stdout.split())
    verdict = re.search(r'consistent with the following platform tag: "(\w+)"', said)[1]
    assert verdict == wheel.stem.rpartition("-")[2] == "manylinux_2_34_x86_64", said


def test_the_command_trains_the_model_that_the_checkouts_does(job):
    run(DEV, "build", "spate")
    assert job[1:] == main_job("spate")
    assert job[2] > 0.6


def test_it_works_when_imported_first(venv, digest, neighbours):
    done = run(venv / "bin/python", HERE / "neighbours.py", "spate", *neighbours, env=PLAIN)
    assert done.stdout.strip() == digest


def test_it_works_when_imported_last_and_shares_no_symbol(venv, digest, neighbours):
    traced = PLAIN | {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": "trace"}
    done = run(venv / "bin/python", HERE / "neighbours.py", *neighbours, "spate", env=traced)
    assert done.stdout.strip() == digest

    def is_ours(file):
        return re.search(r"/site-packages/spate(\.libs)?/", file) is not None

    trace = "".join(file.read_text() for file in Path().glob("trace.*"))
    bindings = set(re.findall(r"binding file (.+) \[0\] to (.+) \[0\]", trace))
    ours = [pair for pair in bindings if any(map(is_ours, pair))]
    assert any("libarrow" in user for user, _ in ours)
    partners = {Path(file).name for pair in ours for file in pair if not is_ours(file)}
    assert [name for name in partners if not GLIBC_OR_PYTHON.search(name)] == []


def test_it_holds_the_licences_of_its_libraries(venv):
    (notices,) = venv.glob("lib/*/site-packages/spate-*.dist-info/licenses/bundled")
    assert re.search(r"^libarrow \S+: Apache-2.0$", (notices / "PACKAGES").read_text(), re.M)


@pytest.mark.usefixtures("digest")
def test_under_mpirun_it_refuses_to_train_a_model_on_each_rank(venv):
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n"]
    assert "MPI is not built in" in run(*mpirun, 2, venv / "bin/spate", *TRAIN, status=2).stderr
    assert not Path("another").exists()
    run(*mpirun, 1, venv / "bin/spate", *TRAIN)


@pytest.mark.usefixtures("digest")
def test_without_a_gpu_it_says_what_cuda_lacks(venv):
    no_gpu = PLAIN | {"CUDA_VISIBLE_DEVICES": ""}
    done = run(venv / "bin/spate", *TRAIN, "--device", "cuda", status=2, env=no_gpu)
    assert "--device cpu" in done.stderr


@pytest.mark.usefixtures("digest")
def test_it_serves_the_scores_that_it_predicts(venv):
    predicted = run(venv / "bin/spate", "predict", "model", "tomorrow.csv", env=PLAIN).stdout
    scores = [float(row["score"]) for row in csv.DictReader(predicted.splitlines())]
    rows = list(csv.DictReader(Path("tomorrow.csv").read_text().splitlines()))
    answer = served(venv, "model", "/score", {"rows": rows[:50]})
    assert answer["scores"] == pytest.approx(scores[:50], abs=1e-5)


def test_it_recommends_and_serves_the_same_list(venv):
    # Each user takes six items in their order, so the next one is certain.
    starts = random.Random(0).choices(range(40), k=1000)
    events = [
        f"u{user},i{(start + step) % 40},{step}\n"
        for user, start in enumerate(starts)
        for step in range(6)
    ]
    Path("events.csv").write_text("user,item,time\n" + "".join(events))
    Path("new.csv").write_text("user,item,time\nnew,i3,0\nnew,i4,1\nnew,i5,2\n")
    roles = ["--user", "user", "--item", "item", "--time", "time"]
    run(venv / "bin/spate", "train", "events.csv", *roles, "--out", "model", env=PLAIN)

    lists = run(venv / "bin/spate", "recommend", "model", "new.csv", "--top", 3, env=PLAIN).stdout
    items = [row["item"] for row in csv.DictReader(lists.splitlines())]
    assert items[0] == "i6"
    request = {"history": ["i3", "i4", "i5"], "top": 3}
    assert served(venv, "model", "/recommend", request)["items"] == items


@pytest.mark.usefixtures("digest")
def test_it_has_its_own_kafka_client(venv):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        topic = f"kafka://127.0.0.1:{silent.getsockname()[1]}/clicks"
        with started(venv, "waiting for topic", "train", topic, "--out", "model") as (job, _):
            assert "spate.libs/librdkafka" in Path(f"/proc/{job.pid}/maps").read_text()


class EmptyStore(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_error(404)

    do_GET = do_HEAD


def test_s3_over_tls_trusts_what_the_machine_is_told_to(venv):
    run(
        *["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=store"],
        *["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"],
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    with HTTPServer(("127.0.0.1", 0), EmptyStore) as store:
        store.socket = tls.wrap_socket(store.socket, server_side=True)
        threading.Thread(target=store.serve_forever, daemon=True).start()
        aws = PLAIN | {
            "AWS_ENDPOINT_URL": f"https://127.0.0.1:{store.server_port}",
            "AWS_ACCESS_KEY_ID": "reader",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        inspect = [venv / "bin/spate", "inspect", "s3://logs/clicks.csv?region=us-east-1"]
        trusting = run(*inspect, status=2, env=aws | {"SSL_CERT_FILE": "cert.pem"})
        wary = run(*inspect, status=2, env=aws)
        store.shutdown()
    assert "does not exist" in trusting.stderr
    assert "curlCode: 60" in wary.stderr  # the peer's certificate was not vouched for
