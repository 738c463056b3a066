"""The registry, and calls in libnd4j's positional form."""

import os
from collections.abc import Iterable
from typing import Any, SupportsFloat, SupportsIndex

from . import _native
from ._dtypes import DTypeLike, Spec, is_spec, spec_extents
from ._native import Array


def list_ops() -> list[str]:
    """The names of all ops, sorted, without their aliases."""
    return sorted(_native.aliases_by_name())


def load_ops_library(path: str | os.PathLike[str]) -> None:
    """Loads a shared library that declares ops. They then appear in `ndops.ops`, and graphs that use them load."""
    _native.load_ops_library(path)


def call(
    name: str,
    inputs: Iterable[Any] | None = (),
    t: Iterable[SupportsFloat] | None = (),
    i: Iterable[SupportsIndex] | None = (),
    b: Iterable[Any] | None = (),
    d: Iterable[DTypeLike] | None = (),
    s: Iterable[str] | None = (),
) -> list[Array]:
    """Runs an op as libnd4j does, on arrays and lists of floats, integers, booleans, types and strings.

    An input is anything that `asarray` takes, or None for an optional one that is left out.
    """
    return _native.evaluate(name, _as_inputs(inputs), t, i, b, d, s)


def infer_shapes(
    name: str,
    inputs: Iterable[Any] | None = (),
    t: Iterable[SupportsFloat] | None = (),
    i: Iterable[SupportsIndex] | None = (),
    b: Iterable[Any] | None = (),
    d: Iterable[DTypeLike] | None = (),
    s: Iterable[str] | None = (),
) -> list[Spec]:
    """The types and shapes that `call` would give, without computing. An input may be a (dtype, shape) pair."""
    arrays = [_native.placeholder(spec_extents(x[1]), x[0]) if is_spec(x) else x for x in _as_inputs(inputs)]
    return [Spec(result.dtype, result.shape) for result in _native.infer(name, arrays, t, i, b, d, s)]


def _as_inputs(inputs: Any) -> Iterable[Any]:
    """A lone array is one input, not a sequence of its rows."""
    if isinstance(inputs, list | tuple):
        return inputs
    if inputs is None:
        return ()
    return inputs if isinstance(inputs, Iterable) and not hasattr(inputs, "shape") else (inputs,)
