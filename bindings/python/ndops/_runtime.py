"""Threads, seeds, devices and memory. A device is named "cpu", "cuda" or "cuda:1"."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from . import _native


def set_num_threads(n: int) -> None:
    """Sets the most threads that work on one call, for the whole process. 0 restores the default."""
    _native.set_thread_count(n)


def get_num_threads() -> int:
    """The most threads that work on one call. By default, the CPUs that the process may use."""
    return _native.thread_count()


def set_seed(seed: int) -> None:
    """Restarts the process's stream of random numbers."""
    _native.set_seed(seed)


def get_seed() -> int:
    """The seed of the process's stream of random numbers."""
    return _native.get_seed()


def cpu_description() -> str:
    """The instruction set and BLAS in use."""
    return _native.cpu_description()


@contextlib.contextmanager
def device(name: str) -> Iterator[None]:
    """Within the block, this thread's ops and graphs run on that device if all their inputs are on the host."""
    before = _native.current_device()
    _native.check_device(name)
    _native.set_current_device(name)
    try:
        yield
    finally:
        _native.set_current_device(before)


def current_device() -> str:
    """The device of this thread's innermost `with ndops.device(...)`, or "cpu"."""
    return _native.current_device()


def synchronize(device: str | None = None) -> None:
    """Waits for the work that is queued on a device, by default the current one."""
    _native.synchronize(current_device() if device is None else device)


def set_allow_tf32(allow: bool) -> None:
    """Lets float32 products and convolutions on CUDA round their inputs to 10 bits of mantissa."""
    _native.set_allow_tf32(bool(allow))


class MemoryStats(NamedTuple):
    """What ndops has allocated on one device. Memory that it borrows isn't counted."""

    live_bytes: int
    cached_bytes: int
    peak_bytes: int
    system_allocations: int


def memory_stats(device: str = "cpu") -> MemoryStats:
    """The bytes in use, kept for reuse and most ever in use, and the requests that the cache couldn't serve."""
    return MemoryStats(*_native.memory_stats(device))


def reset_peak_memory(device: str = "cpu") -> None:
    """Lowers the peak to the bytes now in use."""
    _native.reset_peak_memory(device)


def set_memory_limit(limit: int | None, device: str = "cpu") -> None:
    """Caps live plus cached bytes. A call that would pass the cap raises an Error. None or 0 lifts it."""
    _native.set_memory_limit(device, 0 if limit is None else limit)


def set_cache_limit(limit: int, device: str = "cpu") -> None:
    """Caps the bytes that are kept for reuse, which is 1 GiB at first."""
    _native.set_cache_limit(device, limit)


def release_cached_memory(device: str = "cpu") -> None:
    """Returns the bytes that are kept for reuse to the system."""
    _native.release_cached_memory(device)
