"""New arrays. Unless it is said otherwise, they are float32."""

from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _native
from ._convert import asarray
from ._dtypes import DTypeLike
from ._native import Array
from ._schema import op_function

Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]


def _create(shape: Shape, dtype: DTypeLike | None, fill: object) -> Array:
    return _native.create(shape, "float32" if dtype is None else dtype, fill)


def array(x: object, dtype: DTypeLike | None = None) -> Array:
    """A row-major copy of anything that `asarray` takes."""
    return asarray(x, dtype).copy()


def empty(shape: Shape, dtype: DTypeLike | None = None) -> Array:
    """An array whose elements are yet to be written."""
    return _create(shape, dtype, None)


def zeros(shape: Shape, dtype: DTypeLike | None = None) -> Array:
    """An array of zeros."""
    return _create(shape, dtype, 0)


def ones(shape: Shape, dtype: DTypeLike | None = None) -> Array:
    """An array of ones."""
    return _create(shape, dtype, 1)


def full(shape: Shape, value: float | np.generic | Array, dtype: DTypeLike | None = None) -> Array:
    """An array of one number. By default a float gives float32, an int int64, and anything else its own type."""
    if type(value) in (bool, int, float):
        return _create(shape, asarray(value).dtype if dtype is None and type(value) is not float else dtype, value)
    result: Array = op_function("fill")(asarray(value), shape, dtype)
    return result


def zeros_like(x: npt.ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """Zeros in the shape of `x`, by default in its type, and on its device."""
    result: Array = op_function("zeros_as")(x, dtype=dtype)
    return result


def ones_like(x: npt.ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """Ones in the shape of `x`, by default in its type, and on its device."""
    result: Array = op_function("ones_as")(x, dtype=dtype)
    return result


def arange(start: float, stop: float | None = None, step: float = 1, dtype: DTypeLike | None = None) -> Array:
    """start, start + step, ... up to but without stop; one bound is the stop. Integer bounds give int64 by default."""
    bounds: tuple[Any, ...] = (0, start, step) if stop is None else (start, stop, step)
    are_integers = all(isinstance(bound, int | np.integer) for bound in bounds)
    if dtype is None:
        dtype = "int64" if are_integers else "float32"
    result: Array = op_function("range")(dtype=dtype, **{"int_bounds" if are_integers else "float_bounds": bounds})
    return result
