import operator

import ndops
import numpy as np
import pytest
from support import FLOATS, INTEGERS, assert_close, assert_same, sample

EXACT = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
BITWISE = [operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift]
IN_PLACE = [operator.iadd, operator.isub, operator.imul, operator.itruediv, operator.ifloordiv, operator.imod]


def operand_pairs(x, y):
    """Each way of writing an operation with an Array on at least one side, with NumPy's operands for it."""
    a, b = ndops.asarray(x), ndops.asarray(y)
    scalar = y.flat[0]
    yield from (((a, b), (x, y)), ((a, y), (x, y)), ((x, b), (x, y)))
    yield from (((a, 3), (x, 3)), ((3, a), (3, x)), ((a, scalar), (x, scalar)), ((scalar, a), (scalar, x)))


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
@pytest.mark.parametrize("operation", EXACT + COMPARISONS)
def test_operators_give_numpys_results(operation, dtype):
    for ours, theirs in operand_pairs(sample((2, 3), dtype), sample(3, dtype, seed=1)):
        assert_same(operation(*ours), operation(*theirs))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("operation", [operator.truediv, operator.pow])
def test_rounding_operators_give_numpys_results(operation, dtype):
    for ours, theirs in operand_pairs(sample((2, 3), dtype) / 3, sample(3, dtype, seed=1) / 3):
        assert_close(operation(*ours), operation(*theirs))


def test_division_of_integers_is_true_or_floored():
    x = ndops.asarray([-7, 7])
    assert_same(x / 2, np.float32([-3.5, 3.5]))
    assert [part.tolist() for part in divmod(x, 2)] == [[-4, 3], [1, 1]]
    assert [part.tolist() for part in divmod(8, x)] == [[-2, 1], [-6, 1]]


def test_python_numbers_keep_the_type_but_numpys_scalars_have_their_own():
    x = sample(3)
    assert_same(ndops.asarray(x) * 0.1, x * 0.1)
    assert_same(ndops.asarray(x) * np.float64(0.1), x * np.float64(0.1))
    assert_same(ndops.asarray(x) + [1.0, 2.0, 3.0], x + np.array([1.0, 2.0, 3.0]))  # noqa: RUF005


def test_large_integers_are_exact_or_refused():
    assert (ndops.zeros(1, "uint64") + (2**64 - 1)).item() == 2**64 - 1
    assert (ndops.zeros(1, "int64") + (2**62 + 1)).item() == 2**62 + 1
    assert (ndops.zeros(1, "float64") + 2**70).item() == 2**70
    for dtype, number in ("int64", 2**70), ("uint8", 300), ("uint8", -1), ("float64", 10**400):
        with pytest.raises(ndops.Error):
            ndops.zeros(1, dtype) + number


@pytest.mark.parametrize("operation", [*IN_PLACE, operator.ipow, operator.imatmul])
def test_in_place_operators_write_into_the_same_memory(operation):
    x, y = sample((3, 3), "float64"), sample((3, 3), "float64", seed=1)
    expected = operation(x.copy(), y)
    shared = ndops.asarray(x)
    assert operation(shared, y) is shared
    assert_close(ndops.asarray(x), expected)


def test_an_in_place_result_must_fit():
    x = ndops.ones(2, "int32")
    for operation, other in (operator.iadd, 0.5), (operator.itruediv, 2), (operator.iadd, ndops.ones((2, 2), "int32")):
        with pytest.raises(ndops.Error):
            operation(x, other)
    assert x.tolist() == [1, 1]


@pytest.mark.parametrize("operation", [operator.neg, operator.pos, abs])
def test_unary_operators_give_new_arrays(operation):
    x = sample(4) - 5
    assert_same(operation(ndops.asarray(x)), operation(x))
    assert not np.shares_memory(operation(ndops.asarray(x)), x)


@pytest.mark.parametrize("shapes", [((2, 3), (3, 4)), ((3,), (3,)), ((5, 2, 3), (3,)), ((40, 30), (2, 30, 20))])
def test_matrix_products_follow_numpy(shapes):
    x, y = (sample(shape) for shape in shapes)
    assert_close(ndops.asarray(x) @ y, x @ y)
    assert_close(x @ ndops.asarray(y), x @ y)


@pytest.mark.parametrize("name", ["and", "or", "xor"])
def test_logical_operators_take_bools(name):
    operation = getattr(operator, f"__{name}__")
    x, y = np.array([True, True, False, False]), np.array([True, False, True, False])
    assert_same(operation(ndops.asarray(x), y), operation(x, y))
    assert_same(operation(x, ndops.asarray(y)), operation(x, y))
    assert_same(operation(True, ndops.asarray(y)), operation(True, y))
    assert_same(~ndops.asarray(x), ~x)
    changed = x.copy()
    getattr(operator, f"i{name}")(ndops.asarray(changed), y)
    assert changed.tolist() == operation(x, y).tolist()
    with pytest.raises(TypeError, match="float32"):
        operation(ndops.ones(4), x)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("operation", BITWISE)
def test_operators_on_bits_give_numpys_results(operation, dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.max, -5, 0, 1, 6, 7, 8, 64], object) % 2**64
    x = x.astype("uint64").astype(dtype)
    for ours, theirs in operand_pairs(x[:, None], x):
        assert_same(operation(*ours), operation(*theirs))
    assert_same(~ndops.asarray(x), ~x)


@pytest.mark.parametrize("operation", BITWISE)
def test_operators_on_bits_promote_as_numpy_does(operation):
    arrays = [sample(4, dtype, seed) for seed, dtype in enumerate(["bool", "int8", "uint8", "int32", "uint32"])]
    for x in arrays:
        for y in [*arrays, 3, True, [1, 2, 3, 4]]:
            assert_same(operation(ndops.asarray(x), y), operation(x, y))
            assert_same(operation(y, ndops.asarray(x)), operation(y, x))
    for dtype, other in ("int8", 300), ("uint8", -1), ("int8", 1.0), ("int8", np.uint64(1)), ("float32", 1):
        with pytest.raises(ndops.Error):
            operation(ndops.ones(2, dtype), other)


@pytest.mark.parametrize("operation", [operator.iand, operator.ior, operator.ixor, operator.ilshift, operator.irshift])
def test_operators_on_bits_work_in_place(operation):
    for other in 2, np.int8([1, 2]), np.int64([3, 300]):
        x = np.int8([-7, 100])
        expected = operation(x.copy(), other)
        shared = ndops.asarray(x)
        assert operation(shared, other) is shared
        assert x.tolist() == expected.tolist()
    for dtype, other in ("bool", 1), ("int8", np.ones((1, 2), "int64")):
        with pytest.raises(ndops.Error, match="doesn't fit"):
            operation(ndops.ones(2, dtype), other)


def test_other_objects_get_their_turn():
    class Other:
        def __radd__(self, other):
            return "theirs"

    x = ndops.ones(2)
    assert x + Other() == "theirs"
    assert operator.eq(x, None) is False
    for operation in lambda: x + "text", lambda: x * 1j, lambda: pow(x, 2, 3), lambda: hash(x), ndops.Array:
        with pytest.raises(TypeError):
            operation()


def test_shapes_that_do_not_broadcast_are_named():
    with pytest.raises(ndops.Error, match=r"\[2\].*\[3\]") as caught:
        ndops.ones(2) + ndops.ones(3)
    assert caught.value.code == ndops.ErrorCode.INVALID_ARGUMENT
