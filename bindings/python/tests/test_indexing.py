import itertools

import ndops
import numpy as np
import pytest
from support import assert_same

SOURCE = np.arange(60.0).reshape(3, 4, 5)
BASIC = [
    0,
    -1,
    3,
    np.int8(2),
    None,
    ...,
    slice(None),
    slice(1, -1),
    slice(None, None, -2),
    slice(7, 1),
    slice(-(2**70), 2**70),
]
FANCY = [[2, 0], [], np.array([[1], [-3]]), np.array(1), np.uint8([0, 4]), np.array([True, False, True]), SOURCE[0] > 7]


def keys(entries):
    return itertools.chain.from_iterable(itertools.product(entries, repeat=count) for count in range(4))


def test_basic_indices_give_numpys_views_or_an_index_error():
    shared = ndops.asarray(SOURCE)
    for key in keys(BASIC):
        try:
            expected = SOURCE[key]
        except IndexError:
            with pytest.raises(IndexError):
                shared[key]
        else:
            assert_same(shared[key], expected)
            assert expected.size == 0 or np.shares_memory(shared[key], SOURCE), key


def test_arrays_in_an_index_follow_numpy():
    shared = ndops.asarray(SOURCE)
    for key in keys([1, None, ..., slice(None, None, -2), *FANCY]):
        try:
            expected = SOURCE[key]
        except IndexError:
            with pytest.raises(IndexError):
                shared[key]
        else:
            assert_same(shared[key], expected)


def test_an_index_may_be_an_array_of_ndops():
    shared = ndops.asarray(SOURCE)
    assert_same(shared[ndops.asarray([2, 2]), :, ndops.asarray(1)], SOURCE[[2, 2], :, 1])
    assert_same(shared[shared > 50], SOURCE[SOURCE > 50])
    assert_same(shared[: ndops.asarray(2)], SOURCE[:2])


@pytest.mark.parametrize("key", [1.0, "name", True, np.True_, [0.0], 2**70, -(2**70), {0}, (None,) * 70, [[0], [3]]])
def test_other_indices_are_refused(key):
    with pytest.raises(ndops.Error) as caught:
        ndops.asarray(SOURCE)[key]
    assert isinstance(caught.value, IndexError)


@pytest.mark.parametrize("key", [slice(None, None, 0), slice(0.5, None)])
def test_malformed_slices_are_refused(key):
    with pytest.raises(ndops.Error):
        ndops.asarray(SOURCE)[key]


@pytest.mark.parametrize(
    "key",
    [1, (..., 0), (0, 1, 2), np.s_[::-1, 1:3], [2, 0], ([0, 2], ..., [1, 4]), SOURCE % 7 == 0, np.s_[:, [1, 1]], []],
    ids=lambda key: "",
)
def test_assignment_follows_numpy(key):
    shape = SOURCE[key].shape
    for value in -1, np.float32(0.5), -np.arange(np.prod(shape)).reshape(shape), np.ones(shape[-1:]).tolist():
        expected, actual = SOURCE.copy(), SOURCE.copy()
        expected[key] = value
        ndops.asarray(actual)[key] = value
        np.testing.assert_array_equal(actual, expected)


def test_assignment_from_an_overlapping_view_reads_it_first():
    x = ndops.arange(6)
    x[1:] = x[:-1]
    x[[0, 5]] += 10
    assert x.tolist() == [10, 0, 1, 2, 3, 14]


def test_a_refused_assignment_changes_nothing():
    x = ndops.zeros(3, "uint8")
    for key, value in (3, 1), ([0, 3], 1), (slice(None), [1, 2]), ([0, 1], [1, 2, 3]), (0, "text"), (0, None), (0, 300):
        with pytest.raises(ndops.Error):
            x[key] = value
    with pytest.raises(TypeError):
        del x[0]
    assert x.tolist() == [0, 0, 0]


def test_iteration_gives_the_rows_and_ends():
    shared = ndops.asarray(SOURCE)
    assert len(shared) == 3
    assert [row.tolist() for row in shared] == SOURCE.tolist()
    assert [row.tolist() for row in reversed(shared)] == SOURCE[::-1].tolist()
    assert list(ndops.zeros((0, 2))) == []
    assert 59 in shared
    assert 60 not in shared
    for function in len, iter:
        with pytest.raises(TypeError, match="rank 0"):
            function(ndops.asarray(1))


@pytest.mark.parametrize("key", [slice(None), [0, 1], np.array([True, True])], ids=["slice", "array", "mask"])
@pytest.mark.parametrize("value", [[300, 1], (1, -129), range(127, 129), [300.0, 1], 300.0, float("nan"), [2**70, 1]])
def test_assigned_numbers_must_fit_the_type(key, value):
    with pytest.raises((OverflowError, ValueError)):
        np.zeros(2, "int8")[key] = value
    x = ndops.zeros(2, "int8")
    with pytest.raises(ndops.Error):
        x[key] = value
    assert x.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("int8", np.array([300, 1])),
        ("int8", [1.9, -1.9]),
        ("int8", -1.9),
        ("uint8", np.int64(300)),
        ("uint64", [2**64 - 1, 1]),
        ("int64", [2**62 + 1, 1.0]),
        ("float64", [2**70, 1]),
        ("bool", 0.5),
    ],
)
def test_assigned_values_are_converted_as_numpy_does(dtype, value):
    expected, actual = np.zeros(2, dtype), ndops.zeros(2, dtype)
    expected[:] = actual[:] = value
    assert_same(actual, expected)


def test_an_assigned_numpy_scalar_must_fit_a_signed_type():
    for x in np.zeros(2, "int8"), ndops.zeros(2, "int8"):
        with pytest.raises((OverflowError, ndops.Error), match="300"):
            x[:] = np.int64(300)


@pytest.mark.parametrize("key", [slice(None), [0, 1, 2]], ids=["slice", "array"])
@pytest.mark.parametrize("convert", [np.asarray, ndops.asarray])
def test_assignment_drops_leading_axes_of_one(key, convert):
    x = ndops.zeros(3)
    x[key] = convert([[[1, 2, 3]]])
    for shape in (2, 3), (3, 1), (1, 0, 3):
        with pytest.raises(ndops.Error):
            x[key] = convert(np.zeros(shape))
    assert x.tolist() == [1, 2, 3]
