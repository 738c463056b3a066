"""Normalisation layers, attention and rotary embedding."""

import numpy as np

from .cases import INF, Array, Cases, f32, f64, i64


def add_norms(cases: Cases) -> None:
    cases.start("norms")
    x, gain, bias = cases.values(2, 4, 3), cases.values(4), cases.values(4)
    for groups in (1, 2, 4):
        rows = x.reshape(2, groups, -1)
        y = ((rows - rows.mean(2, keepdims=True)) / np.sqrt(rows.var(2, keepdims=True) + 1e-5)).reshape(x.shape)
        cases.add("group_norm", [x, gain, bias], y * gain[:, None] + bias[:, None], i=[groups])
        cases.add("group_norm", [f32(x.swapaxes(1, 2))], f32(y.swapaxes(1, 2)), i=[groups, 1])

    y = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
    cases.add("layer_norm", [x, gain], y * gain[:, None], i=[1])

    cases.add("rms_norm", [x, gain[:3]], x / np.sqrt((x * x).mean(2, keepdims=True) + 1e-6) * gain[:3])
    cases.add("rms_norm", [x, x[0]], x / np.sqrt((x * x).mean((1, 2), keepdims=True) + 0.5) * x[0], t=[0.5], i=[1, 2])
    cases.add("rms_norm", [f32([[0, 0], [3, -3]])], f32([[0, 0], [1, -1]]), t=[0])
    cases.add("rms_norm", [np.full(4, 1000, np.float16)], np.ones(4, np.float16))


def add_fused_batch_norm(cases: Cases) -> None:
    cases.start("fused_batch_norm")
    x, scale, offset = cases.values(2, 1, 2, 3), cases.values(3), cases.values(3)
    rows = x.reshape(-1, 3)
    y = (x - rows.mean(0)) / np.sqrt(rows.var(0) + 1e-3) * scale + offset
    statistics = rows.mean(0), rows.var(0, ddof=1)
    cases.add("fused_batch_norm", [np.moveaxis(x, 3, 1), scale, offset], np.moveaxis(y, 3, 1), *statistics, i=[1, 1])
    halves = [x.astype(np.float16), f32(scale), f32(offset)]
    cases.add("fused_batch_norm", halves, y.astype(np.float16), *map(f32, statistics), i=[0, 1])
    mean, variance = cases.values(3), f64([0, 1, 2])
    y = (x - mean) / np.sqrt(variance + 1.001e-5) * scale + offset
    cases.add("fused_batch_norm", [x, scale, offset, mean, variance], y, np.zeros(3), np.zeros(3), t=[0], i=[0, 0])


def add_lrn(cases: Cases) -> None:
    cases.start("lrn")
    x, g = cases.values(1, 2, 1, 5), cases.values(1, 2, 1, 5)
    for radius, bias, alpha, beta in ((0, 1, 1, 0.5), (1, 2, 0.25, 0.75), (9, 0.5, 2, 1)):
        band = f64(abs(np.arange(5) - np.arange(5)[:, None]) <= radius)
        base = bias + alpha * (x * x) @ band
        dx = g * base**-beta - 2 * alpha * beta * x * ((g * x * base ** (-beta - 1)) @ band)
        cases.add("lrn", [x], x / base**beta, t=[bias, alpha, beta], i=[radius])
        cases.add("lrn_bp", [x, g], dx, t=[bias, alpha, beta], i=[radius])


def attention(q: Array, k: Array, v: Array, bias: Array, scale: float, g: Array) -> list[Array]:
    """On [..., steps, features]: the result, the weights, and the gradients of q, k and v."""
    scores = scale * q @ k.swapaxes(-1, -2) + bias
    weights = np.zeros_like(scores)
    for row in np.ndindex(scores.shape[:-1]):
        if scores[row].max() > -INF:
            weights[row] = np.exp(scores[row]) / np.exp(scores[row]).sum()
    d_weights = g @ v.swapaxes(-1, -2)
    d_scores = scale * weights * (d_weights - (d_weights * weights).sum(-1, keepdims=True))
    return [weights @ v, weights, d_scores @ k, d_scores.swapaxes(-1, -2) @ q, weights.swapaxes(-1, -2) @ g]


def steps_last(*arrays: Array) -> list[Array]:
    return [x.swapaxes(-1, -2) for x in arrays]


def add_dot_product_attention(cases: Cases) -> None:
    cases.start("dot_product_attention")
    mask = f64([[1, 0, 1], [0, 1, 1]])
    bias = np.where(mask, 0, -INF)[:, None, None]
    q, k, v, g = cases.values(2, 2, 1, 2), cases.values(2, 2, 3, 2), cases.values(2, 2, 3, 1), cases.values(2, 2, 1, 1)
    y, weights, *gradients = steps_last(*attention(q, k, v, bias, 2**-0.5, g))
    cases.add("dot_product_attention", [*steps_last(q, k, v), mask], y, weights, i=[1, 1])
    cases.add("dot_product_attention_bp", [*steps_last(q, k, v, g), mask], *gradients, i=[1])
    q, k, v, g = (x[:, 0] for x in (q, k, v, g))
    y, _, *gradients = steps_last(*attention(q, k, v, f64(0), 1, g))
    cases.add("dot_product_attention", steps_last(q, k, v), y, i=[0, 0])
    cases.add("dot_product_attention_bp", steps_last(q, k, v, g), *gradients, i=[0])

    inputs = [cases.values(2, 3, 2), cases.values(2, 1, 3), cases.values(2, 2, 3)]
    projections = [cases.values(2, 2, 3), cases.values(2, 2, 1), cases.values(2, 3, 2)]
    output_weights = cases.values(6, 2)
    q, k, v = (np.einsum("bft,hsf->bhts", x, w) for x, w in zip(inputs, projections, strict=True))
    y, weights, *_ = attention(q, k, v, bias, 2**-0.5, np.zeros((2, 2, 2, 3)))
    result = np.einsum("bhts,hso->bot", y, output_weights.reshape(2, 3, 2))
    arrays = [*inputs, *projections, output_weights, mask]
    cases.add("multi_head_dot_product_attention", arrays, result, *steps_last(weights), i=[1, 1])


def add_scaled_dot_product_attention(cases: Cases) -> None:
    cases.start("scaled_dot_product_attention")
    q, k, v, g = cases.values(4, 3, 2), cases.values(2, 4, 2), cases.values(2, 4, 1), cases.values(4, 3, 1)
    # The second query sees nothing, and with causality nor does the first.
    allowed = np.array([[0, 1, 1, 0], [0, 0, 0, 0], [1, 0, 1, 1]], bool)
    blocked, causal = np.where(allowed, 0, -INF), np.where(np.tri(3, 4), 0, -INF)
    added = blocked + cases.values(4, 1, 4)
    for masks, bias, is_causal, t in (
        ([], causal, True, []),
        ([allowed], blocked, False, [0.25]),
        ([allowed], blocked + causal, True, []),
        ([added], added, False, []),
    ):
        y, weights, dq, dk, dv = attention(q, k.repeat(2, 0), v.repeat(2, 0), bias, t[0] if t else 2**-0.5, g)
        cases.add("scaled_dot_product_attention", [q, k, v, *masks], y, t=t, b=[is_causal])
        d_scores = weights * (g @ v.repeat(2, 0).swapaxes(1, 2) - (g * y).sum(2, keepdims=True))
        d_masks = [d_scores if mask is added else np.zeros_like(mask) for mask in masks]
        gradients = [dq, dk.reshape(2, 2, 4, 2).sum(1), dv.reshape(2, 2, 4, 1).sum(1), *d_masks]
        cases.add("scaled_dot_product_attention_bp", [q, k, v, *masks, g], *gradients, t=t, b=[is_causal])


def rotated(x: Array, positions: Array, firsts: range, seconds: range, base: float) -> Array:
    """Each pair, as a complex number, times e^(i angle)."""
    y = x.copy()
    for k, (a, b) in enumerate(zip(firsts, seconds, strict=True)):
        z = (x[..., a] + 1j * x[..., b]) * np.exp(1j * positions * base ** (-k / len(firsts)))
        y[..., a], y[..., b] = z.real, z.imag
    return y


def add_rotary_embedding(cases: Cases) -> None:
    cases.start("rotary_embedding")
    x, steps, positions = cases.values(2, 2, 3, 6), np.arange(3), i64([[4, 0, 9], [1, 1, 2]])
    cases.add("rotary_embedding", [x], rotated(x, steps, range(3), range(3, 6), 1e4))
    late = rotated(x, steps + 1_000_000, range(0, 6, 2), range(1, 6, 2), 1e4)
    cases.add("rotary_embedding", [f32(x)], f32(late), i=[1_000_000, 1])
    partial = rotated(x, positions[:, None] + 2, range(2), range(2, 4), 100)
    cases.add("rotary_embedding", [x, positions], partial, t=[100], i=[2, 0, 4])
    cases.add("rotary_embedding", [x.swapaxes(1, 2), positions + 2], partial.swapaxes(1, 2), t=[100], i=[0, 0, 4, 1])


def add_cases(cases: Cases) -> None:
    add_norms(cases)
    add_fused_batch_norm(cases)
    add_lrn(cases)
    add_dot_product_attention(cases)
    add_scaled_dot_product_attention(cases)
    add_rotary_embedding(cases)
