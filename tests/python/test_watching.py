"""Callbacks, progress, the GIL and Ctrl-C."""

import io
import os
import signal
import sys
import threading
import time

import numpy as np
import pytest

import spate

SMALL = {"hidden": 8, "dim": 4, "batch_size": 500, "progress": False}


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_a_callback_fetches_this_steps_values_and_changes_nothing(clicks, device):
    options = {**SMALL, "epochs": 2, "device": device, "precision": "fp32", "valid": "none"}
    options |= {"model": "mlp", "optimizer": "momentum", "lr": 0.1, "weight_decay": 0}
    steps = []

    def watch(step):
        assert threading.current_thread() is threading.main_thread()
        steps.append({name: step.fetch(name) for name in step.names} | {"step": step})

    model = spate.train(clicks, callback=watch, **options)
    assert model.digest == spate.train(clicks, **options).digest
    assert [seen["step"].rows for seen in steps] == list(range(500, 12_001, 500))
    assert [seen["step"].epoch for seen in steps] == [1] * 12 + [2] * 12
    for before, seen in zip(steps, steps[1:], strict=False):
        logits, labels = seen["logits"][:, 0], seen["labels"]
        # The weights that a step used are those that the one before it left.
        expected = seen["hidden1"] @ before["output/weight"] + before["output/bias"]
        np.testing.assert_allclose(logits, expected[:, 0], atol=1e-5)
        errors = 1 / (1 + np.exp(-logits)) - labels
        np.testing.assert_allclose(seen["output/bias@grad"], errors.sum(), atol=1e-3)


def test_a_wrong_or_late_fetch_is_refused(clicks):
    with pytest.raises(spate.InputError, match='Did you mean "logits"'):
        spate.train(clicks, callback=lambda step: step.fetch("logit"), **SMALL)
    kept = []
    spate.train(clicks, epochs=1, callback=kept.append, **SMALL)
    with pytest.raises(spate.InputError, match="only during its callback"):
        kept[-1].fetch("logits")


def test_a_callbacks_exception_stops_the_run_and_it_resumes_exactly(clicks):
    calls = []

    def fail(step):
        calls.append(step.rows)
        if len(calls) == 3:
            raise ZeroDivisionError

    with pytest.warns(spate.Notice, match="saved a checkpoint"), pytest.raises(ZeroDivisionError):
        spate.train(clicks, out="model", epochs=2, callback=fail, **SMALL)
    assert len(calls) == 3
    with pytest.warns(spate.Notice, match="resuming after 1,500 rows"):
        resumed = spate.train(clicks, out="model", epochs=2, resume=True, **SMALL)
    assert resumed.digest == spate.train(clicks, epochs=2, **SMALL).digest


@pytest.mark.filterwarnings("error")
def test_other_threads_run_meanwhile_and_ctrl_c_stops_it(clicks):
    pressed = []

    def press():
        pressed.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    # A test runner may have left the signal ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, press).start()  # it cannot fire unless the GIL is free
    try:
        with pytest.raises(KeyboardInterrupt):
            spate.train(clicks, epochs=1_000_000, **SMALL | {"lr": 1e-9, "sparse_lr": 1e-9})
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert time.monotonic() - pressed[0] < 10


def test_a_log_gets_plain_lines(clicks, capsys):
    spate.train(clicks, epochs=2, **SMALL | {"progress": True})
    shown = capsys.readouterr()
    assert shown.out == ""
    assert "Pass 2/2: loss" in shown.err
    assert "\r" not in shown.err


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


class Terminal(io.StringIO):
    def fileno(self):
        return self.descriptor


@pytest.mark.parametrize("screen", [Notebook, Terminal])
def test_a_screen_gets_a_bar_that_is_drawn_again(clicks, monkeypatch, screen):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen())
    descriptors = _, sys.stderr.descriptor = os.openpty()
    slowly = {"callback": lambda step: time.sleep(0.03), "progress": True}
    spate.train(clicks, epochs=1, **SMALL | slowly)
    shown = sys.stderr.getvalue()
    for descriptor in descriptors:
        os.close(descriptor)
    assert shown.count("\rPass 1/1 [") >= 2
    assert "\x1b" not in shown
    assert "\rPass 1/1: loss" in shown
    assert "[" not in shown.rsplit("\r")[-1]  # a bar of the final pass is wiped too
