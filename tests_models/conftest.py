"""Prints the errors that the tests measure, as a table after the run."""

import pytest

pytest.register_assert_rewrite("support")

_ROWS = pytest.StashKey[list]()


@pytest.fixture
def report(request):
    """Takes a model, a description of its inputs, and the errors as imported and as .ndg."""
    return lambda *row: request.config.stash.setdefault(_ROWS, []).append(row)


def pytest_terminal_summary(terminalreporter, config):
    if rows := config.stash.get(_ROWS, []):
        terminalreporter.section("difference from ONNX Runtime in relative norm, for the worst output")
        terminalreporter.line(f"{'model':<31}{'inputs':<36}{'as ONNX':>9}{'as .ndg':>9}")
        for model, inputs, imported, converted in rows:
            terminalreporter.line(f"{model:<31}{inputs:<36}{imported:>9.1e}{converted:>9.1e}")
