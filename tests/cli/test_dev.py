"""What ./dev does to the folder that SPATE_ENV names. A fake installer downloads nothing."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

# It is called as: micromamba create --yes --prefix PREFIX --file SPEC
MICROMAMBA = """#!/bin/sh
[ -z "$(ls -A "$4" 2>/dev/null)" ] || exit 9
mkdir -p "$4/conda-meta" "$4/bin"
echo "# cmd: micromamba $*" > "$4/conda-meta/history"
[ -z "$KILLED" ] || exec kill -KILL $PPID
ln -s /bin/true "$4/bin/cmake"
ln -s /bin/true "$4/bin/ninja"
cp "$6" "$4/installed"
"""


@pytest.fixture(autouse=True)
def _in_a_checkout(_in_a_folder_of_its_own):
    shutil.copy(Path(__file__).parents[2] / "dev", "dev")
    write("environment.yml", "first")
    write("bench/race/environments/vw.yml", "first")
    write("tools/micromamba", MICROMAMBA).chmod(0o755)
    write("build/kept", "")


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def dev(*arguments, status=0, **variables):
    here = Path.cwd()
    variables |= {"PATH": f"{here}/tools:{os.defpath}", "SPATE_ENV": f"{here}/env"}
    done = subprocess.run(["./dev", *arguments], env=variables, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr


def files(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize("theirs", ["conda-meta/history", "thesis.tex"])
@pytest.mark.parametrize(
    ("folder", "command"), [("env", ["build"]), ("env-peer-vw", ["peer", "vw"])]
)
@pytest.mark.parametrize("after_a_kill", [False, True])
def test_what_it_did_not_make_is_left_alone(theirs, folder, command, after_a_kill):
    if after_a_kill:
        dev(*command, status=-signal.SIGKILL, KILLED="1")
        shutil.rmtree(folder)
    write(f"{folder}/{theirs}", "# cmd: conda create --prefix env numpy\n")
    before = files(folder)
    assert "SPATE_ENV" in dev(*command, status=2)
    assert files(folder) == before
    assert Path("build/kept").exists()


def test_its_own_is_made_once_and_again_when_the_spec_changes():
    Path("env").mkdir()
    assert "Installing" in dev("build")
    assert "Installing" not in dev("build")
    assert Path("build/kept").exists()
    write("environment.yml", "second")
    dev("build")
    assert Path("env/installed").read_text() == "second"
    assert not Path("build/kept").exists()


def test_an_interrupted_install_is_its_own():
    dev("build", status=-signal.SIGKILL, KILLED="1")
    dev("build")
    assert Path("env/installed").read_text() == "first"
    assert not list(Path().glob("*installing"))


def test_a_stamp_is_enough_and_a_stale_peer_spares_the_build():
    write("env-peer-vw/conda-meta/history", "")
    write("env-peer-vw/spate-environment.yml", "older")
    dev("peer", "vw")
    assert Path("env-peer-vw/installed").read_text() == "first"
    assert Path("build/kept").exists()
