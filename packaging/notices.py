"""The licences of the libraries that a wheel bundles."""

import json
import shutil
from pathlib import Path


def write_notices(folder: Path, libraries: list[Path], toolchain: Path) -> None:
    """List the packages that the libraries came from, each with its licence."""
    folder.mkdir(parents=True)
    prefix = toolchain.resolve()
    lines = []
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if {prefix / file for file in package["files"]}.isdisjoint(libraries):
            continue
        lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
        # The texts stay in conda's cache of packages. Not every package has any.
        for texts in Path(package["extracted_package_dir"]).glob("info/licenses"):
            shutil.copytree(texts, folder / package["name"])
    (folder / "PACKAGES").write_text("".join(lines))
