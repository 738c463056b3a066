"""Files from both of PyTorch's exporters, with PyTorch's results. tests_models/write_samples.py writes them."""

from pathlib import Path

import ndops
import numpy as np
import pytest

FOLDER = Path(__file__).parent / "exported"


@pytest.mark.parametrize(
    "name",
    [
        "residual.torchscript",
        "gru.torchscript",
        "scripted_loops.torchscript",
        "attention.dynamo",
        "depthwise.dynamo",
        "cond.dynamo",
    ],
)
def test_an_export_gives_pytorchs_results_at_two_shapes_and_after_conversion(name, tmp_path):
    imported = ndops.load(FOLDER / f"{name}.onnx")
    imported.save(tmp_path / "model.ndg")
    with np.load(FOLDER / f"{name}.npz") as values:
        for graph in (imported, ndops.load(tmp_path / "model.ndg")):
            for run in range(2):
                results = graph.run({key: values[f"{key}.{run}"] for key in graph.inputs})
                assert results
                for key, result in results.items():
                    expected = values[f"{key}.{run}"]
                    np.testing.assert_allclose(np.asarray(result), expected, rtol=1e-5, atol=1e-6, strict=True)
