import importlib.util

import pytest

# What CTest takes for a skipped test.
SKIPPED = 77


def pytest_sessionstart():
    for package in ("onnx", "onnxruntime"):
        if importlib.util.find_spec(package) is None:
            pytest.exit(f"skipped: {package} isn't installed; see tools/requirements-python.txt", SKIPPED)


def pytest_sessionfinish(session):
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if session.exitstatus == pytest.ExitCode.OK and "skipped" in outcomes and "passed" not in outcomes:
        session.exitstatus = SKIPPED
