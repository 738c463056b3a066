"""N-dimensional arrays, ops with libnd4j's names, gradients of any order, and graphs."""

from . import _methods as _methods  # Importing it completes Array.
from . import _native, ops
from ._autodiff import GradientTape, grad, value_and_grad
from ._calls import call, infer_shapes, list_ops, load_ops_library
from ._control_flow import cond, while_loop
from ._convert import asarray
from ._dlpack import from_dlpack
from ._dtypes import Spec, bfloat16
from ._errors import Error, ErrorCode
from ._factories import arange, array, empty, full, ones, ones_like, zeros, zeros_like
from ._files import load_npy, load_npz, save_npy, save_npz
from ._graph import Graph, load
from ._graph_records import PlanSummary, StepTime, WeightInfo
from ._native import Array
from ._runtime import (
    MemoryStats,
    cpu_description,
    current_device,
    device,
    get_num_threads,
    get_seed,
    memory_stats,
    release_cached_memory,
    reset_peak_memory,
    set_allow_tf32,
    set_cache_limit,
    set_memory_limit,
    set_num_threads,
    set_seed,
    synchronize,
)
from ._trace import trace

__version__ = _native.version()

__all__ = [
    "Array",
    "Error",
    "ErrorCode",
    "GradientTape",
    "Graph",
    "MemoryStats",
    "PlanSummary",
    "Spec",
    "StepTime",
    "WeightInfo",
    "arange",
    "array",
    "asarray",
    "bfloat16",
    "call",
    "cond",
    "cpu_description",
    "current_device",
    "device",
    "empty",
    "from_dlpack",
    "full",
    "get_num_threads",
    "get_seed",
    "grad",
    "infer_shapes",
    "list_ops",
    "load",
    "load_npy",
    "load_npz",
    "load_ops_library",
    "memory_stats",
    "ones",
    "ones_like",
    "ops",
    "release_cached_memory",
    "reset_peak_memory",
    "save_npy",
    "save_npz",
    "set_allow_tf32",
    "set_cache_limit",
    "set_memory_limit",
    "set_num_threads",
    "set_seed",
    "synchronize",
    "trace",
    "value_and_grad",
    "while_loop",
    "zeros",
    "zeros_like",
]
