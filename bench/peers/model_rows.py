"""Graphs against ONNX Runtime: products with constant weights, and the models of tests_models/zoo.py."""

import functools
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rows import Group, Row, Work, normal, thread_count

Feeds = dict[str, NDArray[Any]]

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests_models"))


def onnx_path(model: str) -> Path:
    return Path(importlib.import_module("zoo").onnx_path(model))


def _in_ndops(model: Path | bytes, feeds: Feeds) -> Work:
    import ndops

    graph = ndops.load(model)
    arrays = {name: ndops.array(feed) for name, feed in feeds.items()}
    return Work(lambda: list(graph.run(arrays).values()))


def _in_onnx_runtime(model: Path | bytes, feeds: Feeds) -> Work:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = thread_count()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return Work(lambda: session.run(None, feeds))


def _graph_contestants(model: Callable[[], Path | bytes], feeds: Callable[[], Feeds]) -> dict[str, Callable[[], Work]]:
    return {"ndops": lambda: _in_ndops(model(), feeds()), "onnxruntime": lambda: _in_onnx_runtime(model(), feeds())}


def product_row(rows: int, depth: int, columns: int) -> Row:
    def model() -> bytes:
        from onnx import TensorProto, helper, numpy_helper

        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [rows, depth])
        y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [rows, columns])
        weights = numpy_helper.from_array(normal(depth, columns, seed=1), "w")
        graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "product", [x], [y], [weights])
        proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(proto.SerializeToString())

    def in_torch() -> Work:
        import torch

        x, weights = torch.tensor(normal(rows, depth)), torch.tensor(normal(depth, columns, seed=1))
        return Work(lambda: x @ weights)

    contestants = _graph_contestants(model, lambda: {"x": normal(rows, depth)}) | {"torch": in_torch}
    name = f"constant weights, {rows}x{depth}x{columns}"
    if rows == 1:
        return Row(name, contestants, bytes_moved=4 * depth * columns, is_inference=True)
    return Row(name, contestants, flops=2 * rows * depth * columns, is_inference=True)


def _encoder_multiply_adds(layers: int, width: int, tokens: int) -> int:
    return layers * tokens * (12 * width**2 + 2 * tokens * width)


_VOCABULARY = 50257
# Of the products and convolutions for one image, without Winograd's savings.
_IMAGE_MULTIPLY_ADDS = {
    "resnet18": 1814e6,
    "resnet50": 4089e6,
    "mobilenet": 301e6,
    "vit": _encoder_multiply_adds(12, 768, 197) + 196 * 768 * 768,
    "efficientnet_b0": 386e6,
    "regnetx_008": 800e6,
    "convnext_atto": 547e6,
    "deit_tiny_patch16_224": _encoder_multiply_adds(12, 192, 197) + 196 * 768 * 192,
}


def sample_feeds(model: str, batch: int, tokens: int | None) -> Feeds:
    feeds: Feeds = importlib.import_module("feeds").sample_feeds(model, batch, tokens)
    return feeds


def model_row(title: str, model: str, batch: int = 1, tokens: int | None = None) -> Row:
    if tokens is None:
        multiply_adds = _IMAGE_MULTIPLY_ADDS[model]
    elif model == "minilm":
        multiply_adds = _encoder_multiply_adds(6, 384, tokens)
    else:
        multiply_adds = _encoder_multiply_adds(6, 768, tokens) + tokens * 768 * _VOCABULARY
    path = functools.partial(onnx_path, model)
    contestants = _graph_contestants(path, lambda: sample_feeds(model, batch, tokens))
    name = title + (f", batch {batch}" if batch > 1 else "") + (f", {tokens} tokens" if tokens else "")
    return Row(name, contestants, flops=2 * batch * multiply_adds, fetch=path)


def cached_step_row(batch: int, cached: int) -> Row:
    def feeds() -> Feeds:
        step = sample_feeds("distilgpt2", batch, 1)
        past = [name for name in step if name.startswith("past.")]
        step |= {name: normal(batch, 12, cached, 64, seed=seed) for seed, name in enumerate(past)}
        step["attention_mask"] = np.ones((batch, cached + 1), np.int64)
        step["position_ids"] = np.full((batch, 1), cached)
        return step

    path = functools.partial(onnx_path, "distilgpt2")
    weights, cache = 6 * 12 * 768**2 + 768 * _VOCABULARY, 12 * batch * cached * 768
    name = "distilgpt2" + (f", batch {batch}" if batch > 1 else "") + f", 1 token after {cached}"
    return Row(name, _graph_contestants(path, feeds), bytes_moved=4 * (weights + 2 * cache), fetch=path)


_PRODUCTS = [(128, 1024, 1024), (128, 768, 3072), (512, 3072, 768), (1024, 1024, 1024), (4096, 256, 256)]
PRODUCTS = Group("products", "Products of 128 rows or more", [product_row(*shape) for shape in _PRODUCTS], share=0.8)
THIN_PRODUCTS = Group("thin", "Products of few rows", [product_row(rows, 1024, 1024) for rows in (1, 16)])
RESNET18 = Group("resnet18", "ResNet-18", [model_row("ResNet-18", "resnet18")], each=1.3)
MODELS = Group(
    "models",
    "Other models",
    [
        model_row("ResNet-50", "resnet50"),
        model_row("MobileNetV2", "mobilenet"),
        model_row("MiniLM", "minilm", tokens=16),
        model_row("MiniLM", "minilm", tokens=128),
        model_row("ViT-Base", "vit"),
        model_row("distilgpt2", "distilgpt2", tokens=64),
        cached_step_row(1, 64),
    ],
    each=1.0,
    mean=1.15,
)
HELD_OUT = [
    product_row(200, 600, 1000),
    product_row(5, 2000, 700),
    model_row("EfficientNet-B0", "efficientnet_b0"),
    model_row("RegNetX-800MF", "regnetx_008"),
    model_row("ConvNeXt-Atto", "convnext_atto"),
    model_row("DeiT-Tiny", "deit_tiny_patch16_224"),
    model_row("ResNet-18", "resnet18", batch=6),
    model_row("MiniLM", "minilm", batch=7, tokens=45),
    model_row("MiniLM", "minilm", tokens=400),
    cached_step_row(3, 300),
]
