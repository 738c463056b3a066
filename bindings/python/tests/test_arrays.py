import copy
import operator
import pickle

import ndops
import numpy as np
import pytest
from support import DTYPES, assert_close, assert_same, sample


def test_factories_make_what_numpys_make():
    assert_same(ndops.zeros(3), np.zeros(3, "float32"))
    assert_same(ndops.ones((2, np.int8(1)), bool), np.ones((2, 1), bool))
    assert_same(ndops.full((), 2**62 + 1), np.full((), 2**62 + 1))
    assert_same(ndops.full([2], 0.1), np.full(2, 0.1, "float32"))
    assert_same(ndops.full(2, np.float64(0.1)), np.full(2, 0.1))
    assert_same(ndops.zeros_like([1, 2]), [0, 0])
    assert_same(ndops.ones_like(sample(2), "int8"), np.ones(2, "int8"))
    assert_same(ndops.arange(4), np.arange(4))
    assert_same(ndops.arange(5, -5, -3), np.arange(5, -5, -3))
    assert_same(ndops.arange(3, 1), np.arange(3, 1))
    assert_same(ndops.arange(0, 1, 0.25), np.arange(0, 1, 0.25, "float32"))
    assert ndops.empty((2, 3), "bfloat16").strides == (6, 2)
    source = sample(2)
    assert not np.shares_memory(ndops.array(source), source)


@pytest.mark.parametrize("arguments", [(-1,), (2.5,), ("ab",), (2**70,), ((2**40, 2**40),), (2, "real"), (2, complex)])
def test_factories_refuse_bad_shapes_and_types(arguments):
    with pytest.raises(ndops.Error):
        ndops.zeros(*arguments)


def test_a_fill_value_must_fit_the_type():
    with pytest.raises(ndops.Error, match="-1 doesn't fit"):
        ndops.full(2, -1, "uint8")
    with pytest.raises(ndops.Error, match="NoneType"):
        ndops.full(2, None, "float32")


def test_sums_of_narrow_integers_do_not_wrap():
    for dtype in "int8", "uint8":
        assert_same(ndops.full(3, 100, dtype).sum(), np.full(3, 100, dtype).sum())


def test_views_and_copies_follow_numpy():
    x = sample((2, 3, 4))
    shared = ndops.asarray(x)
    for view in (
        operator.attrgetter("T"),
        lambda a: a.transpose(1, 0, 2),
        lambda a: a.transpose((-1, 0, 1)),
        lambda a: a.reshape(-1, 4),
        lambda a: a.reshape((24,)),
    ):
        assert_same(view(shared), view(x))
        assert view(shared).strides == view(x).strides
        assert np.shares_memory(view(shared), x)
    assert_same(shared.T.reshape(-1), x.T.reshape(-1))
    assert_same(shared.astype(np.int16), x.astype(np.int16))
    assert not np.shares_memory(shared.astype("float32"), x)
    assert np.shares_memory(shared.astype("float32", copy=False), x)
    assert np.shares_memory(shared.to("cpu"), x)
    assert (shared.is_contiguous, shared.T.is_contiguous, shared.T.copy().is_contiguous) == (True, False, True)


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), ()])
@pytest.mark.parametrize("keepdims", [False, True])
def test_reductions_follow_numpy(axis, keepdims):
    x = sample((2, 3, 4))
    for name in "sum", "mean", "max", "min":
        reduce = operator.methodcaller(name, axis, keepdims=keepdims)
        assert_close(reduce(ndops.asarray(x)), reduce(x))
    for name in "sum", "any", "all":
        reduce = operator.methodcaller(name, axis, keepdims=keepdims)
        assert_same(reduce(ndops.asarray(x > 3)), reduce(x > 3))


def test_any_and_all_of_nothing_are_false_and_true():
    assert (ndops.zeros(0).any().item(), ndops.zeros(0).all().item()) == (False, True)


def test_single_elements_become_python_numbers():
    for value in True, -3, 2**64 - 1, 0.1:
        item = ndops.asarray([[value]]).item()
        assert (item, type(item)) == (value, type(value))
    assert (int(ndops.asarray(-2.7)), float(ndops.asarray(3)), bool(ndops.zeros(1))) == (-2, 3.0, False)
    assert (round(ndops.asarray(2.7)), round(ndops.asarray(0.26), 1)) == (3, 0.3)
    assert "abc"[ndops.asarray(1)] == "b"
    assert f"{ndops.asarray(0.125):.2f}" == "0.12"
    for convert in bool, int, float, ndops.Array.item:
        with pytest.raises(ndops.Error):
            convert(ndops.zeros(2))
    for value in 1.0, [1], True:
        with pytest.raises(TypeError):
            operator.index(ndops.asarray(value))


def test_repr_shows_values_type_and_shape():
    text = repr(ndops.asarray([[1.5, 2]]))
    assert "1.5" in text
    assert "float64[1,2]" in text
    assert len(repr(ndops.zeros((1000, 1000)))) < 2000


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
def test_pickles_and_copies_are_independent_and_equal(dtype):
    original = ndops.asarray(sample((2, 3)).T, dtype)
    for duplicate in pickle.loads(pickle.dumps(original)), copy.copy(original), copy.deepcopy(original):
        assert duplicate.dtype == dtype
        assert duplicate.tolist() == original.tolist()
        duplicate[...] = 0
        assert original.all()


def test_errors_and_types_survive_pickling():
    with pytest.raises(ndops.Error) as caught:
        ndops.call("no_such_op")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (str(error), error.code) == (str(caught.value), ndops.ErrorCode.NOT_FOUND)
    assert pickle.loads(pickle.dumps(ndops.bfloat16)) is ndops.bfloat16


def test_files_go_both_ways(tmp_path):
    x = sample((2, 3), "int16")
    ndops.save_npy(tmp_path / "é.npy", x.T)
    np.testing.assert_array_equal(np.load(tmp_path / "é.npy"), x.T, strict=True)
    np.save(tmp_path / "theirs.npy", x)
    assert_same(ndops.load_npy(str(tmp_path / "theirs.npy")), x)
    ndops.save_npz(tmp_path / "ours.npz", {"x": x, "y": [0.5]}, compress=True)
    with np.load(tmp_path / "ours.npz") as theirs:
        assert {name: array.tolist() for name, array in theirs.items()} == {"x": x.tolist(), "y": [0.5]}
    np.savez(tmp_path / "theirs.npz", x=x)
    assert_same(ndops.load_npz(tmp_path / "theirs.npz")["x"], x)


@pytest.mark.parametrize("load", [ndops.load_npy, ndops.load_npz, ndops.load, ndops.load_ops_library])
def test_a_missing_file_is_named_even_if_its_name_is_not_utf8(load, tmp_path):
    with pytest.raises(ndops.Error, match="absent") as caught:
        load(tmp_path / "absent\udcff")
    assert caught.value.code == ndops.ErrorCode.FILE_ERROR


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("FLOAT", "float32"), ("DOUBLE", "float64"), ("HALF", "float16"), ("float", "float64")]
    + [(name.upper(), name) for name in [*DTYPES, "bfloat16"]],
)
def test_types_have_libnd4js_names_too(name, dtype):
    x = ndops.ones(2)
    [cast] = ndops.call("cast", [x], d=[name])
    [spec] = ndops.infer_shapes("identity", [(name, (2,))])
    for result in cast, spec, ndops.ops.cast(x, name), x.astype(name), ndops.zeros(2, name), ndops.asarray([1], name):
        assert result.dtype == dtype
