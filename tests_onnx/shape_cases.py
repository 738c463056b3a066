"""Random, valid nodes of the operators that make, move and pick elements.

Each function gives an operator's name, its inputs and its attributes for an opset. Float32 inputs hold small whole
numbers, so that the same node can be tried with every element type.
"""

import numpy as np

INT32_MAX, INT64_MAX, INT64_MIN = 2**31 - 1, 2**63 - 1, -(2**63)
CASES = {}


def since(opset):
    def register(function):
        CASES[function.__name__] = opset, function
        return function

    return register


def ints(values):
    return np.array(values, "int64")


class Draw:
    def __init__(self, seed):
        self.generator = np.random.default_rng(seed)

    def number(self, least, most):
        return int(self.generator.integers(least, most + 1))

    def chance(self):
        return bool(self.number(0, 1))

    def one_of(self, *choices):
        return choices[self.number(0, len(choices) - 1)]

    def shape(self, least_rank=0, most_rank=4, *, empty=True):
        extents = (0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 9)[0 if empty else 1 :]
        return [self.one_of(*extents) for _ in range(self.number(least_rank, most_rank))]

    def data(self, shape, most=99):
        return self.generator.integers(0, most + 1, shape).astype("float32")

    def indices(self, shape, extent):
        return np.asarray(self.generator.integers(-extent, max(extent, 1), shape))

    def signed(self, axis, rank, opset):
        return axis - rank if opset >= 11 and self.chance() else axis

    def axis(self, rank, opset):
        return self.signed(self.number(0, rank - 1), rank, opset)

    def axes(self, rank, opset):
        chosen = self.generator.permutation(rank)[: self.number(1, rank)]
        return [self.signed(int(axis), rank, opset) for axis in chosen]


@since(9)
def shape(draw, opset):
    bounds = {name: draw.number(-6, 6) for name in ("start", "end") if opset >= 15 and draw.chance()}
    return "Shape", [draw.data(draw.shape())], bounds


@since(9)
def size(draw, opset):
    return "Size", [draw.data(draw.shape())], {}


@since(9)
def reshape(draw, opset):
    old = draw.shape()
    allows_zero = opset >= 14 and draw.chance()
    if 0 in old and not allows_zero:
        return "Reshape", [draw.data(old), ints([*old, 1])], {}
    new = [int(extent) for extent in draw.generator.permutation([*old, *[1] * draw.number(0, 1)])]
    if len(new) > 1 and draw.chance():
        new[-2:] = [new[-2] * new[-1]]
    if new and 0 not in old and draw.chance():
        new[draw.number(0, len(new) - 1)] = -1
    if not allows_zero:
        new = [0 if old[k : k + 1] == [extent] and draw.chance() else extent for k, extent in enumerate(new)]
    return "Reshape", [draw.data(old), ints(new)], {"allowzero": 1} if allows_zero else {}


@since(9)
def flatten(draw, opset):
    x = draw.data(draw.shape(1))
    return "Flatten", [x], draw.one_of({}, {"axis": x.ndim}, {"axis": draw.axis(x.ndim, opset)})


def with_axes(name, x, axes, opset):
    return (name, [x], {"axes": axes}) if opset < 13 else (name, [x, ints(axes)], {})


@since(9)
def squeeze(draw, opset):
    extents = draw.shape(1)
    axes = draw.axes(len(extents), opset)
    for axis in axes:
        extents[axis] = 1
    x = draw.data(extents)
    return with_axes("Squeeze", x, axes, opset) if draw.number(0, 3) else ("Squeeze", [x], {})


@since(9)
def unsqueeze(draw, opset):
    extents = draw.shape(1, 5)
    axes = draw.axes(len(extents), opset)
    return with_axes("Unsqueeze", draw.data(extents[len(axes) :]), axes, opset)


@since(9)
def transpose(draw, opset):
    x = draw.data(draw.shape())
    return "Transpose", [x], {"perm": draw.generator.permutation(x.ndim).tolist()} if x.ndim and draw.chance() else {}


@since(9)
def expand(draw, opset):
    whole = draw.shape()
    own, asked = ([draw.one_of(1, n, n) for n in whole[draw.number(0, len(whole)) :]] for _ in range(2))
    return "Expand", [draw.data(own), ints(asked)], {}


@since(9)
def tile(draw, opset):
    x = draw.data(draw.shape())
    return "Tile", [x, ints([draw.one_of(0, 1, 1, 2, 2, 3) for _ in x.shape])], {}


@since(9)
def concat(draw, opset):
    extents = draw.shape(1)
    axis = draw.axis(len(extents), opset)
    parts = []
    for _ in range(draw.number(1, 4)):
        extents[axis] = draw.number(0, 3)
        parts.append(draw.data(extents))
    return "Concat", parts, {"axis": axis}


@since(9)
def split(draw, opset):
    extents = draw.shape(1)
    count = draw.number(1, 4)
    attributes = {"axis": draw.axis(len(extents), opset), "outputs": count}
    if draw.chance():
        most = draw.number(1, 3)
        extents[attributes["axis"]] = most * count - (draw.number(0, min(most, count) - 1) if opset >= 18 else 0)
        return "Split", [draw.data(extents)], attributes | ({"num_outputs": count} if opset >= 18 else {})
    sizes = [draw.number(0, 3) for _ in range(count)]
    extents[attributes["axis"]] = sum(sizes)
    x = draw.data(extents)
    return ("Split", [x], attributes | {"split": sizes}) if opset < 13 else ("Split", [x, ints(sizes)], attributes)


@since(9)
def slices(draw, opset):
    x = draw.data(draw.shape(1))
    axes = draw.axes(x.ndim, opset)
    dtype = "int64" if opset < 10 or draw.number(0, 3) else "int32"
    limits = (np.iinfo(dtype).min, np.iinfo(dtype).max, INT32_MAX)
    starts, ends = ([draw.number(-6, 6) if draw.chance() else draw.one_of(0, -1, *limits) for _ in axes] for _ in "se")
    names_axes = draw.number(0, 3)
    if opset < 10:
        return "Slice", [x], {"starts": starts, "ends": ends} | ({"axes": axes} if names_axes else {})
    steps = [draw.one_of(1, 1, 2, 3, -1, -1, -2, INT32_MAX, -INT32_MAX) for _ in axes]
    lists = [starts, ends, axes if names_axes else None, steps if draw.number(0, 3) else None]
    return "Slice", [x, *(None if items is None else np.array(items, dtype) for items in lists)], {}


@since(9)
def pad(draw, opset):
    mode = draw.one_of("constant", "edge", "reflect", *["wrap"] * (opset >= 19))
    x = draw.data(draw.shape(1, empty=mode == "constant"))
    names_axes = opset >= 18 and draw.chance()
    axes = draw.axes(x.ndim, opset) if names_axes else range(x.ndim)
    pairs = []
    for axis in axes:
        # ONNX Runtime can't repeat more than what is left after cropping.
        cuts = [draw.number(0, 1) * (x.shape[axis] > 3) for _ in range(2)]
        left = x.shape[axis] - sum(cuts)
        most = {"reflect": left - 1, "wrap": left}.get(mode, 3)
        pairs.append([-cut or draw.number(0, most) for cut in cuts])
    pads = ints(pairs).T.ravel()
    value = draw.data([]) if draw.chance() else None
    if opset < 11:
        return "Pad", [x], {"mode": mode, "pads": pads.tolist()} | ({} if value is None else {"value": float(value)})
    return "Pad", [x, pads, value, *([ints(axes)] if names_axes else [])], {"mode": mode}


@since(18)
def center_crop_pad(draw, opset):
    x = draw.data(draw.shape(1, empty=False))
    axes = draw.axes(x.ndim, opset) if draw.chance() else None
    extents = ints([draw.number(1, 7) for _ in axes or x.shape])
    return "CenterCropPad", [x, extents], {"axes": axes} if axes else {}


@since(9)
def constant_of_shape(draw, opset):
    return "ConstantOfShape", [ints(draw.shape())], {"value": draw.data([1])}


@since(9)
def eye_like(draw, opset):
    return "EyeLike", [draw.data(draw.shape(2, 2))], {"k": draw.number(-4, 4)} | draw.one_of({}, {"dtype": 7})


@since(14)
def trilu(draw, opset):
    offset = draw.one_of([], [ints(draw.number(-5, 5))], [ints(draw.number(-12, 12))])
    return "Trilu", [draw.data(draw.shape(2)), *offset], {"upper": draw.number(0, 1)}


@since(9)
def one_hot(draw, opset):
    depth = draw.number(1, 5)
    indices = draw.indices(draw.shape(1, 3, empty=False), depth + 2)
    inputs = [indices if opset >= 11 else abs(indices), ints(draw.one_of(depth, [depth])), draw.data([2])]
    return "OneHot", inputs, draw.one_of({}, {"axis": draw.axis(indices.ndim + 1, opset)})


@since(9)
def depth_to_space(draw, opset):
    block = draw.number(1, 3)
    x = draw.data(ints(draw.shape(4, 4)) * [1, block * block, 1, 1])
    return "DepthToSpace", [x], {"blocksize": block} | ({"mode": draw.one_of("DCR", "CRD")} if opset >= 11 else {})


@since(9)
def space_to_depth(draw, opset):
    block = draw.number(1, 3)
    return "SpaceToDepth", [draw.data(ints(draw.shape(4, 4)) * [1, 1, block, block])], {"blocksize": block}


@since(10)
def reverse_sequence(draw, opset):
    x = draw.data(draw.shape(2, empty=False))
    time = draw.number(0, 1)
    lengths = ints([draw.number(1, x.shape[time]) for _ in range(x.shape[1 - time])])
    return "ReverseSequence", [x, lengths], {"time_axis": time, "batch_axis": 1 - time}


@since(9)
def gather(draw, opset):
    extents = draw.shape(1)
    axis = draw.axis(len(extents), opset)
    extents[axis] += 1
    indices = draw.indices(draw.shape(0, 2), extents[axis]).astype(draw.one_of("int32", "int64"))
    return "Gather", [draw.data(extents), indices], {"axis": axis}


def elements(draw, opset, most):
    x = draw.data(draw.shape(1, empty=False), most)
    axis = draw.axis(x.ndim, opset)
    extents = [draw.one_of(extent, draw.number(1, extent)) for extent in x.shape]
    extents[axis] = draw.number(0, 4)
    return x, draw.indices(extents, x.shape[axis]).astype(draw.one_of("int32", "int64")), {"axis": axis}


def reduction(draw, opset):
    return {"reduction": draw.one_of("none", "add", "mul", *["max", "min"] * (opset >= 18))} if opset >= 16 else {}


@since(11)
def gather_elements(draw, opset):
    x, indices, attributes = elements(draw, opset, 99)
    return "GatherElements", [x, indices], attributes


@since(9)
def scatter_elements(draw, opset):
    x, indices, attributes = elements(draw, opset, 7)
    name = "Scatter" if opset < 11 else "ScatterElements"
    return name, [x, indices, draw.data(indices.shape, 2)], attributes | reduction(draw, opset)


def coordinates(draw, places, extents):
    return np.stack([draw.indices(places, extent) for extent in extents], -1)


@since(11)
def gather_nd(draw, opset):
    x = draw.data(draw.shape(1, empty=False))
    batch = draw.number(0, x.ndim - 1) if opset >= 12 else 0
    spanned = x.shape[batch : draw.number(batch + 1, x.ndim)]
    indices = coordinates(draw, [*x.shape[:batch], *draw.shape(0, 2)], spanned)
    return "GatherND", [x, indices], {"batch_dims": batch} if batch else {}


@since(11)
def scatter_nd(draw, opset):
    x = draw.data(draw.shape(1, empty=False), 7)
    count = draw.number(1, x.ndim)
    places = draw.one_of([], [0], [1], [4], [2, 2])
    inputs = [x, coordinates(draw, places, x.shape[:count]), draw.data([*places, *x.shape[count:]], 2)]
    return "ScatterND", inputs, reduction(draw, opset)


@since(24)
def tensor_scatter(draw, opset):
    extents = draw.shape(2, empty=False)
    axis = draw.number(1, len(extents) - 1)
    cache, room = draw.data(extents), extents[axis]
    extents[axis] = draw.number(1, room)
    mode = draw.one_of("linear", "circular")
    starts = ints([draw.number(0, room - extents[axis] if mode == "linear" else 3 * room) for _ in cache])
    inputs = [cache, draw.data(extents), *([starts] if draw.number(0, 3) else [])]
    return "TensorScatter", inputs, {"axis": draw.signed(axis, len(extents), opset), "mode": mode}


@since(9)
def non_zero(draw, opset):
    return "NonZero", [draw.data(draw.shape(1), 2)], {}


@since(9)
def compress(draw, opset):
    x = draw.data(draw.shape(1))
    attributes = draw.one_of({}, {"axis": draw.axis(x.ndim, opset)})
    extent = x.shape[attributes["axis"]] if attributes else x.size
    return "Compress", [x, draw.data([draw.one_of(extent, draw.number(0, extent))], 1) > 0], attributes


@since(11)
def unique(draw, opset):
    x = draw.data(draw.shape(1, 3, empty=False), draw.one_of(1, 9))
    attributes = draw.one_of({}, {"axis": draw.axis(x.ndim, opset)})
    return "Unique", [x], attributes | {"sorted": draw.number(0, 1), "outputs": draw.one_of(1, 2, 4, 4)}
