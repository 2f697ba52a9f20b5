"""What ./dev installs, and where. A fake installer downloads nothing."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# It takes one form of command alone. The record of a package is a file named NAME=VERSION.
INSTALLER = """#!/bin/sh
[ "$2 $3 $4 $5 $6" = "--yes --override-channels --channel conda-forge --prefix" ] || exit 8
prefix=$7
[ "$1" = install ] || [ -z "$(ls -A "$prefix" 2>/dev/null)" ] || exit 9
mkdir -p "$prefix/conda-meta" "$prefix/bin"
echo "# cmd: $0 $*" >> "$prefix/conda-meta/history"
[ -z "$KILLED" ] || exec kill -KILL $PPID
for program in cmake ninja python spate; do ln -sf /bin/true "$prefix/bin/$program"; done
shift 7
for package in "$@" $PULLED_IN; do
  rm -f "$prefix/conda-meta/${package%=*}"=*
  touch "$prefix/conda-meta/$package"
done
"""


@pytest.fixture(autouse=True)
def _in_a_checkout(_in_a_folder_of_its_own):
    shutil.copy(ROOT / "dev", "dev")
    specify("environment.yml", "gxx=1")
    specify("tools/environment.yml", "pytest=1")
    specify("bench/race/environments/vw.yml", "vw=1")
    fake("micromamba", INSTALLER)
    write("build/kept", "")
    write("build/bench/race.json", "")


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def specify(name, package):
    write(name, f"channels:\n  - conda-forge\ndependencies:\n  # Why\n  - {package}  # what\n")


def fake(program, script):
    write(f"fakes/{program}", script).chmod(0o755)


def installed(folder="env"):
    return {record.name for record in Path(folder).glob("conda-meta/*")} - {"history"}


def dev(*arguments, status=0, **variables):
    here = Path.cwd()
    variables |= {"PATH": f"{here}/fakes:{os.defpath}", "SPATE_ENV": f"{here}/env"}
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
    specify("environment.yml", "gxx=2")
    dev("build")
    assert installed() == {"gxx=2"}
    assert not Path("build/kept").exists()
    assert Path("build/bench/race.json").exists()


def test_an_interrupted_install_is_its_own():
    dev("build", status=-signal.SIGKILL, KILLED="1")
    dev("build")
    assert installed() == {"gxx=1"}
    assert not list(Path().glob("*installing"))


def test_a_stamp_is_enough_and_a_stale_peer_spares_the_build():
    write("env-peer-vw/conda-meta/history", "")
    write("env-peer-vw/spate-environment.yml", "older")
    dev("peer", "vw")
    assert installed("env-peer-vw") == {"vw=1"}
    assert Path("build/kept").exists()


def test_the_tools_are_added_when_first_needed_and_the_build_stays():
    dev("demo")
    dev("run", "spate")
    assert installed() == {"gxx=1"}
    assert "Adding" in dev("lint")
    assert "Adding" not in dev("lint")
    assert installed() == {"gxx=1", "pytest=1"}
    specify("tools/environment.yml", "pytest=2")
    dev("run", "python")
    assert installed() == {"gxx=1", "pytest=2"}
    assert Path("build/kept").exists()


@pytest.mark.parametrize(
    ("arguments", "built", "preset"),
    [([], False, "demo"), (["--device", "cuda"], False, "release"), ([], True, "release")],
)
def test_a_first_demo_builds_only_what_it_needs(arguments, built, preset):
    if built:
        Path("build/release").mkdir()
    assert f"Configuring the {preset} build" in dev("demo", *arguments)


def test_tools_that_replace_a_library_take_the_build_with_them():
    dev("demo", PULLED_IN="zlib=1")
    dev("lint", status=-signal.SIGKILL, KILLED="1")
    dev("lint", PULLED_IN="zlib=2")
    assert not Path("build/kept").exists()
    assert Path("build/bench/race.json").exists()


@pytest.mark.parametrize(
    ("program", "answer", "complaint"),
    [
        ("uname", '[ "$1" = -s ] && echo Darwin || echo x86_64', "this is Darwin on x86_64"),
        ("uname", '[ "$1" = -s ] && echo Linux || echo aarch64', "this is Linux on aarch64"),
        ("getconf", "echo glibc 2.31", "has glibc 2.31"),
        ("getconf", "echo glibc 2.4", "has glibc 2.4"),
        ("getconf", "exit 1", "has another C library"),
        ("df", "echo; echo disk 9000000 7000000 2000000 78% /", "has 1 GB free"),
    ],
)
def test_a_machine_that_cannot_do_is_told_before_any_download(program, answer, complaint):
    fake(program, f"#!/bin/sh\n{answer}")
    assert complaint in dev("demo", status=2)
    assert not Path("env").exists()
    dev("help")


def test_the_oldest_glibc_is_the_sysroots():
    (sysroot,) = re.findall(r"sysroot_linux-64=(\S+)", (ROOT / "environment.yml").read_text())
    fake("getconf", f"#!/bin/sh\necho glibc {sysroot}")
    dev("demo")
    fake("getconf", "#!/bin/sh\necho glibc 2.17")
    assert f"needs glibc {sysroot} " in dev("demo", status=2)


def test_every_package_is_pinned():
    specs = ["environment.yml", "tools/environment.yml", "bench/race/**/*.yml"]
    for spec in (file for pattern in specs for file in ROOT.glob(pattern)):
        packages = re.findall(r"^  - (\S+)", spec.read_text().partition("dependencies:")[2], re.M)
        assert packages, spec
        # Before a build's name, a version is exact to some installers unless it ends in .*
        pinned = re.compile(r"[\w-]+=[\d.]+(\*=\S+)?")
        assert [package for package in packages if not pinned.fullmatch(package)] == [], spec
