"""What a row of the table is made of. Each engine has its own process, so rows import them inside functions."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Work:
    # One timed call.
    call: Callable[[], object]
    # Gives the array or arrays on which the engines must agree. It runs first, once. The default is `call`.
    result: Callable[[], object] | None = None
    # Runs after each call, off the clock, and gives the call's peak memory in bytes.
    finish: Callable[[], int] | None = None


@dataclass(frozen=True)
class Row:
    name: str
    # By engine, which a space and the name of a variant may follow: "ndops", "torch channels-last".
    contestants: Mapping[str, Callable[[], Work]]
    # The least that a call must compute or else read and write, for its share of the machine's limit.
    flops: float = 0
    bytes_moved: float = 0
    # Of the norm of the difference over the norm of the result.
    tolerance: float = 1e-4
    # Whether PyTorch runs in inference mode.
    is_inference: bool = False
    # Runs before the contestants, outside their processes, to make the files that they share.
    fetch: Callable[[], object] | None = None


@dataclass(frozen=True)
class Group:
    key: str
    title: str
    rows: Sequence[Row]
    # The targets: for each row's ratio, for their geometric mean, and for each row's share of the limit.
    each: float | None = None
    mean: float | None = None
    share: float | None = None


def engine_of(contestant: str) -> str:
    return contestant.split()[0]


def thread_count() -> int:
    """That of every engine. It is known only in their processes."""
    return int(os.environ["OMP_NUM_THREADS"])


def build_dir() -> Path:
    """Likewise."""
    return Path(os.environ["NDOPS_BUILD_DIR"])


@functools.lru_cache(maxsize=4)
def normal(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    """The same numbers in every process. Callers share the array, and must not write to it."""
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)
