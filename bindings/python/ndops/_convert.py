"""Python's and NumPy's values as arrays, and back."""

from typing import Any

import numpy as np
import numpy.typing as npt

from . import _native
from ._dlpack import from_dlpack
from ._dtypes import DTypeLike, dtype_name, numpy_name
from ._errors import ArgumentTypeError, Error
from ._native import Array
from ._schema import op_function

_MOST_AXES = 32


def asarray(x: object, dtype: DTypeLike | None = None) -> Array:
    """`x` as an Array, which shares its memory and keeps it alive wherever that is possible.

    It takes NumPy arrays with any strides, objects with `__dlpack__` or a buffer, numbers and nested lists. It copies
    only numbers, lists, misaligned memory and a foreign byte order, and to change the type. Numbers and lists get the
    types that NumPy gives them.
    """
    array = x if type(x) is Array else _native.share(x) if type(x) is np.ndarray else None
    if dtype is None:
        return to_array(x) if array is None else array
    name = dtype_name(dtype)
    if array is None:
        array = to_array(x, name)
    return array if _native.dtype_name_of(array) == name else _native.copy(array, name)


def to_array(x: Any, wanted: str | None = None) -> Array:
    """Whatever isn't an Array already. Numbers are read as the wanted type, so that none is rounded on the way."""
    if isinstance(x, list | tuple) and _holds_arrays(x):
        # NumPy would read their values, and so cut them off from tapes and traces.
        stacked: Array = op_function("stack")([asarray(item, wanted) for item in x])
        return stacked
    if isinstance(x, list | tuple | range | int | float) and not isinstance(x, np.generic):
        return _private_copy(_numpy_array(x, wanted and numpy_name(wanted)))
    if type(x) is not np.ndarray and isinstance(x, np.ndarray) and hasattr(x, "mask"):
        raise ArgumentTypeError("ndops has no masked arrays; use filled() to say what the masked elements are")
    if hasattr(x, "__dlpack__") and not isinstance(x, np.ndarray):
        return from_dlpack(x)
    values = _numpy_array(x, None)
    if values.dtype.kind == "O" and not isinstance(x, np.ndarray):
        raise ArgumentTypeError(f"can't make an array from a value of type {type(x).__name__}")
    shared = None if isinstance(x, np.generic) else _native.share(values)
    return _private_copy(values, is_private=False) if shared is None else shared


def is_operand(value: object) -> bool:
    return isinstance(value, Array | int | float | list | tuple | np.ndarray | np.generic)


def _holds_arrays(items: list[Any] | tuple[Any, ...], depth: int = 0) -> bool:
    types = set(map(type, items))
    if Array in types:
        return True
    if depth > _MOST_AXES:
        raise Error(f"the lists are nested more than {_MOST_AXES} deep")
    return any(issubclass(kind, list | tuple) for kind in types) and any(
        _holds_arrays(item, depth + 1) for item in items if isinstance(item, list | tuple)
    )


def _numpy_array(x: Any, name: str | None) -> npt.NDArray[Any]:
    try:
        return np.asarray(x, name)
    except (ValueError, TypeError, OverflowError) as error:
        raise Error(f"can't make an array from this {type(x).__name__}: {error}") from None


def _private_copy(values: npt.NDArray[Any], is_private: bool = True) -> Array:
    name = dtype_name(values.dtype)
    if values.ndim > _MOST_AXES:
        raise Error(f"an array may have at most {_MOST_AXES} axes, not {values.ndim}")
    array = _native.share(values) if is_private else None
    if array is None:
        array = _native.share(np.array(values, name, order="C"))
    assert array is not None
    _native.freeze(array)  # Nothing else can write to it.
    return array


def require_elements(array: Array) -> None:
    if array.is_traced:
        raise ArgumentTypeError(
            "a traced array has no elements, since it stands for a value that the graph will compute; "
            "inside a traced function use ndops.ops and the operators, not NumPy"
        )


def numpy_copy(array: Array, name: str | None = None) -> npt.NDArray[Any]:
    """A row-major copy on the host. Unlike sharing, it doesn't make the array volatile."""
    require_elements(array)
    name = name or numpy_name(_native.dtype_name_of(array))
    result = np.empty(array.shape, name)
    _native.read_into(array, result, name)
    return result
