"""Install packages from conda-forge into an environment, on a machine that has no conda."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, packages: list[str]) -> None:
    """What the environment has already stays, unless the packages need another version."""
    installed = [rattler.PrefixRecord.from_path(file) for file in prefix.glob("conda-meta/*.json")]
    records = await rattler.solve(
        ["conda-forge"],
        [rattler.MatchSpec(package, strict=False) for package in packages],
        locked_packages=installed,
        virtual_packages=rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env()),
    )
    await rattler.install(records, target_prefix=prefix)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    # Rattler's threads cannot be stopped, and may crash an interpreter that is shutting down.
    sys.stdout.flush()
    os._exit(0)
