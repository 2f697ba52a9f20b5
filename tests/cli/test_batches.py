"""Large batches: when the default grows, and that they learn no less."""

import pytest
from program import result, train


def chosen(model="model"):
    options = result("inspect", model)["options"]
    return [options.get(name) for name in ("batch-size", "lr", "damping")]


def test_the_batch_grows_with_the_threads_outlasts_them_and_shrinks_for_a_small_night(clicks):
    result("synth", "--rows", 820_000, "--out", "large.csv")
    flags = ["large.csv", "--model", "lr", "--valid", "none", "--resume"]
    grown = train(*flags, "--threads", 16)
    assert chosen() == [2048, pytest.approx(0.01 * 2**0.5), 0.75]
    assert train(*flags, "--threads", 1) == grown

    train(clicks, "--init-from", "model", "--force")
    assert chosen() == [1024, pytest.approx(0.01), None]


def test_a_large_batch_learns_better_than_it_would_undamped(tomorrow):
    result("synth", "--rows", 200_000, "--out", "log.csv")
    flags = ["log.csv", "--valid", tomorrow, "--epochs", 1, "--batch-size", 8192, "--hidden", 32]
    assert train(*flags)["logloss"] < train(*flags, "--damping", 0)["logloss"]
