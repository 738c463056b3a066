"""Element types. They are NumPy's, and bfloat16, which NumPy lacks."""

from typing import Any, Final, NamedTuple, TypeAlias, final

import numpy as np
import numpy.typing as npt

from . import _native
from ._errors import ArgumentTypeError


@final
class BFloat16:
    """The type of `ndops.bfloat16`, which has the everyday attributes of a numpy.dtype."""

    name: Final = "bfloat16"
    kind: Final = "f"
    itemsize: Final = 2

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BFloat16) or (isinstance(other, str) and other == self.name)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name


bfloat16: Final = BFloat16()

DType: TypeAlias = np.dtype[Any] | BFloat16
DTypeLike: TypeAlias = npt.DTypeLike | BFloat16

_NUMPY_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()  # noqa: SIM905
_BY_NAME: dict[str, DType] = {**{name: np.dtype(name) for name in _NUMPY_NAMES}, bfloat16.name: bfloat16}
# libnd4j's other names are NumPy's in upper case. To NumPy, "float" is float64.
_LIBND4J_NAMES = {"HALF": "float16", "FLOAT": "float32", "DOUBLE": "float64"}
# numpy.dtype works its name out afresh each time, which takes microseconds.
_NAMES: dict[DType, str] = {dtype: name for name, dtype in _BY_NAME.items()}


class Spec(NamedTuple):
    """The type and shape of an array. An extent, or the whole shape, is None if it is unknown until a graph runs."""

    dtype: DType
    shape: tuple[int | None, ...] | None


def dtype_named(name: str) -> DType:
    return _BY_NAME[name]


def dtype_name(dtype: Any) -> str:
    """The name of a type that is given in any of NumPy's ways, or by libnd4j's name or number."""
    if isinstance(dtype, BFloat16):
        return dtype.name
    if isinstance(dtype, str) and dtype in _LIBND4J_NAMES:
        return _LIBND4J_NAMES[dtype]
    if isinstance(dtype, str) and dtype.lower() in _BY_NAME:
        return dtype.lower()
    if isinstance(dtype, int | np.integer) and not isinstance(dtype, bool) and 0 <= dtype < 2**31:
        return _native.dtype_name_of_code(int(dtype))
    try:
        parsed = None if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError):
        parsed = None
    name = None if parsed is None else _NAMES.get(parsed if parsed.isnative else parsed.newbyteorder())
    if name is None:
        shown = repr(dtype) if parsed is None else parsed
        raise ArgumentTypeError(f"{shown} is not a type that ndops supports; they are {', '.join(_BY_NAME)}")
    return name


def numpy_name(name: str) -> str:
    """The type of NumPy's that holds every value of this one."""
    return "float32" if name == bfloat16.name else name


def is_spec(value: object) -> bool:
    """Whether it is a (dtype, shape) pair, as opposed to a pair of numbers or arrays."""
    return (
        isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[0], str | type | np.dtype | BFloat16)
    )


def spec_extents(shape: Any) -> list[Any]:
    """The shape of a (dtype, shape) pair, with -1 for an unknown extent."""
    if not isinstance(shape, tuple | list | np.ndarray):
        raise ArgumentTypeError(f"the shape in a (dtype, shape) pair must be a sequence of extents, not {shape!r}")
    return [-1 if extent is None else extent for extent in shape]
