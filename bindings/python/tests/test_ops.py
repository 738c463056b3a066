import inspect
import keyword
import os
import pickle

import ndops
import numpy as np
import pytest
from ndops import ops
from support import FLOATS, INTEGERS, assert_close, assert_same, run_script, sample


def convolve(x, w, stride):
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[:2], axis=(2, 3))[:, :, ::stride, ::stride]
    return np.einsum("ncyxhw,hwco->noyx", windows, w)


def test_the_list_is_sorted_and_every_name_has_a_documented_function():
    names = ndops.list_ops()
    assert names == sorted(set(names))
    assert {"add", "conv2d", "conv2d_bp", "Pow"} <= set(names) <= set(dir(ops))
    for name in dir(ops):
        function = getattr(ops, name)
        for parameter in inspect.signature(function).parameters:
            assert f"\n{parameter} : " in function.__doc__
        assert not keyword.iskeyword(name) or getattr(ops, f"{name}_") is function


def test_names_that_python_reserves_get_an_underscore(monkeypatch):
    schema = ndops._native.describe_op("lrelu")
    schema["inputs"][0]["name"], schema["arguments"][0]["name"] = "out", "lambda"
    monkeypatch.setattr(ndops._native, "aliases_by_name", lambda: {"lrelu": ("while",)})
    monkeypatch.setattr(ndops._native, "describe_op", {"while": schema, "lrelu": schema}.__getitem__)
    monkeypatch.setattr(ndops._schema, "op_function", ndops._schema.op_function.__wrapped__)
    assert dir(ops) == ["lrelu", "while", "while_"]
    function = ndops._schema.op_function("while_")
    assert str(inspect.signature(function)) == "(out_, lambda_=0.01, *, out=None)"
    assert function(out_=-1.0, lambda_=2).item() == function(-1.0, **{"lambda": 2}).item() == -2


def test_aliases_are_the_same_function_and_functions_pickle():
    assert ops.mmul is ops.matmul
    assert pickle.loads(pickle.dumps(ops.relu)) is ops.relu


def test_an_unknown_op_is_a_missing_attribute():
    assert not hasattr(ops, "no_such_op")
    with pytest.raises(ndops.Error, match="no_such_op"):
        ops.no_such_op()


def test_signatures_put_inputs_before_arguments():
    assert str(inspect.signature(ops.concat)) == "(arrays, axis=0, *, out=None)"
    assert str(inspect.signature(ops.clipbyvalue)) == "(x, min, max, *, out=None)"
    assert str(inspect.signature(ops.conv2d)).startswith("(x, weights, bias=None, window_h=-1,")
    assert str(inspect.signature(ops.conv2d_bp)).startswith("(x, weights, bias, grad_result, window_h=-1,")
    assert inspect.signature(ops.conv2d).parameters["padding"].default == "valid"
    assert "probability=<required>" in str(inspect.signature(ops.dropout))


def test_every_form_of_a_convolution_agrees_with_numpy():
    x, w, bias = sample((2, 3, 7, 7), "float64"), sample((3, 3, 3, 4), "float64"), sample(4, "float64")
    expected = convolve(x, w, 2)
    assert_close(ops.conv2d(x, w, stride_h=2, stride_w=np.int32(2), padding="valid"), expected)
    assert_close(ops.conv2d(x, w, None, 3, 3, 2, 2), expected)
    assert_close(ops.conv2d(weights=w, x=x, bias=bias, stride_h=2, stride_w=2), expected + bias[:, None, None])
    [result] = ndops.call("conv2d", [x, ndops.asarray(w), None], i=np.array([3, 3, 2, 2, 0, 0, 1, 1, 0]))
    assert_close(result, expected)


def test_a_bp_op_takes_its_gradient_after_any_optional_inputs():
    x, y, dz = sample((2, 3)), sample((3, 4)), sample((2, 4))
    for results in (
        ops.matmul_bp(x, y, None, dz),
        ops.matmul_bp(x, y, dz),
        ops.matmul_bp(x, y, grad_result=dz),
        tuple(ndops.call("matmul_bp", [x, y, dz])),
    ):
        assert type(results) is tuple
        dx, dy = results
        assert_close(dx, dz @ y.T)
        assert_close(dy, x.T @ dz)
    assert_same(ops.clipbyvalue_bp(x, x, min=0, max=5), np.where(x < 5, x, 0))
    with pytest.raises(TypeError, match="grad_result"):
        ops.matmul_bp(x, y)


def test_many_inputs_are_one_sequence_and_many_outputs_a_tuple():
    x = sample((2, 3))
    assert_same(ops.concat([x, ndops.asarray(x)], 1), np.concatenate([x, x], 1))
    assert_same(ops.stack(row for row in x), x)
    (dx,) = ops.concat_bp([x], x)
    assert_same(dx, x)
    for arrays in x, []:
        with pytest.raises(ndops.Error, match="concat"):
            ops.concat(arrays)


@pytest.mark.parametrize(
    "axes", [1, [1], (-1,), np.int8(1), np.array([1]), np.array(1), range(1, 2), 1.0, ndops.asarray([1])], ids=repr
)
def test_a_list_of_integers_is_given_in_any_usual_way(axes):
    x = sample((2, 3), "int64")
    assert_same(ops.reduce_sum(x, axes, keep_dims=np.True_), x.sum(1, keepdims=True))


@pytest.mark.parametrize("dtype", ["int32", "INT32", "i4", np.int32, np.dtype("int32"), 9])
def test_a_type_is_given_in_any_usual_way(dtype):
    assert_same(ops.cast([1.5], dtype), np.int32([1]))
    assert_same(ndops.call("zeros_as", [[1.5]], d=[dtype])[0], np.int32([0]))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("number", [0.1, 3, 1e-8, 100_000])
def test_a_number_as_an_input_acts_as_it_does_in_an_operator(dtype, number):
    x = ndops.asarray(sample(50, dtype) / 64)
    assert (x * number).dtype == dtype
    assert_same(ops.multiply(x, number), x * number)
    assert_same(ndops.call("multiply", [number, x])[0], x * number)
    assert_same(ops.multiply(x, number, out=ndops.zeros_like(x)), x * number)
    assert ops.equals(ndops.full(1, 0.1, dtype), 0.1).item()


@pytest.mark.parametrize("dtype", INTEGERS)
def test_an_integer_as_an_input_stays_exact(dtype):
    x = sample(400, dtype)
    assert_same(ops.add(x, 1), x + 1)
    assert_same(ops.gather(x, 300), x[300])
    assert_same(ops.take(x, -1), x[-1])


def test_numbers_lose_no_precision():
    halves = sample(5000, "float16")
    assert_same(ops.gather(halves, 4097), halves[4097])
    assert_same(ndops.call("gather", [halves, 4097])[0], halves[4097])
    assert_same(ops.add(0.1, 0.2), 0.1 + 0.2)
    assert_same(ops.sgd_updater(np.ones(1), 0.1), [0.1])
    assert_same(ops.fill(2**62 + 1, [1], "int64"), [2**62 + 1])
    assert_same(ops.clipbyvalue(np.float32([-1, 2]), 0, max=0.5), np.float32([0, 0.5]))


def test_out_receives_the_results():
    x = sample((2, 3))
    strided = np.zeros((3, 2), "float32").T
    assert np.shares_memory(ops.neg(x, out=strided), strided)
    np.testing.assert_array_equal(strided, -x)
    outputs = (ndops.zeros((2, 3)), ndops.zeros((2, 3)))
    results = ops.multiply_bp(x, 2 * x, 1.0, out=outputs)
    assert [id(result) for result in results] == [id(output) for output in outputs]
    assert_same(outputs[0], 2 * x)


@pytest.mark.parametrize(
    "out", [[0.0, 0.0], np.zeros(2, ">f8"), np.zeros(3), np.zeros(2, "f4"), np.frombuffer(bytes(16))], ids=repr
)
def test_an_out_that_cannot_receive_them_is_refused(out):
    with pytest.raises(ndops.Error):
        ops.neg(np.ones(2), out=out)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: ops.softmax(), "softmax: input 'x' is missing"),
        (lambda x: ops.softmax(None), "input 'x' is missing"),
        (lambda x: ops.softmax(x, 0, 1), "at most 2"),
        (lambda x: ops.softmax(x, 0, axis=1), "'axis' is given twice"),
        (lambda x: ops.softmax(x, axes=1), "no input or argument 'axes'; it has x, axis"),
        (lambda x: ops.softmax(x, axis=0.5), "'axis' must be an integer, not 0.5"),
        (lambda x: ops.softmax(x, axis=2**64), "int64"),
        (lambda x: ops.softmax(x, axis={}), "not dict"),
        (lambda x: ops.lrelu(x, alpha=[1]), "'alpha' must be a number"),
        (lambda x: ops.conv2d(x, x, padding="full"), "valid.*same"),
        (lambda x: ops.cast(x), "'dtype'.* is missing"),
        (lambda x: ndops.call("relu\0", [x]), "zero byte"),
        (lambda x: ndops.call("softmax", [x], i=[0.5]), "each of i"),
        (lambda x: ndops.call("lrelu", [x], t=["1"]), "each of t"),
        (lambda x: ndops.call("relu", [x], s=[1]), "each of s"),
        (lambda x: ndops.call("zeros_as", [x], d=["quad"]), "quad"),
    ],
)
def test_a_bad_call_says_what_is_wrong(call, words):
    with pytest.raises(ndops.Error, match=words):
        call(sample((2, 3)))


def test_call_takes_numpys_scalars_in_its_lists_and_returns_a_list():
    x = sample((2, 3)) - 5
    results = ndops.call("lrelu", (x,), t=[np.float32(0.5)])
    assert type(results) is list
    assert_same(results[0], np.where(x > 0, x, x / 2))
    assert_same(ndops.call("reduce_max", x, i=[np.int64(1)], b=[np.True_])[0], x.max(1, keepdims=True))
    assert_same(ndops.call("range", None, i=[3], d=["uint8"])[0], np.uint8([0, 1, 2]))
    assert_same(ndops.call("add", [np.int8(1), np.int8(2)])[0], np.int8(3))


def test_shapes_are_inferred_without_memory():
    huge = (10**6, 10**6)
    assert ndops.infer_shapes("matmul", [("float32", huge), (np.float64, huge)]) == [(np.dtype("float64"), huge)]
    assert ndops.infer_shapes("reshape", [ndops.Spec(ndops.bfloat16, (6,)), [2, 3]])[0].shape == (2, 3)


def test_a_seed_repeats_the_random_numbers():
    ndops.set_seed(5)
    first, second = ops.random_normal(shape=8), ops.random_normal(shape=8)
    ndops.set_seed(5)
    assert ndops.get_seed() == 5
    assert ops.random_normal(shape=8).tolist() == first.tolist() != second.tolist()


@pytest.mark.skipif("NDOPS_SMOOTHSTEP_LIBRARY" not in os.environ, reason="the example op library isn't built")
def test_a_loaded_librarys_ops_get_functions_gradients_and_a_place_in_graphs(tmp_path):
    run_script(
        """
        import sys
        import numpy as np
        import ndops

        assert not hasattr(ndops.ops, "smoothstep")
        ndops.load_ops_library(sys.argv[1])
        assert {"smoothstep", "smoothstep_bp"} <= set(ndops.list_ops()) & set(dir(ndops.ops))
        x = np.array([-1, 0.25, 0.5, 2])
        values, slopes = [0, 0.15625, 0.5, 1], [0, 1.125, 1.5, 0]
        assert ndops.ops.smoothstep(x).tolist() == values
        assert ndops.ops.smoothstep_bp(x, np.ones(4)).tolist() == slopes
        assert ndops.grad(ndops.ops.smoothstep)(x).tolist() == slopes
        ndops.trace(ndops.ops.smoothstep, x).save(sys.argv[2])
        assert ndops.load(sys.argv[2])(x).tolist() == values
        """,
        os.environ["NDOPS_SMOOTHSTEP_LIBRARY"],
        tmp_path / "smoothstep.ndg",
    )
