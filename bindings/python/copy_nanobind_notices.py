"""Writes the notices of nanobind and of its hash map, which are compiled into the module, to a folder."""

import sys
from importlib import metadata
from pathlib import Path


def main(folder: Path) -> None:
    files = {file.name: file for file in metadata.files("nanobind") or ()}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "nanobind.txt").write_text(files["LICENSE"].read_text())
    # The hash map comes without a licence file; its headers start with the text.
    comment, end, _ = files["robin_map.h"].read_text().partition("*/")
    (folder / "robin-map.txt").write_text(f"{comment}{end}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
