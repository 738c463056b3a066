"""Names, order, versions, weights' roles, what is refused, and damaged files."""

import ndops
import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_support import check, check_op, load, make_graph, make_model, node, op_model, run, sample

X = sample(2, 3)


def refusal(model):
    with pytest.raises(ndops.Error) as caught:
        load(model)
    assert caught.value.code == ndops.ErrorCode.NOT_FOUND
    return str(caught.value)


def test_an_output_without_a_type_is_listed_with_the_one_that_it_gives():
    nodes = [
        node("Greater", ["x", "x"], ["flags"]),
        node("MaxPool", ["x"], ["pooled", "places"], kernel_shape=[5]),
        node("Compress", ["x", "mask"], ["some"]),
    ]
    inputs = {"x": ("float64", ["n", 2, "length"]), "mask": ("bool", [3])}
    graph = load(make_model(nodes, inputs, dict.fromkeys(["flags", "pooled", "places"])))
    assert [spec.dtype for spec in graph.outputs.values()] == [np.dtype(t) for t in ("bool", "float64", "int64")]


def test_symbolic_axes_take_any_extent_and_keep_their_names():
    like = ("float32", ["batch", None, -1, 3])
    graph = load(make_model([node("Neg", ["x"], ["y"])], {"x": like}, {"y": ("float32", None)}))
    assert graph.inputs["x"].shape == (None, None, None, 3)
    assert graph.outputs["y"].shape is None
    assert graph.axis_names == {"x": ("batch", None, None, None)}
    for x in (sample(1, 2, 4, 3), sample(5, 0, 1, 3)):
        np.testing.assert_array_equal(run(graph, {"x": x})[0], -x, strict=True)


def test_a_batch_size_that_was_fixed_at_export_is_explained():
    with pytest.raises(ndops.Error, match=r"(?s)input 'x0'.*export"):
        run(op_model("Neg", X)[0], {"x0": sample(5, 3)})


def test_an_initializer_that_is_also_an_input_is_a_weight():
    graph = load(make_model([node("Add", ["x", "w"], ["y"])], {"w": X, "x": X}, ["y"], {"w": X}))
    assert (list(graph.inputs), list(graph.weights)) == (["x"], ["w"])


def test_constants_and_identities_are_no_nodes_but_can_be_requested():
    nodes = [
        node("Constant", [], ["c"], value=X),
        node("Identity", ["x"], ["same"]),
        node("Add", ["same", "c"], ["sum"]),
        node("Identity", ["sum"], ["y"]),
    ]
    graph = load(make_model(nodes, {"x": X}, ["y"]))
    assert graph.op_counts == {"onnx.Add": 1}
    assert graph.value_names == ["c", "same", "sum", "x", "y"]
    values = graph.run({"x": 2 * X}, ["c", "same", "sum"])
    for name, factor in {"c": 1, "same": 2, "sum": 3}.items():
        np.testing.assert_allclose(values[name], factor * X, rtol=1e-6)


def test_an_output_may_be_an_input_or_be_listed_twice():
    check(make_model([], {"x": X}, ["x", "x"]), {"x": X}, [X])


def test_nodes_may_come_in_any_order():
    inner = make_graph([node("Identity", ["b"], ["r"])], [], ["r"])
    nodes = [
        node("If", ["go"], ["y"], then_branch=inner, else_branch=inner),
        node("Add", ["a", "a"], ["b"]),
        node("Neg", ["x"], ["a"]),
    ]
    feeds = {"x": X, "go": np.array(True)}
    check(make_model(nodes, feeds, {"y": X}), feeds, [-2 * X])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("Neg", ["a"], ["y"], name="p"), node("Neg", ["y"], ["a"], name="q")], "cycle: 'p' needs 'q' needs 'p'"),
        ([node("Neg", ["y"], ["y"])], "cycle: 'y' needs 'y'"),
        ([node("Neg", ["lost"], ["y"], name="p")], r"node 'p' \(Neg\) uses the value 'lost', which nothing makes"),
        ([node("Neg", ["x"], ["z"])], "nothing makes the output 'y'"),
        ([node("Neg", ["x"], ["y"]), node("Abs", ["x"], ["y"])], "value 'y' is defined twice"),
        ([node("Constant", [], ["x"], value=X), node("Neg", ["x"], ["y"])], "value 'x' is defined twice"),
        ([node("Identity", ["x"], ["y", "z"])], "lists 2 outputs, but gives only 1"),
        ([node("Constant", [], ["y"])], "must have one attribute"),
        ([node("Softmax", ["x"], ["y"], axis="last")], "needs an integer as its attribute 'axis', not a string"),
    ],
)
def test_a_malformed_graph_is_explained(nodes, message):
    with pytest.raises(ndops.Error, match=message) as caught:
        load(make_model(nodes, {"x": X}, {"y": X}))
    assert caught.value.code == ndops.ErrorCode.FILE_ERROR


def test_a_node_that_fails_in_a_run_is_named():
    model = make_model([node("Add", ["x", "w"], ["y"], name="bias")], {"x": X}, {"y": X}, {"w": sample(4)})
    with pytest.raises(ndops.Error, match="node 'bias'"):
        run(model, {"x": X})


@pytest.mark.parametrize(("opset", "share"), [(11, 1 / 12), (13, 1 / 4)])
def test_an_operator_follows_the_models_opset(opset, share):
    zeros = np.zeros((2, 3, 4), "float32")
    check_op("Softmax", zeros, opset=opset, expected=[zeros + share])


def test_the_default_domain_may_be_spelled_out():
    model = make_model([node("Neg", ["x"], ["y"], domain="ai.onnx")], {"x": X}, {"y": X})
    del model.opset_import[0]
    model.opset_import[0].version = 13
    check(model, {"x": X}, [-X])


def test_attributes_may_lack_their_kind_or_belong_to_a_tool():
    model, feeds = op_model("LeakyRelu", X, alpha=0.5, __origin="tool")
    for attribute in model.graph.node[0].attribute:
        attribute.ClearField("type")
    check(model, feeds, [np.maximum(X, X / 2)])


def test_the_models_texts_become_metadata():
    model = op_model("Neg", X, opset=17)[0]
    model.producer_name, model.producer_version, model.doc_string = "maker", "1.2", "Negates."
    helper.set_model_props(model, {"labels": "cat,dog"})
    expected = {"producer": "maker 1.2", "opset": "17", "description": "Negates.", "labels": "cat,dog"}
    assert load(model).metadata == expected


def test_only_what_training_may_change_is_a_parameter():
    channels = np.ones(3, "float32")
    weights = {
        **dict.fromkeys(["scale", "bias", "mean"], channels),
        "variance": channels.astype("float16"),
        "literal": np.float32(2),
        "zoom": np.ones(2, "float32"),
        "shape": np.array([6]),
    }
    nodes = [
        node("Identity", ["mean"], ["same_mean"]),
        node("Cast", ["variance"], ["wide_variance"], to=TensorProto.FLOAT),
        node("BatchNormalization", ["x", "scale", "bias", "same_mean", "wide_variance"], ["a"]),
        node("Constant", [], ["table"], value=channels),
        node("Sum", ["a", "literal", "table"], ["b"]),
        node("Resize", ["b", "", "zoom"], ["c"]),
        node("Reshape", ["c", "shape"], ["y"]),
    ]
    graph = load(make_model(nodes, {"x": X}, ["y"], weights))
    assert set(graph.weights) == {*weights, "table"}
    assert {name for name, info in graph.weight_infos.items() if info.role == "parameter"} == {"scale", "bias"}
    assert list(graph.gradients("y").outputs) == ["y", "scale.grad", "bias.grad"]


def test_everything_unsupported_is_listed_in_one_error():
    inner = make_graph([node("Unheard", ["x"], ["r"], name="deep")], [], ["r"])
    nodes = [
        node("Unheard", ["x"], ["a"], name="first"),
        node("If", ["a"], ["b"], then_branch=inner, else_branch=inner, name="if"),
        node("Fused", ["b"], ["c"], domain="acme"),
        node("Relu", ["c"], ["d"], slope=1.0),
        node("Pad", ["d", "d"], ["e"], mode="spiral"),
        node("Cast", ["e"], ["f"], to=TensorProto.FLOAT8E5M2),
        node("Constant", [], ["g"], value_string="text"),
    ]
    model = make_model(nodes, {"x": X, "z": ("complex64", [1])}, {"f": None})
    model.graph.initializer.append(helper.make_tensor("nibbles", TensorProto.INT4, [2], [1, 2]))
    model.graph.input.append(helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT, None))
    tensor = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    model.graph.input.append(helper.make_value_info("maybe", helper.make_optional_type_proto(tensor)))
    model.graph.output.append(helper.make_value_info("c", helper.make_map_type_proto(TensorProto.INT64, tensor)))
    assert refusal(model).splitlines() == [
        "the model uses what ndops doesn't support",
        "  operators:",
        "    Unheard: 3 uses, such as node 'first'",
        "    acme::Fused: 1 use, node 'c'",
        "  attributes:",
        "    Pad's mode = 'spiral': 1 use, node 'e'",
        "    Relu's 'slope': 1 use, node 'd'",
        "  element types:",
        "    complex64: 1 use, input 'z'",
        "    float8e5m2: 1 use, node 'f'",
        "    int4: 1 use, tensor 'nibbles'",
        "    string: 1 use, node 'g'",
        "  inputs and outputs:",
        "    map: 1 use, output 'c'",
        "    optional: 1 use, input 'maybe'",
        "    sequence: 1 use, input 'list'",
    ]


def test_opsets_that_are_too_old_or_too_new_are_refused_by_name():
    model = make_model([node("Gelu", ["x"], ["y"])], {"x": X}, {"y": X}, opset=19)
    assert "Gelu of opset 19 (the oldest is 20): 1 use, node 'y'" in refusal(model)
    model.opset_import[0].version = 27
    assert "opset 27 (the newest is 26): 1 use" in refusal(model)


def test_a_chain_of_100000_nodes_in_reverse_order_opens_and_runs():
    count = 100_000
    x = np.zeros(2, "int64")
    model = make_model([], {"v0": x}, {f"v{count}": x}, {"one": np.array(1)})
    for k in reversed(range(count)):
        model.graph.node.add(op_type="Add", input=[f"v{k}", "one"], output=[f"v{k + 1}"])
    assert run(model, {"v0": x})[0].tolist() == [count, count]


# ---- Damaged files


def small_model():
    """Has weights in two encodings, attributes, a function and a branch."""
    slope = node("LeakyRelu", ["p"], ["q"])
    slope.attribute.append(helper.make_attribute_ref("alpha", helper.AttributeProto.FLOAT))
    function = helper.make_function("f", "F", ["p"], ["q"], [slope], [helper.make_opsetid("", 18)], ["alpha"])
    branch = make_graph([node("Transpose", ["b"], ["r"], perm=[1, 0])], [], ["r"])
    nodes = [
        node("MatMul", ["x", "w"], ["a"]),
        node("F", ["a"], ["b"], domain="f", alpha=0.5),
        node("If", ["go"], ["y"], then_branch=branch, else_branch=branch),
    ]
    inputs, outputs = {"x": ("float32", ["n", 3])}, {"y": ("float32", [1, "n"])}
    model = make_model(nodes, inputs, outputs, {"w": sample(3, 1)}, opset=18, functions=[function])
    model.graph.initializer.append(helper.make_tensor("go", TensorProto.BOOL, [], [True]))
    return model


def opens(path, contents):
    """Whether the file opens and runs. If it doesn't open, the error must name it."""
    path.write_bytes(contents)
    try:
        graph = ndops.load(path)
    except ndops.Error as error:
        assert str(path) in str(error)
        assert error.code in (ndops.ErrorCode.FILE_ERROR, ndops.ErrorCode.NOT_FOUND)
        return False
    try:
        graph.run({"x": X})
    except ndops.Error:
        return False
    return True


def test_every_truncation_is_an_error_that_names_the_file(tmp_path):
    contents = small_model().SerializeToString()
    assert [n for n in range(len(contents) + 1) if opens(tmp_path / "m.onnx", contents[:n])] == [len(contents)]


def test_a_changed_byte_gives_a_result_or_an_error_that_names_the_file(tmp_path):
    contents = small_model().SerializeToString()
    outcomes = {
        opens(tmp_path / "m.onnx", contents[:k] + bytes([changed % 256]) + contents[k + 1 :])
        for k, byte in enumerate(contents)
        for changed in (0, 0x7F, 0xFF, byte + 1, byte - 1, byte ^ 0x80, byte ^ 8, byte ^ 2)
    }
    assert outcomes == {True, False}


def test_a_model_opens_whatever_its_extension(tmp_path):
    assert opens(tmp_path / "model.bin", small_model().SerializeToString())


def test_graphs_that_are_nested_without_end_are_an_error():
    def field(number, contents):
        length, size = b"", len(contents)
        while size >= 128:
            length, size = length + bytes([size % 128 + 128]), size // 128
        return bytes([number * 8 + 2]) + length + bytes([size]) + contents

    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))
    with pytest.raises(ndops.Error, match="nested more than 64 deep"):
        ndops.load(b"\x08\x08" + field(7, graph))
