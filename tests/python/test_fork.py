"""A child that is forked while Spate's threads are at work in its parent."""

import contextlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from forks import in_a_fork
from program import free_address, wait_until

import spate

QUICK = {"epochs": 1, "hidden": [8], "progress": False}


def test_a_child_scores_with_a_model_that_other_threads_were_using(clicks):
    model = spate.train(clicks, **QUICK)
    rows = pd.read_csv(clicks)[:20].to_dict("records")
    expected, done = model.predict(rows), threading.Event()

    def score():
        while not done.is_set():
            model.predict(rows)

    with ThreadPoolExecutor(2) as threads:
        scoring = [threads.submit(score) for _ in range(2)]
        try:
            for _ in range(30):
                in_a_fork(lambda: np.testing.assert_array_equal(model.predict(rows), expected))
        finally:
            done.set()
    assert not any(task.exception() for task in scoring)


def fork_beside_a_server(clicks):
    model, address = spate.train(clicks, **QUICK), free_address()
    options = {"listen": "127.0.0.1:0", "grpc": address, "progress": False}
    threading.Thread(target=spate.serve, args=[model], kwargs=options, daemon=True).start()

    def is_listening():
        with contextlib.suppress(ConnectionRefusedError):
            socket.create_connection(address.split(":")).close()
            return True

    def child():
        assert spate.train(clicks, **QUICK).digest == model.digest
        with pytest.raises(spate.InputError, match="forked while its parent was using gRPC"):
            spate.train(clicks, mode="async", **QUICK)
        with pytest.raises(spate.InputError, match="forked while its parent was using gRPC"):
            spate.serve(model, listen="127.0.0.1:0", grpc="127.0.0.1:0", progress=False)

    wait_until(is_listening)
    in_a_fork(child)
    assert is_listening()


def test_a_child_beside_a_live_server_trains_and_is_refused_only_grpc(clicks):
    # Only Ctrl-C stops a server, so it gets a process of its own.
    in_a_fork(lambda: fork_beside_a_server(clicks))


def test_a_child_may_use_grpc_once_its_parent_has_finished_with_it(clicks):
    def train():
        assert spate.train(clicks, mode="async", **QUICK).summary["rows"] > 0

    in_a_fork(lambda: (train(), in_a_fork(train)))
