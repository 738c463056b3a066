"""The arithmetic of shapes, hash codes, and libnd4j's ops that make arrays and views."""

import numpy as np

from .cases import TYPE_CODES, Cases, counting, f32, f64, i32, i64


def add_shape_arithmetic(cases: Cases) -> None:
    x = counting(2, 1, 3)
    cases.add("rank", [x], i32(3))
    cases.add("shape_of", [x], i32(x.shape), i=[TYPE_CODES["int32"]])
    cases.add("shapes_of", [x, f32(1)], i64(x.shape), i64([]))
    shape = i32([5, 3, 4])
    cases.add("evaluate_reduction_shape", [shape, i32([-1, 0])], i64([3]))
    cases.add("evaluate_reduction_shape", [shape, i32([])], i64([1, 1, 1]), b=[True])
    for axes, matrix in (([2, 0], [1, 3]), ([1, 2], [5, 1]), ([0, 1, 2], [1, 1])):
        cases.add("evaluate_reduction_shape", [shape, i32(axes)], i64(matrix), b=[False, True])
    for left, right in (([2, 1, 0], [3, 1]), ([], [4])):
        cases.add("broadcast_dynamic_shape", [i32(left), i32(right)], i32(np.broadcast_shapes(left, right)))
    cases.add("broadcastgradientargs", [i32([2, 1, 4]), i32([3, 1])], i32([1]), i32([0, 2]))
    cases.add("broadcastgradientargs", [i64([1, 4]), i64([1, 4])], i64([]), i64([]))


def polynomial(words: list[int]) -> int:
    total = 1
    for word in words:
        total = 31 * total + word
    return (total + 2**63) % 2**64 - 2**63


def add_hash_codes(cases: Cases) -> None:
    reals = f32([1.5, -2, 0])
    cases.add("hashcode", [reals], i64(polynomial(reals.view(np.int32).tolist())))
    cases.add("hashcode", [f64(reals)], i64(polynomial(f64(reals).view(np.int64).tolist())))
    words = list(range(70))
    cases.add("hashcode", [i32(words)], i64(polynomial(words[:32])))
    cases.add("hashcode", [i32(words)], i64(polynomial([polynomial(words[k : k + 32]) for k in (0, 32, 64)])), b=[True])


def add_makers(cases: Cases) -> None:
    cases.add("lin_space", [], np.linspace(2, -1, 5, dtype=np.float32), i=[2, -1, 5])
    cases.add("lin_space", [f64(0.1), f64(0.7), i32(4)], np.linspace(0.1, 0.7, 4))
    for count in (0, 1):
        cases.add("lin_space", [], np.linspace(3, 9, count), t=[3, 9], i=[count], d=["float64"])
    cases.add("create", [i64([2, 3])], np.zeros((2, 3), np.int32), i=[ord("f"), TYPE_CODES["int32"]], b=[False])
    cases.add("noop", [f32([1, 2])], np.zeros(0, bool))
    x = counting(3, 4)
    cases.add("set_shape", [x, i32([2, -1])], x.reshape(2, 6))
    whole, new_axis = i64([2, 0, 1, 1]), i64([3, 1, 1, 0, 1])
    cases.add("create_view", [x, whole, i64([1, 2, 1, 0, 3, 2, 0])], x[:, 0:3:2])
    cases.add("create_view", [x, new_axis, i64([1, 2, 1, 1, -1, 1, 1]), i64([0, 1, 1, 2, 1])], x[None, 1:, 2])
    cases.add("create_view", [x, i64([1, 2, 1, 2, 0, -1, 1])], x[2::-1])
    cases.add("squeeze", [counting(1, 2, 1)], counting(2, 1), i=[0, 1])
    cases.add("concat_bp", [x[:, :1], x[:, 1:], -x, i32(1)], -x[:, :1], -x[:, 1:], b=[True])


def add_cases(cases: Cases) -> None:
    add_shape_arithmetic(cases)
    add_hash_codes(cases)
    add_makers(cases)
