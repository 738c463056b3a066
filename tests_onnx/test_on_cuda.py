"""The node tests of the onnx package on a CUDA device, or on the emulator."""

import os

import ndops
import onnx
import pytest
from node_cases import ATOL, RTOL, SUITES, known_failures, tensors
from onnx_support import assert_outputs, load, run

# The later ones are replayed.
RUNS = 4


def test_what_passes_on_the_cpu_passes_on_cuda():
    try:
        ndops.synchronize("cuda")
    except ndops.Error as error:
        if "NDOPS_REQUIRE_CUDA" in os.environ:
            raise
        pytest.skip(str(error))

    listed = known_failures()
    passed, faults = 0, []
    for folder in sorted((SUITES / "node").iterdir()):
        model = onnx.load(folder / "model.onnx")
        try:
            graph = load(model)
        except ndops.Error:
            continue  # test_node_cases.py judges the refusals
        if folder.name in listed:
            continue
        data = folder / "test_data_set_0"
        feeds = dict(zip((item.name for item in model.graph.input), tensors(data, "input"), strict=True))
        expected = tensors(data, "output")
        try:
            with ndops.device("cuda"):
                for _ in range(RUNS):
                    assert_outputs(run(graph, feeds), expected, RTOL, ATOL)
            passed += 1
        except (AssertionError, ndops.Error) as error:
            faults.append(f"{folder.name}: {' '.join(str(error).split())[:300]}")
    print(f"{passed} cases passed")
    assert not faults, "\n".join(faults)
    assert passed >= 1300
