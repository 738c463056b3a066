import ndops
import numpy as np
import pytest
from ndops import ops
from support import assert_same, sample


def by_name(x):
    items, _ = ops.create_list()
    items = ops.write_list(ops.write_list(items, x * x, 0), x, 1)
    return ops.stack_list(ops.write_list(items, 3 * ops.read_list(items, 1), 2))


def by_position(x):
    items, _ = ndops.call("create_list", i=[0])
    [items] = ndops.call("write_list", [items, x * x], i=[0])
    [items] = ndops.call("write_list", [items, x, 1])
    [second] = ndops.call("read_list", items, i=[1])
    [items] = ndops.call("write_list", [items, 3 * second], i=[2])
    return ndops.call("stack_list", [items])[0]


@pytest.mark.parametrize("function", [by_name, by_position])
def test_lists_carry_values_and_gradients(function):
    x = sample(3).round()
    expected = np.stack([x * x, x, 3 * x])
    assert_same(function(x), expected)
    assert_same(ndops.grad(function)(x), 2 * x + 4)
    assert_same(ndops.grad(ndops.grad(function))(x), np.full_like(x, 2))
    assert_same(ndops.trace(function, x).run([x])["output"], expected)


def test_a_list_is_its_handle_and_anything_made_from_it_is_only_the_length():
    items = ops.unstack_list(None, np.eye(2))
    assert_same(ops.stack_list(ndops.asarray(items)), np.eye(2))
    for length in items.copy(), items[...], ndops.asarray(np.asarray(items)):
        assert length.item() == 2
        with pytest.raises(ndops.Error, match="plain array"):
            ops.stack_list(length)
