"""Batches on many threads: when the default grows, and that large ones learn no less."""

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

    for flags in ([], ["--batch-size", 1024]):
        train(clicks, "--init-from", "model", "--force", *flags, out="night")
        assert chosen("night") == [1024, pytest.approx(0.01), None]


def test_a_large_batch_that_is_not_damped_carries_over_as_it_is(clicks, tomorrow):
    flags = ["--model", "lr", "--epochs", 1, "--batch-size", 4096, "--lr", 0.01, "--damping", 0]
    train(clicks, *flags)
    train(tomorrow, "--init-from", "model", "--force")
    assert chosen() == [4096, pytest.approx(0.01), None]


@pytest.mark.sanitized
def test_sixteen_threads_repeat_their_digest(clicks):
    flags = ["--epochs", 2, "--batch-size", 1024, "--hidden", 8, "--dim", 8]
    first, second = (train(clicks, *flags, "--threads", 16) for _ in range(2))
    assert first["digest"] == second["digest"]


def test_a_large_batch_learns_better_than_it_would_undamped(tomorrow):
    result("synth", "--rows", 200_000, "--out", "log.csv")
    flags = ["log.csv", "--valid", tomorrow, "--epochs", 1, "--batch-size", 8192, "--hidden", 32]
    assert train(*flags)["logloss"] < train(*flags, "--damping", 0)["logloss"]
