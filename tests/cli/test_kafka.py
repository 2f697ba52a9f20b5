"""Live training on a topic of librdkafka's mock cluster, which is a broker on loopback."""

import ctypes
import json
import random
import sys
import time
from pathlib import Path

import confluent_kafka
import pytest
from program import refusal, train, wait_until
from serving import live_result, shows_of_users, wait_for_rows

TOPIC = "clicks"


class Broker:
    def __init__(self):
        self.library = kafka = ctypes.CDLL(str(Path(sys.prefix, "lib/librdkafka.so.1")))
        kafka.rd_kafka_new.restype = kafka.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
        kafka.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        self.client = ctypes.c_void_p(kafka.rd_kafka_new(0, None, None, ctypes.c_size_t(0)))
        self.cluster = ctypes.c_void_p(kafka.rd_kafka_mock_cluster_new(self.client, 1))
        servers = kafka.rd_kafka_mock_cluster_bootstraps(self.cluster).decode()
        self.address = f"kafka://{servers}/{TOPIC}"
        self.producer = confluent_kafka.Producer({"bootstrap.servers": servers, "log_level": 0})
        self.partitions = 0

    def create_topic(self, partitions):
        self.partitions = partitions
        assert (
            self.library.rd_kafka_mock_topic_create(self.cluster, TOPIC.encode(), partitions, 1)
            == 0
        )

    def set_up(self, up):
        switch = (
            self.library.rd_kafka_mock_broker_set_up
            if up
            else self.library.rd_kafka_mock_broker_set_down
        )
        assert switch(self.cluster, 1) == 0

    def send(self, messages):
        for i, message in enumerate(messages):
            self.producer.produce(TOPIC, message, partition=i % self.partitions)
        assert self.producer.flush(60) == 0

    def close(self):
        del self.producer
        self.library.rd_kafka_mock_cluster_destroy(self.cluster)
        self.library.rd_kafka_destroy(self.client)


@pytest.fixture
def broker():
    started = Broker()
    yield started
    started.close()


@pytest.fixture
def consume(cluster, broker):
    def start(*flags, label="clicked"):
        return cluster.start(
            "train",
            broker.address,
            "--label",
            label,
            "--out",
            "model",
            "--publish-every",
            0.02,
            *flags,
        )

    return start


def rows(first, count):
    """Each user has two rows."""
    return [
        {"clicked": int(i % 5 == 0 or i % 13 == 0), "user": f"u{i // 2}", "item": f"i{i % 50}"}
        for i in range(first, first + count)
    ]


def as_json(first, count):
    return [
        json.dumps(row, indent=1 if i % 100 == 7 else None)
        for i, row in enumerate(rows(first, count))
    ]


def as_csv(first, count):
    return [",".join(map(str, row.values())) for row in rows(first, count)]


def train_a_night():
    Path("night.csv").write_text("\n".join(["clicked,user,item", *as_csv(0, 2000)]))
    train("night.csv", "--valid", "none")


def test_after_kills_each_message_of_every_partition_is_learnt_once(broker, consume):
    train_a_night()
    broker.create_topic(3)
    chance = random.Random(0)
    for turn in range(6):
        job = consume()
        broker.send(as_json(2000 + 4000 * turn, 2000))
        wait_until(lambda turn=turn: live_result()["rows"] > 4000 * turn, job)
        broker.send(as_json(4000 + 4000 * turn, 2000))
        time.sleep(chance.random() / 8)
        job.kill()
        job.wait()
    job = consume()
    broker.send(as_json(26_000, 2))
    wait_for_rows(job, 24_002)
    shows = shows_of_users()
    assert (len(shows), set(shows.values())) == (13_001, {2})


def test_a_topic_and_a_broker_that_are_away_are_waited_for(broker, consume):
    broker.set_up(False)
    job = consume()
    wait_until(lambda: "waiting for topic" in job.log.read_text(), job)
    broker.create_topic(2)
    broker.set_up(True)
    broker.send(as_json(0, 500))
    wait_for_rows(job, 500)

    broker.set_up(False)
    wait_until(lambda: job.log.read_text().count("waiting for topic") == 2, job)
    broker.set_up(True)
    broker.send(as_json(500, 500))
    wait_for_rows(job, 1000)
    assert set(shows_of_users().values()) == {2}


def test_bad_messages_are_counted_even_when_they_come_first(broker, consume):
    train_a_night()
    broker.create_topic(1)
    broker.send([b"\x00\xff\x01", "{not json", None, *as_json(2000, 10), '{"clicked": "maybe"}'])
    job = consume()
    assert wait_for_rows(job, 10)["bad_rows"] == 3
    assert "topic clicks, partition 0, line 1: " in job.log.read_text()


@pytest.mark.parametrize("junk", [2, 250])
def test_junk_at_a_restart_does_not_decide_the_format(broker, consume, junk):
    train_a_night()
    broker.create_topic(1)
    broker.send(as_json(2000, 10))
    job = consume()
    wait_for_rows(job, 10)
    job.kill()
    job.wait()
    broker.send(["ping"] * junk)
    job = consume()
    wait_until(lambda: "has no rows of text" in job.log.read_text(), job)
    broker.send(as_json(2010, 10))
    wait_for_rows(job, 20)


def test_csv_has_its_header_first_and_a_restart_remembers_it(broker, consume):
    broker.create_topic(1)
    broker.send(["clicked,user,item", *as_csv(0, 400), "\n".join(as_csv(400, 100))])
    job = consume()
    wait_for_rows(job, 500)
    job.kill()
    job.wait()
    broker.send(as_csv(500, 100))
    assert wait_for_rows(consume(), 600)["bad_rows"] == 0


def test_csv_with_no_header_has_the_models_columns_or_numbered_ones(broker, consume):
    broker.create_topic(2)
    broker.send(as_csv(2000, 500))
    wait_for_rows(consume("--no-header", "--out", "fresh", label="c1"), 500, "fresh")
    train_a_night()
    assert wait_for_rows(consume(), 500)["bad_rows"] == 0


def test_the_config_may_start_at_the_end_but_never_skips_after_that(broker, consume):
    train_a_night()
    broker.create_topic(2)
    broker.send(as_json(0, 2000))
    Path("kafka.conf").write_text("# The night has had the rest.\r\nauto.offset.reset = latest\r\n")
    job = consume("--kafka-config", "kafka.conf")
    while live_result()["rows"] == 0:
        assert job.poll() is None
        broker.send(as_json(2000, 1))
        time.sleep(0.3)
    job.terminate()
    job.wait()
    assert live_result()["rows"] < 100
    broker.send(as_json(3000, 500))
    job = consume("--kafka-config", "kafka.conf")
    wait_until(lambda: live_result()["rows"] > 500, job)
    assert live_result()["rows"] < 600


def test_messages_that_expired_unread_are_told_of(broker, consume):
    broker.create_topic(1)
    broker.send(as_json(0, 100))
    job = consume()
    wait_for_rows(job, 100)
    job.kill()
    job.wait()
    for first in range(1000, 81_000, 1000):  # the mock keeps 5 MB
        broker.send(json.dumps(row | {"padding": "x" * 30}) for row in rows(first, 1000))
    job = consume()
    wait_until(lambda: live_result()["rows"] > 100, job)
    assert "may have expired" in job.log.read_text()


def test_a_bad_address_or_config_is_refused(broker):
    flags = ["--label", "clicked", "--out", "model"]
    assert "kafka://HOST:PORT/TOPIC" in refusal("train", "kafka://127.0.0.1:1", *flags)
    assert "only train can read it" in refusal("inspect", broker.address)
    Path("kafka.conf").write_text("sasl.pasword=secret\n")
    message = refusal("train", broker.address, *flags, "--kafka-config", "kafka.conf")
    assert "sasl.pasword" in message
    assert "secret" not in message
