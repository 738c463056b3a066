"""If, Loop, Scan and SequenceMap."""

import itertools
import threading

import ndops
import numpy as np
import pytest
from onnx import TensorProto
from onnx_support import check, load, make_graph, make_model, node, op_model, run, sample, with_initializers

X = sample(2, 3)
FLAG, COUNT, ANY = ("bool", []), ("int64", []), ("float32", None)


def branch(op_type, *inputs, **initializers):
    return make_graph([node(op_type, inputs, ["r"])], [], {"r": ANY}, initializers)


@pytest.mark.parametrize("go", [np.array(True), np.array([False])])
def test_branches_use_values_around_them_and_may_differ_in_shape(go):
    choice = node("If", ["go"], ["y"], then_branch=branch("Add", "x", "w", w=X), else_branch=branch("Transpose", "x"))
    feeds = {"go": go, "x": X}
    check(make_model([choice], feeds, {"y": ANY}), feeds)


def test_only_the_branch_that_is_taken_runs():
    faulty = branch("Reshape", "x", "shape", shape=np.array([7]))
    feeds = {"go": np.array(False), "x": X}
    choice = node("If", ["go"], ["y"], then_branch=faulty, else_branch=make_graph([], [], ["x"]))
    check(make_model([choice], feeds, {"y": ANY}), feeds, [X])


def test_a_name_in_a_branch_hides_one_around_it_only_there():
    hiding = branch("Neg", "x", x=2 * X)
    nodes = [node("If", ["go"], ["a"], then_branch=hiding, else_branch=hiding), node("Add", ["a", "x"], ["y"])]
    feeds = {"go": np.array(True), "x": X}
    model = make_model(nodes, feeds, {"y": ANY})
    check(model, feeds, [-X])
    np.testing.assert_array_equal(load(model).run(feeds, "x")["x"], X)


def doubling(limit, go, step=COUNT, flag=FLAG):
    """Doubles x while the step's number is under 3, and collects the products and the numbers."""
    nodes = [
        node("Less", ["i", "three"], ["go_on"]),
        node("Add", ["v", "v"], ["next"]),
        node("Identity", ["next"], ["each"]),
        node("Identity", ["i"], ["number"]),
    ]
    body = make_graph(nodes, {"i": step, "c": flag, "v": X}, {"go_on": flag, "next": X, "each": X, "number": step})
    feeds = {name: np.array(x) for name, x in {"limit": limit, "go": go, "x": X}.items() if x is not None}
    inputs = [name if name in feeds else "" for name in ("limit", "go", "x")]
    loop = node("Loop", inputs, ["y", "all", "numbers"], body=body)
    outputs = {"y": ANY, "all": ANY, "numbers": ("int64", None)}
    return make_model([loop], feeds, outputs, {"three": np.array(3)}), feeds


@pytest.mark.parametrize(("limit", "go"), list(itertools.product([None, -1, 0, 2, 9], [None, True, False])))
def test_a_loop_ends_at_its_limit_or_when_its_condition_fails(limit, go):
    trips = 0 if go is False else 4 if limit is None else np.clip(limit, 0, 4)
    products = X * np.exp2(np.arange(trips + 1, dtype="float32"))[:, None, None]
    model, feeds = doubling(limit, go)
    check(model, feeds, [products[-1], products[1:], np.arange(trips)])
    check(model, feeds)


def test_a_loops_count_and_condition_may_have_an_axis():
    check(*doubling([3], [True], ("int64", [1]), ("bool", [1])))


def loop_of(nodes, limit="n", initial="x", output="y", result="next"):
    nodes = [node("Identity", [f"c_{output}"], [f"go_{output}"]), *nodes]
    inputs = {f"i_{output}": COUNT, f"c_{output}": FLAG, f"v_{output}": ANY}
    body = make_graph(nodes, inputs, {f"go_{output}": FLAG, result: ANY})
    return node("Loop", [limit, "", initial], [output], body=body)


def test_what_a_loop_carries_may_change_its_shape():
    feeds = {"n": np.array(3), "x": X}
    check(make_model([loop_of([node("Concat", ["v_y", "x"], ["next"], axis=0)])], feeds, {"y": ANY}), feeds)


def test_an_inner_loop_uses_values_of_every_level_around_it():
    inner = loop_of([node("Add", ["v_next", "x"], ["sum"])], "i_y", "v_y", "next", "sum")
    feeds = {"n": np.array(4), "x": X}
    check(make_model([loop_of([inner])], feeds, {"y": ANY}), feeds, [7 * X])


def test_a_loop_may_be_too_long_to_unroll():
    feeds = {"n": np.array(3000), "x": np.ones(2, "float32")}
    model = make_model([loop_of([node("Add", ["v_y", "x"], ["next"])])], feeds, {"y": ANY})
    check(model, feeds, [np.full(2, 3001, "float32")])


@pytest.mark.parametrize("is_fixed", [False, True])
@pytest.mark.parametrize(("limit", "rounds"), [("n", 5), ("n", 6), ("n", 2**62), ("", 0)])
def test_a_run_control_bounds_a_loop_whether_it_is_unrolled_or_never_ends(limit, rounds, is_fixed):
    feeds = {"n": np.array(rounds), "x": np.ones(2, "float32")}
    model = make_model([loop_of([node("Add", ["v_y", "x"], ["next"])], limit)], feeds, {"y": ANY})
    if is_fixed:
        model, feeds = with_initializers(model, feeds), {}
    with ndops.RunControl(max_rounds=5):
        if rounds == 5:
            assert run(model, feeds)[0].tolist() == [6, 6]
        else:
            with pytest.raises(ndops.Error) as caught:
                run(model, feeds)
            assert caught.value.code == ndops.ErrorCode.LOOP_BOUND


SKIPPING = {"mode": "TF", "min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 2**20}
POOL = {"pool_int64s": [1], "ngram_counts": [0], "ngram_indexes": [0]}
REGIONS = [np.zeros((1, 1, 1, 1), "float32"), np.tile(np.float32([0, 0, 1e3, 1e3]), (2**16, 1)), np.zeros(2**16, int)]
BOXES = [np.float32([[[k, 0, k + 1, 1] for k in range(2**11)]]), np.ones((1, 2**10, 2**11), "float32"), 2**11]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("TfIdfVectorizer", [np.zeros(2**20, int)], SKIPPING | POOL),
        ("RoiAlign", REGIONS, {"output_height": 4, "output_width": 4}),
        ("NonMaxSuppression", BOXES, {}),
    ],
)
def test_cancelling_ends_a_node_that_loops_over_its_data(op, inputs, attributes):
    model, feeds = op_model(op, *inputs, **attributes)
    graph = load(model)
    with ndops.RunControl() as control:
        threading.Timer(0.1, control.cancel).start()
        with pytest.raises(ndops.Error) as caught:
            run(graph, feeds)
    assert caught.value.code == ndops.ErrorCode.CANCELLED


def test_a_gradient_flows_through_a_loop():
    feeds = {"n": np.array(2), "x": np.array(2, "float32")}
    graph = load(make_model([loop_of([node("Mul", ["v_y", "x"], ["next"])])], feeds, {"y": ANY}))
    assert [y.item() for y in run(graph.gradients("y", ["x"]), feeds)] == [8, 12]


def test_a_loop_that_never_runs_takes_an_undeclared_type_from_its_output():
    body = make_graph([], ["i", "c"], ["c", "i"])
    feeds = {"n": np.array(0)}
    model = make_model([node("Loop", ["n"], ["y"], body=body)], feeds, {"y": ("int64", ["trips"])})
    check(model, feeds, [np.zeros(0, "int64")])


def scan_of(feeds, inputs=("s", "a", "b"), opset=21, **attributes):
    """Carries s * a + b, and collects that and b."""
    nodes = [
        node("Mul", ["state", "p"], ["scaled"]),
        node("Add", ["scaled", "q"], ["next"]),
        node("Identity", ["next"], ["each"]),
        node("Identity", ["q"], ["seen"]),
    ]
    body = make_graph(nodes, dict.fromkeys(["state", "p", "q"], X), dict.fromkeys(["next", "each", "seen"], X))
    scan = node("Scan", inputs, ["y", "all", "bs"], body=body, **{"num_scan_inputs": 2, **attributes})
    return make_model([scan], feeds, dict.fromkeys(["y", "all", "bs"], ANY), opset=opset)


@pytest.mark.parametrize(("axis", "output_axes"), [(0, None), (1, [2, 0]), (-1, [-2, 1])])
@pytest.mark.parametrize(("directions", "output_directions"), [(None, None), ([1, 0], [0, 1]), ([0, 1], [1, 1])])
def test_a_scan_takes_and_gives_steps_along_any_axis_in_either_direction(
    axis, output_axes, directions, output_directions
):
    feeds = {"s": X, "a": np.moveaxis(sample(4, 2, 3, seed=1), 0, axis).copy(), "b": sample(4, 2, 3, seed=2)}
    layout = {
        "scan_input_axes": [axis, 0],
        "scan_output_axes": output_axes,
        "scan_input_directions": directions,
        "scan_output_directions": output_directions,
    }
    check(scan_of(feeds, **layout), feeds)


def test_a_scan_of_no_steps_gives_its_state_and_empty_outputs():
    feeds = {"s": X, "a": sample(0, 2, 3), "b": sample(0, 2, 3)}
    check(scan_of(feeds, scan_output_axes=[0, 1]), feeds, [X, sample(0, 2, 3), sample(2, 0, 3)])


def test_scanned_inputs_must_have_one_length():
    feeds = {"s": X, "a": sample(4, 2, 3), "b": sample(5, 2, 3)}
    with pytest.raises(ndops.Error, match="the same length, not 4 and 5"):
        run(scan_of(feeds), feeds)


def test_a_scan_of_opset_8_has_a_batch_axis_and_no_lengths():
    feeds = {"s": sample(5, 2, 3), "a": sample(5, 4, 2, 3, seed=1), "b": sample(5, 4, 2, 3, seed=2)}
    check(scan_of(feeds, ["", "s", "a", "b"], opset=8, directions=[0, 1]), feeds)
    with pytest.raises(ndops.Error, match="Scan of opset 8 with sequence_lens"):
        load(scan_of({**feeds, "lengths": np.full(5, 4)}, ["lengths", "s", "a", "b"], opset=8))


def mapping(feeds):
    body = make_graph(
        [node("Sum", ["p", "q", "k"], ["r"]), node("Neg", ["p"], ["n"])],
        dict.fromkeys("pqk", ANY),
        dict.fromkeys("rn", ANY),
    )
    nodes = [
        node("SplitToSequence", ["a"], ["as"]),
        node("SplitToSequence", ["b"], ["bs"]),
        node("SequenceMap", ["as", "bs", "c"], ["rs", "ns"], body=body),
        node("ConcatFromSequence", ["rs"], ["y"], axis=0),
        node("ConcatFromSequence", ["ns"], ["z"], axis=1),
    ]
    return make_model(nodes, feeds, {"y": ANY, "z": ANY})


def test_a_sequence_map_takes_sequences_by_item_and_tensors_whole():
    feeds = {"a": X, "b": sample(2, 3, seed=1), "c": sample(3, seed=2)}
    check(mapping(feeds), feeds)
    feeds["b"] = sample(3, 3)
    with pytest.raises(ndops.Error, match="the same length, not 2 and 3"):
        run(mapping(feeds), feeds)


def test_a_loop_may_carry_a_sequence():
    body = make_graph([node("SequenceInsert", ["list", "x"], ["longer"])], ["i", "c", "list"], ["c", "longer"])
    nodes = [
        node("SequenceEmpty", [], ["empty"], dtype=TensorProto.FLOAT),
        node("Loop", ["n", "", "empty"], ["full"], body=body),
        node("ConcatFromSequence", ["full"], ["y"], axis=0, new_axis=1),
    ]
    feeds = {"n": np.array(3), "x": X}
    check(make_model(nodes, feeds, {"y": ANY}), feeds, [np.stack([X] * 3)])


def body_of(inputs, outputs):
    return make_graph([], inputs, outputs)


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (node("If", ["x"], ["y"], then_branch=branch("Neg", "x")), "lacks the attribute 'else_branch'"),
        (node("If", [""], ["y"]), "lacks its input 0"),
        (node("If", ["x"], ["y"], then_branch=body_of([], ["x", "x"])), "its then_branch gives 2"),
        (node("If", ["x"], ["y"], then_branch=branch("Neg", "y")), "cycle"),
        (node("Loop", ["x", "x", "x"], ["y"], body=body_of(["i", "c"], ["c", "i"])), "gives 3 values to its body"),
        (node("Loop", ["x", "x", "x"], ["y"], body=body_of(["i", "c", "v"], ["c"])), "needs at least 2"),
        (node("Loop", [], ["y"], body=body_of(["i", "c"], ["c"])), "lists 1 outputs, but gives only 0"),
        (node("Scan", ["x"], ["y"], body=body_of(["p"], ["p"]), num_scan_inputs=2), "can't scan 2 of its 1 inputs"),
        (
            node("Scan", ["x"], ["y"], body=body_of(["p"], ["p"]), num_scan_inputs=1, scan_input_axes=[0, 0]),
            "needs 1 scan_input_axes, not 2",
        ),
    ],
)
def test_malformed_control_flow_is_explained(faulty, message):
    with pytest.raises(ndops.Error, match=message):
        load(make_model([faulty], {"x": X}, {"y": ANY}))
