"""The elementwise functions of libnd4j's numbered tables, and quantisation."""

import math

import numpy as np
from scipy import special

from .cases import INF, NAN, TYPE_CODES, Array, Cases, f32, f64, i32
from .elementwise import EDGES, ORDINARY, Unary


def sech2(x: Array) -> Array:
    return f64(np.cosh(x) ** -2)


def slope_of_silu(x: Array) -> Array:
    return f64(special.expit(x) + x * sech2(x / 2) / 4)


def slope_of_gelu_tanh(x: Array) -> Array:
    c = math.sqrt(2 / math.pi)
    u = c * (x + 0.044715 * x**3)
    return f64((1 + np.tanh(u) + x * sech2(u) * c * (1 + 3 * 0.044715 * x**2)) / 2)


def slope_of_rational_tanh(x: Array) -> Array:
    y = np.abs(2 * x / 3)
    return f64(1.7159 * 2 / 3 * (1 + 2 * y + 4 * 1.41645 * y**3) / (1 + y + y**2 + 1.41645 * y**4) ** 2)


SLOPES: dict[str, Unary] = {
    "acosh": lambda x: np.where(x > 1, 1 / np.sqrt(x * x - 1), NAN),
    "asinh": lambda x: 1 / np.hypot(x, 1),
    "cube": lambda x: 3 * x * x,
    "elu": lambda x: np.exp(np.minimum(x, 0)),
    "gelu_sigmoid": lambda x: slope_of_silu(1.702 * x),
    "gelu_tanh": slope_of_gelu_tanh,
    "hardsigmoid": lambda x: np.where(np.abs(x) <= 2.5, 0.2, 0),
    "hardtanh": lambda x: f64(np.abs(x) <= 1),
    "logsigmoid": lambda x: special.expit(-x),
    "lrelu": lambda x: np.where(x > 0, 1, 0.01),
    "mish": lambda x: np.tanh(np.logaddexp(0, x)) + x * sech2(np.logaddexp(0, x)) * special.expit(x),
    "rationaltanh": slope_of_rational_tanh,
    "rectifiedtanh": lambda x: np.where(x > 0, sech2(x), 0),
    "relu": lambda x: f64(x > 0),
    "selu": lambda x: 1.0507009873554805 * np.where(x > 0, 1, 1.6732632423543772 * np.exp(x)),
    "sigmoid": lambda x: sech2(x / 2) / 4,
    "silu": slope_of_silu,
    "sinh": np.cosh,
    "softsign": lambda x: (1 + np.abs(x)) ** -2,
    "tan": lambda x: np.cos(x) ** -2,
    "tanh": sech2,
}


def add_functions(cases: Cases) -> None:
    x = ORDINARY
    for op, slope in SLOPES.items():
        cases.add(f"{op}_derivative", [x], slope(x))
    cases.add("elu_derivative", [x, f64(0.5)], np.where(x > 0, 1, 0.5 * np.exp(x)))
    y = f64([[2], [3]])
    cases.add("pow_derivative", [x, y], y * x ** (y - 1))
    cases.add("reversepow", [x, y], y**x)
    cases.add("oneminus", [x], 1 - x)
    cases.add("timesoneminus", [i32([-2, 3])], i32([-6, -6]))
    cases.add("set_to_one", [EDGES], np.ones_like(EDGES))
    cases.add("affine", [x], 3 * x - 1, t=[3, -1])
    cases.add("scaled_tanh", [x], 3 * np.tanh(x / 2), t=[3, 0.5])
    cases.add("stabilize", [x], np.clip(-2 * x, -3.79297773665, 3.79297773665) / -2, t=[-2])
    cases.add("stabilize_fp16", [f32([-1, 0, 1e-6])], f32([2**-14, 2**-14, 1e-6]))
    cases.add("setrange", [f64([-3, 0.5, 3, 99])], f64([0, 0.5, 0, 1]))
    cases.add("setrange", [f64([-1.25, 0.5, 2.5])], f64([-5, 0.5, 6]), t=[-1, 2])
    cases.add("step", [x, f64(0.5)], f64(x > 0.5))
    cases.add("log_x", [f32([0.25, 8]), f32(2)], f32([-2, 3]))
    cases.add("lstm_clip", [EDGES, f64(2)], np.clip(EDGES, -2, 2))
    cases.add("smooth_binary_labels", [f64([0, 1]), f64(0.25)], f64([0.125, 0.875]))
    cases.add("replace_nans", [f32(EDGES), f64(7)], f32(np.where(np.isnan(EDGES), 7, EDGES)))
    x, y = f32([-3, 1, 2, NAN, 1]), f32([2, -4, -2, 1, NAN])
    cases.add("amax_pairwise", [x, y], f32([-3, -4, -2, NAN, NAN]))
    cases.add("amin_pairwise", [x, y], f32([2, 1, -2, NAN, NAN]))
    cases.add("amax_pairwise", [i32([-(2**31)]), i32([2**31 - 1])], i32([-(2**31)]))
    x, y = f64([0, 1, 0.125, -1, 9]), f64([0, 3, 0.375, 1, 11])
    cases.add("relative_error", [x, y], f64([0, 0.5, 0.5, 1, 0.1]))
    cases.add("binary_relative_error", [x, y], f64([0, 1, 1, 1, 0]), t=[0.25])
    cases.add("binary_minimal_relative_error", [x, y], f64([0, 1, 0, 1, 0]), t=[0.25, 2])
    x, y = f64([0, 1, 6]), f64([0.5, -1, 2])
    cases.add("poisson_nll", [x, y], np.exp(y) - x * y)
    stirling = np.where(x > 0, np.log(np.sqrt(2 * np.pi * x) * (x / np.e) ** x), 0)
    cases.add("poisson_nll_full", [x, y], np.exp(y) - x * y + stirling)


def add_logic(cases: Cases) -> None:
    x, y = f32([[0], [0.5], [2]]), f32([0, 2])
    for name, logical, bitwise in (
        ("and", np.logical_and, np.bitwise_and),
        ("or", np.logical_or, np.bitwise_or),
        ("xor", np.logical_xor, np.bitwise_xor),
    ):
        cases.add(f"bool_{name}", [x, y], logical(x, y))
        cases.add(f"bool_{name}", [x, y], logical(x != 2, y != 2), t=[2])
        cases.add(f"legacy_{name}", [x, y], f32(logical(x, y)))
        cases.add(f"legacy_{name}", [i32([6, -1]), i32(3)], bitwise(i32([6, -1]), i32(3)))
    cases.add("bool_not", [x], x == 0)
    cases.add("bool_not", [x, y], x != y)
    cases.add("boolean_nand", [x, y], f32(~np.logical_and(x, y)))
    cases.add("eps", [f64([0, 1e-13, 1e-11, NAN]), f64(0)], np.array([True, True, False, False]))


def add_conditions(cases: Cases) -> None:
    x, value = f32([-3, -2, 0, 1.75, 2, 3, INF, NAN]), 2
    size, distance = np.abs(x), np.abs(x - value)
    wanted = [
        distance <= 0.25,
        distance > 0.25,
        x < value,
        x > value,
        x <= value,
        x >= value,
        size < value,
        size > value,
    ]
    wanted += [
        np.isinf(x),
        np.isnan(x),
        x == value,
        x != value,
        size >= value,
        size <= value,
        np.isfinite(x),
        ~np.isfinite(x),
    ]
    for condition, flags in enumerate(wanted):
        cases.add("match_condition_transform", [x], flags, t=[value, 0.25, condition])
    cases.add("match_condition_transform", [i32([2**24, 2**24 + 1])], np.array([False, True]), t=[2**24 + 1, 0, 10])
    cases.add("match_condition_transform", [np.array([1, 9], np.uint8)], np.array([True, False]), t=[2, 1, 0])
    y = f32([[0], [2]])
    cases.add("match_condition_transform", [x, y], x < y, t=[0, 0, 2])
    cases.add("match_condition_transform", [x, y], np.stack([np.isnan(x)] * 2), t=[0, 0, 9])
    cases.add("compare_and_set", [x], f32(np.where(size > 2, 7, x)), t=[2, 7, 0, 7])
    cases.add("compare_and_set", [x, y], np.where(y > 1, y, x), t=[1, 7, 0, 3])
    cases.add("compare_and_replace", [x, y], np.where(x > 1, y, x), t=[1, 7, 0, 3])


def nearest_level(x: Array, least: float, most: float, count: int) -> Array:
    step = (most - least) / (count - 1)
    levels = step * (np.arange(count) - np.clip(round(-least / step), 0, count - 1))
    return f64(levels[np.argmin(np.abs(x[:, None] - levels), 1)])


def add_quantization(cases: Cases) -> None:
    op, x = "fake_quant_with_min_max_vars", ORDINARY + 0.01
    cases.add(op, [x], nearest_level(x, -1, 2.1, 256), t=[-1, 2.1])
    cases.add(op, [x, f64(0.5), f64([2])], nearest_level(x, 0.5, 2, 7), i=[3], b=[True])
    cases.add(op, [x], np.zeros_like(x), t=[0, 0])
    want = np.stack([nearest_level(x, -1, 2.1, 16), nearest_level(x, -3, -1, 16)], 1)
    cases.add(f"{op}_per_channel", [np.stack([x, x], 1), f64([-1, -3]), f64([2.1, -1])], want, i=[4])
    for dtype in ("int8", "uint8", "int64"):
        for end, value in enumerate((np.iinfo(dtype).min, np.iinfo(dtype).max)):
            cases.add("min_max_datatype", [], np.array(value, dtype), i=[TYPE_CODES[dtype], end])
    for dtype in ("float16", "float32"):
        for end, real in enumerate((np.finfo(dtype).tiny, np.finfo(dtype).max)):
            cases.add("min_max_datatype", [], np.array(real, dtype), i=[TYPE_CODES[dtype], end], tol=0)


def add_cases(cases: Cases) -> None:
    add_functions(cases)
    add_logic(cases)
    add_conditions(cases)
    add_quantization(cases)
