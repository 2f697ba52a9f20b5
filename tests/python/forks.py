"""Runs a function in a forked child, as multiprocessing does."""

import multiprocessing
import warnings


def in_a_fork(function):
    """Fails if it raises or hangs."""
    child = multiprocessing.get_context("fork").Process(target=function)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside threads
        child.start()
    child.join(30)
    status = child.exitcode
    child.kill()
    assert status == 0, "the child hung" if status is None else "the child failed"
