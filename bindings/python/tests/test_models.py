"""Files of other frameworks. tests_cpu/small_models says what they hold."""

import os
from pathlib import Path

import ndops
import numpy as np
import pytest

MODELS = Path(os.environ["NDOPS_SMALL_MODELS"])


@pytest.fixture(params=["path", "bytes", "another extension", "converted"])
def load(request, tmp_path):
    def opened(name):
        path, copy = MODELS / name, tmp_path / "model.zip"
        if request.param == "converted":
            ndops.load(path).save(copy)
        else:
            copy.write_bytes(path.read_bytes())
        return ndops.load({"path": path, "bytes": path.read_bytes()}.get(request.param, copy))

    return opened


def test_an_onnx_model_opens_as_it_is(load):
    graph = load("affine.onnx")
    x = np.float32([[3, 8]])
    assert graph.inputs["x"] == ("float32", (None, 2))
    assert graph.axis_names == {"x": ("batch", None), "y": ("batch", None)}
    assert graph.metadata["purpose"] == "an example"
    assert graph.run(x)["y"].tolist() == [[2, 4]]
    assert graph.with_weights({"bias": np.float32([6, 9])})(x).tolist() == [[3, 5]]
    assert graph.run(x, "product")["product"].tolist() == [[3, 16]]
    with pytest.raises(ndops.Error, match=r"NaN.*'root'"):
        graph.with_options(check_nan=True).run(-x)


def test_a_samediff_model_opens_as_it_is(load):
    graph = load("scaling.fb")
    x = np.float32([[10, 20]])
    assert graph.loss_names == ["loss"]
    assert graph.weight_infos["w"].role == "parameter"
    assert {info.role for info in graph.weight_infos.values()} == {"parameter", "constant", "state"}
    assert (list(graph.inputs), graph.required_inputs("loss")) == (["x", "label"], ["x"])
    assert graph(x).tolist() == [[20, 60]]
    assert graph.run(x, "loss")["loss"].tolist() == [[400, 3600]]
    assert graph.gradients("loss").run({"x": x, "label": x})["w.grad"].tolist() == [200, 1600]


@pytest.mark.parametrize("name", ["affine.onnx", "scaling.fb"])
def test_a_truncated_model_is_a_file_error_that_names_it(name, tmp_path):
    (tmp_path / name).write_bytes((MODELS / name).read_bytes()[:100])
    with pytest.raises(ndops.Error, match=name) as caught:
        ndops.load(tmp_path / name)
    assert caught.value.code == ndops.ErrorCode.FILE_ERROR
