"""Input from s3://, served by SeaweedFS on loopback."""

import gzip
import json
import signal
import subprocess
import threading
from functools import partial
from pathlib import Path

import pytest
from program import command, refusal, result, run, scores, train
from s3_servers import Proxy, Request

# Both passes read from the store, so that a late request is one of training.
SMALL = ["--hidden", 8, "--dim", 4, "--batch-size", 2048, "--epochs", 2, "--input-cache", 0]
RESUME = ["--label", "clicked", "--out", "model", "--resume"]
TWO_ATTEMPTS = {"AWS_MAX_ATTEMPTS": "2"}
ROWS = b"a,b\n1,2\n"


@pytest.fixture(scope="module")
def store(store):
    store.put("logs/small.csv", ROWS)
    return store


@pytest.fixture(scope="module")
def long_log(store, shared):
    """Several windows, and several downloads. It is in the store as CSV, gzip and Parquet."""
    for name in ("long.csv", "long.parquet"):
        result("synth", "--rows", 150_000, "--out", shared / name)
        store.put(f"logs/{name}", (shared / name).read_bytes())
    store.put("logs/long.csv.gz", gzip.compress((shared / "long.csv").read_bytes(), 1))
    return shared / "long.csv"


@pytest.fixture(scope="module")
def digest(long_log, shared):
    return train(long_log, *SMALL, out=shared / "long-model")["digest"]


def failing_from(number):
    return lambda request: request.forward() if request.number < number else request.fail()


def failing_near_the_end_of(earlier):
    """For a job that repeats the one that this proxy served."""
    return failing_from(len(earlier.requests) * 4 // 5)


def test_an_object_trains_and_scores_as_the_local_file_does(store, clicks):
    store.put("logs/clicks.csv", clicks.read_bytes())
    remote = train("s3://logs/clicks.csv", "--epochs", 1, env=store.environment)
    assert remote["digest"] == train(clicks, "--epochs", 1, out="local")["digest"]
    assert scores("model", "s3://logs/clicks.csv", env=store.environment) == scores("model", clicks)


def test_a_prefix_is_a_folder_of_any_formats(store, model, tomorrow, tmp_path):
    result("synth", "--rows", 2_000, "--out", "part.parquet")
    store.put("logs/day/1.csv.gz", gzip.compress(tomorrow.read_bytes()))
    store.put("logs/day/2/part.parquet", (tmp_path / "part.parquet").read_bytes())
    store.put("logs/day/_SUCCESS", b"not data")
    assert scores(model, "s3://logs/day/", env=store.environment) == scores(
        model, tomorrow, "part.parquet"
    )


def test_a_missing_object_is_named(store):
    assert "s3://logs/nowhere.csv does not exist" in refusal(
        "inspect", "s3://logs/nowhere.csv", env=store.environment
    )


def test_a_wrong_key_is_refused(store):
    environment = store.environment | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    assert "cannot read s3://logs/small.csv" in refusal(
        "inspect", "s3://logs/small.csv", env=environment
    )


def test_a_refusal_is_not_tried_again(store):
    with Proxy(store, partial(Request.fail, status=403, code="AccessDenied")) as proxy:
        refusal("inspect", "s3://logs/small.csv", env=proxy.environment)
    assert len(proxy.requests) == 1


def test_reading_prints_nothing_of_its_own(store):
    Path("small.csv").write_bytes(ROWS)
    remote = run("inspect", "s3://logs/small.csv", env=store.environment)
    assert remote.stderr == run("inspect", "small.csv").stderr


def test_a_key_may_hold_any_character(store):
    keys = ["100%.csv", "two words.csv", "at 12%3A00/a#b=c.csv", "a+b@c:d.csv", "[what]?*.csv"]
    for key in keys:
        store.put(f"logs/odd/{key}", ROWS)
    addresses = [f"s3://logs/odd/{key}" for key in keys]
    assert result("inspect", *addresses, env=store.environment)["rows"] == len(keys)
    assert result("inspect", "s3://logs/odd", env=store.environment)["rows"] == len(keys)


def test_a_key_is_percent_decoded_unless_it_exists_as_written(store):
    address = "s3://logs/coded/a%20b.csv?region=us-east-1"
    store.put("logs/coded/a b.csv", ROWS)
    assert result("inspect", address, env=store.environment)["rows"] == 1
    store.put("logs/coded/a%20b.csv", ROWS + b"3,4\n")
    assert result("inspect", address, env=store.environment)["rows"] == 2


def test_an_address_may_hold_credentials(store):
    environment = store.environment | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    run("inspect", "s3://reader:test@logs/small.csv", env=environment)


@pytest.mark.parametrize(
    "address",
    [
        "s3://key:hunter2@logs/two words.csv",
        "s3://key:12/hunter2@logs/small.csv",
        "s3://key:hunter2 #?@logs/small.csv",
        "s3://key:hunter2?a=b@logs/small.csv",
        "s3://logs/small.csv?X-Amz-Signature=hunter2",
    ],
)
def test_a_secret_in_an_address_is_not_shown(store, address):
    assert "hunter2" not in run("inspect", address, status=2, env=store.environment).stderr


def test_aws_ca_bundle_names_whom_to_trust(store):
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=store -keyout ca.pem -out ca.pem"
    for_loopback = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *for_loopback], check=True, capture_output=True)
    with Proxy(store, certificate="ca.pem") as proxy:
        inspect = ["inspect", "s3://logs/small.csv"]
        run(*inspect, env=proxy.environment | {"AWS_CA_BUNDLE": "ca.pem"})
        assert "curlCode: 60" in refusal(*inspect, env=proxy.environment)
        assert "curlCode: 77" in refusal(
            *inspect, env=proxy.environment | {"AWS_CA_BUNDLE": "nowhere.pem"}
        )


def test_transient_failures_do_not_change_the_model(store, digest):
    faults = [
        Request.fail,
        partial(Request.fail, status=500, code="InternalError"),
        partial(Request.fail, status=429, code="TooManyRequests"),
        partial(Request.answer, status=502, headers={}, body=b""),
        partial(Request.forward, share=0.5),
        Request.reset,
    ]

    def unreliably(request):
        turn, rest = divmod(request.number, 3)
        (faults[turn % len(faults)] if rest == 0 else Request.forward)(request)

    with Proxy(store, unreliably) as proxy:
        assert train("s3://logs/long.csv", *SMALL, env=proxy.environment)["digest"] == digest


def test_a_request_that_gets_no_answer_is_tried_again(store):
    with Proxy(store, lambda r: r.stall() if r.number == 0 else r.forward()) as proxy:
        run("inspect", "s3://logs/small.csv", env=proxy.environment)


def gives_up_at(number, store, address):
    with Proxy(store, failing_from(number)) as proxy:
        failed = run(
            "inspect", address, status=1, env=proxy.environment | {"AWS_MAX_ATTEMPTS": "1"}
        )
    return "spate: gave up on s3://logs/" in failed.stderr


def test_an_outage_while_listing_is_not_blamed_on_the_input(store):
    store.put("logs/folder/small.csv", ROWS)
    assert all(gives_up_at(number, store, "s3://logs/folder") for number in range(4))


@pytest.mark.parametrize("name", ["long.csv.gz", "long.parquet"])
def test_an_outage_while_decoding_is_not_blamed_on_the_input(store, long_log, name):
    with Proxy(store) as proxy:
        run("inspect", f"s3://logs/{name}", env=proxy.environment)
    gets = [number for number, method in enumerate(proxy.requests) if method == "GET"]
    assert all(gives_up_at(number, store, f"s3://logs/{name}") for number in (*gets[:3], gets[-1]))


@pytest.mark.parametrize("name", ["long.csv", "long.parquet"])
def test_an_outage_leaves_a_checkpoint_that_resumes(store, long_log, name):
    job = ["train", f"s3://logs/{name}", *SMALL, *RESUME]
    with Proxy(store) as proxy:
        whole = train(f"s3://logs/{name}", *SMALL, out="whole", env=proxy.environment)
    with Proxy(store, failing_near_the_end_of(proxy)) as proxy:
        log = run(*job, status=1, env=proxy.environment | TWO_ATTEMPTS).stderr
        assert "saved a checkpoint" in log
        assert f"gave up on s3://logs/{name} after 2 attempts" in log
        proxy.respond = Request.forward
        resumed = run(*job, "--json", env=proxy.environment)
    assert "resuming" in resumed.stderr
    assert json.loads(resumed.stdout)["digest"] == whole["digest"]


def test_an_outage_of_one_rank_has_all_of_them_save_a_checkpoint(store, long_log):
    def on_two_ranks(out, second):
        job = command("train", "s3://logs/long.csv", *SMALL, "--label", "clicked", "--out", out)
        job += ["--resume", "--json"]
        elsewhere = ["env", f"AWS_ENDPOINT_URL={second.environment['AWS_ENDPOINT_URL']}"]
        launch = ["mpirun", "-n", "1", *job, ":", "-n", "1", *elsewhere, *job]
        with Proxy(store) as first:
            environment = first.environment | TWO_ATTEMPTS
            return subprocess.run(
                launch, env=environment, capture_output=True, text=True, timeout=120
            )

    with Proxy(store) as proxy:
        whole = on_two_ranks("whole", proxy)
    with Proxy(store, failing_near_the_end_of(proxy)) as proxy:
        failed = on_two_ranks("model", proxy)
        assert failed.returncode == 1
        assert "saved a checkpoint" in failed.stderr
        proxy.respond = Request.forward
        resumed = on_two_ranks("model", proxy)
    assert "resuming" in resumed.stderr
    assert json.loads(resumed.stdout)["digest"] == json.loads(whole.stdout)["digest"]


def test_a_signal_ends_the_retries_and_leaves_a_checkpoint(store, digest):
    with Proxy(store) as proxy:
        train("s3://logs/long.csv", *SMALL, out="whole", env=proxy.environment)
    arguments = ["train", "s3://logs/long.csv", *SMALL, *RESUME]
    with (
        Proxy(store, failing_near_the_end_of(proxy)) as proxy,
        subprocess.Popen(
            command(*arguments), env=proxy.environment, stderr=subprocess.PIPE, text=True
        ) as job,
    ):
        assert any("S3 is failing" in line for line in job.stderr)
        job.terminate()
        assert "saved a checkpoint" in job.communicate(timeout=60)[1]
    assert job.returncode == 128 + signal.SIGTERM
    with Proxy(store) as proxy:
        assert result(*arguments, env=proxy.environment)["digest"] == digest


class Overlap:
    """Holds each range but an object's first until `wanted` wait together, or for `seconds`."""

    def __init__(self, wanted, seconds):
        self.wanted = wanted
        self.seconds = seconds
        self.waiting = 0
        self.reached = threading.Event()

    def __call__(self, request):
        if request.headers.get("Range", "bytes=0-").startswith("bytes=0-"):
            return request.forward()
        with request.server.lock:
            self.waiting += 1
            if self.waiting >= self.wanted:
                self.reached.set()
        self.reached.wait(self.seconds)
        with request.server.lock:
            self.waiting -= 1
        return request.forward()


def test_one_thread_has_many_shuffled_chunks_on_their_way(store, long_log):
    with Proxy(store, overlap := Overlap(16, seconds=0.1)) as proxy:
        trained = train("s3://logs/long.csv", *SMALL, "--threads", 1, env=proxy.environment)
    assert overlap.reached.is_set()
    assert trained["digest"] == train(long_log, *SMALL, "--threads", 1, out="local")["digest"]


def test_arrow_io_threads_limits_the_requests_at_once(store, long_log):
    with Proxy(store, overlap := Overlap(2, seconds=0.01)) as proxy:
        run("inspect", "s3://logs/long.csv", env=proxy.environment | {"ARROW_IO_THREADS": "1"})
    assert not overlap.reached.is_set()


def test_a_stream_is_read_ahead(store, long_log, model):
    with Proxy(store, overlap := Overlap(3, seconds=2)) as proxy:
        remote = scores(model, "s3://logs/long.csv", "--threads", 1, env=proxy.environment)
    assert overlap.reached.is_set()
    assert remote == scores(model, long_log)


def test_chunks_in_order_share_their_requests(store, long_log):
    with Proxy(store) as proxy:
        flags = ["--epochs", 1, "--shuffle", "none", "--valid", "none"]
        train("s3://logs/long.csv", *flags, env=proxy.environment)
    assert proxy.requests.count("GET") < 150_000 / 1024


def test_an_object_that_is_replaced_in_mid_run_is_refused(store, long_log):
    store.put("logs/replaced.csv", long_log.read_bytes())

    def replacing(request):
        if request.number == 40:
            store.put("logs/replaced.csv", ROWS)
        request.forward()

    with Proxy(store, replacing) as proxy:
        message = refusal("train", "s3://logs/replaced.csv", *RESUME, env=proxy.environment)
    assert "changed while it was being read" in message
