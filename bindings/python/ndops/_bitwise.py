"""The operators on bits, with NumPy's promotion."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._convert import asarray, is_operand
from ._errors import ArgumentTypeError, Error
from ._native import Array
from ._schema import op_function

# The op for bools, if there is one, and that for integers.
_OPS = {
    "&": ("boolean_and", "bitwise_and"),
    "|": ("boolean_or", "bitwise_or"),
    "^": ("boolean_xor", "bitwise_xor"),
    "<<": (None, "shift_bits"),
    ">>": (None, "rshift_bits"),
}


def _common_type(symbol: str, operands: list[Any]) -> np.dtype[Any]:
    dtypes: list[Any] = [x.dtype for x in operands if isinstance(x, Array)]
    if all(dtype.kind != "f" for dtype in dtypes):
        common = np.result_type(*dtypes)
        if common.kind == "b" and any(type(x) is int for x in operands):
            return np.dtype("int64")
        if common.kind == "b" and _OPS[symbol][0] is None:
            return np.dtype("int8")
        if common.kind != "f":
            return common
    shown = " and ".join(map(str, dtypes))
    raise ArgumentTypeError(f"{symbol} takes bools, and integers that one type can hold, not {shown}")


def _apply(symbol: str, x: Any, y: Any, out: Array | None = None) -> Any:
    if not (is_operand(x) and is_operand(y)):
        return NotImplemented
    operands = [value if type(value) is int else asarray(value) for value in (x, y)]
    dtype = _common_type(symbol, operands)
    op = op_function(_OPS[symbol][dtype.kind != "b"])
    operands = [asarray(value, dtype) for value in operands]
    if out is None or out.dtype == dtype:
        return op(*operands, out=out)
    result = op(*operands)
    if out.dtype.kind == "b" or result.shape != out.shape:
        raise Error(f"the result of {symbol}= is {dtype}{result.shape}, which doesn't fit {out.dtype}{out.shape}")
    out[...] = result
    return out


def operators(symbol: str) -> tuple[Callable[[Array, Any], Any], ...]:
    """The plain, reflected and in-place methods."""

    def forward(self: Array, other: Any, /) -> Any:
        return _apply(symbol, self, other)

    def reflected(self: Array, other: Any, /) -> Any:
        return _apply(symbol, other, self)

    def in_place(self: Array, other: Any, /) -> Any:
        return _apply(symbol, self, other, out=self)

    return forward, reflected, in_place


def invert(array: Array) -> Any:
    if array.dtype.kind == "f":
        raise ArgumentTypeError(f"~ takes bools and integers, not {array.dtype}")
    return op_function("boolean_not")(array) if array.dtype.kind == "b" else op_function("toggle_bits")([array])[0]
