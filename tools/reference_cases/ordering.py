"""Running totals, order, selection by value, segments and counts."""

from collections.abc import Callable

import numpy as np

from .cases import INF, NAN, TYPE_CODES, Array, Cases, counting, f32, f64, i32, i64


def flags(*values: int) -> Array:
    return np.array(values, bool)


def running(function: np.ufunc, x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    rows = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    totals = function.accumulate(rows, dtype=x.dtype)
    if exclusive:
        totals = np.concatenate([np.full_like(rows[:1], function.identity), totals[:-1]])
    return np.moveaxis(totals[:: -1 if reverse else 1], 0, axis)


def add_scans(cases: Cases) -> None:
    cases.start("scans")
    x = cases.values(2, 3, 2)
    for mode, (op, function) in enumerate((("cumsum", np.add), ("cumprod", np.multiply))):
        for axis, exclusive, reverse in ((1, True, False), (-1, False, True), (0, True, True)):
            want = running(function, x, axis, exclusive, reverse)
            cases.add(op, [x], want, i=[exclusive, reverse, axis])
        cases.add("scan", [x], function.accumulate(x, 1), i=[mode, 1])
        joined = function.accumulate(x.transpose(1, 0, 2).reshape(3, 4), 1)
        cases.add(op, [x, i32([2, 0])], joined.reshape(3, 2, 2).transpose(1, 0, 2), i=[0, 0])
        for row in (np.array([100, 100, 3], np.int8), f32([1, INF, 0, -INF, 2]), f32([])):
            cases.add(op, [row], function.accumulate(row, dtype=row.dtype), i=[0, 0])
    cases.add("cumsum", [flags(1, 0, 1)], i64([1, 1, 2]), i=[0, 0])
    cases.add("scan", [f64([1, 2, 3]), f64([INF, 10, 0.5])], f64([1, 12, 9]), i=[2, 0])
    cases.add("scan", [f64([1, 2, 3]), f64([4, 10, 0.5])], f64([32, 3, 0]), i=[2, 0], b=[True, True])
    # The totals are a, ab, abc and abcd.
    cases.add("cumprod_bp", [f64([2, 0, 3, 0]), f64([1, 10, 100, 1000])], f64([1, 620, 0, 0]), i=[0, 0])


def descending_order(x: Array, axis: int = -1) -> Array:
    """Stable: the ascending order of the reversed rows, reversed."""
    return i64(x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis))


def add_orders(cases: Cases) -> None:
    odd = f32([[0.0, NAN, -0.0, INF, -1], [2, -INF, 2, NAN, NAN]])
    for x, axis in ((odd, -1), (odd, 0), (i64([2**62 + 1, -5, 2**62, -5]), 0), (flags(1, 0, 1, 0), 0)):
        for descending, order in ((False, np.argsort(x, axis, kind="stable")), (True, descending_order(x, axis))):
            cases.add("argsort", [x], i64(order), i=[axis], b=[descending])
            cases.add("sort", [x], np.take_along_axis(x, order, axis), i=[axis], b=[descending])
    best = descending_order(odd)
    cases.add("ranked_positions", [odd], best[:, 1:4], i=[1, 3], b=[True])
    for order, is_sorted in ((best[:, :3], True), (np.sort(best[:, :3]), False)):
        cases.add("top_k", [odd, i32(3)], np.take_along_axis(odd, order, -1), order, b=[is_sorted])
    cases.add("top_k", [odd], odd[:, :0], best[:, :0], i=[0])
    scores = f32([[1, 3, 3, 3], [1, 3, 2, 0], [NAN, 0, 0, 0]])
    cases.add("in_top_k", [scores, i32([3, 0, 0])], flags(1, 0, 0), i=[2])
    cases.add("nth_element", [odd, i32(1)], np.sort(odd)[:, 1])
    cases.add("nth_element", [odd], np.sort(odd)[:, -3], i=[1, 2])

    cases.start("percentile")
    x = cases.values(3, 2, 4)
    cases.add("percentile", [x], np.percentile(x, 30, (0, 2), method="lower"), t=[30, 0], i=[0, 2])
    cases.add("percentile", [x], np.percentile(x, 30, 2, method="higher", keepdims=True), t=[30, 1, 1], i=[-1])
    cases.add("percentile", [x], np.percentile(x, 30, method="nearest"), t=[30])
    cases.add("percentile", [x], np.percentile(x, 30, 0), t=[30, 3], i=[0])
    cases.add("percentile", [f32([[1, NAN, 2], [3, 1, 2]])], f32([NAN, 1]), t=[0], i=[1])
    cases.add("percentile", [i32([4, 1, 2])], f32(3), t=[75, 3])
    for x, indices, axis in ((counting(2, 3), i32([[2, -1], [0, 1]]), 1), (counting(3, 1, 2), i64([[[2], [0]]]), 0)):
        cases.add("take_along_axis", [x, indices], np.take_along_axis(x, indices, axis), i=[axis])


def add_checks(cases: Cases) -> None:
    x = counting(2, 2)
    cases.add("checked", [x, flags(1, 1, 1)], x)
    cases.add("Assert", [np.True_, x], np.True_)
    cases.add("check_numerics", [x, np.array([120], np.uint8)], x)
    for x in (f32([[1, 2], [2, 3]]), i32([-1, 0, 5]), f32([1, NAN]), f32([[1, 3], [2, 4]]), f32([]), f32(1)):
        cases.add("is_non_decreasing", [x], np.all(np.diff(x.ravel()) >= 0))
        cases.add("is_strictly_increasing", [x], np.all(np.diff(x.ravel()) > 0))


def add_selections(cases: Cases) -> None:
    mask = counting(3, 7) % 4 == 1
    cases.add("first_true", [mask], np.flatnonzero(mask)[:4], i=[4])
    cases.add("first_true", [flags(0, 1)], i64([1, 2]), i=[2])
    for condition in (mask, f32([0, NAN, 0.5]), np.zeros((2, 2), bool)):
        cases.add("Where", [condition], np.argwhere(condition))
        cases.add("where_np", [condition], *np.nonzero(condition))
    x, y = counting(2, 2), -counting(2, 2)
    cases.add("Where", [flags(0, 1), x, y], np.where([[0], [1]], x, y))
    cases.add("where_np", [x > 1, x, f32([7, 8, 9])], f32([[1, 7], [8, 9]]))
    cases.add("where_np", [x > 4, x, f32([])], x)

    x = f64([-3, 2, 2.000001, NAN, -INF, 1, -2])
    near, size = np.abs(x - 2), np.abs(x)
    conditions = [near <= 1e-5, near > 1e-5, x < 2, x > 2, x <= 2, x >= 2, size < 2, size > 2, np.isinf(x), np.isnan(x)]
    conditions += [x == 2, x != 2, size >= 2, size <= 2, np.isfinite(x), ~np.isfinite(x)]
    for mode, condition in enumerate(conditions):
        cases.add("choose", [x], x[condition], i64(condition.sum()), t=[2], i=[mode])
    cases.add("choose", [f32([1, 5]), f32([0, 6])], f32([5]), i64(1), i=[2])

    for x in (i32([[7, -1, 7], [3, -1, 7]]), f32([0.0, 2, -0.0]), f32([])):
        elements = x.ravel().tolist()
        values = list(dict.fromkeys(elements))
        results = np.array(values, x.dtype), i64([values.index(each) for each in elements])
        cases.add("unique", [x], *results)
        cases.add("unique_with_counts", [x], *results, i64([elements.count(each) for each in values]))
    cases.add("unique", [f32([NAN, 1, NAN])], f32([NAN, 1, NAN]), i64([0, 1, 2]))
    for x, excluded in ((f32([4, 1, 4, NAN, 2, 1]), f32([1, NAN, 9, 1])), (i32([1]), i32([1])), (i32([2]), i32([]))):
        kept = np.flatnonzero(~np.isin(x, excluded))
        cases.add("listdiff", [x, excluded], x[kept], kept)


def by_segment(summary: Callable[[Array], Array], x: Array, ids: Array, count: int, empty: float) -> Array:
    rows = [summary(x[ids == s]) if (ids == s).any() else np.full(x.shape[ids.ndim :], empty) for s in range(count)]
    return np.array(rows, x.dtype)


def add_segments(cases: Cases) -> None:
    cases.start("segments")
    most = float(np.finfo(np.float32).max)
    summaries: dict[str, tuple[Callable[[Array], Array], float, float]] = {
        "sum": (lambda rows: rows.sum(0), 0, 0),
        "mean": (lambda rows: rows.mean(0), 0, 0),
        "prod": (lambda rows: rows.prod(0), 1, 1),
        "max": (lambda rows: rows.max(0), 0, -most),
        "min": (lambda rows: rows.min(0), 0, most),
        "sqrt_n": (lambda rows: rows.sum(0) / len(rows) ** 0.5, 0, 0),
    }
    x = cases.values(2, 2, 2, dtype=np.float32)
    odd, ids, scattered = f32([-INF, 1, NAN, -2, -3]), i32([1, 2, 2, 4, 4]), i64([[2, 0], [2, 2]])
    for name, (summary, empty, unsorted_empty) in summaries.items():
        cases.add(
            f"unsorted_segment_{name}", [x, scattered], by_segment(summary, x, scattered, 4, unsorted_empty), i=[4]
        )
        if name != "sqrt_n":
            cases.add(f"segment_{name}", [odd, ids], by_segment(summary, odd, ids, 5, empty))
    cases.add("segment_sum", [f32([]), i32([])], f32([]))
    cases.add("segment_sum", [f32([1, 2]), i32([0, 0])], f32([3, 0]), i=[2])
    cases.add("segment_mean", [np.array([100, 101, -3, -4], np.int8), i32([0, 0, 1, 1])], np.array([100, -3], np.int8))
    cases.add("unsorted_segment_max", [i32([-(2**31)]), i32([1]), i32(2)], i32([1 - 2**31, -(2**31)]))
    cases.add("segment_max_bp", [f64([3, 1, 3]), i32([0, 0, 0]), f64([8])], f64([4, 0, 4]), i32([0, 0, 0]))
    cases.add("segment_prod_bp", [f64([3, 0, 2]), i32([0, 0, 0]), f64([1])], f64([0, 6, 0]), i32([0, 0, 0]))
    wide, ids = counting(3, 17, dtype=np.int32), i32([2, 0, 2])
    cases.add("sum_by_id", [wide, ids], by_segment(summaries["sum"][0], wide, ids, 3, 0), i=[3])

    cases.add("dynamic_partition", [x, scattered], *(x[scattered == p] for p in range(3)), i=[3])
    cases.add(
        "dynamic_stitch",
        [i32([3, 0]), i32(3), f32([[1, 2], [3, 4]]), f32([5, 6])],
        f32([[3, 4], [0, 0], [0, 0], [5, 6]]),
    )


def add_counts(cases: Cases) -> None:
    values, weights = i32([3, 0, 3, 1]), f32([1, 2, 4, 8])
    counts = np.bincount(values, minlength=6)
    cases.add("bincount", [values], f64(counts), i=[6, 9, TYPE_CODES["float64"]])
    cases.add("bincount", [values, i64(0), i64(2)], counts[:2])
    cases.add("bincount", [values, weights], f32(np.bincount(values, weights)))
    cases.add("bincount", [values, f32(0.5)], f32(counts[:4] / 2))
    cases.add("bincount", [values, f32([]), i32(5), i32([])], f32(counts[:5]))
    cases.add("bincount", [i32([])], i32([]))
    cases.add("confusion_matrix", [i32([1, 0, 1]), i32([0, 0, 0])], i64([[1, 0], [2, 0]]))
    cases.add(
        "confusion_matrix", [f32([0, 0]), f32([1, 1]), f32([0.5, 2])], f32([[0, 2.5], [0, 0]]), i=[2], d=["float32"]
    )
    for x in (f32([0, 0.25, 1, 0.5, 0.3]), i32([0, 1, 2, 3, 4, 5, 7])):
        cases.add("histogram", [x], np.histogram(x, 4)[0], i=[4])
    cases.add("histogram", [f64([-1e308, 1e308, 1e307])], i64([1, 2]), i=[2])
    cases.add("histogram", [f32([3, 3])], i64([2, 0]), i=[2])
    cases.add("histogram_fixed_width", [f32([-INF, 0, 1, 1.5, 3, 9]), f32([0, 3])], i64([2, 2, 2]), i=[3])
    order = i32([3, 0, 4, 1, 2])
    cases.add("invert_permutation", [order], i32(np.argsort(order)))
    lengths = i32([3, 0, -1])
    cases.add("sequence_mask", [lengths], np.arange(3) < lengths[:, None], i=[2])
    cases.add("sequence_mask", [lengths], np.arange(2) < lengths[:, None], i=[2], b=[True])
    cases.add("sequence_mask", [lengths, i32(4)], i32(np.arange(4) < lengths[:, None]), i=[TYPE_CODES["int32"]])


def add_coordinates(cases: Cases) -> None:
    x, indices, updates = counting(2, 3, 2), i32([[1, -1], [0, 1], [-1, 2]]), -counting(3, 2)
    places = tuple(indices.T)
    cases.add("gather_nd", [x, indices], x[places])
    cases.add("gather_nd", [x, i32([[]])], x[None])
    for op, function in (("scatter_nd_add", np.add), ("scatter_nd_sub", np.subtract)):
        result = x.copy()
        function.at(result, places, updates)
        cases.add(op, [x, indices, updates], result)
    result = x.copy()
    result[0, 1], result[1, 2] = updates[1:]
    cases.add("scatter_nd_update", [x, indices, updates], result)
    result = np.zeros_like(x)
    np.add.at(result, places, updates)
    cases.add("scatter_nd", [indices, updates, i32(x.shape)], result)
    cases.add("scatter_add", [counting(3, 1), i32([[2, 0]]), f32([[10], [20]])], f32([[21], [2], [13]]))
    cases.add("onehot", [i32([1]), i32(5)], f32([[0, 1]]), i=[-1, 2])

    cases.add("compat_sparse_to_dense", [i64([[1, 0]]), i64([2, 2]), i32([7]), i32(-1)], i32([[-1, -1], [7, -1]]))
    cases.add("compat_sparse_to_dense", [i64([2, 0]), i64([3]), f32([1, 2])], f32([2, 0, 1]))
    for word, default, want in (([1, 2], [9], [[9, 0], [1, 2]]), ([1], [8, 9], [[8, 9], [1, 0]])):
        inputs = [i64([1]), i64([2]), np.array([word], np.uint8), np.array(default, np.uint8)]
        cases.add("compat_sparse_to_dense", inputs, np.array(want, np.uint8))
    cases.add("embedding_lookup", [x, i32([[1], [0]])], x[[[1], [0]]], i=[0])
    cases.add("embedding_lookup", [x[0], x[1], i32([[1, 1], [0, 1]])], x[[1, 1, 0, 1]], i=[1])

    combinations: list[Callable[[Array, Array], Array]] = [np.add, np.subtract, np.multiply, np.divide]
    combinations += [lambda held, update: update - held, lambda held, update: update / held, lambda _, update: update]
    x, updates, chosen = f64(x), f64(counting(2, 4) + 20), [5, 0, -1, 5]
    for mode, combine in enumerate(combinations):
        result = x.reshape(2, 6).copy()
        for k, column in enumerate(chosen):
            result[:, column] = combine(result[:, column], updates[:, k])
        cases.add("scatter_update", [x, updates], result.reshape(x.shape), i=[mode, 1, 0, len(chosen), *chosen])


def add_cases(cases: Cases) -> None:
    add_scans(cases)
    add_orders(cases)
    add_checks(cases)
    add_selections(cases)
    add_segments(cases)
    add_counts(cases)
    add_coordinates(cases)
