"""The Python side of DLPack: who calls whom, with what."""

from typing import Any

from . import _native
from ._errors import Error, SharingError
from ._native import Array

_VERSION = (1, 0)
_CPU, _CUDA, _EXTENSION = 1, 2, 12
_DEFAULT_CUDA_STREAM = 1


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Array:
    """An Array from an object that has `__dlpack__`, or from a capsule. Host memory is shared, and CUDA's copied."""
    if isinstance(x, Array):
        array = x
    elif _native.is_from_ndops(x) and (returned := _native.share(x)) is not None:
        array = returned
    elif hasattr(x, "__dlpack__"):
        array = _native.from_capsule(_capsule_of(x, copy))
    else:
        array = _native.from_capsule(x)
    moved = array if device is None else _native.to_device(array, device)
    if moved.device == array.device:
        return array.copy() if copy else array
    if copy is False:
        raise SharingError(f"an array on {array.device} can't be put on {device} without a copy")
    return moved


def _capsule_of(producer: Any, copy: bool | None) -> object:
    options = {}
    kind, index = producer.__dlpack_device__() if hasattr(producer, "__dlpack_device__") else (_CPU, 0)
    if kind == _CUDA:
        if copy is False:
            raise SharingError("ndops copies CUDA memory that it imports, so copy can't be False")
        options["stream"] = _native.device_stream(f"cuda:{index}") or _DEFAULT_CUDA_STREAM
    try:
        return producer.__dlpack__(max_version=_VERSION, **options)
    except TypeError:  # A producer from before DLPack 1.0.
        return producer.__dlpack__(**options)


def device_of(array: Array) -> tuple[int, int]:
    kind, _, index = array.device.partition(":")
    return {"cpu": _CPU, "cuda": _CUDA}.get(kind, _EXTENSION), int(index or 0)


def export(
    array: Array,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> object:
    _native.check_exportable(array)
    here = device_of(array)
    kind, index = here if dl_device is None else dl_device
    if kind not in (_CPU, _CUDA) or (kind == _CPU and index != 0):
        raise SharingError(f"ndops exports to the CPU and to CUDA, not to DLPack's device ({kind}, {index})")
    if kind == _CPU and stream not in (None, -1):
        raise Error(f"host memory has no streams, so stream must be None, not {stream!r}")
    # On CUDA the export is a finished copy, which any stream may use at once.
    is_copied = kind == _CUDA or (kind, index) != here
    if is_copied and copy is False:
        raise SharingError(f"an array on {array.device} can't be exported to that device without a copy")
    if (kind, index) != here:
        array = _native.to_device(array, "cpu" if kind == _CPU else f"cuda:{index}")
    elif copy and not is_copied:
        array = array.copy()
    return _native.to_capsule(array, max_version is not None and max_version[0] >= _VERSION[0])
