"""What the tests share."""

import gc
import subprocess
import sys
import textwrap
from pathlib import Path

import ndops
import numpy as np

ROOT = Path(__file__).resolve().parents[3]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS]


def sample(shape, dtype="float32", seed=0):
    """Values from 1 to 9, so that none overflows or divides by zero."""
    values = np.random.default_rng(seed).uniform(1, 9, shape)
    return np.asarray(values > 5 if dtype == "bool" else values).astype(dtype)


def assert_same(actual, expected):
    """An Array with exactly that type, shape and values."""
    assert type(actual) is ndops.Array
    np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected), strict=True)


def assert_close(actual, expected):
    """The same, but for a few roundings."""
    assert type(actual) is ndops.Array
    expected = np.asarray(expected)
    tolerance = 16 * np.finfo(expected.dtype).eps
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=tolerance, atol=tolerance, strict=True)


def live_bytes():
    gc.collect()
    return ndops.memory_stats().live_bytes


def run_script(source, *arguments):
    """The output of a fresh interpreter, which must exit with 0 and print no error."""
    command = [sys.executable, "-X", "dev", "-c", textwrap.dedent(source), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0 and not result.stderr, f"exit status {result.returncode}\n{result.stderr}"
    return result.stdout
