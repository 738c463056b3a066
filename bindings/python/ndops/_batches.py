"""Batches, and what their arrays hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal, TypeAlias

from ._convert import asarray
from ._dtypes import DTypeLike
from ._errors import ArgumentTypeError, Error
from ._native import Array
from ._options import instance, require_function

Source: TypeAlias = Literal["none", "datum", "label", "one_hot_label", "response"]
Transform: TypeAlias = Callable[[Array, int], Any]
SOURCES: Final = ("none", "datum", "label", "one_hot_label", "response")


@dataclass(frozen=True, slots=True)
class Slot:
    """What one of a batch's three arrays holds."""

    source: Source
    columns: Sequence[int] | None = None
    """Positions in the flattened datum or response, from 0, in the order wanted. By default all."""
    shape: Sequence[int] | None = None
    """Of one sample. By default the source's own, or a vector if columns are chosen."""
    dtype: DTypeLike | None = None
    """By default the datum's own type, int64 for a label, and else float32."""
    holds_ids: bool = False
    """Marks ids that the reader stores as floats, so that they are never staged as bfloat16."""

    def __post_init__(self) -> None:
        if self.source not in SOURCES:
            raise Error(f"a slot's source must be one of {', '.join(SOURCES)}, not {self.source!r}")
        if self.columns is not None and len(self.columns) == 0:
            raise Error("a slot needs a column, or None for all")


@dataclass(frozen=True, slots=True)
class Layout:
    """What a batch's arrays hold. Each slot is a `Slot`, or just its source.

    By default the target follows the trainer's loss, or else is the reader's label or response.

    A transform is called as `transform(sample, key)` on each input of a batch for training, on the loader's threads. It
    returns the new sample, or changes the old one in place and returns None. The key is an int that depends only on the
    seed, the epoch and the sample, as do the numbers of the random ops that it calls.
    """

    input: Slot | Source = "datum"
    decoder: Slot | Source | None = None
    target: Slot | Source | None = None
    transforms: Sequence[Transform] = ()


@dataclass(frozen=True, slots=True)
class Batch:
    """Arrays with a row for each sample. One whose slot has no source is None."""

    input: Array | Any
    decoder: Array | Any
    target: Array | Any
    rows: int
    global_rows: int
    """The rows of the whole batch, of which this is one process's share."""
    is_training: bool


def batch_of(arrays: dict[str, Array], global_rows: int | None, is_training: bool) -> Batch:
    rows = next((len(array) for array in arrays.values()), 0)
    slots = arrays.get("input"), arrays.get("decoder"), arrays.get("target")
    return Batch(*slots, rows, rows if global_rows is None else global_rows, is_training)


def plain_layout(layout: Layout | None) -> tuple[list[Any], list[Transform]]:
    """The slots and transforms as the native module takes them."""
    if layout is None:
        return [], []
    instance(layout, Layout, "the layout")
    slots = []
    for name in ("input", "decoder", "target"):
        if (given := getattr(layout, name)) is not None:
            slot = given if isinstance(given, Slot) else Slot(given)
            slots.append((name, SOURCES.index(slot.source), slot.columns, slot.shape, slot.dtype, bool(slot.holds_ids)))
    if callable(layout.transforms):
        raise ArgumentTypeError("a layout's transforms must be a list of functions, not a function")
    return slots, list(map(_in_place, layout.transforms))


def _in_place(transform: Transform) -> Transform:
    require_function(transform, "a transform")

    def apply(sample: Array, key: int) -> None:
        result = transform(sample, key)
        if result is None or result is sample:
            return
        changed = asarray(result)
        if changed.shape != sample.shape:
            raise Error(f"a transform must keep a sample's shape, {sample.shape}, but gave {changed.shape}")
        if changed.dtype.kind == "f" and sample.dtype.kind != "f":
            raise Error(f"a transform gave {changed.dtype} for a sample of {sample.dtype}; give the input slot a dtype")
        sample[...] = changed

    return apply
