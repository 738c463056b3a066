"""Collects cases in the format that tests_cpu/registry/cases.h describes."""

import json
import math
import random
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]

NAN = math.nan
INF = math.inf

# libnd4j's numbers for types that are given among the integer arguments.
TYPE_CODES = {"bool": 1, "float16": 3, "float32": 5, "float64": 6, "int8": 7, "int32": 9, "int64": 10, "uint8": 11}
TOLERANCES = {"float16": 1e-3, "float32": 2e-6, "float64": 1e-12}


def f64(values: ArrayLike | list[object]) -> Array:
    return np.asarray(values, np.float64)


def f32(values: ArrayLike | list[object]) -> Array:
    return np.asarray(values, np.float32)


def i32(values: ArrayLike) -> Array:
    return np.asarray(values, np.int32)


def i64(values: ArrayLike) -> Array:
    return np.asarray(values, np.int64)


def counting(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    """1, 2, 3, ..., for ops that only move elements."""
    return np.arange(1, math.prod(shape) + 1).astype(dtype).reshape(shape)


def encode_number(value: Any) -> float | str:
    if np.asarray(value).dtype.kind != "f":
        return int(value)
    if not math.isfinite(value):
        return str(float(value))
    # The shortest digits that give the same value in its own type. Two digits fewer than a float64 holds hide the
    # differences between the math libraries of the machines that run this.
    number = float(f"{value:.15g}" if isinstance(value, float) else str(value))
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def encode_array(values: ArrayLike) -> dict[str, Any]:
    array = np.asarray(values)
    return {"dtype": array.dtype.name, "shape": array.shape, "data": [encode_number(x) for x in array.flat]}


class Cases:
    """The lines of one file."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._counts: Counter[str] = Counter()
        self._random = random.Random(0)

    def start(self, name: str) -> None:
        """Restarts `values`, so that a group of cases doesn't depend on those before it."""
        self._random.seed(name)

    def values(self, *shape: int, low: float = -2, high: float = 2, dtype: DTypeLike = np.float64) -> Array:
        """Random multiples of 1/16, which every floating type holds exactly and which print briefly."""
        draws = [math.floor(16 * (low + (high - low) * self._random.random())) / 16 for _ in range(math.prod(shape))]
        return np.array(draws).astype(dtype).reshape(shape)

    def add(
        self,
        op: str,
        inputs: Sequence[ArrayLike],
        *outputs: ArrayLike,
        t: Sequence[float] = (),
        i: Sequence[int] = (),
        b: Sequence[bool] = (),
        d: Sequence[str] = (),
        s: Sequence[str] = (),
        tol: float | None = None,
    ) -> None:
        self._counts[op] += 1
        case: dict[str, Any] = {"id": f"{op}/{self._counts[op]}", "op": op}
        lists = {"t": [encode_number(x) for x in t], "i": [int(x) for x in i], "b": list(b), "d": list(d), "s": list(s)}
        case |= {key: items for key, items in lists.items() if items}
        case |= {"in": [encode_array(x) for x in inputs], "out": [encode_array(x) for x in outputs]}
        usual = max(TOLERANCES.get(np.asarray(x).dtype.name, 0) for x in outputs)
        if usual > 0:
            case["tol"] = usual if tol is None else tol
        self.lines.append(json.dumps(case, separators=(",", ":"), allow_nan=False))
