"""The build backend that pip calls.

scikit-build-core builds the wheel, but it needs the toolchain's compiler and libraries, which pip
cannot install. So `./dev wheel` provides those and runs it, for the version of Python that pip has.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

DEV = Path(__file__).resolve().parents[1] / "dev"


class UnsupportedOperation(Exception):
    """What the standard has a backend raise for a hook that it does not offer."""


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # ./dev makes the toolchain with `python3`, and only this one has the build's requirements.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as folder:
        command = ["bash", str(DEV), "wheel", sys.executable, folder]
        subprocess.run(command, env=os.environ | {"PATH": path}, check=True)
        (wheel,) = Path(folder).iterdir()
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> NoReturn:
    raise UnsupportedOperation("Spate has no sdist. Give pip its repository, or build a wheel.")
