"""Give programs and extension modules private copies of the shared libraries that they need.

auditwheel renames the files of such copies. That is not enough for Spate, which needs a newer
libstdc++ than most machines have. The loader finds a symbol by its name, and looks first in what
was loaded globally, as PyTorch loads the machine's libstdc++. It also makes one object of all C++
"unique" symbols of a name, in whichever library they are. So here the symbols are renamed too, and
nothing else in a process can bind to Spate's libraries or stand in for them.
"""

import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

MARK = "spate_"
# What every machine has, and no process can have two of: glibc, and the unwinder that it calls.
SYSTEM = re.compile(r"(ld-linux-x86-64|lib(c|dl|gcc_s|m|pthread|resolv|rt|util))\.so")
# What Spate loads by name when a run needs it, and the prefix of the functions that it looks up.
ON_DEMAND = {"librdkafka.so.1": "rd_kafka_"}


@dataclass(frozen=True)
class Bundle:
    sources: list[Path]  # the libraries that were copied
    glibc: tuple[int, int]  # the oldest that has all they call


def output(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def libraries_of(binaries: list[Path]) -> dict[str, Path]:
    """Every library that they load, by the name that they know it under."""
    found = re.findall(r"^\t(\S+) => (.+?)(?: \(0x\w+\))?$", output("ldd", *binaries), re.M)
    if missing := sorted({name for name, path in found if path == "not found"}):
        raise SystemExit(f"Cannot find {', '.join(missing)}. Delete build/ and try again.")
    return {name: Path(path).resolve() for name, path in found}


def symbols(file: Path, *flags: str) -> set[str]:
    return set(output("nm", "--dynamic", "--just-symbols", *flags, file).split())


def defined_in(files: list[Path]) -> set[str]:
    flags = ["--defined-only", "--without-symbol-versions"]
    return {name for file in files for name in symbols(file, *flags)}


def newest_glibc_called(files: list[Path]) -> tuple[int, int]:
    called = " ".join(name for file in files for name in symbols(file, "--undefined-only"))
    return max((int(a), int(b)) for a, b in re.findall(r"@GLIBC_(\d+)\.(\d+)", called))


def forget_toolchain(file: Path, toolchain: Path) -> None:
    """OpenSSL and Kerberos look for settings and plugins where the toolchain was. On another
    machine anyone might make that folder, so they get one of the same length that nobody can."""
    prefix = bytes(toolchain)
    file.write_bytes(
        file.read_bytes().replace(prefix + b"/", b"/proc/".rjust(len(prefix) + 1, b"/"))
    )


def rename_symbols(file: Path, private: set[str]) -> None:
    names = symbols(file, "--without-symbol-versions") & private
    with tempfile.NamedTemporaryFile("w") as renames:
        renames.writelines(f"{name} {MARK}{name}\n" for name in sorted(names))
        renames.flush()
        output("patchelf", "--rename-dynamic-symbols", renames.name, file)


def link_to_copies(file: Path, folder: Path, copied: set[str]) -> None:
    flags = ["--set-rpath", f"$ORIGIN/{os.path.relpath(folder, file.parent)}"]
    if file.parent == folder:
        flags += ["--set-soname", file.name]
    output("patchelf", *flags, file)
    needed = sorted(copied.intersection(output("patchelf", "--print-needed", file).split()))
    if needed:
        flags = [word for name in needed for word in ("--replace-needed", name, MARK + name)]
        output("patchelf", *flags, file)


def bundle(binaries: list[Path], folder: Path, toolchain: Path) -> Bundle:
    """Copy what the binaries need into the folder, and change them to use the copies."""
    on_demand = [toolchain / "lib" / name for name in ON_DEMAND]
    libraries = libraries_of(binaries + on_demand)
    system = [path for name, path in libraries.items() if SYSTEM.match(name)]
    copied = {name: path for name, path in libraries.items() if not SYSTEM.match(name)}
    folder.mkdir()
    for name, path in copied.items():
        shutil.copyfile(path, folder / (MARK + name))
    for path in on_demand:
        shutil.copyfile(path, folder / path.name)
    files = [*binaries, *folder.iterdir()]

    # A program also defines those of glibc's variables that it uses, such as `stdout`.
    private = defined_in(files) - defined_in(system)
    private = {name for name in private if not name.startswith(("PyInit_", *ON_DEMAND.values()))}

    def make_private(file: Path) -> None:
        output("strip", "--strip-unneeded", file)
        rename_symbols(file, private)
        link_to_copies(file, folder, set(copied))
        forget_toolchain(file, toolchain)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(make_private, files))
    return Bundle([*copied.values(), *map(Path.resolve, on_demand)], newest_glibc_called(files))
