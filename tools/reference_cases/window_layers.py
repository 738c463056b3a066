"""The layers that slide a window, from the loops in `windows` and from their own definitions."""

import math

import numpy as np

from .cases import INF, Array, Cases, counting, f32, f64, i32, i64
from .windows import CAUSAL, NCHW, NHWC, SAME, VALID, Place, Sliding, convolutions, pool_windows, pools


def sliding_by_rule(
    extents: Place, window: Place, strides: Place, pads: Place, dilations: Place, rule: int
) -> tuple[Sliding, list[int]]:
    """A window under a padding rule, and libnd4j's first arguments for it."""
    before = after = pads
    overhangs = tuple((k - 1) * d for k, d in zip(window, dilations, strict=True))
    if rule == SAME:
        axes = zip(extents, strides, overhangs, strict=True)
        totals = [max((math.ceil(n / s) - 1) * s + over + 1 - n, 0) for n, s, over in axes]
        before, after = tuple(total // 2 for total in totals), tuple(total - total // 2 for total in totals)
    elif rule == CAUSAL:
        before, after = overhangs, (0,) * len(extents)
    return Sliding(extents, window, strides, dilations, before, after), [*window, *strides, *pads, *dilations, rule]


# For each rank, one window under each rule. In the first of rank 2 and 3 the last window ends with the padding, and in
# the others the extents are multiples of the strides, so that deconvolution arrives at these extents.
SLIDINGS = {
    1: [
        sliding_by_rule((6,), (3,), (2,), (2,), (2,), VALID),
        sliding_by_rule((5,), (2,), (2,), (0,), (1,), SAME),
        sliding_by_rule((5,), (3,), (2,), (0,), (2,), CAUSAL),
    ],
    2: [
        sliding_by_rule((3, 4), (3, 2), (2, 1), (1, 0), (1, 2), VALID),
        sliding_by_rule((4, 3), (3, 1), (2, 3), (0, 0), (1, 1), SAME),
        sliding_by_rule((2, 4), (2, 2), (1, 2), (0, 0), (1, 2), CAUSAL),
    ],
    3: [
        sliding_by_rule((2, 3, 2), (2, 2, 1), (2, 1, 1), (1, 0, 0), (1, 2, 1), VALID),
        sliding_by_rule((2, 2, 3), (1, 3, 2), (1, 2, 1), (0, 0, 0), (1, 1, 2), SAME),
        sliding_by_rule((3, 2, 2), (2, 1, 2), (1, 1, 2), (0, 0, 0), (2, 1, 1), CAUSAL),
    ],
}


def laid_out(x: Array, data_format: int) -> Array:
    return np.moveaxis(x, -1, 1) if data_format == NCHW else x


def weights_as(w: Array, weight_format: int) -> Array:
    """[window..., I, O] as itself, as [O, I, window...] or as [O, window..., I]."""
    return [w, np.moveaxis(w, (-1, -2), (0, 1)), np.moveaxis(w, -1, 0)][weight_format]


def add_convolutions(cases: Cases) -> None:
    cases.start("convolutions")
    for rank, forward, backward in ((1, "conv1d", ""), (2, "", "deconv2d"), (3, "conv3dnew", "deconv3d")):
        for k, (sliding, arguments) in enumerate(SLIDINGS[rank]):
            form, i = k % 2, [*arguments, k % 2, k]
            x, w = cases.values(1, *sliding.extents, 2), cases.values(*sliding.window, 2, 3)
            g, bias = cases.values(1, *sliding.outputs(), 3), cases.values(3)
            y, dx, dw = convolutions(sliding, 1, x, w, g)
            x, g, w, dw = laid_out(x, form), laid_out(g, form), weights_as(w, k), weights_as(dw, k)
            if forward:
                cases.add(forward, [x, w, bias], laid_out(y + bias, form), i=i)
                cases.add(f"{forward}_bp", [x, w, g], laid_out(dx, form), dw, i=i)
            if backward:
                cases.add(backward, [g, w, bias[:2]], laid_out(dx + bias[:2], form), i=i)
                cases.add(f"{backward}_bp", [g, w, x], laid_out(y, form), dw, i=i)

    # The last row and column are in no window, which only a given shape can express.
    sliding, arguments = sliding_by_rule((5, 3), (2, 2), (2, 2), (0, 0), (1, 1), VALID)
    w, g = cases.values(2, 2, 2, 1), cases.values(1, *sliding.outputs(), 1)
    dx = convolutions(sliding, 1, np.zeros((1, 5, 3, 2)), w, g)[1]
    for op, form in (("deconv2d_tf", NHWC), ("conv2d_input_bp", NCHW)):
        result = laid_out(dx, form)
        cases.add(op, [i32(result.shape), weights_as(w, 1), laid_out(g, form)], result, i=[*arguments, form, 1])


def add_separable(cases: Cases) -> None:
    cases.start("separable")
    for k, ((sliding, arguments), (channels, filters)) in enumerate(
        zip(SLIDINGS[2], ((3, 1), (2, 2), (1, 2)), strict=True)
    ):
        form, i, outputs = k % 2, [*arguments, k % 2, k], channels * filters
        x, w = cases.values(2, *sliding.extents, channels), cases.values(*sliding.window, channels, filters)
        mix, bias, g = cases.values(outputs, 2), cases.values(2), cases.values(2, *sliding.outputs(), 2)
        y, dx, dw = convolutions(sliding, channels, x, w.reshape(*sliding.window, 1, outputs), g @ mix.T)
        d_mix = y.reshape(-1, outputs).T @ g.reshape(-1, 2)
        w, dw, point, d_point = (weights_as(a, k) for a in (w, dw.reshape(w.shape), mix[None, None], d_mix[None, None]))
        x, dx, mixed = laid_out(x, form), laid_out(dx, form), laid_out(y @ mix + bias, form)
        cases.add("depthwise_conv2d", [f32(x), f32(w)], f32(laid_out(y, form)), i=i)
        cases.add("pointwise_conv2d", [laid_out(y, form), point, bias], mixed, i=[form, k])
        cases.add("sconv2d", [x, w, point, bias], mixed, i=i)
        cases.add("sconv2d", [x, w, mix[:, 0]], laid_out(y + mix[:, 0], form), i=i)
        cases.add("sconv2d_bp", [x, laid_out(g, form), w, point, bias], dx, dw, d_point, g.sum((0, 1, 2)), i=i)


def add_pooling(cases: Cases) -> None:
    cases.start("pooling")
    for k, (sliding, arguments) in enumerate(SLIDINGS[3]):
        form = k % 2
        x, g = np.floor(cases.values(1, *sliding.extents, 2, low=-4)), cases.values(1, *sliding.outputs(), 2)
        largest, total, _, routed_back, _ = pools(sliding, x, g, x)
        counts = math.prod(sliding.window) if k == 0 else pools(sliding, np.ones_like(x), g, x)[1]
        x, i = laid_out(x, form), [*arguments, k == 0, form]
        cases.add("maxpool3dnew", [x], laid_out(largest, form), i=i)
        cases.add("maxpool3dnew_bp", [x, laid_out(g, form)], laid_out(routed_back, form), i=i)
        cases.add("avgpool3dnew", [x], laid_out(total / counts, form), i=i)

    for p, (sliding, arguments) in enumerate(SLIDINGS[2], 1):
        x, g = cases.values(1, *sliding.extents, 2), cases.values(1, *sliding.outputs(), 2)
        x[..., 1] = 0
        norms, dx = np.zeros_like(g), np.zeros_like(x)
        for out, sources in pool_windows(sliding, x):
            norms[out] = np.linalg.norm([x[at] for at in sources], p)
            for at in sources if norms[out] > 0 else []:
                dx[at] += g[out] * np.sign(x[at]) * (abs(x[at]) / norms[out]) ** (p - 1)
        cases.add("pnormpool2d", [x], norms, i=[*arguments, p, NHWC])
        cases.add("pnormpool2d_bp", [x, g], dx, t=[1e-8], i=[*arguments, p, NHWC])
    cases.add("pnormpool2d", [f32([[[[1e6, -1e6]]]])], f32([[[[1e6 * 2**0.125]]]]), i=[1, 2, 1, 1, 0, 0, 1, 1, 0, 8])


def add_argmax_pooling(cases: Cases) -> None:
    cases.start("argmax pooling")
    padded = sliding_by_rule((2, 3), (2, 2), (2, 2), (2, 1), (1, 1), VALID)  # some windows hold only padding
    # Neighbours near 2^62 differ by less than a float64 can show.
    for k, ((sliding, arguments), dtype, least) in enumerate(
        (
            (SLIDINGS[2][0], np.float32, -2),
            (SLIDINGS[2][1], np.int32, 2**30),
            (padded, np.uint8, 0),
            (padded, np.int64, 2**62),
        )
    ):
        form = k % 2
        x = cases.values(2, *sliding.extents, 2, low=0, high=3, dtype=np.int64) + least
        image = laid_out(x, form)[:1]
        numbers = np.arange(image.size).reshape(image.shape)
        numbers = np.moveaxis(numbers, 1, -1) if form == NCHW else numbers
        shape = (2, *sliding.outputs(), 2)
        values, indices = np.full(shape, 0 if dtype == np.uint8 else np.iinfo(np.int64).min), np.full(shape, -1)
        for out, sources in pool_windows(sliding, x):
            if sources:
                winner = sources[np.argmax([x[at] for at in sources])]
                values[out], indices[out] = x[winner], numbers[0][winner[1:]]
        given, largest = laid_out(x, form).astype(dtype), laid_out(values, form).astype(dtype)
        cases.add("max_pool_with_argmax", [given], largest, i64(laid_out(indices, form)), i=[*arguments, 0, form])
        cases.add("maxpool2d", [given], largest, i=[*arguments, 0, form])


def add_columns(cases: Cases) -> None:
    cases.start("columns")
    for sliding, arguments in SLIDINGS[2]:
        x = counting(1, 2, *sliding.extents)
        columns = np.full((1, 2, *sliding.window, *sliding.outputs()), -1, np.float32)
        g, image = cases.values(*columns.shape, dtype=np.float32), np.zeros_like(x)
        for out in np.ndindex(sliding.outputs()):
            for tap, at in sliding.taps(out):
                columns[:, :, tap[0], tap[1], out[0], out[1]] = x[:, :, at[0], at[1]]
                image[:, :, at[0], at[1]] += g[:, :, tap[0], tap[1], out[0], out[1]]
        pads = sliding.before if arguments[-1] != SAME else (-1, -1)
        cases.add("im2col", [x], columns, t=[-1], i=[*arguments[:4], *pads, *arguments[6:]])
        cases.add("col2im", [g], image, i=[*sliding.strides, *sliding.before, *sliding.extents, *sliding.dilations, 0])
    row = f32([[[[1, 2]]]])
    cases.add("im2col", [row], f32([1, 2, 2, 0, 0, 0]).reshape(1, 1, 1, 3, 1, 2), i=[1, 3, 1, 1, 0, 0, 1, 1, SAME])


def add_upsampling(cases: Cases) -> None:
    cases.start("upsampling")
    for factors, channels_first in (((2, 3), 0), ((3, 1), 1), ((2, 1, 2), 0), ((1, 3, 2), 1)):
        op, first = f"upsampling{len(factors)}d", 1 + channels_first
        x = result = counting(1, *[2] * (len(factors) + 1))
        for axis, factor in enumerate(factors, first):
            result = result.repeat(factor, axis)
        cases.add(op, [x], result, i=[*factors, channels_first])
        for i in ([channels_first], [*factors, channels_first]):
            cases.add(f"{op}_bp", [x, result], x * math.prod(factors), i=i)


def add_dilation(cases: Cases) -> None:
    cases.start("dilation")
    for extents, window, strides, rates, rule in (
        ((4, 5), (2, 2), (1, 2), (2, 1), VALID),
        ((3, 4), (3, 2), (2, 1), (1, 3), SAME),
        ((2, 2), (3, 7), (2, 1), (2, 1), SAME),  # most taps never meet the image
        ((1, 1), (2, 1), (1, 1), (5, 1), SAME),  # and here none does
    ):
        sliding = sliding_by_rule(extents, window, strides, (0, 0), rates, rule)[0]
        x, w = np.floor(cases.values(2, *extents, 2)), np.floor(cases.values(*window, 2))
        g = cases.values(2, *sliding.outputs(), 2)
        y, dx, dw = np.full_like(g, -INF), np.zeros_like(x), np.zeros_like(w)
        for n, row, column, c in np.ndindex(g.shape):
            pairs = [((n, *at, c), (*tap, c)) for tap, at in sliding.taps((row, column))]
            if pairs:
                in_x, in_w = pairs[np.argmax([x[at] + w[tap] for at, tap in pairs])]
                y[n, row, column, c] = x[in_x] + w[in_w]
                dx[in_x] += g[n, row, column, c]
                dw[in_w] += g[n, row, column, c]
        cases.add("dilation2d", [x, w, i32([1, *rates, 1]), i32([1, *strides, 1])], y, i=[rule])
        cases.add("dilation2d_bp", [x, w, g], dx, dw, i=[rule, 1, *rates, 1, 1, *strides, 1])


def add_ismax(cases: Cases) -> None:
    x = [[[1, 7], [7, 2]], [[3, 7], [0, 9]]]
    cases.add("ismax", [i32(x)], i32([[[0, 1], [1, 0]], [[0, 1], [0, 1]]]), i=[-1])
    cases.add("ismax", [f32(x)], f32([[[0, 1], [0, 0]], [[0, 0], [0, 1]]]), i=[2, 0])
    cases.add("ismax", [f64(x)], f64([[[0, 0], [0, 0]], [[0, 0], [0, 1]]]))


def add_cases(cases: Cases) -> None:
    add_convolutions(cases)
    add_separable(cases)
    add_pooling(cases)
    add_argmax_pooling(cases)
    add_columns(cases)
    add_upsampling(cases)
    add_dilation(cases)
    add_ismax(cases)
