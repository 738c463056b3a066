"""The operators that make, move and pick elements, and those on sequences and optional values."""

import ndops
import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_support import (
    BFLOAT16,
    DRAWS,
    assert_outputs,
    check,
    check_op,
    load,
    make_graph,
    make_model,
    node,
    op_model,
    run,
    run_onnxruntime,
    sample,
    with_initializers,
)
from shape_cases import CASES, INT64_MAX, INT64_MIN, Draw, ints

NEWEST_OF_ONNXRUNTIME = 25
TYPES = ["float32", "float64", "float16", BFLOAT16, "bool", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))]
X = np.array([1, 2, 3, 4], "float32")


def floats(values):
    return np.array(values, "float32")


def random_node(name, seed):
    oldest, make = CASES[name]
    draw = Draw(seed)
    opset = max(oldest, (9, NEWEST_OF_ONNXRUNTIME, 10, 11, draw.number(12, 24), 18, 19)[seed % 7])
    op_type, inputs, attributes = make(draw, opset)
    return op_type, inputs, attributes | {"opset": opset}


def retyped(x, dtype):
    return x.astype(dtype) if isinstance(x, np.ndarray) and x.dtype == "float32" else x


def right_outputs(op_type, inputs, attributes):
    if op_type != "TensorScatter":
        return run_onnxruntime(*op_model(op_type, *inputs, **attributes))
    # ONNX Runtime lacks it.
    result = inputs[0].copy()
    cache, update = (np.moveaxis(x, attributes["axis"], 1) for x in (result, inputs[1]))
    for k, start in enumerate(inputs[2] if len(inputs) > 2 else [0] * len(cache)):
        cache[k, (start + np.arange(update.shape[1])) % cache.shape[1]] = update[k]
    return [result]


@pytest.mark.parametrize("name", CASES)
def test_random_nodes_of_every_type_and_opset_match_onnxruntime(name):
    for seed in range(DRAWS):
        op_type, inputs, attributes = random_node(name, seed)
        dtype = TYPES[seed % len(TYPES)]
        # ONNX Runtime has few types for each operator, so it is given the same numbers in float32.
        typed = [retyped(x, dtype) for x in inputs]
        inputs = [y if x is y else y.astype("float32") for x, y in zip(inputs, typed, strict=True)]
        try:
            expected = [retyped(y, dtype) for y in right_outputs(op_type, inputs, attributes)]
            check_op(op_type, *typed, expected=expected, **{k: retyped(v, dtype) for k, v in attributes.items()})
        except Exception as error:
            error.add_note(f"seed {seed}, {dtype}: {attributes} {inputs}")
            raise


@pytest.mark.parametrize("name", sorted(set(CASES) - {"constant_of_shape", "non_zero", "shape", "size", "eye_like"}))
def test_gradients_match_differences(name):
    for seed in range(1, 5):
        op_type, inputs, attributes = random_node(name, seed)
        model, feeds = op_model(op_type, *(retyped(x, "float64") for x in inputs), **attributes)
        sources = [key for key, x in feeds.items() if x.dtype == "float64"]
        # Without ties, so that a small step changes no choice.
        feeds |= {key: sample(*feeds[key].shape, dtype="float64", seed=k) for k, key in enumerate(sources)}
        weights = sample(*run(model, feeds)[0].shape, dtype="float64", seed=9)
        nodes = [*model.graph.node, node("Mul", ["y0", "w"], ["loss"])]
        graph = load(make_model(nodes, feeds, {"loss": weights}, {"w": weights}, opset=attributes["opset"]))
        for key, gradient in zip(sources, run(graph.gradients("loss", sources), feeds)[1:], strict=True):
            step = 1e-7 * sample(*feeds[key].shape, dtype="float64", seed=8)
            high, low = (run(graph, feeds | {key: feeds[key] + sign * step})[0] for sign in (1, -1))
            assert np.sum(gradient * step) == pytest.approx(np.sum(high - low) / 2, rel=1e-5, abs=1e-13), (seed, key)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "int32", "int64"])
def test_ranges_have_onnxruntimes_lengths(dtype):
    fractions = [(0, 0.3, 0.1), (0, 0.9, 0.3), (1, 1.3, 0.1), (1, -1, -0.25)] if "float" in dtype else []
    for bounds in [(0, 300, 1), (10, -3, -4), (5, 5, 1), (5, 2, 1), *fractions]:
        check_op("Range", *(np.array(bound, dtype) for bound in bounds), opset=11)


def test_suppression_matches_onnxruntime():
    for seed in range(DRAWS):
        draw = Draw(seed)
        batch, classes, count = draw.number(1, 3), draw.number(1, 3), draw.one_of(0, 1, 8, 40, 300)
        inputs = [draw.data([batch, count, 4], 6), draw.data([batch, classes, count], 20) / 20]
        limits = [ints([draw.one_of(0, 2, INT64_MAX)]), floats([draw.number(0, 10) / 10]), floats([0.5])]
        inputs += limits[: draw.one_of(0, 1, 2, 3, 3, 3)]
        check_op("NonMaxSuppression", *inputs, center_point_box=draw.number(0, 1), opset=draw.one_of(10, 11))


@pytest.mark.parametrize("mode", ["reflect", "wrap", "edge"])
@pytest.mark.parametrize("extent", [1, 2, 4])
def test_pads_may_be_longer_than_the_axis(mode, extent):
    check_op("Pad", X[:extent], ints([6, 300]), mode=mode, expected=[np.pad(X[:extent], (6, 300), mode)])


BIG = ints([2**53 + 1, 2**53, INT64_MIN])
NAN = np.nan
EDGES = [
    ("Pad", [X, ints([-5, 3]), floats(7)], {}, [floats([7, 7])]),
    ("Pad", [BIG[1:], ints([1, 0]), BIG[0]], {}, [BIG]),
    ("Pad", [floats(3), ints([])], {}, [floats(3)]),
    ("ConstantOfShape", [ints([2])], {}, [floats([0, 0])]),
    ("ConstantOfShape", [ints([])], {"value": BIG[:1]}, [BIG[0]]),
    ("Range", [BIG[1], BIG[1] + 2, ints(1)], {}, [BIG[1::-1]]),
    ("Reshape", [np.zeros((0, 3)), ints([0, -1])], {}, [np.zeros((0, 3))]),
    ("Reshape", [np.zeros((2, 0, 4)), ints([0, -1, 2])], {}, [np.zeros((2, 0, 2))]),
    ("Concat", [ints([]), ints([10])], {"axis": 0}, [ints([10])]),
    ("Split", [X], {"num_outputs": 3, "outputs": 3}, [X[:2], X[2:], X[:0]]),
    ("Slice", [X, ints([INT64_MAX]), ints([INT64_MIN]), ints([0]), ints([INT64_MIN])], {}, [X[3:]]),
    ("Trilu", [X.reshape(2, 2), ints(INT64_MAX)], {"upper": 0}, [X.reshape(2, 2)]),
    ("Trilu", [X.reshape(2, 2), ints(INT64_MIN)], {}, [X.reshape(2, 2)]),
    ("OneHot", [ints([-1]), ints(2), X[:2]], {"opset": 9}, [floats([[1, 1]])]),
    ("OneHot", [ints([]), ints(2), X[:2]], {}, [np.zeros((0, 2), "float32")]),
    ("OneHot", [floats(-1.5), floats(2.5), floats([NAN, np.inf])], {}, [floats([NAN, np.inf])]),
    ("ReverseSequence", [X.reshape(2, 2), ints([0, 2])], {}, [floats([[1, 4], [3, 2]])]),
    ("NonZero", [floats(1)], {}, [np.zeros((0, 1), "int64")]),
    ("NonZero", [floats([-0.0, NAN, 0.5])], {}, [ints([[1, 2]])]),
    ("Unique", [floats([NAN, 1, NAN])], {"outputs": 4}, [floats([1, NAN]), *map(ints, ([1, 0], [1, 0, 1], [1, 2]))]),
    ("Unique", [floats([[NAN, 2], [NAN, 1], [3, 3], [NAN, 2]])], {"axis": 0}, [floats([[3, 3], [NAN, 1], [NAN, 2]])]),
    ("Unique", [np.stack([BIG, BIG])], {"axis": 1}, [np.stack([BIG, BIG])[:, ::-1]]),
    ("Unique", [X[:0]], {"outputs": 4, "sorted": 0}, [X[:0], ints([]), ints([]), ints([])]),
    ("Unique", [np.zeros((3, 0))], {"axis": 0, "outputs": 2}, [np.zeros((1, 0)), ints([0])]),
]


@pytest.mark.parametrize(("op_type", "inputs", "attributes", "expected"), EDGES, ids=[row[0] for row in EDGES])
def test_edge_cases_follow_the_definitions(op_type, inputs, attributes, expected):
    check_op(op_type, *inputs, expected=expected, **attributes)


M = sample(4, 2)
FAULTS = [
    (
        "Reshape",
        [sample(3, 8, 1, 1), ints([1, 8])],
        {},
        r"\[3,8,1,1\] to \[1,8\].*batch size was probably fixed at export",
    ),
    ("Reshape", [sample(1, 6, 4), ints([1, 5, 2, 2])], {}, "exported for one batch size or length"),
    ("Reshape", [M, ints([-1, -1])], {}, "one -1"),
    ("Reshape", [M, ints([4, 2, 0])], {}, "none there to copy"),
    ("Squeeze", [M, ints([1])], {}, "extent isn't 1"),
    ("Unsqueeze", [M, ints([0, -4])], {}, "twice"),
    ("Expand", [X[:1], ints([-1])], {}, "negative"),
    ("Tile", [M, ints([2])], {}, "a count for each axis"),
    ("Concat", [sample(1, 1000), sample(1, 1)], {"axis": 0}, r"\[1,1000\] and \[1,1\]"),
    ("Split", [X, ints([-1, 2])], {"outputs": 2}, "0 or more"),
    ("Split", [X], {"outputs": 3, "opset": 13}, "equal parts"),
    ("Slice", [X, ints([0]), ints([2]), ints([0]), ints([0])], {}, "a step is 0"),
    ("Pad", [X, ints([-3, -2])], {}, "remove more than"),
    ("Pad", [X[:0], ints([1, 0])], {"mode": "edge"}, "left with none"),
    ("Range", [floats(0), floats(np.inf), floats(1)], {}, "no end"),
    ("Gather", [M, ints(4)], {}, "index 4 is out of range"),
    ("Gather", [M, ints([0, -5])], {}, "index -5 is out of range"),
    ("GatherElements", [M, ints([[0, 0, 0]])], {}, "only along axis 0"),
    ("GatherND", [M, ints([[0, 2]])], {}, "within shape"),
    ("ScatterElements", [X, ints([4]), X[:1]], {}, "index 4 is out of range"),
    ("ScatterND", [M, ints([[0, 2]]), X[:1]], {"reduction": "max"}, "within shape"),
    ("TensorScatter", [M, M[:, :1], ints([0, 1, -1, 0])], {"axis": 1, "opset": 24}, "from 0 to 1, but one is -1"),
    ("ReverseSequence", [M, ints([1, 5])], {}, "from 0 to 4"),
    ("Compress", [X, np.ones(5, bool)], {}, "out of range"),
]


@pytest.mark.parametrize(("op_type", "inputs", "attributes", "message"), FAULTS, ids=[row[0] for row in FAULTS])
def test_a_node_that_breaks_a_rule_is_told_which(op_type, inputs, attributes, message):
    model, feeds = op_model(op_type, *inputs, **attributes)
    for attempt in ((model, feeds), (with_initializers(model, feeds), {})):
        with pytest.raises(ndops.Error, match=message):
            run(*attempt)


def test_shape_arithmetic_and_views_leave_no_work_in_a_plan():
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Gather", ["shape", "one"], ["length"]),
        node("Unsqueeze", ["length", "first"], ["lengths"]),
        node("Slice", ["shape", "first", "second"], ["batch"]),
        node("ConstantOfShape", ["second"], ["twos"], value=ints([2])),
        node("Range", ["one", "length", "one"], ["positions"]),
        node("Concat", ["batch", "lengths", "twos", "last"], ["heads"], axis=0),
        node("Reshape", ["x", "heads"], ["cut"]),
        node("Transpose", ["cut"], ["moved"], perm=[2, 0, 1, 3]),
        node("Gather", ["moved", "one"], ["head"]),
        node("Split", ["head"], ["left", "right"], axis=2, num_outputs=2),
        node("Slice", ["right", "last", "far", "second", "last"], ["backwards"]),
        node("Expand", ["backwards", "twos"], ["wide"]),
        node("Gather", ["wide", "positions"], ["y"], axis=1),
    ]
    constants = {"one": ints(1), "first": ints([0]), "second": ints([1]), "last": ints([-1]), "far": ints([INT64_MIN])}
    model = make_model(nodes, {"x": ("float32", ["batch", "length", 4])}, ["y"], constants)
    graph = load(model)
    for feeds in ({"x": sample(2, 5, 4)}, {"x": sample(3, 100, 4)}):
        assert_outputs(run(graph, feeds), run_onnxruntime(model, feeds))
        assert graph.plan(feeds).is_complete
        assert len(graph.profile(feeds)) == 1


@pytest.mark.parametrize("name", ["gather", "gather_elements", "gather_nd", "scatter_nd", "tensor_scatter", "trilu"])
def test_indices_and_offsets_are_not_read_while_planning(name):
    for seed in range(8):
        op_type, inputs, attributes = random_node(name, seed)
        model, feeds = op_model(op_type, *inputs, **attributes)
        assert load(model).plan(feeds).is_complete


def test_sequences_are_edited_without_changing_the_old_ones():
    nodes = [
        node("SequenceEmpty", [], ["empty"]),
        node("SequenceInsert", ["empty", "a"], ["one"]),
        node("SequenceConstruct", ["a", "b", "c"], ["three"]),
        node("SequenceInsert", ["three", "d", "i"], ["four"]),
        node("SequenceErase", ["four", "j"], ["erased"]),
        node("SequenceErase", ["four"], ["popped"]),
        node("SequenceAt", ["four", "j"], ["picked"]),
        node("SequenceLength", ["erased"], ["length"]),
        *(node("ConcatFromSequence", [name], [f"{name}_joined"], axis=0) for name in ("three", "four", "erased")),
        *(node("ConcatFromSequence", [name], [f"{name}_joined"], axis=-1, new_axis=1) for name in ("one", "popped")),
    ]
    outputs = ["picked", "length", *(item.output[0] for item in nodes[-5:])]
    arrays = {name: sample(2, 3, seed=k) for k, name in enumerate("abcd")}
    for i, j in [(0, 0), (3, -1), (-1, 3), (-3, -4), (1, 2)]:
        feeds = arrays | {"i": ints(i), "j": np.array(j, "int32")}
        model = make_model(nodes, feeds, outputs, opset=11)
        check(model, feeds)
    for wrong in ({"i": ints(4)}, {"i": ints(-4)}, {"j": np.array(4, "int32")}):
        with pytest.raises(ndops.Error, match="out of range"):
            run(model, feeds | wrong)


@pytest.mark.parametrize(
    ("split", "is_unbound"), [(None, True), (1, True), *((split, False) for split in (None, 1, 2, 5, 7, [1, 0, 4]))]
)
def test_a_tensor_is_split_to_a_sequence_and_gradients_come_back(split, is_unbound):
    feeds = {"x": sample(2, 5)} | ({} if split is None else {"split": ints(split)})
    nodes = [
        node("SplitToSequence", list(feeds), ["parts"], axis=-1, keepdims=int(not is_unbound)),
        node("SequenceAt", ["parts", "last"], ["y"]),
        node("SequenceLength", ["parts"], ["count"]),
        node("ConcatFromSequence", ["parts"], ["whole"], axis=1, new_axis=int(is_unbound)),
    ]
    outputs = {"y": ("float32", None), "count": ("int64", []), "whole": ("float32", None)}
    model = make_model(nodes, feeds, outputs, {"last": ints(-1)})
    check(model, feeds)
    y, gradient = run(load(model).gradients("y", "x"), feeds)
    np.testing.assert_array_equal(gradient, np.isin(feeds["x"], y))


def test_an_optional_value_may_be_absent():
    kind = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    some = make_graph([node("Optional", ["x"], ["some"])], [], ["some"])
    none = make_graph([node("Optional", [], ["none"], type=kind)], [], ["none"])
    nodes = [
        node("If", ["wanted"], ["maybe"], then_branch=some, else_branch=none),
        node("OptionalHasElement", ["maybe"], ["has"]),
        node("OptionalGetElement", ["maybe"], ["y"]),
    ]
    graph = load(make_model(nodes, {"x": X, "wanted": np.array(True)}, {"has": np.array(True), "y": X}))
    assert_outputs(run(graph, {"x": X, "wanted": True}), [True, X])
    assert not graph.run({"x": X, "wanted": np.array(False)}, "has")["has"]
    with pytest.raises(ndops.Error, match="the optional value is empty"):
        run(graph, {"x": X, "wanted": False})
