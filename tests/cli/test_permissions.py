"""Who may read a model does not change from one night to the next."""

import errno
import os
import shutil
import struct
from pathlib import Path

import pytest
from program import result, run


@pytest.fixture(autouse=True)
def _with_a_model(_in_a_folder_of_its_own, model):
    shutil.copytree(model, "model")


def night(data, out="model", umask=0o022):
    result("train", data, "--init-from", "model", "--out", out, umask=umask)


def chmod(pattern, mode):
    for file in Path("model").glob(pattern):
        file.chmod(mode)


def modes(folder="model", pattern="*"):
    return {file.stat().st_mode & 0o777 for file in Path(folder).glob(pattern)}


@pytest.mark.parametrize(("mode", "umask"), [(0o600, 0o022), (0o644, 0o077), (0o440, 0)])
def test_a_night_keeps_the_mode_whatever_the_umask(mode, umask, tomorrow):
    chmod("*", mode)
    Path("model").chmod(0o700)
    night(tomorrow, umask=umask)
    assert modes() == {mode}
    assert modes(".", "model") == {0o700}


def test_a_new_report_is_as_private_as_its_model(tomorrow):
    chmod("*", 0o600)
    night(tomorrow)
    run("rollback", "model")
    assert not Path("model/report.html").exists()
    night(tomorrow)
    assert modes(pattern="report.html") == modes() == {0o600}


def test_files_that_were_made_private_one_by_one_stay_so(tomorrow):
    chmod("*", 0o644)
    chmod("*.arrow", 0o640)
    chmod("report.html", 0o600)
    night(tomorrow)
    assert modes(pattern="*.arrow") == {0o640}
    assert modes(pattern="report.html") == {0o600}


@pytest.mark.parametrize(
    ("folder", "files", "expected"),
    [(0o755, 0o640, 0o640), (0o700, 0o644, 0o600), (0o755, 0o666, 0o644)],
)
def test_a_new_folder_is_as_private_as_the_model_it_continues(folder, files, expected, tomorrow):
    chmod("*", files)
    Path("model").chmod(folder)
    night(tomorrow, out="next")
    assert modes("next") == {expected}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_a_night_that_root_runs_keeps_the_owner_and_the_group(tomorrow):
    for file in Path("model").iterdir():
        os.chown(file, 1234, 5678)
    night(tomorrow)
    owners = {(file.stat().st_uid, file.stat().st_gid) for file in Path("model").iterdir()}
    assert owners == {(1234, 5678)}


def test_an_acl_is_kept(tomorrow):
    """With an ACL, the group's bits of the mode are a mask, and not what the group may do."""
    name, nobody = "system.posix_acl_access", 0xFFFFFFFF
    # user::rw-, user:1234:r--, group::---, mask::r--, other::---
    entries = [(1, 6, nobody), (2, 4, 1234), (4, 0, nobody), (16, 4, nobody), (32, 0, nobody)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        for file in Path("model").iterdir():
            os.setxattr(file, name, acl)
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
        pytest.skip("this file system has no ACLs")
    night(tomorrow)
    assert {os.getxattr(file, name) for file in Path("model").iterdir()} == {acl}
