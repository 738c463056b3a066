"""What NumPy does with an Array. It may read the values, but must never drop a gradient unnoticed."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _native
from ._convert import asarray, numpy_copy, require_elements
from ._dtypes import bfloat16
from ._errors import ArgumentTypeError
from ._native import Array
from ._trees import leaves, map_leaves

_NUMPY_VALUES = (np.ndarray, np.generic)
_OPERANDS = (Array, int, float, *_NUMPY_VALUES)

# `numpy_array + array` arrives as one of these.
_OPERATORS: dict[np.ufunc, Callable[[Any, Any], Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.divmod: divmod,
    np.power: operator.pow,
    np.matmul: operator.matmul,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.left_shift: operator.lshift,
    np.right_shift: operator.rshift,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}


def to_numpy(array: Array, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
    require_elements(array)
    _native.check_exportable(array)
    if array.device == "cpu" and array.dtype is not bfloat16 and not copy:
        return np.asarray(memoryview(array), dtype, copy=copy)
    if copy is False:
        # NumPy's protocol asks for this exception.
        raise ValueError(f"NumPy can't share an array of {array.dtype} on {array.device}, so copy can't be False")
    return np.asarray(numpy_copy(array), dtype)


def apply_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if method == "__call__" and not options and ufunc in _OPERATORS:
        x, y = inputs
        if not (isinstance(x, _OPERANDS) and isinstance(y, _OPERANDS)):
            x, y = asarray(x), asarray(y)
        # Left as it is, NumPy's operand would hand the operation back to NumPy.
        return _OPERATORS[ufunc](asarray(x) if isinstance(x, _NUMPY_VALUES) else x, y)
    return apply_function(getattr(ufunc, method), inputs, options, ufunc.__name__)


def apply_function(function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any], name: str) -> Any:
    """NumPy's own result, unless that would carry on the values of an array that a tape follows."""
    arrays = [value for value in leaves((args, options)) if isinstance(value, Array)]
    if not arrays:  # They are in some other container, or in like=.
        return NotImplemented
    is_taped = any(array.is_taped for array in arrays)
    if is_taped and options.get("out") is not None:
        raise _dropped_gradient(name)
    args, options = map_leaves(_for_numpy, (args, options))
    result = function(*args, **options)
    # None comes from functions such as numpy.copyto, which leave the values elsewhere.
    if is_taped and (result is None or any(isinstance(x, float) or _is_floating(x) for x in leaves(result))):
        raise _dropped_gradient(name)
    return result


def _for_numpy(value: object) -> object:
    if not isinstance(value, Array):
        return value
    if not value.is_taped:
        return to_numpy(value)
    values = numpy_copy(value)
    values.flags.writeable = False
    return values


def _is_floating(value: object) -> bool:
    return isinstance(value, _NUMPY_VALUES) and value.dtype.kind in "fc"


def _dropped_gradient(name: str) -> ArgumentTypeError:
    return ArgumentTypeError(
        f"numpy.{name} would drop the gradient of an array that a tape follows; use ndops.ops, "
        "or array.detach() to take its values as constants"
    )
