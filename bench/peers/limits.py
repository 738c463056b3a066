"""The machine's limits as one more engine: a row's multiply-adds or bytes, and nothing else, in the same rounds."""

import ctypes
import functools
from collections.abc import Callable

from rows import Row, Work, build_dir


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(build_dir() / "lib" / "ndops_limits.so"))
    library.multiply_add.argtypes = [ctypes.c_int64]
    library.multiply_add.restype = ctypes.c_float
    library.copy_bytes.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_bool]
    library.copy_bytes.restype = None
    return library


def _multiply_adds(count: int) -> Work:
    return Work(functools.partial(_library().multiply_add, count))


def _copy(size: int, streams: bool) -> Work:
    import numpy as np

    # NumPy asks for huge pages. The gap keeps a load and a store from falling into one set of the cache.
    distance = size // 4096 * 4096 + 4096 + 2048
    memory = np.ones(64 + distance + size, np.uint8)
    start = -memory.ctypes.data % 64
    source, target = (memory[offset:].ctypes.data_as(ctypes.c_void_p) for offset in (start, start + distance))
    return Work(functools.partial(_library().copy_bytes, target, source, size, streams))


def contestants(row: Row) -> dict[str, Callable[[], Work]]:
    if row.flops:
        return {"limit FMA": functools.partial(_multiply_adds, int(row.flops) // 2)}
    if row.bytes_moved:
        size = int(row.bytes_moved) // 2
        return {"limit memcpy": lambda: _copy(size, False), "limit streaming": lambda: _copy(size, True)}
    return {}
