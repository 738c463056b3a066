"""A model's own functions, and nodes of other domains."""

import os

import ndops
import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper
from onnx_support import check, load, make_graph, make_model, node, run, sample

X = sample(2, 3, 4)


def function(name, nodes, inputs=("a",), outputs=("r",), opset=18, **options):
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, outputs, nodes, imports, **options)


def call(name, inputs=("x",), outputs=("y",), **attributes):
    return node(name, inputs, outputs, domain="local", **attributes)


def referring(inner, name, source, kind=AttributeProto.FLOAT):
    inner.attribute.append(AttributeProto(name=name, ref_attr_name=source, type=kind))
    return inner


def model_of(nodes, *functions, opset=18):
    return make_model(nodes, {"x": X}, {"y": ("float32", None)}, opset=opset, functions=functions)


def leaky(slope):
    return np.maximum(X, np.float32(slope) * X)


def test_a_function_has_names_of_its_own_in_each_call():
    double = function("Double", [node("Add", ["a", "a"], ["x"]), node("Identity", ["x"], ["r"])])
    check(model_of([call("Double", ["x"], ["a"]), call("Double", ["a"], ["y"])], double), {"x": X}, [4 * X])


def test_a_function_cant_see_its_callers_values():
    with pytest.raises(ndops.Error, match=r"node 'y/r' \(Neg\) uses the value 'x', which nothing makes"):
        load(model_of([call("F")], function("F", [node("Neg", ["x"], ["r"])])))


@pytest.mark.parametrize(("given", "default", "slope"), [(0.5, 0.25, 0.5), (None, 0.25, 0.25), (None, None, 0.01)])
def test_an_attribute_comes_from_the_caller_or_a_default_or_is_left_out(given, default, slope):
    defaults = [helper.make_attribute("slope", default)] if default else []
    inner = function("Inner", [referring(node("LeakyRelu", ["a"], ["r"]), "alpha", "slope")], attribute_protos=defaults)
    outer = function("Outer", [referring(call("Inner", ["a"], ["r"]), "slope", "s")], attributes=["s"])
    check(model_of([call("Outer", s=given)], outer, inner), {"x": X}, [leaky(slope)])


def test_a_reference_may_be_a_constant_inside_a_branch():
    branch = make_graph([referring(node("Constant", [], ["c"]), "value", "t", AttributeProto.TENSOR)], [], ["c"])
    nodes = [
        node("Constant", [], ["go"], value=np.array(True)),
        node("If", ["go"], ["k"], then_branch=branch, else_branch=branch),
        node("Mul", ["a", "k"], ["r"]),
    ]
    calls = [call("F", ["x"], ["h"], t=np.array(2, "float32")), call("F", ["h"], t=np.array(4, "float32"))]
    check(model_of(calls, function("F", nodes, attributes=["t"])), {"x": X}, [8 * X])


def test_a_graph_that_is_passed_to_a_function_sees_the_callers_values():
    choice = node("If", ["go"], ["r"], else_branch=make_graph([node("Abs", ["x"], ["e"])], [], ["e"]))
    nodes = [
        node("Constant", [], ["go"], value=np.array(True)),
        node("Add", ["a", "a"], ["x"]),
        referring(choice, "then_branch", "g", AttributeProto.GRAPH),
    ]
    passed = make_graph([node("Neg", ["x"], ["t"])], [], ["t"])
    check(model_of([call("F", g=passed)], function("F", nodes, attributes=["g"])), {"x": X}, [-X])


def test_inputs_and_outputs_of_a_function_may_be_left_out():
    nodes = [node("Clip", ["a", "low", "high"], ["r"]), node("Neg", ["a"], ["unused"])]
    clip = function("F", nodes, ["a", "low", "high"], ["unused", "r"])
    zero = node("Constant", [], ["zero"], value_float=0.0)
    check(model_of([zero, call("F", ["x", "zero"], ["", "y"])], clip), {"x": X}, [np.maximum(X, 0)])
    check(model_of([zero, call("F", ["x", "", "zero"], ["", "y"])], clip), {"x": X}, [np.minimum(X, 0)])


def test_a_node_picks_one_of_a_functions_overloads():
    overloads = [function("F", [node(op, ["a"], ["r"])], overload=op) for op in ("Neg", "Abs")]
    check(model_of([call("F", overload="Neg")], *overloads), {"x": X}, [-X])
    check(model_of([call("F", overload="Abs")], *overloads), {"x": X}, [abs(X)])
    with pytest.raises(ndops.Error, match="local::F with the overload 'Sin'"):
        load(model_of([call("F", overload="Sin")], *overloads))


def test_a_function_follows_its_own_opset():
    old = function("F", [node("Softmax", ["a"], ["r"])], opset=11)
    check(model_of([call("F")], old), {"x": 0 * X}, [np.full_like(X, 1 / 12)])


def test_all_calls_of_a_function_share_its_constants():
    shift = function("F", [node("Constant", [], ["c"], value=X), node("Add", ["a", "c"], ["r"])])
    assert len(load(model_of([call("F", ["x"], ["h"]), call("F", ["h"])], shift)).weights) == 1


def test_only_functions_that_are_called_need_be_supported():
    odd = function("F", [node("Unheard", ["a"], ["r"], name="inner")])
    check(model_of([node("Neg", ["x"], ["y"])], odd), {"x": X}, [-X])
    with pytest.raises(ndops.Error, match="Unheard: 1 use, node 'outer/inner'"):
        load(model_of([node("F", ["x"], ["y"], domain="local", name="outer")], odd))


def tower(height, calls):
    """Functions that each call the next one several times."""
    names = ["a", *(f"v{k}" for k in range(calls - 1)), "r"]
    levels = [
        function(f"F{level}", [call(f"F{level + 1}", [names[k]], [names[k + 1]]) for k in range(calls)])
        for level in range(height)
    ]
    return [*levels, function(f"F{height}", [node("Identity", ["a"], ["r"])])]


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ([function("F0", [call("F1", ["a"], ["r"])]), function("F1", [call("F0", ["a"], ["r"])])], "'F0' calls itself"),
        (tower(1000, 1), "more than 64 functions and graphs deep"),
        (tower(60, 2), "its functions expand to far more nodes"),
        (tower(0, 1) * 2, "function 'F0' of the domain 'local' is defined twice"),
        ([function("F0", [], [])], "has 1 inputs, but its function takes 0"),
        ([function("F0", [])], "nothing makes the output 'r'"),
    ],
)
def test_functions_that_cant_be_expanded_are_an_error(functions, message):
    with pytest.raises(ndops.Error, match=message):
        load(model_of([call("F0")], *functions))


def test_functions_may_expand_to_many_times_the_files_size():
    check(model_of([call("F0")], *tower(5, 10)), {"x": X}, [X])


# ---- Custom ops


def custom(op_type, inputs=("x",), outputs=("y",), domain="acme", **attributes):
    return model_of([node(op_type, inputs, outputs, domain=domain, **attributes)])


def test_a_custom_node_is_the_registered_op_with_attributes_by_name():
    check(custom("lrelu", alpha=0.25), {"x": X}, [leaky(0.25)])
    check(custom("lrelu"), {"x": X}, [leaky(0.01)])
    check(custom("reduce_sum", axes=[0, 2], keep_dims=1), {"x": X}, [X.sum((0, 2), keepdims=True)])


def test_a_custom_nodes_type_attribute_has_onnxs_numbers():
    assert run(custom("cast", dtype=TensorProto.FLOAT16), {"x": X})[0].dtype == "float16"
    assert run(custom("cast", dtype="int8"), {"x": X})[0].dtype == "int8"


def test_a_number_that_an_op_sees_as_an_array_may_be_an_attribute():
    check(custom("sgd_updater", learning_rate=0.5), {"x": X}, [X / 2])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (custom("lrelu", beta=1.0), "acme::lrelu's 'beta'"),
        (custom("lrelu", alpha=X), "acme::lrelu's 'alpha'"),
        (custom("lrelu", alpha="steep"), r"node 'y' \(lrelu\) doesn't fit the op 'lrelu': argument 'alpha'"),
        (custom("lrelu", ["x", "x"]), "has 2 inputs, but the op 'lrelu' takes 1"),
        (custom("lrelu", outputs=["y", "z"]), "lists 2 outputs, but the op 'lrelu' gives 1"),
        (custom("graph.while"), "acme::graph.while: 1 use"),
    ],
)
def test_a_custom_node_that_doesnt_fit_its_op_is_refused(model, message):
    with pytest.raises(ndops.Error, match=message):
        load(model)


@pytest.mark.parametrize("domain", ["com.microsoft", "com.microsoft.nchwc", "ai.onnx.ml", "org.pytorch.aten", ""])
@pytest.mark.parametrize("op_type", ["lrelu", "lrelu_bp", "ScatterAdd"])
def test_a_vendors_node_never_reaches_a_built_in_op_of_its_name(domain, op_type):
    with pytest.raises(ndops.Error, match=f"{op_type}: 1 use"):
        load(custom(op_type, domain=domain))


@pytest.mark.skipif("NDOPS_SMOOTHSTEP_LIBRARY" not in os.environ, reason="the example op library isn't built")
@pytest.mark.parametrize("domain", ["acme", "com.microsoft"])
def test_a_node_of_any_other_domain_reaches_a_users_op(domain):
    ndops.load_ops_library(os.environ["NDOPS_SMOOTHSTEP_LIBRARY"])
    t = np.clip(X, 0, 1)
    check(custom("smoothstep", domain=domain), {"x": X}, [t * t * (3 - 2 * t)])
