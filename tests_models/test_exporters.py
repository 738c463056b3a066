"""Small models from both of PyTorch's exporters, against PyTorch."""

import cases
import ndops
import onnx
import pytest
import torch
from cases import CASES
from export import EXPORTERS
from support import TOLERANCE, relative_error

FILES = [
    (name, exporter, opset)
    for name, case in CASES.items()
    for exporter in EXPORTERS
    for opset in getattr(case, exporter)
]
DIFFERENTIATED = [
    (name, exporter, getattr(CASES[name], exporter)[-1])
    for name in (
        "residual",
        "depthwise",
        "transposed",
        "upsampling",
        "lstm",
        "gru",
        "attention",
        "decoder",
        "embeddings",
        "scripted_if",
        "scripted_loops",
        "cond",
        "indexing",
        "masking",
        "ranking",
    )
    for exporter in EXPORTERS
    if getattr(CASES[name], exporter)
]


def arrays(tensors):
    return {name: tensor.detach().numpy() for name, tensor in tensors.items()}


def op_types(graph):
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from op_types(attribute.g)


@pytest.mark.parametrize(("name", "exporter", "opset"), FILES)
def test_an_export_agrees_with_pytorch(name, exporter, opset, tmp_path):
    case, path = CASES[name], cases.onnx_path(name, exporter, opset)
    model = onnx.load(path, load_external_data=False)
    assert {entry.domain: entry.version for entry in model.opset_import}[""] == opset
    assert set(case.ops) <= set(op_types(model.graph))

    imported = ndops.load(path)
    imported.save(tmp_path / "model.ndg")
    converted = ndops.load(tmp_path / "model.ndg")
    for sizes in case.sizes:
        inputs = case.inputs(sizes)
        expected = cases.as_tuple(case.module()(*inputs.values()))
        for graph in (imported, converted):
            for (output, actual), tensor in zip(graph.run(arrays(inputs)).items(), expected, strict=True):
                assert relative_error(actual, tensor.detach().numpy()) <= TOLERANCE, (output, sizes)


@pytest.mark.parametrize(("name", "exporter", "opset"), DIFFERENTIATED)
def test_gradients_agree_with_pytorch(name, exporter, opset):
    case = CASES[name]
    module = cases.Loss(case.module())
    graph = ndops.load(cases.onnx_path(name, exporter, opset, with_loss=True))
    weights = dict(module.named_parameters())
    for sizes in case.sizes[:2]:
        inputs = case.inputs(sizes)
        sources = {key: x.requires_grad_() for key, x in inputs.items() if x.is_floating_point()} | weights
        expected = torch.autograd.grad(module(*inputs.values()), list(sources.values()), materialize_grads=True)
        actual = graph.gradients("loss", list(sources)).run(arrays(inputs))
        for source, gradient in zip(sources, expected, strict=True):
            assert relative_error(actual[f"{source}.grad"], gradient.numpy()) <= TOLERANCE, (source, sizes)


def test_a_model_without_its_external_data_is_refused_by_the_name_of_that_file(tmp_path):
    path = cases.onnx_path("external_data", "dynamo", 18)
    (tmp_path / "model.onnx").write_bytes(path.read_bytes())
    with pytest.raises(ndops.Error, match=r"model\.onnx\.data"):
        ndops.load(tmp_path / "model.onnx")


@pytest.mark.parametrize(("exporter", "opset"), [("torchscript", 17), ("dynamo", 18)])
def test_a_batch_size_fixed_at_export_is_explained(exporter, opset):
    graph = ndops.load(cases.onnx_path("fixed_batch", exporter, opset))
    with pytest.raises(ndops.Error, match=r"'x'.*export"):
        graph.run({"x": torch.zeros(3, 2, 4).numpy()})


def test_sizes_that_tracing_fixed_inside_the_model_are_explained():
    graph = ndops.load(cases.onnx_path("traced_encoder", "torchscript", 17))
    with pytest.raises(ndops.Error, match=r"fixed at export.*self_attn/Reshape"):
        graph.run(arrays(CASES["traced_encoder"].inputs(cases.RUN_SIZES[1])))
