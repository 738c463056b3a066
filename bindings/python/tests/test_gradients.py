import collections
from concurrent.futures import ThreadPoolExecutor

import ndops
import numpy as np
import pytest
from ndops import grad, ops
from support import assert_close, assert_same, live_bytes, sample


def test_the_gradient_is_that_of_the_results_sum():
    x = sample((2, 3)) / 9
    value, gradient = ndops.value_and_grad(ops.tanh)(x)
    assert_close(value, np.tanh(x))
    assert_close(gradient, 1 - np.tanh(x) ** 2)
    assert not value.is_taped


def test_gradients_nest_to_any_order():
    function = lambda x: x**3  # noqa: E731
    for expected in 12.0, 12.0, 6.0, 0.0:
        function = grad(function)
        assert_same(function(2.0), expected)


def test_an_inner_gradient_treats_the_outer_argument_as_a_constant():
    assert grad(lambda x: x * grad(lambda y: x + y)(x))(5.0).item() == 1
    assert grad(lambda x: grad(lambda y: x * y * y)(3.0))(5.0).item() == 6
    assert grad(lambda x: x + grad(lambda y: x)(3.0))(5.0).item() == 1


def test_argnums_picks_arguments_even_if_they_are_the_same_array():
    x = ndops.asarray(3.0)

    def function(a, b, *, scale):
        return scale * a * b * b

    assert [g.item() for g in grad(function, (1, 0))(x, x, scale=2)] == [36, 18]
    assert grad(function, -1)(1, 3, scale=1).item() == 6
    with pytest.raises(TypeError, match="argnums"):
        grad(function, 2)(x, x)


def test_gradients_have_the_structure_of_their_argument():
    pair = collections.namedtuple("Pair", "w b")
    parameters = {"layers": [pair(np.float32([1, 2]), None)], "scale": 3.0, "unused": (np.ones(2),)}
    gradients = grad(lambda p: p.pop("scale") * p["layers"][0].w)(parameters)
    assert_same(gradients["layers"][0].w, np.float32([3, 3]))
    assert gradients["layers"][0].b is None
    assert_same(gradients["scale"], 3.0)
    assert type(gradients["unused"]) is tuple
    assert_same(gradients["unused"][0], np.zeros(2))


@pytest.mark.parametrize("function", [lambda x: 3.0, lambda x: 0, lambda x: ndops.ones(5), ops.stop_gradient])
def test_a_result_that_does_not_depend_on_the_argument_gives_zeros(function):
    assert_same(grad(function)(sample(3)), np.zeros(3, "float32"))


def test_auxiliary_results_are_passed_on():
    (value, aux), gradient = ndops.value_and_grad(lambda x: (x * x, "note"), has_aux=True)(3.0)
    assert (value.item(), aux, gradient.item()) == (9, "note", 6)
    assert grad(lambda x: (x * x, "note"), has_aux=True)(3.0)[1] == "note"


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: np.array([1.0, 2, 3]) * x, [1, 2, 3]),
        (lambda x: np.float64(2) - x, [-1, -1, -1]),
        (lambda x: np.ones((2, 3)) @ x, [2, 2, 2]),
        (lambda x: ndops.asarray([x[0], 2 * x[2], 5.0]), [1, 0, 2]),
        (lambda x: x[[0, 0, 2]], [2, 0, 1]),
        (lambda x: x[None][[0, 0], [1, 2]], [0, 1, 1]),
        (lambda x: x[x > 1], [0, 1, 1]),
        (lambda x: (+x).copy().astype("float32").reshape(3, 1).T.to("cpu"), [1, 1, 1]),
        (lambda x: sum(x), [1, 1, 1]),
        (lambda x: ndops.full(4, x[1]), [0, 4, 0]),
        (lambda x: np.multiply(range(3), x), [0, 1, 2]),
        (lambda x: ndops.call("square", [x])[0], [2, 4, 6]),
        (lambda x: ops.sgd_updater(np.ones(2), x[0]), [2, 0, 0]),
    ],
)
def test_the_gradient_follows_every_way_of_using_an_array(function, expected):
    assert grad(function)(np.array([1.0, 2, 3])).tolist() == expected


def assigned(total):
    def function(x):
        result = total(3)
        result[:] = x
        return result

    return function


def accumulated(total):
    def function(x):
        result = total(3)
        result += x
        return result

    return function


@pytest.mark.parametrize(
    "function",
    [
        np.exp,
        np.mean,
        np.sum,
        lambda x: np.concatenate([x, x]),
        lambda x: np.dot(np.ones(3), x),
        lambda x: ops.lrelu(-x, alpha=x[0]),
        lambda x: ndops.call("lrelu", [-x], t=[x[0]])[0],
        lambda x: ndops.arange(0, 3, x[0]),
        assigned(ndops.zeros),
        accumulated(np.zeros),
        accumulated(ndops.zeros),
    ],
)
def test_what_would_drop_a_gradient_is_refused(function):
    with pytest.raises(ndops.Error, match="tape"):
        grad(function)(np.ones(3))


def test_the_gradient_goes_through_a_graph():
    graph = ndops.trace(ops.square, np.ones(2))
    assert grad(graph)(np.array([1.0, 3])).tolist() == [2, 6]


def test_numpy_may_still_look_at_a_taped_array():
    with ndops.GradientTape() as tape:
        x = tape.watch(np.ones(3))
        assert np.isfinite(x).all()
        assert np.allclose(x, 1)
        assert (float(x[0]), x[1].item(), x.tolist()) == (1, 1, [1, 1, 1])
        assert repr(x) == repr(x.detach())
        assert np.asarray(x > 0).all()
        assert np.asarray(x.astype("int8")).tolist() == [1, 1, 1]
    assert np.asarray(x).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "export",
    [
        np.asarray,
        np.array,
        np.from_dlpack,
        memoryview,
        assigned(np.zeros),
        lambda x: np.eye(3).dot(x),
        lambda x: np.array([x[0], x[1]]),
        lambda x: np.array([x[0], x[1]], float),
        lambda x: np.asarray(x.astype("bfloat16")),
        lambda x: np.from_dlpack(x, copy=True),
        lambda x: ndops.from_dlpack(x.__dlpack__()),
        lambda x: ndops.asarray(collections.deque(x)),
    ],
)
def test_a_taped_array_is_exported_only_once_it_is_detached(export):
    with pytest.raises(ndops.Error, match=r"detach\(\)"):
        grad(export)(np.ones(3))
    assert grad(lambda x: ndops.asarray(export(x.detach())))(np.ones(3)).tolist() == [0, 0, 0]


def test_a_detached_array_is_a_constant_to_every_tape():
    def function(x):
        square = x * x
        values = np.asarray(x.detach())
        values *= 2
        return square * values

    assert grad(function)(ndops.asarray(3.0)).item() == 36
    assert grad(grad(function))(3.0).item() == 12
    assert grad(ndops.trace(lambda x: x * x.detach(), np.ones(1)))(np.array([3.0])).tolist() == [3]


@pytest.mark.parametrize(
    ("function", "argument", "words"),
    [(abs, np.arange(2), "int64"), (lambda x: x > 0, 1.0, "bool"), (lambda x: (x, x), 1.0, "one array")],
)
def test_only_floating_arrays_are_differentiated(function, argument, words):
    with pytest.raises(ndops.Error, match=words):
        grad(function)(argument)


def test_a_tape_weights_its_targets_and_answers_more_than_once():
    with ndops.GradientTape() as tape:
        x, y = tape.watch([np.array([1.0, 2]), 3.0])
        product = x * y
        assert tape.gradient(product, x, incoming=[1.0, 10.0]).tolist() == [3, 30]
        assert tape.gradient({"p": product, "y": y}, [y], {"y": 100.0, "p": 1.0})[0].item() == 103
        with pytest.raises(ndops.Error, match="2 targets but 1"):
            tape.gradient([product, y], x, [1.0])
    assert not product.is_taped
    with pytest.raises(ndops.Error, match="inside its with block"):
        tape.gradient(product, x)


def test_a_tape_is_not_fooled_by_writes_from_numpy():
    source = np.array([3.0])
    with ndops.GradientTape() as tape:
        x = tape.watch(source)
        square = x * x
        source[0] = 100
        assert tape.gradient(square, x).item() == 6


def test_an_exception_closes_the_tape_although_its_traceback_lives():
    def function(x):
        x = ops.exp(ops.exp(x))
        del x
        raise KeyError("theirs")

    x = ndops.zeros(10_000)
    before = live_bytes()
    with pytest.raises(KeyError, match="theirs") as caught:
        grad(function)(x)
    assert caught.traceback
    assert live_bytes() == before


def test_another_thread_is_refused_a_taped_array():
    with ndops.GradientTape() as tape, ThreadPoolExecutor(1) as pool, pytest.raises(ndops.Error, match="thread"):
        pool.submit(ops.exp, tape.watch(1.0)).result()
