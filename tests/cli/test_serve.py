"""spate serve: its own paths, its limits, and how it follows its folder."""

import contextlib
import http.client
import json
import os
import resource
import shutil
import signal
import ssl
import subprocess
from pathlib import Path

import pytest
from made_logs import QUICK, USERS, by_user
from program import read_rows, refusal, result, run, scores, train, wait_until, write_rows
from servers import Cluster, ending
from serving import Served, published


@pytest.fixture(scope="module")
def served(model, tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("serve")), Cluster() as cluster:
        server = Served(cluster, model)
        server.process.log = server.process.log.absolute()
        yield server


@pytest.fixture(scope="module")
def rows(tomorrow):
    return read_rows(tomorrow)


def raw_request(body):
    return f"POST /score HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def response_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read())


@pytest.mark.sanitized
def test_scores_are_those_of_predict(served, model, tomorrow, rows):
    expected = scores(model, tomorrow)
    assert served.scores(rows) == pytest.approx(expected, abs=1e-6)
    assert served.scores(rows[:1]) == pytest.approx(expected[:1], abs=1e-6)
    assert served.scores([]) == []


def test_values_may_be_typed_null_or_left_out_of_some_rows(served, rows):
    def typed(row):
        own = {name.upper(): row[name] for name in reversed(row)}
        own |= {"PRICE": float(row["price"]), "AGE": int(row["age"]) if row["age"] else None}
        return own | {"other": {"ignored": [1, {"a": None}]}}

    some = rows[:200]
    assert served.scores([typed(row) for row in some]) == served.scores(some)
    sparse = [{name: value for name, value in row.items() if value} for row in some]
    assert sparse != some
    assert served.scores(sparse) == served.scores(some)


def test_shared_columns_stand_for_every_row(served, rows):
    shared = {name: rows[0][name] for name in ["user", "country", "hour"]}
    own = [{name: row[name] for name in row.keys() - shared.keys()} for row in rows[:300]]
    assert served.scores(own, shared=shared) == served.scores([row | shared for row in own])
    assert served.scores([{}] * 3, shared=rows[0]) == pytest.approx(served.scores(rows[:1]) * 3)


def test_lists_maps_nested_columns_and_long_ids_are_read_as_in_json_lines(cluster):
    def row(i):
        return {
            "clicked": int(i % 3 == 0),
            "item": 2**60 + i % 9,
            "tags": [f"t{i % 3}", f"u{i % 5}"][: i % 3],
            "terms": [{"id": f"w{i % 4}", "weight": 1 + i % 2}],
            "user": {"city": f"c{i % 7}", "age": 20 + i % 30} if i % 11 else None,
            "seen": [{"shop": f"s{i % 6}", "kind": "a"}, {"shop": f"s{i % 4}", "kind": "b"}],
            **({"rare": "yes"} if i % 50 == 1 else {}),
        }

    rows = [row(i) for i in range(600)]
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    train("rows.jsonl", "--epochs", 2)
    served, expected = Served(cluster, "model"), scores("model", "rows.jsonl")
    assert served.scores(rows) == pytest.approx(expected, abs=1e-6)
    assert [served.scores([row])[0] for row in rows[:24]] == pytest.approx(expected[:24], abs=1e-6)
    as_map = rows[1] | {"terms": {"w1": 2}}
    assert served.scores([as_map]) == served.scores(rows[1:2])


def test_a_number_has_a_point_even_if_the_log_had_commas(cluster):
    lines = [f"{i % 2};u{i % 7};{i % 40},5" for i in range(400)]
    Path("rows.csv").write_text("\n".join(["clicked;user;price", *lines]))
    train("rows.csv", "--epochs", 1)
    given = [{"user": "u0", "price": price} for price in (0.5, "0,5")]
    assert Served(cluster, "model").scores(given) == pytest.approx(
        scores("model", "rows.csv")[:1] * 2, abs=1e-6
    )


def test_several_targets_give_a_list_for_each_row(cluster, clicks, rows):
    train(clicks, "--regress", "price", "--epochs", 1)
    answer = Served(cluster, "model").ask("/score", {"rows": rows[:2]})
    write_rows("two.csv", rows[:2])
    expected = [line.split(",") for line in run("predict", "model", "two.csv").stdout.split()[1:]]
    assert answer["targets"] == ["clicked", "price"]
    assert answer["scores"] == [pytest.approx([*map(float, row)], rel=1e-5) for row in expected]


@pytest.mark.sanitized
def test_requests_that_arrive_together_get_what_each_would_alone(served, rows):
    requests = [[rows[0]]] * 6 + [rows[i : i + 1 + i % 5 // 4] for i in range(30)]
    requests[9] = [rows[9] | {"price": "dear"}]
    bodies = [json.dumps({"rows": some}) for some in requests]
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(served.socket()) for _ in bodies]
        alone = []
        for connection, body in zip(connections, bodies, strict=True):
            connection.sendall(raw_request(body))
            alone.append(response_on(connection))
        served.process.send_signal(signal.SIGSTOP)
        for connection, body in zip(connections, bodies, strict=True):
            connection.sendall(raw_request(body))
        served.process.send_signal(signal.SIGCONT)
        assert [response_on(connection) for connection in connections] == alone
    assert [status for status, _ in alone].count(400) == 1


@pytest.mark.sanitized
def test_a_bad_request_names_its_column_and_row(served, rows):
    def refused(*given, **more):
        return served.refusal({"rows": list(given), **more})

    assert 'row 2: column "price" has "dear"' in refused(rows[0], rows[1] | {"price": "dear"})
    assert 'row 2: column "price" has 2 values' in refused(rows[0], rows[1] | {"price": [1, 2]})
    assert 'row 1: column "user" has lists or objects' in refused(rows[0] | {"user": [["a"]]})
    assert 'row 1: column "price" has NaN' in served.refusal('{"rows": [{"price": NaN}]}')
    assert "row 2: it is not an object" in refused(rows[0], 7)
    assert 'column "item", which no row has' in refused(
        {k: v for k, v in rows[0].items() if k != "item"}
    )
    assert 'column "user" twice' in refused(rows[0], shared={"user": "u1"})
    assert 'row 1: column "user" is given twice' in served.refusal(
        '{"rows": [{"user": 1, "user": 2}]}'
    )
    assert 'Did you mean "shared"?' in refused(rows[0], shard={})
    assert "no recommender" in served.refusal({"history": []}, "/recommend")


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "body",
    [
        "",
        "{}",
        "[]",
        '{"rows": 1}',
        '{"rows": [{"user": "a"}',
        '{"rows": []} 1',
        '{"rows": [{"user": 12abc}]}',
        '{"rows": [{"price": NaN}]}',
        '{"rows": [{"other": nul}]}',
        b'{"rows": [{"user": "\xff"}]}',
        '{"rows": [{"other": ' + "[" * 100_000 + "]" * 100_000 + "}]}",
    ],
    ids=lambda body: body[:24],
)
def test_what_is_not_a_request_is_refused(served, body):
    assert served.refusal(body)


def test_a_request_past_a_limit_is_refused(served, rows):
    assert "more rows" in served.refusal({"rows": [{}] * 70_000, "shared": rows[0]}, status=413)
    long = rows[0] | {"user": "u" * 10_000}
    assert "shared values" in served.refusal({"rows": [{}] * 2_000, "shared": long}, status=413)
    assert "header" in served.refusal("{}", status=431, headers={"Long": "x" * 20_000})
    assert "compressed" in served.refusal("{}", status=415, headers={"Content-Encoding": "gzip"})
    with served.socket() as connection:  # before any of it is sent
        connection.sendall(b"POST /score HTTP/1.1\r\nContent-Length: 17000000\r\n\r\n")
        assert response_on(connection)[0] == 413
    assert "16.0 MiB" in served.refusal(" " * 17_000_000, status=413)


@pytest.mark.sanitized
def test_it_speaks_http_as_clients_do(served, rows):
    body = json.dumps({"rows": rows[:1]})
    expected = (200, {"scores": served.scores(rows[:1])})
    with served.socket() as connection:
        connection.sendall(
            raw_request(body).replace(b"\r\n\r\n", b"\r\nExpect: 100-continue\r\n\r\n")[
                : -len(body)
            ]
        )
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body.encode())
        assert response_on(connection) == expected
        chunks = "".join(f"{len(part):x}\r\n{part}\r\n" for part in (body[:9], body[9:], ""))
        for byte in f"POST /score?a=b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}":
            connection.sendall(byte.encode())
        assert response_on(connection) == expected
        connection.sendall(raw_request(body) * 2 + b"HEAD /health HTTP/1.0\r\n\r\n")
        pipelined = connection.makefile("rb").read()
        assert pipelined.count(b"200 OK") == 3
        assert pipelined.endswith(b"close\r\n\r\n")
    with served.socket() as connection:
        connection.sendall(b"\x16\x03\x01 hello\r\n\r\n")
        assert response_on(connection)[0] == 400
    assert "takes POST" in served.refusal(None, status=405)
    assert "POST to /score" in served.refusal(None, "/predict", status=404)


def test_slow_clients_hold_up_nobody_until_there_are_too_many(cluster, model, rows):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    served = Served(cluster, model, "--threads", 1)
    with contextlib.ExitStack() as stack:
        own = stack.enter_context(contextlib.closing(served.connect()))
        expected = served.ask("/score", {"rows": rows[:1]}, connection=own)
        for i in range(4095):
            stack.enter_context(served.socket()).sendall(raw_request("{" * 100)[: 10 + i % 100])
        assert served.ask("/score", {"rows": rows[:1]}, connection=own) == expected
        status, answer = response_on(stack.enter_context(served.socket()))
        assert status == 503
        assert "4,096 connections" in answer["error"]


def test_bodies_that_wait_take_bounded_memory(cluster, model, rows):
    served = Served(cluster, model)
    with contextlib.ExitStack() as stack:
        for _ in range(40):
            with contextlib.suppress(OSError):
                stack.enter_context(served.socket()).sendall(raw_request(" " * 16_000_000)[:-1])
        assert served.scores(rows[:1])
        peak = Path(f"/proc/{served.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    assert int(peak) < 450_000
    assert served.metric("spate_requests_total", endpoint="score", code="503") >= 20
    assert len(served.scores(rows)) == len(rows)


def test_a_full_queue_is_refused_at_once(cluster, model, rows):
    served = Served(cluster, model, "--threads", 1)
    slow = raw_request(json.dumps({"rows": [{}] * 5_000, "shared": rows[0]}))
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(served.socket()) for _ in range(400)]
        served.process.send_signal(signal.SIGSTOP)
        for connection in connections:
            connection.sendall(slow)
        served.process.send_signal(signal.SIGCONT)
        statuses = [response_on(connection)[0] for connection in connections]
    assert set(statuses) == {200, 503}
    assert statuses.count(200) >= 256


def test_metrics_count_requests_and_describe_the_model_and_its_columns(cluster, clicks, rows):
    digest = train(clicks, "--epochs", 1, "--numbers", "plain")["digest"]
    served = Served(cluster, "model")
    known = read_rows(clicks)[0] | {"price": "1.5"}
    served.scores(
        [known] * 5 + [known | {"item": "new"}] * 3 + [known | {"price": None, "user": ""}] * 2
    )
    served.refusal("{}")
    assert served.metric("spate_requests_total", endpoint="score", code="200") == 1
    assert served.metric("spate_request_errors_total", endpoint="score") == 1
    assert served.metric("spate_request_duration_seconds_count", endpoint="score") == 1
    assert served.metric("spate_rows_total") == 10
    assert served.metric("spate_model_info", digest=digest) == 1
    assert 0 < served.metric("spate_model_age_seconds") < 300
    assert served.metric("spate_column_unseen_share", column="item") == pytest.approx(0.3)
    assert served.metric("spate_column_missing_share", column="user") == pytest.approx(0.2)
    assert served.metric("spate_column_missing_share", column="price") == pytest.approx(0.2)
    assert served.metric("spate_column_missing_share", column="item") == 0


@pytest.mark.sanitized
def test_it_follows_new_models_and_rollbacks_and_no_request_sees_a_mixture(
    cluster, model, tomorrow, rows
):
    shutil.copytree(model, "model")
    served = Served(cluster, "model")
    first = served.digest()
    with served.hammered(rows[:20]) as seen:
        second = train(tomorrow, "--epochs", 1, "--model", "lr")["digest"]
        for digest in second, first, second:
            served.wait_for(digest)
            wait_until(lambda digest=digest: digest in dict(seen.copy()))
            run("rollback", "model", "--force")
        served.wait_for(first)
    assert len(seen) == 2
    write_rows("some.csv", rows[:20])
    assert dict(seen)[second] == pytest.approx(scores("model/previous", "some.csv"), abs=1e-6)
    wait_until(lambda: served.log().count("Serving ") == 5)


def test_a_damaged_model_is_refused_until_it_is_whole(cluster, model, tomorrow, rows):
    shutil.copytree(model, "model")
    served = Served(cluster, "model")
    before = served.ask("/score", {"rows": rows[:5]})
    digest = train(tomorrow, "--epochs", 1, out="other")["digest"]
    name = published("other")["snapshot"]["table"]["layers"][0]["rows"][0]["name"]
    whole = Path("other", name).read_bytes()
    Path("other", name).write_bytes(whole[:-100] + bytes(100))
    for file in sorted(Path("other").iterdir(), key=lambda file: file.suffix == ".json"):
        file.replace(Path("model", file.name))
    wait_until(lambda: f"{name} is damaged" in served.log())
    assert served.ask("/score", {"rows": rows[:5]}) == before
    assert served.metric("spate_model_changes_total", outcome="refused") == 1

    Path("model", name).write_bytes(whole)
    served.wait_for(digest)
    shutil.rmtree("model")
    wait_until(lambda: f"still serving {digest}" in served.log())
    os.symlink(model, "model")
    served.wait_for(before["digest"])


def test_it_waits_for_a_job_that_has_yet_to_publish(cluster, clicks):
    assert "nowhere" in refusal("serve", "nowhere")
    os.mkdir("logs")
    job = cluster.start("train", "logs", "--follow", "--label", "clicked", "--out", "model")
    wait_until(Path("model/.spate-lock").exists, job)
    served = Served(cluster, "model")
    assert served.ask("/health")["live"]
    assert "no model yet" in served.refusal(None, "/v2/health/ready", status=503)
    shutil.copy(clicks, "logs")
    wait_until(lambda: "Serving" in served.log(), job)
    assert served.ask("/v2/health/ready")["ready"]


@pytest.mark.sanitized
def test_sigterm_finishes_the_requests_under_way(cluster, model, rows):
    served = Served(cluster, model, "--grpc", "127.0.0.1:0")
    request = raw_request(json.dumps({"rows": rows[:500]}))
    with served.socket() as idle, served.socket() as begun:
        begun.sendall(request[:1000])
        expected = served.scores(rows[:500])
        served.process.terminate()
        assert idle.recv(1) == b""
        with pytest.raises(ConnectionRefusedError):
            served.socket()
        begun.sendall(request[1000:])
        assert response_on(begun) == (200, {"scores": expected})
    ending(served.process, 128 + signal.SIGTERM)


def test_beyond_loopback_it_needs_tls_and_a_token(cluster, model, rows):
    assert "needs TLS" in refusal("serve", model, "--listen", "0.0.0.0:0")
    assert "needs TLS" in refusal("serve", model, "--grpc", "0.0.0.0:0")
    for name in "server", "other":
        subprocess.run(
            f"openssl req -x509 -newkey ed25519 -nodes -keyout {name}.key "
            f"-out {name}.pem -subj /CN=spate "
            "-addext subjectAltName=IP:127.0.0.1".split(),
            check=True,
            capture_output=True,
        )
    assert "--tls-key" in refusal(
        "serve", model, "--tls-cert", "server.pem", "--tls-key", "other.key"
    )
    Path("token").write_text("sesame\n")
    served = Served(
        cluster,
        model,
        "--tls-cert",
        "server.pem",
        "--tls-key",
        "server.key",
        "--token-file",
        "token",
    )
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        served.ask("/health")
    trust = ssl.create_default_context(cafile="server.pem")
    served.connect = lambda: http.client.HTTPSConnection("127.0.0.1", served.port, context=trust)
    assert served.ask("/ready")["ready"]
    for path, body in (
        ("/score", {"rows": rows[:1]}),
        ("/metrics", None),
        ("/v2/models/model", None),
    ):
        assert "token" in served.refusal(body, path, 401, headers={"Authorization": "Bearer sesam"})
    assert len(
        served.ask("/score", {"rows": rows}, headers={"Authorization": "Bearer sesame"})["scores"]
    ) == len(rows)


def test_a_port_that_is_taken_is_named(served, model):
    address = f"127.0.0.1:{served.port}"
    assert f"cannot listen on {address}" in refusal("serve", model, "--listen", address)
    assert "Give --grpc a free port" in refusal(
        "serve", model, "--listen", "127.0.0.1:0", "--grpc", address
    )


def test_serve_and_server_point_to_each_other(model):
    assert "use spate serve MODEL" in refusal("server", model)
    assert "use spate serve MODEL" in refusal("server", model, "--listen", "127.0.0.1:0")
    assert "use spate server --dir" in refusal("serve", "--dir", "shard", "--listen", "127.0.0.1:0")


def lists_of(model, events, *flags):
    result("recommend", model, events, "--out", "lists.csv", *flags)
    return by_user(read_rows("lists.csv"))


@pytest.mark.sanitized
def test_lists_are_those_of_recommend(cluster, sasrec, log):
    served = Served(cluster, sasrec)
    histories = list(by_user(read_rows(log)).items())[:20]
    for flags, more in ([], {}), (["--top", 3, "--repeat"], {"top": 3, "repeat": True}):
        expected = lists_of(sasrec, log, *flags)
        for user, history in histories:
            answer = served.ask("/recommend", {"user": user, "history": history, **more})
            assert answer["items"] == expected[user]
            assert answer["scores"] == sorted(answer["scores"], reverse=True)

    write_rows("new.csv", [{"user": "new", "item": "unheard of", "time": 0}])
    popular = lists_of(sasrec, "new.csv")["new"]
    for request in {}, {"history": []}, {"user": 7, "history": ["unheard of", None]}:
        assert served.ask("/recommend", request)["items"] == popular
    assert served.metric("spate_history_events_total", item="unseen") == 1
    assert 'row 1: the event has no "item"' in served.refusal(
        {"history": [{"id": 1}]}, "/recommend"
    )
    assert "top must be" in served.refusal({"top": 0}, "/recommend")
    assert "list of items" in served.refusal({"history": "g1t1"}, "/recommend")
    assert "is a recommender" in served.refusal({"rows": []})


def test_a_list_takes_in_the_users_side_table_and_the_events_context(cluster, log):
    events = [{"user": row["user"], "item": row["item"]} for row in read_rows(log)]
    write_rows("events.csv", [row | {"device": f"d{len(row['user'])}"} for row in events])
    write_rows(
        "users.csv",
        [{"user": user, "likes": items[0][:2]} for user, items in by_user(events).items()],
    )
    result(
        "train",
        "events.csv",
        *USERS,
        *QUICK,
        "--join",
        "users.csv:user",
        "--epochs",
        2,
        "--out",
        "model",
    )
    served, expected = Served(cluster, "model"), lists_of("model", "events.csv")
    for user, history in list(by_user(events).items())[:15]:
        request = {"user": user, "history": history * 2, "shared": {"device": f"d{len(user)}"}}
        answer = served.ask("/recommend", request)
        assert answer["items"] == expected[user]
        assert served.ask("/recommend", request | {"user": None})["scores"] != answer["scores"]
