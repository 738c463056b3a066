#!/usr/bin/env python3
"""Writes tests_cpu/registry/reference/*.jsonl: calls of every op, with results computed from its definition.

The results come from NumPy, SciPy and plain loops, never from ndops. Each module of reference_cases/ gives one file.
A case's inputs depend only on its op and its place among that op's cases, so adding an op changes no other line.
"""

import argparse
import importlib
import pkgutil
import warnings
from pathlib import Path

import numpy as np
import reference_cases
from reference_cases.cases import Cases

FOLDER = Path(__file__).resolve().parent.parent / "tests_cpu" / "registry" / "reference"
FAMILIES = sorted({module.name for module in pkgutil.iter_modules(reference_cases.__path__)} - {"cases"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output-dir", type=Path, default=FOLDER)
    parser.add_argument("families", nargs="*", default=FAMILIES, help="modules of reference_cases/ (default: all)")
    options = parser.parse_args()
    folder = options.output_dir
    folder.mkdir(parents=True, exist_ok=True)
    # Overflow, division by zero and means of nothing are among the cases.
    np.seterr(all="ignore")
    warnings.simplefilter("ignore", RuntimeWarning)
    for name in options.families:
        cases = Cases()
        importlib.import_module(f"reference_cases.{name}").add_cases(cases)
        (folder / f"{name}.jsonl").write_text("".join(f"{line}\n" for line in cases.lines))
        print(f"{name}.jsonl: {len(cases.lines)} cases")


if __name__ == "__main__":
    main()
