"""Norms, clipping, moments, tests and counts over axes, distances, and merges."""

from collections.abc import Callable

import numpy as np

from .cases import INF, NAN, TYPE_CODES, Array, Cases, f32, f64, i32, i64


def add_norms(cases: Cases) -> None:
    cases.start("norms")
    x = cases.values(3, 4)
    whole = i32([[3, -4], [0, -7]])
    for op, order in (("reduce_norm1", 1), ("reduce_norm2", 2), ("reduce_norm_max", INF)):
        cases.add(op, [x], np.linalg.norm(x, order, 0, True), i=[0], b=[True])
        cases.add(op, [whole], f32(np.linalg.norm(whole, order, 1)), i=[-1])
        cases.add(op, [x[:0]], np.zeros(4), i=[0])
    cases.add("reduce_norm2", [np.array([300, 400], np.float16)], np.float16(500))
    cases.add("reduce_norm2_bp", [f64([[0, 0], [3, 4]]), f64([1, 5])], f64([[0, 0], [3, 4]]), i=[1])
    cases.add("reduce_sqnorm", [x], (x * x).sum(1), i=[1, -1])
    for p in (0, 0.5, 1, 3, -1, INF, -INF):
        cases.add("reduce_norm_p", [x], np.linalg.norm(x, p, 1), t=[p], i=[1])
    cases.add("reduce_norm_p", [f32([3e20, -4e20])], f32(np.linalg.norm([3e20, 4e20], 8)), t=[8])
    for kind, order in enumerate((2, 2, 1, 2, INF, 3)):
        cases.add("norm", [x], np.linalg.norm(x, order, 0), t=[kind, 3], i=[0])
    cases.add("amean", [x], abs(x).mean(0), i=[0])
    cases.add("asum", [whole], i32([7, 7]), i=[1])
    cases.add("amax", [whole], abs(whole).max(1), i=[1])
    cases.add("amin", [x], abs(x).min(0, keepdims=True), i=[0], b=[True])
    for op, function in (("argamax", np.argmax), ("argamin", np.argmin)):
        cases.add(op, [x], function(abs(x), 1), i=[1])
        extremes = [127, 1, -128, -1, 0, -127]
        cases.add(op, [np.array(extremes, np.int8)], i32(function(np.abs(extremes))), d=["int32"])


def add_clipping(cases: Cases) -> None:
    x = f64([[3, -4], [0, 0], [0.25, 0.5]])
    cases.add("clipbynorm", [x, f64(2)], x * f64([[0.4], [1], [1]]), i=[1])
    cases.add("clipbynorm", [x], x * 0, t=[0], i=[1])
    cases.add("clipbyavgnorm", [x], x * f64([[0.8], [1], [1]]), t=[2], i=[-1])
    row, gradient = x[0], f64([1, 2])
    across = gradient - row * (row @ gradient) / 25
    cases.add("clipbynorm_bp", [row, gradient], across * 0.4, t=[2])
    cases.add("clipbyavgnorm_bp", [row, gradient, f64(2)], across * 0.8)
    cases.add("clip_by_global_norm", [row, f32(12)], row / 2, f32(6), f64(13), t=[6.5])
    cases.add("clip_by_global_norm", [x[1]], x[1], f64(0), t=[1])


def add_moments(cases: Cases) -> None:
    cases.start("moments")
    x = cases.values(2, 3, 2)
    cases.add("moments", [x, i32([0, -1])], x.mean((0, 2), keepdims=True), x.var((0, 2), keepdims=True), b=[True])
    cases.add("moments", [f32([10001, 10002, 10003])], f32(10002), f32(2 / 3))
    cases.add("sufficient_statistics", [x, i32([1])], f64(3), x.sum(1), (x * x).sum(1))
    sums, squares = (x - 0.5).sum(1), ((x - 0.5) ** 2).sum(1)
    cases.add("sufficient_statistics", [x, i32([1])], f64(3), sums, squares, f64(0.5), t=[0.5])
    cases.add("normalize_moments", [f64(3), sums, squares], x.mean(1), x.var(1), t=[0.5])
    cases.add("standardize", [x], (x - x.mean((1, 2), keepdims=True)) / x.std((1, 2), keepdims=True), i=[1, 2])
    cases.add("standardize", [f32([[1, 5], [3, 5]])], f32([[-1, 0], [1, 0]]), i=[0])
    cases.add("standardize", [f64([0.1, 0.1, 0.1])], np.zeros(3), i=[0])
    chances = f64([[0.5, 0.25, 0.25], [0.75, 0, 0.25]])
    nats = -np.nansum(chances * np.log(chances), 1)
    cases.add("entropy", [chances], nats, i=[1])
    cases.add("logentropy", [chances], np.log(nats), i=[1])
    cases.add("shannonentropy", [chances], nats / np.log(2), i=[1])


def add_counts(cases: Cases) -> None:
    x = f32([[0, 0, 0], [1, -1, 0], [-1, -2, 3], [INF, 0, 1], [NAN, -2, -1]])
    results = {
        "any": x.any(1),
        "all": x.all(1),
        "reduce_is_finite": np.isfinite(x).all(1),
        "reduce_is_inf_or_nan": ~np.isfinite(x).all(1),
        "reduce_is_nan": np.isnan(x).any(1),
        "reduce_is_inf": np.isinf(x).any(1),
        "reduce_is_positive": (x > 0).any(1),
        "reduce_is_negative": (x < 0).any(1),
        "countNonZero": np.count_nonzero(x, 1),
        "countZero": (x == 0).sum(1),
    }
    for op, result in results.items():
        cases.add(op, [x], result, i=[1])
    cases.add("any", [x[:0]], np.False_)
    cases.add("all", [x[:0]], np.True_)
    cases.add("zero_fraction", [x], f64(5 / 15))
    cases.add("zero_fraction", [x[:0]], f64(NAN))
    for floats, found in (([0, 0, 2], x < 0), ([0.75, 0.25, 0], abs(x - 0.75) <= 0.25)):
        cases.add("match_condition", [x], found.sum(0), t=floats, i=[0])
        for op, end in (("first_index", 0), ("last_index", -1)):
            cases.add(op, [x], i64([np.flatnonzero(row)[end] if row.any() else -1 for row in found]), t=floats, i=[1])
            cases.add(op, [x], np.flatnonzero(found)[end], t=floats)


MEASURES: dict[str, Callable[[Array, Array], float]] = {
    "reduce_dot": lambda a, b: float(a @ b),
    "manhattan": lambda a, b: float(abs(a - b).sum()),
    "euclidean": lambda a, b: float(np.linalg.norm(a - b)),
    "cosinesimilarity": lambda a, b: float(a @ b / np.linalg.norm(a) / np.linalg.norm(b)),
    "cosinedistance": lambda a, b: float(1 - a @ b / np.linalg.norm(a) / np.linalg.norm(b)),
    "jaccarddistance": lambda a, b: float(1 - np.minimum(a, b).sum() / np.maximum(a, b).sum()),
    "hammingdistance": lambda a, b: float((a != b).mean()),
}


def add_distances(cases: Cases) -> None:
    cases.start("distances")
    x = np.ceil(cases.values(4, 3, low=0.1, high=3))
    y = np.ceil(cases.values(4, 3, low=0.1, high=3))
    for op, measure in MEASURES.items():
        cases.add(op, [i32(x), i32(y)], f32(measure(x.ravel(), y.ravel())))
        cases.add(op, [x, y], f64([[measure(a, b)] for a, b in zip(x, y, strict=True)]), i=[1], b=[True])
        cases.add(op, [x, y[:, 0]], f64([measure(a, y[:, 0]) for a in x.T]), i=[0])
        for rows in (2, 3):
            cases.add(op, [x, y[:rows]], f64([[measure(a, b) for b in y[:rows]] for a in x]), i=[-1], b=[False, True])
    cases.add("manhattan", [np.array([1, 200], np.uint8), np.array([3, 0], np.uint8)], f32(202))
    cases.add("hammingdistance", [i32([2**30, 5]), i32([2**30 + 1, 5])], f32(0.5))
    left, right = f64([0, 1000, INF, INF, NAN, 1]), f64([0.0078125, 1005, INF, 1, NAN, 1.5])
    cases.add("equals_with_eps", [left, right], f64(3), t=[0, 0, 0.01])
    a, b, weights = x[:, :, None], y.T[None], cases.values(4, 1, 4)
    for term, values in enumerate((a - b, abs(a - b), (a - b) ** 2, np.sign(a - b), a != b)):
        cases.add("difference_sum", [a, b, weights], (weights * values).sum(1), i=[term])


def add_merges(cases: Cases) -> None:
    arrays = [f32([1, 5, -INF, 2]), f32([3, 5, -INF, NAN]), f32([3, 0, -INF, 7])]
    cases.add("mergeadd", arrays, np.sum(arrays, 0))
    cases.add("mergeavg", [i32([1, 2]), i32([2, 2])], f32([1.5, 2]))
    cases.add("mergemax", arrays, np.max(arrays, 0))
    cases.add("mergemaxindex", arrays, np.argmax(arrays, 0), i=[TYPE_CODES["int64"]])
    gradient = f32([1, 2, 3, 4])
    cases.add("mergemax_bp", [*arrays, gradient], *(gradient * (np.argmax(arrays, 0) == k) for k in range(3)))


def add_cases(cases: Cases) -> None:
    add_norms(cases)
    add_clipping(cases)
    add_moments(cases)
    add_counts(cases)
    add_distances(cases)
    add_merges(cases)
