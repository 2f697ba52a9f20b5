"""Give programs and extension modules private copies of the shared libraries that they need.

auditwheel renames the files of such copies. That is not enough for Spate, which needs a newer
libstdc++ than most machines have. The loader finds a symbol by its name, and looks first in what
was loaded globally, as PyTorch loads the machine's libstdc++. It also makes one object of all C++
"unique" symbols of a name, in whichever library they are. So here the symbols are renamed too, and
nothing else in a process can bind to Spate's libraries or stand in for them.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from notices import write_notices

MARK = "spate_"
# What every machine has, and no process can have two of: glibc, and the unwinder that it calls.
SYSTEM = re.compile(r"(ld-linux-x86-64|lib(c|dl|gcc_s|m|pthread|resolv|rt|util))\.so")
# What Spate loads by name when a run needs it, and the prefix of the functions that it looks up.
ON_DEMAND = {"librdkafka.so.1": "rd_kafka_"}
# Highway converts half floats with a function of libgcc_s 12, and RHEL 9 has 11. It calls no
# unwinder, so it alone can have a private copy of that library.
LIBGCC, NEEDS_NEW_LIBGCC = "libgcc_s.so.1", "libhwy.so.1"
# How the names of libstdc++'s symbol versions start.
CXX_VERSIONS = (b"GLIBCXX_3.", b"CXXABI_")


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


def forget_toolchain(file: Path, toolchain: Path) -> None:
    """OpenSSL and Kerberos look for settings and plugins where the toolchain was. On another
    machine anyone might make that folder, so they get one of the same length that nobody can."""
    prefix = bytes(toolchain)
    file.write_bytes(
        file.read_bytes().replace(prefix + b"/", b"/proc/".rjust(len(prefix) + 1, b"/"))
    )


def drop_processor_level(program: Path) -> None:
    """The sysroot is RHEL 9's, whose start-up code marks each program as needing x86-64-v2. It uses
    no such instruction, and a manylinux wheel may not ask for any."""
    output("objcopy", "--remove-section=.note.gnu.property", program)


def rename_symbols(file: Path, private: set[str]) -> None:
    names = symbols(file, "--without-symbol-versions") & private
    with tempfile.NamedTemporaryFile("w") as renames:
        renames.writelines(f"{name} {MARK}{name}\n" for name in sorted(names))
        renames.flush()
        output("patchelf", "--rename-dynamic-symbols", renames.name, file)


def rename_versions(file: Path, *prefixes: bytes) -> None:
    """Put the copies' symbol versions, such as GLIBCXX_3.4.32, in lower case. auditwheel goes by a
    version's name alone, and would take it for a demand on the machine's library. The hash stored
    with each name can stay: the loader only compares the user's with the provider's."""
    content = file.read_bytes()
    for prefix in prefixes:
        content = content.replace(b"\0" + prefix, b"\0" + prefix.lower())
    file.write_bytes(content)


def link_to_copies(file: Path, folder: Path, copied: set[str]) -> None:
    flags = ["--set-rpath", f"$ORIGIN/{os.path.relpath(folder, file.parent)}"]
    if file.parent == folder:
        flags += ["--set-soname", file.name]
    output("patchelf", *flags, file)
    needed = sorted(copied.intersection(output("patchelf", "--print-needed", file).split()))
    if needed:
        flags = [word for name in needed for word in ("--replace-needed", name, MARK + name)]
        output("patchelf", *flags, file)


def bundle(binaries: list[Path], folder: Path, toolchain: Path) -> list[Path]:
    """Copy what the binaries need into the folder, change them to use the copies, and return the
    libraries that were copied."""
    on_demand = [toolchain / "lib" / name for name in ON_DEMAND]
    libraries = libraries_of(binaries + on_demand)
    system = [path for name, path in libraries.items() if SYSTEM.match(name)]
    shared_by_all = {name for name in libraries if not SYSTEM.match(name)}
    copied = {name: libraries[name] for name in shared_by_all | {LIBGCC}}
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
        if file.name in (MARK + LIBGCC, MARK + NEEDS_NEW_LIBGCC):
            rename_symbols(file, private | defined_in([copied[LIBGCC]]))
            rename_versions(file, *CXX_VERSIONS, b"GCC_")
            link_to_copies(file, folder, set(copied))
        else:
            rename_symbols(file, private)
            rename_versions(file, *CXX_VERSIONS)
            link_to_copies(file, folder, shared_by_all)
        forget_toolchain(file, toolchain)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(make_private, files))
    return [*copied.values(), *map(Path.resolve, on_demand)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="what will be the wheel's root")
    parser.add_argument("notices", type=Path, help="the folder for the libraries' licences")
    parser.add_argument("toolchain", type=Path)
    args = parser.parse_args()
    (extension,) = args.tree.glob("spate/_core.*.so")
    program = args.tree / "spate/bin/spate"
    drop_processor_level(program)
    libraries = bundle([extension, program], args.tree / "spate.libs", args.toolchain)
    write_notices(args.notices, libraries, args.toolchain)


if __name__ == "__main__":
    main()
