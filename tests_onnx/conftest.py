import importlib.util

import pytest

# What CTest takes for a skipped test.
SKIPPED = 77


def pytest_sessionstart():
    for package in ("onnx", "onnxruntime"):
        if importlib.util.find_spec(package) is None:
            pytest.exit(f"skipped: {package} isn't installed; see tools/requirements-python.txt", SKIPPED)
