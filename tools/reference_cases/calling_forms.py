"""Less usual forms of call that libnd4j accepts: odd shapes and types, repeated axes, and surplus arguments."""

import numpy as np

from .cases import Cases, counting, f32, f64, i32, i64


def add_conditions(cases: Cases) -> None:
    flags = np.array([True, False])
    cube = counting(2, 2, 2)
    for shape in ((2, 1), (1, 2, 1)):
        cases.add("select", [flags.reshape(shape), cube, -cube], np.stack([cube[0], -cube[1]]))
    for shape in ((2, 1), (1, 2)):
        cases.add("select", [flags.reshape(shape), f32([1, 2]), f32([3, 4])], f32([1, 4]))
    cases.add("select", [flags[1:], f32(1), f32(2)], f32(2))


def add_bounds(cases: Cases) -> None:
    cases.add("clipbyvalue", [i32([-5, 1, 7]), i64(0), i64(2**40)], i32([0, 1, 7]))
    cases.add("clipbyvalue", [np.array([0, 1, 200], np.uint8), i32(-1), i32(100)], np.array([0, 1, 100], np.uint8))
    cases.add("clipbyvalue", [f32([1, 2, 3]), f32([[1.5]]), f32([[2.5]])], f32([1.5, 2, 2.5]))
    cases.add("clipbyvalue", [f32(3), f32([0]), f32([1])], f32(1))
    x = f64([[3, 4], [0.3, 0.4]])
    cases.add("clipbynorm", [x, f64(1), i32([1])], f64([[0.6, 0.8], [0.3, 0.4]]))
    cases.add("range", [], f32([1, 1.1, 1.2]), t=[1, 1.3, 0.1])
    cases.add("range", [], f32([-1, -1.1, -1.2]), t=[-1, -1.3, -0.1])
    cases.add("range", [], f32(np.arange(7) * 0.3), t=[0, 2.1, 0.3])


def add_axes(cases: Cases) -> None:
    x = counting(2, 3)
    cases.add("reverse", [x], x[:, ::-1], i=[1, -1])
    cases.add("reverse", [f32(4)], f32(4), i=[0])
    cases.add("cumsum", [x], np.cumsum(x, 1), i=[0, 0, 1, -1])
    cases.add("cumsum", [f32(4)], f32(0), i=[1, 0, 0])
    cases.add("cumprod", [x], np.cumprod(x).reshape(x.shape), i=[0, 0, 2**31 - 1])
    cases.add("percentile", [x], np.median(x, 1), t=[50], i=[1, 1])


def add_empty_parts(cases: Cases) -> None:
    cases.add("concat", [i64([2**60 + 1]), f32([])], i64([2**60 + 1]), i=[0])
    cases.add("concat", [np.zeros((2, 0)), counting(2, 1)], counting(2, 1), i=[1])
    rows = counting(2, 3)
    cases.add("dynamic_stitch", [i32([]), i32([1, 0]), f32([]), rows], rows[::-1])
    cases.add("dynamic_stitch", [i32([]), counting(0, 3)], counting(0, 3))


def add_types(cases: Cases) -> None:
    bits = np.array([2**40 + 6], np.uint64)
    cases.add("shift_bits", [bits, i32(2)], bits * np.uint64(4))
    cases.add("rshift_bits", [bits, i32(1)], bits // np.uint64(2))
    cases.add("bitwise_and", [bits, i32(-4)], bits - np.uint64(2))
    cases.add("pad", [np.array([False]), i32([[1, 0]]), np.array(True)], np.array([True, False]), i=[0])


def add_cases(cases: Cases) -> None:
    add_conditions(cases)
    add_bounds(cases)
    add_axes(cases)
    add_empty_parts(cases)
    add_types(cases)
