"""Indices with arrays in them, by NumPy's rules. The native module takes those that give views."""

import math
from typing import Any

import numpy as np

from . import _native
from ._convert import asarray, numpy_copy
from ._errors import Error, ErrorCode, IndexingError
from ._native import Array
from ._schema import op_function


def get_item(array: Array, key: Any) -> Array:
    entries = [_entry(item) for item in (key if isinstance(key, tuple) else (key,))]
    # Beside an array, an integer counts as one when NumPy decides where the arrays' axes go.
    fancy = [k for k, entry in enumerate(entries) if isinstance(entry, Array | int)]
    are_adjacent = fancy[-1] - fancy[0] == len(fancy) - 1
    view, indices = _view_and_indices(array, entries)
    axes = list(indices)
    others = [axis for axis in range(view.ndim) if axis not in indices]
    place = axes[0] if are_adjacent else 0
    view = _native.permute(view, [*others[:place], *axes, *others[place:]])
    if len(axes) == 1:
        index = indices[axes[0]]
    else:
        view, index = _merge_axes(view, place, list(indices.values()))
    try:
        result: Array = op_function("gather")(view, index, axis=place)
    except Error as error:
        if error.code != ErrorCode.INVALID_ARGUMENT:
            raise
        raise IndexingError(str(error)) from None
    return result


def set_item(array: Array, key: Any, value: Any) -> None:
    if not array.is_writable:
        raise Error("can't assign to an array that is read-only, traced, followed by a tape, or overlaps itself")
    positions = get_item(op_function("iota")(array.size).reshape(array.shape), key)
    updates = _native.create(positions.shape, array.dtype, None)
    updates[...] = value
    updated = op_function("scatter_upd")(array.reshape(array.size), positions, updates)
    array[...] = updated.reshape(array.shape)


def value_to_assign(value: Any, target: Array) -> Array:
    """As in NumPy, numbers must fit the target's type while arrays are cast, and extra leading 1s are dropped."""
    if isinstance(value, np.integer | np.floating) and target.dtype.kind == "i":
        value = value.item()
    are_numbers = isinstance(value, list | tuple | range | int | float)
    source = asarray(value, target.dtype if are_numbers else None)
    extra = source.ndim - target.ndim
    return source[(0,) * extra] if extra > 0 and source.shape[:extra] == (1,) * extra else source


def _entry(item: Any) -> Any:
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return int(item)
    if not isinstance(item, Array | list | tuple | range) and not hasattr(item, "__array__"):
        raise IndexingError(
            f"an index holds integers, slices, None, ... and arrays of integers or bools, not {type(item).__name__}"
        )
    index = asarray(item)
    if index.size == 0 and isinstance(item, list | tuple | range):
        return index.astype("int64")
    if index.dtype.kind == "f" or (index.dtype.kind == "b" and index.ndim == 0):
        raise IndexingError(f"an index array holds integers, or bools along some axes, not {index.dtype}{index.shape}")
    return index


def _axes_taken(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return entry.ndim if isinstance(entry, Array) and entry.dtype.kind == "b" else 1


def _view_and_indices(array: Array, entries: list[Any]) -> tuple[Array, dict[int, Array]]:
    """The view that the other entries give, and the integer array for each of its axes that is yet to be indexed."""
    basic: list[Any] = []
    arrays: dict[int, Array] = {}
    axis = 0
    for entry in entries:
        if isinstance(entry, Array):
            arrays[axis] = entry
            basic += [slice(None)] * _axes_taken(entry)
            axis += _axes_taken(entry)
        else:
            basic.append(entry)
            if entry is Ellipsis:
                axis += array.ndim - sum(map(_axes_taken, entries))
            elif not isinstance(entry, int):
                axis += 1
    view = array[tuple(basic)]

    indices: dict[int, Array] = {}
    for axis, index in arrays.items():
        if index.dtype.kind != "b":
            indices[axis] = index
            continue
        if index.is_traced:
            raise IndexingError("a traced mask would give a shape that depends on its values; use ops.select")
        if index.shape != (extents := view.shape[axis : axis + index.ndim]):
            raise IndexingError(f"a mask of shape {index.shape} can't index axes of extents {extents}")
        indices.update(enumerate(map(asarray, np.nonzero(numpy_copy(index))), axis))
    return view, indices


def _merge_axes(view: Array, place: int, indices: list[Array]) -> tuple[Array, Array]:
    """Makes one axis of several neighbours, and one index into it of theirs."""
    shape = view.shape
    if view.size is None or any(index.is_traced for index in indices):
        raise IndexingError("several index arrays need known extents and values, which a trace lacks; use ops.take")
    extents = shape[place : place + len(indices)]
    try:
        values = np.broadcast_arrays(*map(numpy_copy, indices))
    except ValueError:
        raise IndexingError(f"index arrays of shapes {[x.shape for x in indices]} don't broadcast together") from None
    merged = np.zeros(values[0].shape, np.int64)
    for index, extent in zip(values, extents, strict=True):
        for bound in (int(index.min()), int(index.max())) if index.size > 0 else ():
            if not -extent <= bound < extent:
                raise IndexingError(f"index {bound} is out of range for an axis of extent {extent}")
        merged = merged * extent + index.astype(np.int64) % max(extent, 1)
    return view.reshape(*shape[:place], math.prod(extents), *shape[place + len(indices) :]), asarray(merged)
