"""Matrix products, softmax, normalization, losses and updaters."""

import numpy as np

from .cases import INF, NAN, Array, Cases, f32, f64, i32, i64


def add_products(cases: Cases) -> None:
    cases.start("matmul")
    for op, pairs in {
        "matrix_product": [((2, 3), (3, 4)), ((2, 2, 3), (2, 3, 2)), ((2, 0), (0, 3)), ((1, 4), (4, 1))],
        "matmul": [((2, 3), (3, 2)), ((3,), (3,)), ((3,), (2, 3, 2)), ((2, 2, 3), (3,)), ((2, 1, 1, 2), (3, 2, 2))],
    }.items():
        for left, right in pairs:
            x, y = cases.values(*left), cases.values(*right)
            cases.add(op, [x, y], x @ y)
            cases.add(op, [f32(x), f32(y)], f32(x @ y))
        x, y = i64([[2**60 + 1, -3]]), i64([[2], [5]])
        cases.add(op, [x, y], x @ y)
        cases.add(op, [f32([[0, 1], [1, 1]]), f32([[INF, 1], [1, NAN]])], f32([[NAN, NAN], [INF, NAN]]))
    x, y, z = cases.values(2, 3), cases.values(3, 4), cases.values(2, 4)
    for flags in np.ndindex(2, 2, 2):
        cases.add("matmul", [x.T if flags[0] else x, y.T if flags[1] else y], (x @ y).T if flags[2] else x @ y, i=flags)
    cases.add("matmul", [x, y, z], 0.5 * x @ y - 2 * z, t=[0.5, -2])
    cases.add("matmul", [x, y, z * NAN], 3 * x @ y, t=[3, 0])
    cases.add("matmul_bp", [x, y, z], 3 * z @ y.T, 3 * x.T @ z, t=[3, 1])
    cases.add("matmul", [i32([[1, 2]]), f32([[0.5], [0.25]])], f32([[1]]))
    cases.add("xw_plus_b", [x, y, z[0]], x @ y + z[0])
    cases.add("xw_plus_b", [x, y.T, z[0]], x @ y + z[0], i=[0, 1])
    cases.add("xw_plus_b", [x.T, y, z.T], x @ y + z, i=[1, 0, 1])
    cases.add("relu_layer", [x, y, z[0]], np.maximum(x @ y + z[0], 0))
    cases.add("relu_layer", [x, y, z[0]], np.maximum(x @ y + z[0], 0.5), t=[0.5])
    cases.add("relu_layer", [f32([[NAN], [-1]]), f32([[1, -1]]), f32([0, 0])], f32([[NAN, NAN], [0, 1]]))
    x, bias = cases.values(2, 2, 2), cases.values(2)
    cases.add("biasadd", [x, bias], x + bias)
    cases.add("biasadd", [x, bias], x + bias[:, None], b=[True])


def log_softmax(x: Array, axis: int = -1) -> Array:
    return f64(x - np.logaddexp.reduce(f64(x), axis, keepdims=True))


def add_softmax(cases: Cases) -> None:
    cases.start("softmax")
    cube = cases.values(2, 3, 2)
    extremes = f32([[1000, 1001, 1002], [-1000, -1001, -1002], [0, -INF, 1], [0, -200, 1], [1, NAN, 2], [-INF] * 3])
    for x, axis in ((cube, -1), (cube, 1), (f32(cube), 0), (extremes, 1), (extremes.T, 0), (f32([[3], [-4]]), 1)):
        cases.add("softmax", [x], np.exp(log_softmax(x, axis)).astype(x.dtype), i=[axis])
        cases.add("log_softmax", [x], log_softmax(x, axis).astype(x.dtype), i=[axis])


def standardized(x: Array, axes: tuple[int, ...], epsilon: float) -> Array:
    return f64((x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon))


def add_normalization(cases: Cases) -> None:
    cases.start("normalization")
    x = cases.values(2, 3, 3)
    mean, variance, gamma, beta = cases.values(3), cases.values(3, low=0.5, high=2), cases.values(3), cases.values(3)
    scaled = (x - mean) / np.sqrt(variance + 0.25)
    cases.add("batchnorm", [x, mean, variance, gamma, beta], scaled * gamma + beta, t=[0.25], i=[1, 1])
    cases.add("batchnorm", [x, mean, variance, gamma], scaled * gamma, t=[0.25], i=[1, 0])
    cases.add("batchnorm", [x, mean, variance, beta], scaled + beta, t=[0.25], i=[0, 1])
    scaled = (x - mean[:, None]) / np.sqrt(variance[:, None] + 0.25)
    cases.add("batchnorm", [f32(x), f32(mean), f32(variance)], f32(scaled), t=[0.25], i=[0, 0, 1])
    means, variances = cases.values(2, 1, 3), cases.values(2, 1, 3, low=0.5, high=2)
    cases.add("batchnorm", [x, means, variances], (x - means) / np.sqrt(variances), t=[0], i=[0, 0, 0, 2])
    cases.add("layer_norm", [x, gamma, beta], standardized(x, (2,), 0) * gamma + beta, i=[-1], b=[False])
    cases.add("layer_norm", [f32(x), f32(gamma)], f32(standardized(x, (2,), 0.5) * gamma), t=[0.5])
    cases.add("layer_norm", [x, gamma], standardized(x, (1, 2), 0) * gamma[:, None], i=[1, 2], b=[True])
    rows = f32([[0.1, 0.1, 0.1], [10000, 10001, 10002]])
    cases.add("layer_norm", [rows, f32([1, 1, 1])], f32([[0, 0, 0], [-(1.5**0.5), 0, 1.5**0.5]]))


def reduced_loss(losses: Array, weights: Array, reduction: int) -> Array:
    weights = np.broadcast_to(weights, losses.shape)
    if reduction == 0:
        return f64(losses * weights)
    divisor = [1, weights.sum(), np.count_nonzero(weights)][reduction - 1]
    return f64((losses * weights).sum() / divisor if divisor else 0)


def add_losses(cases: Cases) -> None:
    cases.start("losses")
    logits, labels = cases.values(2, 2, 3), cases.values(2, 2, 3, low=0, high=1)
    op = "softmax_cross_entropy_loss_with_logits"
    for axis in (-1, 0):
        cases.add(op, [logits, labels], -(labels * log_softmax(logits, axis)).sum(axis), i=[axis])
    cases.add(op, [f32([[1000, -1000], [1000, -1000]]), i32([[0, 1], [1, 0]])], f32([2000, 0]))
    # A class that is masked out and has no probability adds nothing: p log q tends to 0 with p.
    cases.add(op, [f64([[0, -INF, 0]]), f64([[1, 0, 0]])], np.log(f64([2])))
    cases.add(op, [f64([[0, -INF, 0]]), f64([[0.5, 0.5, 0]])], f64([INF]))

    op = "softmax_cross_entropy_loss"
    for reduction in range(4):
        for weights, smoothing in ((f64([[0.5, 0], [2, 1]]), 0.0), (f64([[3], [0]]), 0.25), (f64(0), 0.0)):
            losses = -((labels * (1 - smoothing) + smoothing / 3) * log_softmax(logits)).sum(-1)
            result = reduced_loss(losses, weights, reduction)
            cases.add(op, [logits, weights, labels], result, i=[reduction], t=[smoothing])
    column = -(labels[0] * log_softmax(logits[0])).sum(-1, keepdims=True)
    cases.add(op, [logits[0], f64(2), labels[0]], 2 * column, i=[0])
    cases.add(op, [logits[0], f64([2, 3]), labels[0]], column[:, 0] * [2, 3], i=[0])
    cases.add(op, [logits[0], f64([[2, 3]]), labels[0]], (column[:, 0] * [2, 3]).sum(), i=[1])
    cases.add(op, [f32(logits[0]), f64(1), labels[0]], f32(column.sum()), i=[1])
    cases.add(f"{op}_with_logits", [f32(logits[0]), labels[0]], f32(column[:, 0]))

    op = "sparse_softmax_cross_entropy_loss_with_logits"
    classes = i64([[2, 0], [1, 1]])
    cases.add(op, [classes, logits], -np.take_along_axis(log_softmax(logits), classes[..., None], -1)[..., 0])
    cases.add(op, [i32(1), f32([1000, -1000, -INF])], f32(2000))


def add_updaters(cases: Cases) -> None:
    cases.start("updaters")
    gradient, u, m = cases.values(2, 2), cases.values(2, 2, low=0), cases.values(2, 2)
    cases.add("sgd_updater", [gradient], 0.1 * gradient, t=[0.1])
    cases.add("sgd_updater", [f32(gradient), f64(0.5)], f32(0.5 * gradient))

    def adam(rate: float, beta1: float, beta2: float, epsilon: float, iteration: int) -> list[Array]:
        """Kingma and Ba's algorithm, in the form that folds both bias corrections into the rate."""
        new_m = beta1 * m + (1 - beta1) * gradient
        new_u = beta2 * u + (1 - beta2) * gradient**2
        corrected = rate * np.sqrt(1 - beta2 ** (iteration + 1)) / (1 - beta1 ** (iteration + 1))
        return [corrected * new_m / (np.sqrt(new_u) + epsilon), new_u, new_m]

    state = [gradient, u, m]
    cases.add("adam_updater", state, *adam(1e-3, 0.9, 0.999, 1e-8, 0))
    cases.add("adam_updater", state, *adam(0.1, 0.8, 0.95, 0.01, 7), t=[0.1, 0.8, 0.95, 0.01], i=[7])
    numbers = (0.5, 0.9, 0.9999, 1e-8)
    cases.add("adam_updater", [*map(f32, state), *map(f64, numbers)], *map(f32, adam(*numbers, 0)))


def add_cases(cases: Cases) -> None:
    add_products(cases)
    add_softmax(cases)
    add_normalization(cases)
    add_losses(cases)
    add_updaters(cases)
