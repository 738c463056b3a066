import ndops
import numpy as np
import pytest
from ndops import ops
from support import assert_close, assert_same, sample

W = sample((3, 2))
SPEC = ("float32", (None, 3))


@pytest.fixture
def graph():
    w = ndops.array(W)
    return ndops.trace(lambda x, b: {"y": x @ w + b, "total": x.sum()}, SPEC, np.zeros(2, "float32"), weights={"w": w})


def test_a_graph_describes_itself(graph):
    assert graph.inputs == {"x": ("float32", (None, 3)), "b": ("float32", (2,))}
    assert graph.outputs == {"y": ("float32", (None, 2)), "total": ("float32", ())}
    assert_same(graph.weights["w"], W)
    assert repr(graph) == "<ndops.Graph (x: float32[?,3], b: float32[2]) -> (y: float32[?,2], total: float32[])>"


@pytest.mark.parametrize("rows", [0, 1, 7])
def test_a_graph_runs_at_any_batch_size_however_it_is_fed(graph, rows):
    x, b = sample((3, rows)).T, np.float32([1, 2])
    for results in graph.run({"b": b, "x": x}), graph.run([x, ndops.asarray(b)]), graph.run({"x": x, "b": [1, 2]}):
        assert list(results) == ["y", "total"]
        assert_close(results["y"], x @ W + b)
        assert_close(results["total"], x.sum())
    assert_close(graph(x, b=b)[0], x @ W + b)


def test_outputs_can_be_chosen(graph):
    feeds = [sample((2, 3)), sample(2)]
    assert list(graph.run(feeds, ["total", "y"])) == ["total", "y"]
    assert list(graph.run(feeds, outputs="total")) == ["total"]
    assert graph.run(feeds, []) == {}


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda graph, x, b: graph.run({"x": x}), "'b'"),
        (lambda graph, x, b: graph.run({"x": x, "b": b, "c": b}), "'c'"),
        (lambda graph, x, b: graph.run({"x": x, 1: b}), "must be a str"),
        (lambda graph, x, b: graph.run([x.T, b]), "'x'"),
        (lambda graph, x, b: graph.run([x.astype(float), b]), "float64"),
        (lambda graph, x, b: graph.run([x, b, b]), "3"),
        (lambda graph, x, b: graph.run([x, b], ["z"]), "'z'"),
        (lambda graph, x, b: graph(x, b, b), "2 input"),
        (lambda graph, x, b: graph(x, b, x=x), "twice"),
    ],
)
def test_a_bad_run_says_what_is_wrong(graph, run, words):
    with pytest.raises(ndops.Error, match=words):
        run(graph, sample((2, 3)), sample(2))


def test_numbers_fed_to_an_integer_input_are_not_rounded():
    negate = ndops.trace(lambda n: -n, ("int8", ()))
    assert_same(negate(3), np.int8(-3))
    for feed in 0.5, 300:
        with pytest.raises(ndops.Error):
            negate(feed)


def test_a_saved_graph_loads_from_a_path_or_from_bytes(graph, tmp_path):
    path = tmp_path / "model.ndg"
    graph.save(path)
    feeds = [sample((4, 3)), sample(2)]
    for source in path, str(path), path.read_bytes(), bytearray(path.read_bytes()):
        loaded = ndops.load(source)
        assert loaded.inputs == graph.inputs
        assert_same(loaded.run(feeds)["y"], graph.run(feeds)["y"])
    weight = ndops.load(path).weights["w"]
    assert_same(weight, W)
    assert not weight.is_writable
    with pytest.raises(ndops.Error) as caught:
        ndops.load(path.read_bytes()[:-1])
    assert caught.value.code == ndops.ErrorCode.FILE_ERROR


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ((np.ones(2), ndops.ones(2, float)), ["a", "b"]),
        (([np.ones(2), np.ones(2)],), ["a", "b"]),
        ((((float, [2]), (np.dtype("f8"), (-1,))),), ["a", "b"]),
        (([1.0, 2.0], ndops.Spec(np.dtype("f8"), (2,))), ["a", "b"]),
        (({"b": np.ones(2), "a": ("float64", (2,))},), ["b", "a"]),
        (({"first/x": np.ones(2), "second": np.ones(2)},), ["first/x", "second"]),
    ],
)
def test_inputs_are_described_in_any_usual_way(given, names):
    graph = ndops.trace(lambda a, b: a[:1] - b[:1], *given)
    assert list(graph.inputs) == names
    feeds = {"a": [5, 5], "b": [1, 1], "first/x": [5, 5], "second": [1, 1]}
    assert graph.run({name: feeds[name] for name in names})["output"].tolist() == [4]


def test_names_default_by_position_or_are_given():
    x = np.ones(2)
    graph = ndops.trace(lambda *arrays: arrays, x, x)
    assert (list(graph.inputs), list(graph.outputs)) == (["input", "input_1"], ["output", "output_1"])
    assert list(ndops.trace(lambda **named: named, inputs={"p": x}).outputs) == ["p"]
    assert list(ndops.trace(ops.relu, {"in": x}, outputs="y").run({"in": x})) == ["y"]
    assert list(ndops.trace(lambda x: {"p": x, "q": -x}, x, outputs=["q"]).outputs) == ["q"]
    assert ndops.trace(lambda: ndops.ones(1) + 1)().tolist() == [2]


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (lambda x: None, {}, "not None"),
        (lambda x: x, {"outputs": ["a", "b"]}, "returned 1"),
        (lambda x: (x, x), {"outputs": ["a", "a"]}, "different names"),
        (lambda x: {"a": x}, {"outputs": ["b"]}, "lacks the output 'b'"),
        (lambda x: x @ W, {"weights": {"w": W}}, "ndops.asarray"),
        (np.asarray, {}, "traced array has no elements"),
        (np.exp, {}, "traced array has no elements"),
        (lambda x: x.tolist(), {}, "traced array has no elements"),
        (lambda x: x if x.sum() > 0 else -x, {}, "traced"),
        (len, {}, "unknown"),
        (lambda x: x[x > 0], {}, "mask"),
        (lambda x: x.__dlpack__(), {}, "traced"),
    ],
)
def test_a_bad_trace_says_what_is_wrong(function, options, words):
    with pytest.raises(ndops.Error, match=words):
        ndops.trace(function, SPEC, **options)


@pytest.mark.parametrize("given", [(4, 3), (None, 3), {"x": (4, 3)}, ("float32", None)])
def test_an_input_needs_both_a_type_and_a_shape(given):
    with pytest.raises(ndops.Error, match="pair"):
        ndops.trace(abs, given)


def test_a_traced_array_knows_only_its_fixed_extents():
    def function(x):
        assert (x.shape, x.size, x.strides, x.ndim, x.is_traced) == ((None, 3), None, None, 2, True)
        assert "float32" in repr(x)
        return x[:, [2, 0]].reshape(-1) * 0.5

    x = sample((4, 3))
    assert_same(ndops.trace(function, SPEC)(x), x[:, [2, 0]].reshape(-1) * 0.5)


@pytest.mark.parametrize("error", [KeyError("theirs"), KeyboardInterrupt(), ndops.Error("theirs")])
def test_an_exception_in_the_function_propagates_unchanged(error):
    def function(x):
        raise error

    with pytest.raises(type(error)) as caught:
        ndops.trace(function, SPEC)
    assert caught.value is error
    assert caught.traceback[-1].name == "function"
    assert (ndops.ones(1) + 1).item() == 2


def test_a_graph_keeps_and_follows_weights_from_numpy():
    weights = [np.ones(2)]
    graph = ndops.trace(lambda x: x * weights[0], np.ones(2))
    weights.pop()[:] = 7
    assert graph([1, 2]).tolist() == [7, 14]


def test_gradients_can_be_traced():
    x = sample((4, 3))
    assert_close(ndops.trace(ndops.grad(lambda v: v * v), SPEC)(x), 2 * x)


def test_a_graph_lists_what_it_holds(graph):
    assert {"x", "b", "w", "y", "total"} <= set(graph.value_names)
    assert (graph.loss_names, graph.metadata, graph.axis_names) == ([], {}, {})
    assert graph.op_counts["matmul"] == 1
    assert graph.weight_infos == {"w": ndops.WeightInfo(np.dtype("float32"), (3, 2), "parameter")}
    assert graph.to_dot().startswith("digraph") and "matmul" in graph.to_dot()


def test_a_name_in_a_shape_is_an_unknown_extent():
    graph = ndops.trace(lambda x: -x, ("float32", ("batch", None, 3)))
    assert graph.inputs["x"].shape == (None, None, 3)
    assert graph.axis_names["x"] == ("batch", None, None)


def test_an_input_that_is_not_needed_may_be_left_out(graph):
    x = sample((2, 3))
    assert [graph.required_inputs(names) for names in (None, "total", [])] == [["x", "b"], ["x"], []]
    for feeds in x, [x], [x, None], {"x": x}, {"x": x, "b": None}:
        assert_close(graph.run(feeds, "total")["total"], x.sum())
    with pytest.raises(ndops.Error, match="'b' is missing"):
        graph.run([x, None])


def test_options_change_one_at_a_time_and_keep_the_results(graph):
    feeds = [sample((2, 3)), sample(2)]
    assert graph.options["fold_constants"] is True
    for name, value in graph.options.items():
        changed = graph.with_options(**{name: not value})
        assert changed.options == graph.options | {name: not value}
        assert_close(changed.run(feeds)["y"], graph.run(feeds)["y"])
    assert graph.with_options(check_nan=True).with_options(reuse_memory=False).options["check_nan"]


def test_roles_and_texts_can_be_changed_and_are_saved(graph, tmp_path):
    for role in ("constant", "statistic", "parameter"):
        graph.with_roles({"w": role}).with_metadata({"rôle": role}).save(tmp_path / "changed.ndg")
        loaded = ndops.load(tmp_path / "changed.ndg")
        assert loaded.weight_infos["w"].role == loaded.metadata["rôle"] == role


def test_weights_can_be_replaced(graph):
    x, b = sample((2, 3)), sample(2)
    assert_close(graph.with_weights({"w": 2 * W})(x, b)[0], x @ (2 * W) + b)
    assert_close(graph(x, b)[0], x @ W + b)


def test_a_graph_of_gradients_gives_the_target_first(graph):
    x, b = sample((4, 3)), sample(2)
    results = graph.gradients("y").run([x, b])
    assert list(results) == ["y", "w.grad"]
    assert_close(results["w.grad"], x.T @ np.ones((4, 2), "float32"))
    assert graph.gradients("y", "b").run([x, b])["b.grad"].tolist() == [4, 4]


@pytest.mark.parametrize(
    ("derive", "words"),
    [
        (lambda graph: graph.with_options(faster=True), "no option 'faster'"),
        (lambda graph: graph.with_options(check_nan="no"), "true or false"),
        (lambda graph: graph.with_roles({"w": "frozen"}), "one of constant, parameter"),
        (lambda graph: graph.with_roles({"v": "constant"}), "no weight 'v'"),
        (lambda graph: graph.with_metadata({"epochs": 3}), "must be text"),
        (lambda graph: graph.with_options(check_nan=2), "true or false"),
        (lambda graph: graph.with_weights({"v": W}), "no weight 'v'"),
        (lambda graph: graph.with_weights({"w": W.T}), "float32\\[3,2\\]"),
        (lambda graph: graph.with_weights([W]), "dict"),
        (lambda graph: graph.gradients("z"), "'z'"),
        (lambda graph: graph.gradients(None), "must be a str"),
        (lambda graph: graph.gradients("y", []), "needs a source"),
        (lambda graph: graph.plan({"x": SPEC, "b": W[0]}), "-1"),
    ],
)
def test_a_bad_request_says_what_is_wrong(graph, derive, words):
    with pytest.raises(ndops.Error, match=words):
        derive(graph)


def test_a_plan_needs_only_shapes():
    graph = ndops.trace(lambda x: (x @ W).sum(), SPEC)
    small, large = graph.plan(("float32", (100, 3))), graph.prepare({"x": ("float32", (10_000, 3))})
    assert small.is_complete and small.kernel_calls >= 2
    assert 800 <= small.arena_bytes < 80_000 <= large.arena_bytes
    assert graph.plan([sample((100, 3))]) == small


def test_a_profile_has_the_steps_that_the_outputs_need(graph):
    steps = graph.with_options(fuse_layers=False, fuse_elementwise=False).profile([sample((2, 3)), sample(2)])
    assert {"matmul", "add"} <= {step.op for step in steps}
    assert [step.start for step in steps] == sorted(step.start for step in steps)
    assert "matmul" not in {step.op for step in graph.profile(sample((2, 3)), "total")}
