"""Single ops, called as a user would call them: each call allocates its result."""

import functools
import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rows import Group, Row, Work, normal

# It takes the engine's module, then the operands.
Function = Callable[..., Any]
Operands = Callable[[], list[NDArray[Any]]]


def _work(engine: str, function: Function, operands: Operands, result_axes: tuple[int, ...] | None = None) -> Work:
    module: Any = importlib.import_module(engine)
    # Copies, so that each engine has memory of its own allocator's making.
    copy = module.tensor if engine == "torch" else module.array
    arrays = [copy(operand) for operand in operands()]
    call = functools.partial(function, module.ops if engine == "ndops" else module, *arrays)
    return Work(call, None if result_axes is None else lambda: np.asarray(call()).transpose(result_axes))


def _numpy_softmax(m: Any, x: Any) -> Any:
    y = x - x.max(1, keepdims=True)
    m.exp(y, out=y)
    y /= y.sum(1, keepdims=True)
    return y


def _numpy_layer_norm(m: Any, x: Any, gain: Any, bias: Any) -> Any:
    y = x - x.mean(1, keepdims=True)
    y *= 1 / m.sqrt(m.vecdot(y, y)[:, None] / x.shape[1] + 1e-5)
    y *= gain
    y += bias
    return y


def _numpy_top_k(m: Any, x: Any) -> Any:
    values = m.take_along_axis(x, m.argpartition(x, -10)[:, -10:], 1)
    return m.take_along_axis(values, m.argsort(-values), 1)


@dataclass(frozen=True)
class Op:
    name: str
    # A letter for each operand: see `_operand`.
    operands: str
    # How many matrices' worth it reads and writes.
    moved: int
    ndops: Function
    torch: Function
    numpy: Function | None


def _alike(name: str, operands: str, moved: int, function: Function) -> Op:
    return Op(name, operands, moved, function, function, function)


OPS = [
    _alike("add", "xy", 3, lambda m, x, y: x + y),
    _alike("multiply by a number", "x", 2, lambda m, x: x * 1.5),
    _alike("divide", "xp", 3, lambda m, x, y: x / y),
    Op("relu", "x", 2, lambda m, x: m.relu(x), lambda m, x: m.relu(x), lambda m, x: m.maximum(x, 0)),
    _alike("exp", "x", 2, lambda m, x: m.exp(x)),
    _alike("tanh", "x", 2, lambda m, x: m.tanh(x)),
    Op("gelu", "x", 2, lambda m, x: m.gelu(x), lambda m, x: m.nn.functional.gelu(x), None),
    _alike("add a row", "xr", 2, lambda m, x, row: x + row),
    _alike("multiply by a column", "xc", 2, lambda m, x, column: x * column),
    _alike("add a transpose", "xt", 3, lambda m, x, y: x + y.T),
    Op("copy a transpose", "x", 2, lambda m, x: m.dup(x.T), lambda m, x: x.T.contiguous(), lambda m, x: x.T.copy()),
    _alike("sum of all", "x", 1, lambda m, x: x.sum()),
    _alike("row sums", "x", 1, lambda m, x: x.sum(1)),
    _alike("column sums", "x", 1, lambda m, x: x.sum(0)),
    Op("row maxima", "x", 1, lambda m, x: x.max(1), lambda m, x: x.amax(1), lambda m, x: x.max(1)),
    Op("column maxima", "x", 1, lambda m, x: x.max(0), lambda m, x: x.amax(0), lambda m, x: x.max(0)),
    Op(
        "row variances",
        "x",
        1,
        lambda m, x: m.reduce_variance(x, axes=1),
        lambda m, x: x.var(1, correction=0),
        lambda m, x: x.var(1),
    ),
    Op("argmax of rows", "x", 1, lambda m, x: m.argmax(x, axes=1), lambda m, x: x.argmax(1), lambda m, x: x.argmax(1)),
    Op("softmax", "x", 2, lambda m, x: m.softmax(x), lambda m, x: x.softmax(1), _numpy_softmax),
    Op(
        "layer norm",
        "xrr",
        2,
        lambda m, x, gain, bias: m.layer_norm(x, gain, bias, epsilon=1e-5),
        lambda m, x, gain, bias: m.layer_norm(x, gain.shape, gain, bias),
        _numpy_layer_norm,
    ),
    Op("cumsum of rows", "x", 2, lambda m, x: m.cumsum(x, axes=1), lambda m, x: x.cumsum(1), lambda m, x: x.cumsum(1)),
    # The engines break ties differently, so only the values are compared.
    Op("top 10 of rows", "x", 1, lambda m, x: m.top_k(x, k=10)[0], lambda m, x: x.topk(10)[0], _numpy_top_k),
    Op("sort rows", "x", 2, lambda m, x: m.sort(x), lambda m, x: x.sort()[0], lambda m, x: m.sort(x)),
    Op(
        "gather rows",
        "xi",
        2,
        lambda m, x, indices: m.gather(x, indices),
        lambda m, x, indices: x.index_select(0, indices),
        lambda m, x, indices: x.take(indices, 0),
    ),
    _alike("concat columns", "xy", 4, lambda m, x, y: m.concat([x, y], axis=1)),
]


def _operand(letter: str, position: int, rows: int, columns: int) -> NDArray[Any]:
    """A matrix (x, y), a positive one (p), one of the transposed shape (t), a row (r), a column (c) or indices (i)."""
    if letter == "i":
        return np.random.default_rng(0).integers(rows, size=rows)
    shape = {"t": (columns, rows), "r": (columns,), "c": (rows, 1)}.get(letter, (rows, columns))
    values = normal(*shape, seed=position)
    return np.abs(values) + np.float32(1) if letter == "p" else values


def matrix_row(op: Op, rows: int, columns: int) -> Row:
    def operands() -> list[NDArray[Any]]:
        return [_operand(letter, position, rows, columns) for position, letter in enumerate(op.operands)]

    functions = {"ndops": op.ndops, "torch": op.torch, "numpy": op.numpy}
    contestants = {engine: functools.partial(_work, engine, f, operands) for engine, f in functions.items() if f}
    return Row(
        f"{op.name}, {rows}x{columns}", contestants, bytes_moved=4 * op.moved * rows * columns, is_inference=True
    )


def matmul_row(rows: int, depth: int, columns: int, batch: int | None = None) -> Row:
    leading = () if batch is None else (batch,)

    def operands() -> list[NDArray[Any]]:
        return [normal(*leading, rows, depth), normal(*leading, depth, columns, seed=1)]

    engines = ("ndops", "torch", "numpy")
    contestants = {engine: functools.partial(_work, engine, lambda m, x, y: x @ y, operands) for engine in engines}
    shape = (*leading, rows, depth, columns)
    return Row(f"matmul, {'x'.join(map(str, shape))}", contestants, flops=2 * math.prod(shape), is_inference=True)


def _image_contestants(
    ours: Function, theirs: Function, operands: Operands, layout: str
) -> dict[str, Callable[[], Work]]:
    """ndops gets the images in that layout, and PyTorch in both. `operands` are NCHW and OIHW."""

    def in_ndops() -> Work:
        if layout == "NCHW":
            return _work("ndops", ours, operands)
        images, *filters = operands()
        arrays = [images.transpose(0, 2, 3, 1).copy(), *(w.transpose(2, 3, 1, 0).copy() for w in filters)]
        return _work("ndops", ours, lambda: arrays, (0, 3, 1, 2))

    def in_torch(memory_format: str) -> Work:
        import torch

        arrays = [torch.tensor(x).contiguous(memory_format=getattr(torch, memory_format)) for x in operands()]
        return Work(functools.partial(theirs, torch.nn.functional, *arrays))

    return {
        "ndops": in_ndops,
        "torch NCHW": functools.partial(in_torch, "contiguous_format"),
        "torch channels-last": functools.partial(in_torch, "channels_last"),
    }


def conv_row(
    batch: int, side: int, channels: int, outputs: int, window: int = 3, stride: int = 1, layout: str = "NHWC"
) -> Row:
    pad = window // 2
    options = {"stride_h": stride, "stride_w": stride, "pad_h": pad, "pad_w": pad, "data_format": layout}
    options["weight_format"] = "HWIO" if layout == "NHWC" else "OIHW"
    contestants = _image_contestants(
        lambda m, x, w: m.conv2d(x, w, **options),
        lambda m, x, w: m.conv2d(x, w, stride=stride, padding=pad),
        lambda: [normal(batch, channels, side, side), normal(outputs, channels, window, window)],
        layout,
    )
    name = f"conv2d {window}x{window}/{stride} {layout}, {batch}x{side}x{side}, {channels} to {outputs} channels"
    positions = batch * math.ceil(side / stride) ** 2
    return Row(name, contestants, flops=2 * positions * window**2 * channels * outputs, is_inference=True)


def pool_row(kind: str, batch: int, side: int, channels: int, window: int, layout: str = "NHWC") -> Row:
    options = {"window_h": window, "window_w": window, "stride_h": 2, "stride_w": 2, "data_format": layout}
    contestants = _image_contestants(
        lambda m, x: getattr(m, f"{kind}pool2d")(x, **options),
        lambda m, x: getattr(m, f"{kind}_pool2d")(x, window, 2),
        lambda: [normal(batch, channels, side, side)],
        layout,
    )
    name = f"{kind} pool {window}x{window}/2 {layout}, {batch}x{side}x{side}, {channels} channels"
    return Row(
        name,
        contestants,
        bytes_moved=4 * batch * channels * (side**2 + ((side - window) // 2 + 1) ** 2),
        is_inference=True,
    )


def _rows(side: int, images: int, product_side: int) -> list[Row]:
    return [
        *(matrix_row(op, side, side) for op in OPS),
        pool_row("max", images, 56, 64, 3),
        pool_row("avg", images, 56, 64, 2),
        conv_row(images, 56, 64, 64),
        matmul_row(product_side, product_side, product_side),
    ]


IN_CACHE = Group("eager-small", "Eager ops, in cache", _rows(512, 1, 256), each=0.9, mean=1.5)
OUT_OF_CACHE = Group("eager-large", "Eager ops, out of cache", _rows(4096, 64, 2048), each=0.9, mean=1.5)

_OTHER_SHAPES = [(301, 1001), (50_000, 37), (23, 100_003)]
HELD_OUT = [
    *(matrix_row(op, *_OTHER_SHAPES[index % 3]) for index, op in enumerate(OPS)),
    pool_row("max", 5, 75, 24, 2, "NCHW"),
    conv_row(3, 45, 40, 72, layout="NCHW"),
    conv_row(2, 97, 24, 48, window=5, stride=2),
    matmul_row(333, 777, 555),
    matmul_row(50, 40, 50, batch=96),
]
