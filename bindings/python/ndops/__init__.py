"""N-dimensional arrays, ops with libnd4j's names, gradients of any order, graphs, and training."""

from . import _methods as _methods  # Importing it completes Array.
from . import _native, ops
from ._autodiff import GradientTape, grad, value_and_grad
from ._batches import Batch, Layout, Slot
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
from ._layers import Layers, build_model
from ._native import Array
from ._readers import (
    Loader,
    Reader,
    Standardization,
    array_file_reader,
    csv_options,
    csv_reader,
    function_reader,
    memory_reader,
    merge_features,
    merge_samples,
)
from ._run_control import RunControl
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
from ._training import EpochResult, Metrics, Progress, Trainer, process_count, process_rank, progress_bar

__version__ = _native.version()

__all__ = [
    "Array",
    "Batch",
    "EpochResult",
    "Error",
    "ErrorCode",
    "GradientTape",
    "Graph",
    "Layers",
    "Layout",
    "Loader",
    "MemoryStats",
    "Metrics",
    "PlanSummary",
    "Progress",
    "Reader",
    "RunControl",
    "Slot",
    "Spec",
    "Standardization",
    "StepTime",
    "Trainer",
    "WeightInfo",
    "arange",
    "array",
    "array_file_reader",
    "asarray",
    "bfloat16",
    "build_model",
    "call",
    "cond",
    "cpu_description",
    "csv_options",
    "csv_reader",
    "current_device",
    "device",
    "empty",
    "from_dlpack",
    "full",
    "function_reader",
    "get_num_threads",
    "get_seed",
    "grad",
    "infer_shapes",
    "list_ops",
    "load",
    "load_npy",
    "load_npz",
    "load_ops_library",
    "memory_reader",
    "memory_stats",
    "merge_features",
    "merge_samples",
    "ones",
    "ones_like",
    "ops",
    "process_count",
    "process_rank",
    "progress_bar",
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
