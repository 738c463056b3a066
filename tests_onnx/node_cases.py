"""Runs the node tests that ship in the onnx package, or those whose names match a regular expression.

A case passes if types and shapes are exact, and floats are within the package's own tolerance, in every way that
`onnx_support.check` tries. Any other must be refused when it is opened, or be listed in known_failures.tsv.
"""

import argparse
import faulthandler
import re
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import ndops
import onnx
from onnx import TensorProto, numpy_helper
from onnx_support import check, load

SUITES = Path(onnx.__file__).parent / "backend" / "test" / "data"
KNOWN_FAILURES = Path(__file__).with_name("known_failures.tsv")
RTOL, ATOL = 1e-3, 1e-7
PLAIN_TYPES = {
    getattr(TensorProto, name)
    for name in (
        "BOOL",
        "FLOAT16",
        "FLOAT",
        "DOUBLE",
        *(f"{u}INT{bits}" for u in ("", "U") for bits in (8, 16, 32, 64)),
    )
}


class Result(NamedTuple):
    name: str
    # Whether the case is of the default domain, and its inputs and outputs are tensors of NumPy's numeric types.
    is_plain: bool
    outcome: str  # "passed", "refused", "listed", or one of FAULTS
    detail: str


FAULTS = ("failed", "passed though listed")


def known_failures():
    rows = [line.split("\t") for line in KNOWN_FAILURES.read_text().splitlines() if line and not line.startswith("#")]
    return dict(rows)


def tensors(folder, kind):
    count = len(list(folder.glob(f"{kind}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{k}.pb")) for k in range(count)]


def outcome_of(folder, model):
    try:
        load(model)
    except ndops.Error as error:
        return "refused" if error.code == ndops.ErrorCode.NOT_FOUND else "failed", str(error)
    data_sets = sorted(folder.glob("test_data_set_*"))
    assert data_sets, f"{folder} has no data"
    weights = {tensor.name for tensor in model.graph.initializer}
    names = [item.name for item in model.graph.input if item.name not in weights]
    try:
        for data in data_sets:
            feeds = dict(zip(names, tensors(data, "input"), strict=True))
            check(model, feeds, tensors(data, "output"), rtol=RTOL, atol=ATOL)
    except (AssertionError, ndops.Error) as error:
        return "failed", f"{' '.join(getattr(error, '__notes__', []))}: {error}"
    return "passed", ""


def run_cases(pattern="", suite="node"):
    listed = known_failures()
    for folder in sorted((SUITES / suite).iterdir()):
        if not re.search(pattern, folder.name):
            continue
        model = onnx.load(folder / "model.onnx")
        is_plain = all(item.domain in ("", "ai.onnx") for item in model.graph.node) and all(
            item.type.tensor_type.elem_type in PLAIN_TYPES for item in [*model.graph.input, *model.graph.output]
        )
        outcome, detail = outcome_of(folder, model)
        if folder.name in listed:
            outcome = {"passed": "passed though listed", "failed": "listed"}.get(outcome, outcome)
        yield Result(folder.name, is_plain, outcome, " ".join(detail.split()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every case as it ends")
    arguments = parser.parse_args()
    faulthandler.enable()

    counts = {True: Counter(), False: Counter()}
    for result in run_cases(arguments.pattern):
        counts[result.is_plain][result.outcome] += 1
        if arguments.verbose or result.outcome in FAULTS or (result.is_plain and result.outcome == "refused"):
            print(f"{result.name}: {result.outcome} {result.detail[:500]}", flush=True)
    for is_plain, counter in counts.items():
        outcomes = ", ".join(f"{count} {outcome}" for outcome, count in counter.most_common())
        print(f"{counter.total()} {'plain' if is_plain else 'other'} cases: {outcomes}")
    return 1 if any(counter[fault] for counter in counts.values() for fault in FAULTS) else 0


if __name__ == "__main__":
    sys.exit(main())
