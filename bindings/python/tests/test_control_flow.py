import ndops
import numpy as np
import pytest
from ndops import ops

NUMBER = ("float64", ())


@pytest.fixture(params=["at once", "traced", "saved"])
def staged(request, tmp_path):
    """Turns a function of one number into one that is run in that way."""

    def stage(function):
        if request.param == "at once":
            return lambda number: function(ndops.asarray(number))
        graph = ndops.trace(function, NUMBER)
        graph.save(tmp_path / "graph.ndg")
        return graph if request.param == "traced" else ndops.load(tmp_path / "graph.ndg")

    return stage


def test_a_branch_follows_its_predicate_and_may_use_arrays_around_it(staged):
    function = staged(lambda x: ndops.cond(x > 0, lambda a, b: a * b, lambda a, b: a - x, x + 1, 10))
    assert [function(x).item() for x in (2.0, -2.0)] == [30, 1]


def test_a_loop_runs_for_as_long_as_the_data_say(staged):
    def halvings(x):
        return ndops.while_loop(lambda s: s[0] > 1, lambda s: [s[0] / 2, s[1] + 1], (x, 0))[1]

    function = staged(halvings)
    assert [function(x).item() for x in (0.5, 8.0, 1000.0)] == [0, 3, 10]


def test_dicts_are_matched_by_key_whatever_their_order(staged):
    def function(x):
        state = ndops.cond(x > 0, lambda: {"low": x, "high": 10 * x}, lambda: {"high": -10 * x, "low": -x})
        step = lambda s: {"high": s["high"], "low": s["low"] + 1}  # noqa: E731
        last = ndops.while_loop(lambda s: s["low"] < 5, step, state)
        return last["high"] - last["low"]

    run = staged(function)
    assert [run(x).item() for x in (2.0, -3.0)] == [15, 25]


def test_the_state_may_change_its_shape(staged):
    def repeated(x):
        return ndops.while_loop(lambda v: v.sum() < 10, lambda v: ops.concat([v, v], axis=0), x.reshape(1))

    assert staged(repeated)(3.0).tolist() == [3, 3, 3, 3]


def test_gradients_pass_through_branches_and_loops():
    def function(x):
        grown = ndops.while_loop(lambda v: v < 100, lambda v: v * v, x)
        return ndops.cond(grown > 1000, lambda v: -v, lambda v: v, grown)

    graph = ndops.trace(function, NUMBER).gradients("output", "x")
    for x, slope in (3.0, -8 * 3**7), (4.0, 4 * 4**3):
        assert ndops.grad(function)(x).item() == graph(x)[1].item() == slope


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: ndops.cond(x > 0, lambda: x, lambda: (x, x)), "an array and then a sequence of 2"),
        (lambda x: ndops.cond(x > 0, lambda: {"a": x}, lambda: {"b": x}), "same structure"),
        (lambda x: ndops.cond(x > 0, x, x), "must be a function"),
        (lambda x: ndops.cond(np.ones(2), lambda: x, lambda: x), "one element"),
        (lambda x: ndops.while_loop(lambda v: v > 0, lambda v: None, x), "an array and then None"),
    ],
)
def test_a_bad_branch_or_loop_says_what_is_wrong(function, words):
    with pytest.raises(ndops.Error, match=words):
        ndops.trace(function, NUMBER)


def test_an_exception_in_a_nested_function_propagates_unchanged(staged):
    error = KeyError("theirs")

    def fails(*_):
        raise error

    with pytest.raises(KeyError) as caught:
        staged(lambda x: ndops.while_loop(lambda v: v > 0, lambda v: ndops.cond(v > 0, fails, fails), x))(1.0)
    assert caught.value is error
    assert (ndops.ones(1) + 1).item() == 2
