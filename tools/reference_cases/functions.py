"""Trigonometry, special functions, the rarer activations and arithmetic, and bits."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np
from scipy import special, stats

from .cases import INF, NAN, Array, Cases, f32, f64, i32, i64
from .elementwise import EDGES, ORDINARY, Unary, integer_pairs, truncated_quotient, wrapped

INTEGER_TYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")


def gated(gate: Unary) -> Unary:
    return lambda x: np.where(x == -INF, 0, x * gate(x))


def rational_tanh(x: Array) -> Array:
    y = 2 * x / 3
    return f64(1.7159 * np.sign(y) * (1 - 1 / (1 + np.abs(y) + y**2 + 1.41645 * y**4)))


FUNCTIONS: dict[str, Unary] = {
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "erf": special.erf,
    "erfc": special.erfc,
    "lgamma": lambda x: np.where(x == -INF, INF, special.gammaln(x)),
    "digamma": special.psi,
    "round": lambda x: np.sign(x) * np.floor(np.abs(x) + 0.5),
    "trunc": np.trunc,
    "cube": lambda x: x**3,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "silu": gated(special.expit),
    "gelu": gated(special.ndtr),
    "gelu_erf": gated(special.ndtr),
    "gelu_tanh": gated(lambda x: (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2),
    "gelu_sigmoid": gated(lambda x: special.expit(1.702 * x)),
    "mish": gated(lambda x: np.tanh(np.logaddexp(0, x))),
    "logsigmoid": special.log_expit,
    "hardtanh": lambda x: np.clip(x, -1, 1),
    "hardsigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "rectifiedtanh": lambda x: np.maximum(np.tanh(x), 0),
    "rationaltanh": rational_tanh,
}


def add_functions(cases: Cases) -> None:
    ends = f32([INF, -INF, NAN, -30, 30])
    for op, function in FUNCTIONS.items():
        cases.add(op, [ORDINARY], function(ORDINARY))
        cases.add(op, [ends], f32(function(f64(ends))))
    cases.add("gelu", [ORDINARY], FUNCTIONS["gelu_tanh"](ORDINARY), i=[1])
    cases.add("sin", [i32([0, 2])], f32(np.sin([0, 2])))
    cases.add("round", [f32([0.49999997, 8388609])], f32([0, 8388609]), tol=0)
    cases.add("reciprocal", [i32([-1, 0, 1, 2])], i32([-1, 0, 1, 0]))
    cases.add("logsigmoid", [f64([40])], special.log_expit(f64([40])), tol=1e-27)
    y, x = f64([[-1], [0], [2], [INF]]), f64([-3, 0, 0.5, -INF, NAN])
    cases.add("tf_atan2", [y, x], np.arctan2(y, x))
    cases.add("reverse_atan2", [x, y], np.arctan2(y, x))
    cases.add("tf_atan2_bp", [f32([0, 3e30]), f32([0, 4e30]), f32([1, 1e30])], f32([0, 0.16]), f32([0, -0.12]))
    cases.add("asinh_bp", [f32([0, 1e30, INF]), f32([1, 1e30, 1])], f32([1, 1, 0]))


def add_activations(cases: Cases) -> None:
    cases.start("activations")
    cases.add("thresholdedrelu", [EDGES], np.where(EDGES <= 1, 0, EDGES), t=[1])
    cases.add("thresholdedrelu", [i32([-2, -1, 3])], i32([0, -1, 3]), t=[-1.5])
    x = cases.values(2, 3, 2)
    cases.add("crelu", [x], np.maximum(np.concatenate([x, -x], -1), 0))
    for axes, shape in (((), (3, 2)), ((0,), (3, 1)), ((-1,), (1, 2)), ((1, 2), (1, 1))):
        alpha = cases.values(*shape)
        cases.add("prelu", [x, alpha.ravel()], np.where(x < 0, alpha * x, x), i=axes)
    cases.add("relu", [ORDINARY, f64(0.5)], np.maximum(ORDINARY, 0.5))
    cases.add("lrelu", [ORDINARY, f64(2)], np.where(ORDINARY > 0, ORDINARY, 2 * ORDINARY))
    cases.add("hardtanh_bp", [f64([-1.5, -1, 1]), f64([1, 2, 3])], f64([0, 2, 3]))
    cases.add("hardsigmoid_bp", [f64([-3, -2.5, 2.5]), f64([5, 10, 15])], f64([0, 2, 3]))
    cases.add("rationaltanh_bp", [f64([0, 1e300]), f64([3, 3])], f64([2 * 1.7159, 0]))


def add_relative(cases: Cases, op: str, inputs: Sequence[float], want: float, error: float = 1e-12) -> None:
    """One value, to a relative error however small it is."""
    cases.add(op, [f64(x) for x in inputs], f64(want), tol=float(f"{error * abs(want) / (abs(want) + 0.01):.1e}"))


def add_special_functions(cases: Cases) -> None:
    a, x = f64([[0], [0.25], [1], [7.5], [INF], [-1]]), f64([0, 0.125, 3, 12, INF, -1, NAN])
    cases.add("igamma", [a, x], special.gammainc(a, x))
    cases.add("igammac", [a, x], special.gammaincc(a, x))
    for pair in ([1e-9, 0.5], [1e-5, 1e-8], [3, 300], [200, 20], [1000, 1100], [5000, 4500], [1e5, 1.001e5]):
        add_relative(cases, "igamma", pair, special.gammainc(*pair), 1e-11)
        add_relative(cases, "igammac", pair, special.gammaincc(*pair), 1e-11)
    a, b, x = f64([[[0.5]], [[4]], [[-1]]]), f64([[0.25], [9]]), f64([0, 0.125, 0.75, 1, 1.5])
    cases.add("betainc", [a, b, x], special.betainc(a, b, x))
    for triple in ([2, 1e-9, 0.75], [1e4, 2e4, 0.3125], [0.5, 1e6, 2**-20], [2e5, 3, 1 - 2**-14], [40, 2, 2**-10]):
        add_relative(cases, "betainc", triple, special.betainc(*triple), 1e-11)
    add_relative(cases, "igamma", [1e300, 1e300], 0.5)
    cases.add("betainc", [f64([1e300, 1e20, 1e-20]), f64([1e300, 1e-300, 1e300]), f64(0.5)], f64([0.5, 0, 1]))
    s, q = f64([[0.5], [1], [1.25], [2], [3]]), f64([0.5, 1, 30, 0, -2.25, NAN])
    cases.add("zeta", [s, q], np.where(np.isnan(q), NAN, special.zeta(s, q)))
    for pair in ([1 + 2**-14, 1], [60, 3], [2, 1e200], [300, 1]):
        add_relative(cases, "zeta", pair, special.zeta(*pair))
    n, x = i32([[0], [1], [2], [-1]]), f64([0.5, 3, 50, -1.25])
    cases.add("polygamma", [n, x], np.where(n < 0, NAN, special.polygamma(n, x)))
    # 200! overflows, and the sum underflows.
    exact = -math.factorial(200) * sum(Fraction(1, k**201) for k in range(100, 140))
    add_relative(cases, "polygamma", [200, 100], float(exact))
    cases.add("digamma", [f64([-25, -24.75, 1e-3, 1e10])], special.psi(f64([-25, -24.75, 1e-3, 1e10])))

    a, b, x = f64([0.5, 1, 3, 500]), f64([2, 2, 0.5, 400]), f64([0.25, 0, 0.75, 0.5])
    cases.add("special_function", [a, a * x], stats.gamma.pdf(a * x, a), i=[4])
    cases.add("special_function", [a, x, b], stats.beta.pdf(x, a, b), i=[6])
    # Closed forms: the derivative of Riemann's zeta at 2, dP(a, x)/da at a = 1, and I(x; a, 1) = x^a.
    cases.add("special_function", [f64(2), f64(1)], f64(-0.937548254315843754), i=[1, 1])
    x = f64([0.25, 2, 9])
    slope = -np.exp(-x) * (np.log(x) + np.euler_gamma) - special.exp1(x)
    cases.add("special_function", [np.ones(3), x], slope, i=[2, 1])
    a, x = f64([0.5, 3, 2000]), f64([0.25, 0.875, 1 - 2**-10])
    cases.add("special_function", [a, x, np.ones(3)], x**a * np.log(x) ** 2, i=[5, 2])


def nearest_remainder(x: int, y: int) -> int:
    return x - y * round(Fraction(x, y)) if y else 0


def add_arithmetic(cases: Cases) -> None:
    def ieee(x: float, y: float) -> float:
        return NAN if y == 0 or math.isinf(x) else math.remainder(x, y)

    ops: dict[str, tuple[Callable[[Array, Array], Array], Callable[[int, int], int]]] = {
        "fmod": (np.fmod, lambda x, y: x - y * truncated_quotient(x, y) if y else 0),
        "remainder": (np.vectorize(ieee), nearest_remainder),
        "truncatediv": (lambda x, y: np.trunc(x / y), truncated_quotient),
        "reversemod": (lambda x, y: np.mod(y, x), lambda x, y: y % x if x else 0),
        "divide_no_nan": (lambda x, y: np.where(y == 0, 0, x / y), truncated_quotient),
    }
    for op, (on_floats, on_integers) in ops.items():
        x, y = f64([[0.75], [-7.5], [0], [INF], [NAN]]), f64([0.5, -3, 0, INF])
        cases.add(op, [x, y], on_floats(x, y))
        for dtype in ("int8", "int64", "uint64"):
            x, y = integer_pairs(dtype)
            cases.add(op, [x, y], wrapped([on_integers(int(a), int(b)) for a, b in zip(x, y, strict=True)], x))
    cases.add("divide_no_nan_bp", [f64([3, 3]), f64([0, 2]), f64([1, 1])], f64([0, 0.5]), f64([0, -0.75]))
    x, y = f32([1, 2]), f32([10, 20])
    cases.add("axpy", [x, y], x + y)
    cases.add("axpy", [x, y], 3 * x + y, t=[3])
    cases.add("axpy", [x, y, f32(-2)], y - 2 * x)


def add_predicates(cases: Cases) -> None:
    predicates: dict[str, Unary] = {
        "isinf": np.isinf,
        "isnan": np.isnan,
        "is_inf_or_nan": lambda x: ~np.isfinite(x),
        "is_positive": lambda x: x > 0,
        "is_negative": lambda x: x < 0,
    }
    for op, predicate in predicates.items():
        for x in (EDGES, i32([0, -(2**31), 2**31 - 1])):
            cases.add(op, [x], predicate(x))
    for x in (f32([1]), i64([]), np.array([True])):
        cases.add("is_numeric_tensor", [x], np.array(x.dtype != bool))
    names = {"eq": "eq", "neq": "ne", "lt": "lt", "lte": "le", "gt": "gt", "gte": "ge"}
    for op, name in names.items():
        for left in (1, 2, 3):
            cases.add(f"{op}_scalar", [i32([left]), f64(2)], np.array(getattr(operator, name)(left, 2)))
    x = f64([0.75, 2.5, 300])
    for dtype in ("double", "float32", "float16", "int32", "int64", "uint32", "uint64"):
        cases.add(f"to_{dtype}", [f32(x)], x.astype(dtype))


def add_bits_of(cases: Cases, dtype: str) -> None:
    least, most, width = np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).bits

    def rotate(x: int, count: int) -> int:
        bits: int = x % 2**width << count % width
        return bits | bits >> width

    ops: dict[str, Callable[[int, int], int]] = {
        "bitwise_and": operator.and_,
        "bitwise_or": operator.or_,
        "bitwise_xor": operator.xor,
        "shift_bits": lambda x, count: x << count if 0 <= count < width else 0,
        "rshift_bits": lambda x, count: x >> (count if 0 <= count < width else width),
        "cyclic_shift_bits": rotate,
        "cyclic_rshift_bits": lambda x, count: rotate(x, -count),
    }
    like = np.zeros(0, dtype)
    x, y = (
        wrapped([-91, -91, -91, most, -91, 37, -91, least + 1], like),
        wrapped([0, 3, width - 1, 1, width, 65, -1, 2], like),
    )
    pairs = [(int(a), int(b)) for a, b in zip(x, y, strict=True)]
    for op, function in ops.items():
        cases.add(op, [x, y], wrapped([function(a, b) for a, b in pairs], like))
    cases.add("toggle_bits", [x, i32([5])], ~x, i32([-6]))
    cases.add("bitwise_count", [x], wrapped([a.bit_count() for a, _ in pairs], like))
    cases.add(
        "bits_hamming_distance", [x, y.reshape(2, 4)], i64(sum(((a ^ b) % 2**width).bit_count() for a, b in pairs))
    )


def add_bits(cases: Cases) -> None:
    for dtype in INTEGER_TYPES:
        add_bits_of(cases, dtype)
    cases.add("cyclic_shift_bits", [np.array([129], np.uint8), i64(-1)], np.array([192], np.uint8))
    cases.start("bits")
    x = cases.values(2, 16)
    cases.add("compare_and_bitpack", [x, f64(0.5)], np.packbits(x > 0.5, -1))
    cases.add("compare_and_bitpack", [x[0] > 0, np.array(True)], np.packbits(x[0] > 0))
    x = f32([[1, -2.5], [0, 3]])
    cases.add("bitcast", [x], x.view(np.int32), d=["int32"])
    cases.add("bitcast", [x], x.view(np.uint8).reshape(2, 2, 4), i=[11])
    cases.add("bitcast", [x], x.view(np.int64).reshape(2), i=[10])
    cases.add("bitcast", [np.array(1, np.float16)], np.array(0x3C00, np.uint16), d=["uint16"])


def add_cases(cases: Cases) -> None:
    add_functions(cases)
    add_activations(cases)
    add_special_functions(cases)
    add_arithmetic(cases)
    add_predicates(cases)
    add_bits(cases)
