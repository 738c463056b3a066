"""Builds ONNX models, and compares what ndops makes of them with a reference.

check_op("Softmax", x, opset=11, axis=1)                    # against ONNX Runtime
check_op("Clip", x, None, high, expected=[np.minimum(x, high)])
check(make_model([node("Add", ["x", "w"], ["y"])], {"x": x}, ["y"], {"w": w}), {"x": x})
"""

import hashlib
import os
import tempfile
from pathlib import Path

import ndops
import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

BFLOAT16 = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
DEFAULT_OPSET = 23
# How many random nodes of each kind are compared. The default reaches each of the 13 element types.
DRAWS = int(os.environ.get("NDOPS_ONNX_DRAWS", "13"))
LARGEST_SEED = 16 << 10
MANUAL = Path(__file__).resolve().parents[1] / "docs" / "onnx.md"


def sample(*shape, dtype="float32", seed=0):
    """Normally distributed floats, or integers from 0 to 9."""
    generator = np.random.default_rng(seed)
    values = generator.integers(0, 10, shape) if np.dtype(dtype).kind in "iu" else generator.standard_normal(shape)
    return np.asarray(values > 0 if np.dtype(dtype) == bool else values).astype(dtype)


def node(op_type, inputs, outputs, **attributes):
    """As `onnx.helper.make_node`, but an attribute may be an array."""
    for name, value in attributes.items():
        if isinstance(value, np.ndarray):
            attributes[name] = numpy_helper.from_array(value)
    return helper.make_node(op_type, inputs, outputs, **attributes)


def port(name, like=None):
    """An input or output that is like an array or a (dtype, shape), or that has no type. An extent may be a name."""
    if like is None:
        return helper.make_empty_tensor_value_info(name)
    dtype, shape = like if isinstance(like, tuple) else (like.dtype, like.shape)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def make_graph(nodes, inputs, outputs, initializers=None):
    """`inputs` and `outputs` are lists of names, or dicts of what `port` takes. `initializers` holds arrays by name."""

    def ports(items):
        return [port(name, items[name] if isinstance(items, dict) else None) for name in items]

    tensors = [numpy_helper.from_array(np.asarray(array), name) for name, array in (initializers or {}).items()]
    return helper.make_graph(nodes, "graph", ports(inputs), ports(outputs), tensors)


def make_model(nodes, inputs, outputs, initializers=None, *, opset=DEFAULT_OPSET, functions=()):
    """A model of `make_graph`. Outputs that are only named get the types that ONNX infers, if it can."""
    domains = {item.domain for item in [*nodes, *functions]} - {""}
    imports = [helper.make_opsetid("", opset), *(helper.make_opsetid(domain, 1) for domain in sorted(domains))]
    graph = make_graph(nodes, inputs, outputs, initializers)
    model = helper.make_model(graph, opset_imports=imports, functions=functions, ir_version=10)
    return model if isinstance(outputs, dict) else onnx.shape_inference.infer_shapes(model)


def op_model(op_type, *inputs, opset=DEFAULT_OPSET, outputs=1, **attributes):
    """A model of one node, and its feeds. None stands for an input that is left out."""
    feeds = {f"x{k}": np.asarray(x) for k, x in enumerate(inputs) if x is not None}
    names = ["" if x is None else f"x{k}" for k, x in enumerate(inputs)]
    results = [f"y{k}" for k in range(outputs)]
    return make_model([node(op_type, names, results, **attributes)], feeds, results, opset=opset), feeds


def with_initializers(model, feeds):
    """The model with its inputs fixed, so that shapes which depend on them are known while planning."""
    fixed = onnx.ModelProto()
    fixed.CopyFrom(model)
    fixed.graph.initializer.extend(numpy_helper.from_array(np.asarray(x), name) for name, x in feeds.items())
    del fixed.graph.input[:]
    return fixed


def offer_as_seed(contents):
    """Leaves a small file's bytes in the folder NDOPS_FUZZ_SEEDS, if that is set."""
    if (folder := os.environ.get("NDOPS_FUZZ_SEEDS")) and len(contents) <= LARGEST_SEED:
        Path(folder, hashlib.sha1(contents).hexdigest()).write_bytes(contents)


def load(model):
    contents = model.SerializeToString()
    offer_as_seed(contents)
    return ndops.load(contents)


def through_ndg(graph):
    with tempfile.TemporaryDirectory() as folder:
        graph.save(Path(folder) / "model.ndg")
        offer_as_seed((Path(folder) / "model.ndg").read_bytes())
        return ndops.load(Path(folder) / "model.ndg")


def run(graph, feeds):
    """The outputs of a model or of a loaded graph, as a list of NumPy arrays."""

    def feed(x):
        x = np.asarray(x)
        return ndops.asarray(x.astype("float32"), "bfloat16") if x.dtype == BFLOAT16 else x

    def result(y):
        return np.asarray(ndops.asarray(y, "float32")).astype(BFLOAT16) if y.dtype == ndops.bfloat16 else np.array(y)

    graph = load(graph) if isinstance(graph, onnx.ModelProto) else graph
    return [result(y) for y in graph.run({name: feed(x) for name, x in feeds.items()}).values()]


def run_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return session.run(None, {name: np.asarray(x) for name, x in feeds.items()})


def run_reference(model, feeds):
    """ONNX's own evaluator, for the types and operators that ONNX Runtime lacks."""
    from onnx.reference import ReferenceEvaluator

    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, {name: np.asarray(x) for name, x in feeds.items()})


def assert_outputs(actual, expected, rtol=1e-5, atol=1e-6):
    """Types, shapes and integers must be exactly equal."""
    assert len(actual) == len(expected), f"{len(actual)} outputs, not {len(expected)}"
    for k, (got, wanted) in enumerate(zip(actual, map(np.asarray, expected), strict=True)):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), (
            f"output {k} is {got.dtype}{list(got.shape)}, not {wanted.dtype}{list(wanted.shape)}"
        )
        if got.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted, f"output {k}")
        else:
            np.testing.assert_allclose(got.astype("float64"), wanted.astype("float64"), rtol, atol, True, f"output {k}")


def check(model, feeds, expected=run_onnxruntime, *, rtol=1e-5, atol=1e-6):
    """Holds the model to a list of outputs, or to a function such as `run_reference`, in each way that it can run."""
    expected = expected(model, feeds) if callable(expected) else expected
    graph = load(model)
    ways = {
        "as imported": lambda: run(graph, feeds),
        "in a second run": lambda: run(graph, feeds),
        "after a round trip through .ndg": lambda: run(through_ndg(graph), feeds),
        "with its inputs as initializers": lambda: run(with_initializers(model, feeds), {}),
    }
    for way, outputs in ways.items():
        try:
            assert_outputs(outputs(), expected, rtol, atol)
        except (AssertionError, ndops.Error) as error:
            error.add_note(way)
            raise


def check_op(op_type, *inputs, expected=run_onnxruntime, rtol=1e-5, atol=1e-6, **arguments):
    """`check` for `op_model`."""
    check(*op_model(op_type, *inputs, **arguments), expected, rtol=rtol, atol=atol)
