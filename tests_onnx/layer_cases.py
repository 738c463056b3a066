"""Random nodes of the layer operators. They keep to what the implementation that they are compared with gets right."""

import math
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Case:
    op: str
    opset: int
    inputs: list  # None leaves one out
    attributes: dict = field(default_factory=dict)  # and here too
    outputs: int = 1
    # ONNX Runtime lacks it or gets it wrong, so the onnx package's evaluator judges it.
    by_reference: bool = False


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def one(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def maybe(self, value):
        return self.one(value, None)

    def int(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def ints(self, count, least, most):
        return [self.int(least, most) for _ in range(count)]

    def reals(self, *shape, least=-1.0, most=1.0):
        return self.rng.uniform(least, most, shape).astype(np.float32)

    def bytes(self, dtype, *shape):
        return self.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)

    def batch(self):
        return self.one(1, 1, 2, 2, 3, 0)


def windows(d, rank, dilates=True):
    """A window, extents that it fits, and the attributes that move it."""
    window = d.ints(rank, 1, 3)
    rule = d.one(None, None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    is_same = rule in ("SAME_UPPER", "SAME_LOWER")
    dilations = d.maybe(d.ints(rank, 1, 2)) if dilates and not is_same else None
    strides = d.maybe([d.int(1, k if is_same else 3) for k in window])
    pads = d.maybe([d.int(0, k - 1) for k in window * 2]) if rule in (None, "NOTSET") else None
    extents = [(k - 1) * s + d.int(2, 5) for k, s in zip(window, dilations or [1] * rank, strict=True)]
    return window, extents, {"auto_pad": rule, "dilations": dilations, "strides": strides, "pads": pads}


def conv(d):
    window, extents, attributes = windows(d, d.int(1, 3))
    groups, inputs, outputs = d.ints(3, 1, 3)
    x, w = d.reals(d.batch(), groups * inputs, *extents), d.reals(groups * outputs, inputs, *window)
    attributes |= {"group": groups, "kernel_shape": d.maybe(window)}
    return Case("Conv", d.one(9, 11, 22), [x, w, d.maybe(d.reals(groups * outputs))], attributes)


def conv_transpose(d):
    rank = d.int(1, 3)
    window, extents, attributes = windows(d, rank)
    strides, dilations = attributes["strides"] or [1] * rank, attributes["dilations"] or [1] * rank
    groups, inputs, outputs = d.ints(3, 1, 3)
    x, w = d.reals(d.int(1, 2), groups * inputs, *extents), d.reals(groups * inputs, outputs, *window)
    attributes |= {"group": groups, "output_padding": d.maybe([d.int(0, s - 1) for s in strides])}
    if d.int(0, 3) == 0:
        axes = zip(extents, strides, window, dilations, strict=True)
        attributes["output_shape"] = [(n - 1) * s + (k - 1) * e + 1 + d.int(1 - n, s - 1) for n, s, k, e in axes]
    return Case("ConvTranspose", d.one(9, 11, 22), [x, w, d.maybe(d.reals(groups * outputs))], attributes)


def integer_conv(d):
    window, extents, attributes = windows(d, d.int(1, 2))
    attributes["group"] = groups = d.int(1, 2)
    inputs, outputs, dtype = d.one(1, 3, 300), groups * d.int(1, 3), d.one(np.uint8, np.int8)
    x, w = d.bytes(dtype, d.int(1, 2), groups * inputs, *extents), d.bytes(dtype, outputs, inputs, *window)
    if d.one(True, False):
        return Case("ConvInteger", 10, [x, w, d.maybe(d.bytes(dtype)), d.maybe(d.bytes(dtype))], attributes)
    w_scale = d.reals(*d.one([], [outputs]), least=0.01, most=0.02)
    scale, bias = np.array(0.25, np.float32), d.maybe(d.bytes(np.int16, outputs).astype(np.int32))
    zeros = [d.bytes(dtype), np.full(w_scale.shape, d.bytes(dtype)), d.bytes(dtype)]
    return Case("QLinearConv", 10, [x, scale, zeros[0], w, w_scale, zeros[1], scale * 8, zeros[2], bias], attributes)


def sliding_blocks(d, rank):
    window, strides, dilations, pads = (
        d.ints(rank, 1, 2),
        d.ints(rank, 1, 2),
        d.ints(rank, 1, 2),
        d.ints(2 * rank, 0, 1),
    )
    image = d.ints(rank, 3, 4)
    blocks = [
        (image[k] + pads[k] + pads[rank + k] - (window[k] - 1) * dilations[k] - 1) // strides[k] + 1
        for k in range(rank)
    ]
    return window, image, blocks, {"strides": strides, "dilations": dilations, "pads": pads}


def col2im(d):
    window, image, blocks, attributes = sliding_blocks(d, d.int(1, 3))
    columns = d.reals(d.int(1, 2), d.int(1, 3) * math.prod(window), math.prod(blocks))
    return Case("Col2Im", 18, [columns, np.array(image), np.array(window)], attributes, by_reference=len(window) != 2)


def deform_conv(d):
    window, image, blocks, attributes = sliding_blocks(d, 2)
    batch, groups, offset_groups = d.ints(3, 1, 2)
    taps = offset_groups * math.prod(window)
    inputs = [d.reals(batch, 4, *image), d.reals(2, 4 // groups, *window), 2 * d.reals(batch, 2 * taps, *blocks)]
    inputs += [d.maybe(d.reals(2)), d.maybe(d.reals(batch, taps, *blocks))]
    attributes |= {"group": groups, "offset_group": offset_groups}
    return Case("DeformConv", d.one(19, 22), inputs, attributes, by_reference=True)


def pool(d):
    op, dilates_since, ceils_since = d.one(("MaxPool", 10, 10), ("AveragePool", 19, 10), ("LpPool", 18, 18))
    opset = d.one(9, 10, 12, 18, 19, 22)
    window, extents, attributes = windows(d, d.int(1, 3), opset >= dilates_since)
    attributes |= {"kernel_shape": window, "ceil_mode": d.int(0, 1) if opset >= ceils_since else None}
    x = d.reals(d.batch(), d.int(1, 3), *extents)
    if op == "MaxPool":
        x = d.one(x, d.bytes(np.uint8, *x.shape) // 32, d.bytes(np.int8, *x.shape) // 2) if opset >= 12 else x
        return Case(op, opset, [x + 1], attributes | {"storage_order": d.int(0, 1)}, d.int(1, 2))
    if op == "LpPool":
        return Case(op, opset, [x], attributes | {"p": d.int(1, 3)})
    # ONNX Runtime miscounts the padding at the far end, and the evaluator mishandles auto_pad with these two.
    is_mishandled = attributes["auto_pad"] and (attributes["ceil_mode"] or attributes["dilations"])
    counts_padding = not is_mishandled and len(x) > 0 and d.one(True, False)
    return Case(op, opset, [x], attributes | {"count_include_pad": int(counts_padding)}, by_reference=counts_padding)


def global_pool(d):
    op = d.one("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool")
    x = d.reals(d.batch(), *d.ints(d.int(2, 4), 1, 4))
    return Case(op, d.one(9, 21), [x], {"p": d.int(1, 3) if op == "GlobalLpPool" else None})


def max_unpool(d):
    rank = d.int(1, 3)
    x, window = d.reals(*d.ints(rank + 2, 1, 3)), d.ints(rank, 2, 3)
    extra = d.maybe(d.ints(rank, 0, 1))
    shape = [*x.shape[:2], *(np.multiply(x.shape[2:], window) + (extra or 0))]
    indices = d.rng.permutation(math.prod(shape))[: x.size].reshape(x.shape)
    return Case(
        "MaxUnpool",
        d.one(9, 11, 22),
        [x, indices, np.array(shape)] if extra else [x, indices],
        {"kernel_shape": window, "strides": window},
    )


def channel_normalization(d):
    groups = d.int(1, 3)
    channels = groups * d.int(1, 3)
    x = d.reals(d.int(1, 3), channels, *d.ints(d.int(1, 3), 2, 3))
    gain, bias, mean, variance = *d.reals(3, channels), d.reals(channels, least=0.1)
    attributes = {"epsilon": d.maybe(0.01)}
    training = attributes | {"training_mode": 1, "momentum": d.maybe(0.7)}
    each = [d.reals(*x.shape[1:], least=0.1) for _ in range(4)]
    return d.one(
        Case(
            "BatchNormalization",
            d.one(7, 9, 14, 15),
            [d.one(x, x.reshape(*x.shape[:2], -1)[..., 0]), gain, bias, mean, variance],
            attributes,
        ),
        Case("BatchNormalization", 7, [x, *each], attributes | {"spatial": 0}),
        Case("BatchNormalization", d.one(14, 15), [x, gain, bias, mean, variance], training, 3),
        Case("InstanceNormalization", d.one(9, 22), [x, gain, bias], attributes),
        Case("GroupNormalization", 21, [x, gain, bias], attributes | {"num_groups": groups}),
    )


def row_normalization(d):
    x = d.reals(*d.ints(d.int(1, 4), 2, 4))
    axis = d.int(-x.ndim, x.ndim - 1)
    gain, bias = (d.reals(*d.one(x.shape[axis:], x.shape[axis:], x.shape[-1:], x.shape)) for _ in range(2))
    attributes = {"axis": axis, "epsilon": d.one(0.01, 0.1)}
    return d.one(
        Case("LayerNormalization", 17, [x, gain, d.maybe(bias)], attributes, d.int(1, 3)),
        Case("RMSNormalization", 23, [x, gain], attributes),
        Case("LpNormalization", d.one(9, 21), [x], {"axis": axis, "p": d.int(1, 2)}),
    )


def other_rescaling(d):
    x = d.reals(*d.ints(4, 2, 5))
    response = {"size": d.one(1, 3, 5, 9), "alpha": d.one(0.5, 2.0), "beta": d.one(0.5, 0.75), "bias": d.one(1.0, 2.0)}
    return d.one(
        Case("LRN", d.one(9, 13), [x], response),
        Case("MeanVarianceNormalization", d.one(9, 13), [x], {"axes": d.one(None, [1, 2], [0, 1, 2, 3])}),
        Case("Dropout", d.one(7, 10), [x], {"ratio": 0.3}),
        Case("Dropout", d.one(12, 22), [x, np.array(0.3, np.float32), d.maybe(np.array(False))], outputs=2),
        Case("Dropout", 13, [x, np.array(0, np.float32), np.array(True)], outputs=2),
    )


def recurrent(d):
    op, gates, functions = d.one(("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    steps, batch, features, units = d.ints(4, 1, 4)
    direction = d.one("forward", "reverse", "bidirectional")
    count = 2 if direction == "bidirectional" else 1
    inputs = [
        d.reals(steps, batch, features),
        d.reals(count, gates * units, features),
        d.reals(count, gates * units, units),
    ]
    inputs += [
        d.maybe(d.reals(count, 2 * gates * units)),
        d.maybe(np.array(d.ints(batch, int(op == "RNN"), steps), np.int32)),
    ]
    inputs += [d.maybe(d.reals(count, batch, units))]
    attributes = {"direction": direction, "hidden_size": units, "clip": d.one(None, None, 0.7)}
    if d.int(0, 2) == 0:
        with_two = ("Affine", "HardSigmoid", "ScaledTanh")
        with_one = with_two if op == "RNN" else (*with_two, "LeakyRelu", "ThresholdedRelu", "Elu")
        choices = with_two if op == "RNN" else (*with_one, "Relu", "Softsign", "Softplus", "Tanh", "Sigmoid")
        attributes["activations"] = names = [d.one(*choices) for _ in range(count * functions)]
        attributes["activation_alpha"] = [d.one(0.3, 0.6) for name in names if name in with_one] or None
        attributes["activation_beta"] = [d.one(0.4, 0.8) for name in names if name in with_two] or None
    if op == "GRU":
        attributes["linear_before_reset"] = d.int(0, 1)
    if op == "LSTM":
        attributes["input_forget"] = d.one(0, 0, 1)
        inputs += [d.maybe(d.reals(count, batch, units)), d.maybe(d.reals(count, 3 * units))]
    return Case(op, d.one(9, 14, 22), inputs, attributes, 3 if op == "LSTM" else 2)


def attention(d):
    batch, key_heads, shared, queries, keys, features, value_features = d.ints(7, 1, 3)
    heads, past = key_heads * shared, d.one(0, 0, 1, 3)
    inputs = [d.reals(batch, heads, queries, features), d.reals(batch, key_heads, keys, features)]
    inputs.append(d.reals(batch, key_heads, keys, value_features))
    attributes = {"is_causal": d.int(0, 1), "scale": d.maybe(0.7), "softcap": d.one(None, None, 1.5)}
    if d.one(True, False):
        inputs = [x.swapaxes(1, 2).reshape(batch, x.shape[2], -1) for x in inputs]
        attributes |= {"q_num_heads": heads, "kv_num_heads": key_heads}
    mask = d.reals(*d.one([], [batch, 1], [batch, heads]), queries, past + keys)
    mask[..., 0] = 1
    inputs.append(d.one(None, mask, mask if attributes["is_causal"] else mask > 0))
    if past:
        inputs += [d.reals(batch, key_heads, past, features), d.reals(batch, key_heads, past, value_features)]
    elif d.one(True, False):
        inputs[3:] = [d.reals(batch, 1, queries, keys), None, None, np.array(d.ints(batch, 1, keys))]
        return Case("Attention", 24, inputs, attributes, by_reference=True)
    attributes["qk_matmul_output_mode"] = d.int(0, 3)
    return Case("Attention", d.one(23, 24), inputs, attributes, d.one(1, 3, 4), by_reference=True)


def rotary_embedding(d):
    batch, heads, steps, half = d.ints(4, 1, 3)
    rest = d.one(0, 2)
    x = d.reals(*d.one([batch, heads, steps, 2 * half + rest], [batch, steps, heads * (2 * half + rest)]))
    positions = d.maybe(d.rng.integers(0, 5, (batch, steps)))
    tables = d.reals(2, *([batch, steps] if positions is None else [5]), half)
    attributes = {"interleaved": d.int(0, 1), "num_heads": heads, "rotary_embedding_dim": 2 * half if rest else None}
    return Case("RotaryEmbedding", 23, [x, *tables, positions], attributes)


def resize(d):
    opset = d.one(7, 9, 10, 11, 13, 18, 19)
    x = d.reals(d.int(1, 2), d.one(1, 3, 16), *d.ints(2, 4, 10))
    factors = (1, 1.5, 2, 2.6, 3) if opset < 10 else (0.3, 0.5, 0.7, 1, 1.5, 2, 2.6)
    scales = np.array([1, 1, d.one(*factors), d.one(*factors)], np.float32)
    mode = d.one("nearest", "linear", *(["cubic"] if opset >= 11 else []))
    if mode == "nearest":
        x = d.one(x, d.bytes(np.uint8, *x.shape))
    if opset == 7:
        return Case("Upsample", opset, [x], {"mode": mode, "scales": scales.tolist()})
    if opset < 11:
        return Case("Upsample" if opset == 9 else "Resize", opset, [x, scales], {"mode": mode})
    grids = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]
    grid = d.one(*grids, {11: "tf_half_pixel_for_nn", 19: "half_pixel_symmetric"}.get(opset))
    attributes = {"mode": mode, "coordinate_transformation_mode": grid, "extrapolation_value": 7.0}
    attributes["nearest_mode"] = d.one(None, "round_prefer_ceil", "floor", "ceil")
    if mode == "cubic":
        attributes |= {"cubic_coeff_a": d.maybe(-0.5), "exclude_outside": d.int(0, 1)}
    axes = d.one(None, [2, 3], [3, 2]) if opset >= 18 else None
    chosen = axes or [0, 1, 2, 3]
    roi = np.array([[0, 0, *d.reals(2, least=-0.2, most=0.4)], [1, 1, *d.reals(2, least=0.6, most=1.2)]], np.float32)
    roi = roi[:, chosen].ravel()
    if opset >= 18:
        attributes |= {"axes": axes, "antialias": d.int(0, 1) if mode != "nearest" else None}
    # ONNX Runtime doesn't crop an axis that keeps its extent.
    crops = grid == "tf_crop_and_resize"
    if d.one(True, False) and not (crops and 1 in scales[2:]):
        return Case("Resize", opset, [x, roi, scales[chosen]], attributes)
    if axes and not crops:
        attributes["keep_aspect_ratio_policy"] = d.one(None, "not_larger", "not_smaller")
    sizes = np.array([*x.shape[:2], *(n + d.one(-2, -1, 1, n, 7, *([] if crops else [0])) for n in x.shape[2:])])[
        chosen
    ]
    return Case("Resize", opset, [x, roi, np.zeros(0, np.float32) if opset == 11 else None, sizes], attributes)


def grid_sample(d):
    opset = d.one(16, 20, 22)
    mode = d.one("nearest", *(("bilinear", "bicubic") if opset == 16 else ("linear", "cubic")))
    rank = 2 if opset == 16 or mode == "cubic" else d.int(2, 3)
    x = d.reals(d.int(1, 2), d.int(1, 3), *d.ints(rank, 2, 5))
    grid = d.reals(len(x), *d.ints(rank, 1, 4), rank) * d.one(1, 4)
    attributes = {"mode": mode, "padding_mode": d.one(None, "border", "reflection"), "align_corners": d.int(0, 1)}
    return Case("GridSample", opset, [x, grid], attributes)


def affine_grid(d):
    rank, batch = d.int(2, 3), d.int(1, 3)
    size = np.array([batch, 1, *d.ints(rank, 2, 4)])
    return Case("AffineGrid", 20, [d.reals(batch, rank, rank + 1), size], {"align_corners": d.int(0, 1)})


def region_pool(d):
    x, count, (height, width) = d.reals(*d.ints(2, 1, 3), *d.ints(2, 4, 12)), d.int(1, 6), d.ints(2, 1, 3)
    corners = d.reals(count, 2, least=-2, most=8)
    rois = np.hstack([corners, corners + d.reals(count, 2, least=0, most=12)])
    images, scale, opset = d.rng.integers(0, len(x), count), d.one(1.0, 0.5), d.one(10, 16)
    if d.int(0, 2) == 0:
        rois = np.hstack([images[:, None], rois], dtype=np.float32)
        return Case("MaxRoiPool", 9, [x, rois], {"pooled_shape": [height, width], "spatial_scale": scale})
    attributes = {"mode": d.one("avg", "max"), "sampling_ratio": d.int(0, 2), "spatial_scale": scale}
    attributes |= {"output_height": height, "output_width": width}
    attributes["coordinate_transformation_mode"] = d.one(None, "output_half_pixel") if opset >= 16 else None
    return Case("RoiAlign", opset, [x, rois, images], attributes)


MAKERS = [
    conv,
    conv_transpose,
    integer_conv,
    col2im,
    deform_conv,
    pool,
    global_pool,
    max_unpool,
    channel_normalization,
    row_normalization,
    other_rescaling,
    recurrent,
    attention,
    rotary_embedding,
    resize,
    grid_sample,
    affine_grid,
    region_pool,
]
