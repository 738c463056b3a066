"""The methods of Array that needn't be native. `_native.pyi` declares them all."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _bitwise, _dlpack, _native, _numpy_protocols
from ._convert import asarray, is_operand, numpy_copy
from ._dtypes import DTypeLike, dtype_name
from ._errors import ArgumentTypeError
from ._native import Array
from ._schema import op_function

_SUM_TYPES = {f"{kind}{bits}": f"{kind}64" for kind in ("int", "uint") for bits in (8, 16, 32)}


def _integers(arguments: tuple[Any, ...]) -> Any:
    """`f(2, 3)` and `f((2, 3))` are the same call."""
    return arguments[0] if len(arguments) == 1 else arguments


def _reduced(op: str, array: Array, axis: Any, keepdims: bool) -> Array:
    if isinstance(axis, (tuple, list)) and not axis:  # To the op, no axes means all of them.
        array, axis, keepdims = array[None], 0, False
    result: Array = op_function(op)(array, axis, keepdims)
    return result


def _unpickle(values: npt.NDArray[Any], dtype: str, device: str) -> Array:
    return _native.to_device(_native.copy(asarray(values), dtype), device)


class _Methods:
    """Only a namespace: what it holds is moved to Array."""

    @property
    def T(self: Any) -> Array:  # noqa: N802
        """A view with the axes reversed."""
        return _native.permute(self, ())

    def transpose(self: Any, *axes: Any) -> Array:
        """A view whose axis k is `axes[k]` of this array. Without axes, it reverses them."""
        return _native.permute(self, () if _integers(axes) is None else _integers(axes))

    def reshape(self: Any, *shape: Any) -> Array:
        """The same elements in row-major order: a view where the strides allow, else a copy. One extent may be -1."""
        return _native.reshape(self, _integers(shape))

    def astype(self: Any, dtype: DTypeLike, *, copy: bool = True) -> Array:
        """A copy in another type. Floats truncate and saturate when they become integers, and integers wrap."""
        return _native.copy(self, dtype_name(dtype)) if copy else asarray(self, dtype_name(dtype))

    def copy(self: Any) -> Array:
        """A row-major copy."""
        return _native.copy(self, _native.dtype_name_of(self))

    def detach(self: Any) -> Array:
        """A copy that no tape follows: no gradient flows back through it, and NumPy may take it."""
        # Not a view, since sharing that with NumPy would count as a write to what the tape has recorded.
        constant: Array = op_function("stop_gradient")(self)
        return constant.copy()

    def to(self: Any, device: str) -> Array:
        """A copy on that device, or the same elements if they are there already."""
        return _native.to_device(self, device)

    def freeze(self: Any) -> Any:
        """Promises that nothing but ndops will write to this memory, so that it stops being volatile. Returns self."""
        _native.freeze(self)
        return self

    def item(self: Any) -> Any:
        """The only element, as a Python number."""
        return _native.item(self)

    def tolist(self: Any) -> Any:
        """The elements as nested lists of Python numbers."""
        return numpy_copy(self).tolist()

    def sum(self: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
        """The sum over some axes, or over all. As in NumPy, integers are summed in 64 bits."""
        widened = _SUM_TYPES.get(_native.dtype_name_of(self))
        return _reduced("reduce_sum", self if widened is None else asarray(self, widened), axis, keepdims)

    def mean(self: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
        """The mean over some axes, or over all."""
        return _reduced("reduce_mean", self, axis, keepdims)

    def max(self: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
        """The maximum over some axes, or over all."""
        return _reduced("reduce_max", self, axis, keepdims)

    def min(self: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
        """The minimum over some axes, or over all."""
        return _reduced("reduce_min", self, axis, keepdims)

    def any(self: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
        """Whether any element is non-zero, over some axes or over all."""
        return _reduced("reduce_max", self != 0, axis, keepdims)

    def all(self: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
        """Whether every element is non-zero, over some axes or over all."""
        return _reduced("reduce_min", self != 0, axis, keepdims)

    __and__, __rand__, __iand__ = _bitwise.operators("&")
    __or__, __ror__, __ior__ = _bitwise.operators("|")
    __xor__, __rxor__, __ixor__ = _bitwise.operators("^")
    __lshift__, __rlshift__, __ilshift__ = _bitwise.operators("<<")
    __rshift__, __rrshift__, __irshift__ = _bitwise.operators(">>")

    def __invert__(self: Any) -> Any:
        return _bitwise.invert(self)

    def __imatmul__(self: Any, other: Any, /) -> Any:
        return op_function("matmul")(self, other, out=self) if is_operand(other) else NotImplemented

    def __divmod__(self: Any, other: Any, /) -> Any:
        return (self // other, self % other) if is_operand(other) else NotImplemented

    def __rdivmod__(self: Any, other: Any, /) -> Any:
        return (other // self, other % self) if is_operand(other) else NotImplemented

    def __iter__(self: Any) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self: Any) -> Iterator[Array]:
        return map(self.__getitem__, reversed(range(len(self))))

    def __contains__(self: Any, value: object, /) -> bool:
        return is_operand(value) and bool((self == value).any())

    def __bool__(self: Any) -> bool:
        return bool(_native.item(self))

    def __int__(self: Any) -> int:
        return int(_native.item(self))

    def __float__(self: Any) -> float:
        return float(_native.item(self))

    def __index__(self: Any) -> int:
        if self.ndim != 0 or self.dtype.kind not in "iu":
            raise ArgumentTypeError(f"only an integer array of rank 0 is an integer, not {self.dtype}{self.shape}")
        return int(_native.item(self))

    def __round__(self: Any, digits: int | None = None, /) -> Any:
        return round(_native.item(self), digits)

    def __format__(self: Any, spec: str, /) -> str:
        return format(_native.item(self), spec) if spec else str(self)

    def __copy__(self: Any) -> Any:
        return self.copy()

    def __deepcopy__(self: Any, memo: object, /) -> Any:
        return self.copy()

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return _unpickle, (numpy_copy(self), _native.dtype_name_of(self), self.device)

    def __array__(self: Any, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return _numpy_protocols.to_numpy(self, dtype, copy)

    def __array_ufunc__(self: Any, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        return _numpy_protocols.apply_ufunc(ufunc, method, inputs, options)

    def __array_function__(self: Any, function: Any, types: Any, args: Any, kwargs: Any, /) -> Any:
        return _numpy_protocols.apply_function(function, args, kwargs, function.__name__)

    def __dlpack__(
        self: Any,
        /,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return _dlpack.export(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self: Any) -> tuple[int, int]:
        return _dlpack.device_of(self)


for _name, _member in vars(_Methods).items():
    if callable(_member) or isinstance(_member, property):
        setattr(Array, _name, _member)
    if callable(_member):
        _member.__qualname__ = f"Array.{_name}"
