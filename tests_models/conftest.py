"""Prints the errors that the tests measure, as a table after the run."""

import pytest

pytest.register_assert_rewrite("support")

_ROWS = pytest.StashKey[list]()
_TRAINING_ROWS = pytest.StashKey[list]()


@pytest.fixture
def report(request):
    """Takes a model, a description of its inputs, and the errors as imported and as .ndg."""
    return lambda *row: request.config.stash.setdefault(_ROWS, []).append(row)


@pytest.fixture
def report_training(request):
    """Takes a model, its first and last loss, the greatest difference, and a step's seconds in ndops and PyTorch."""
    return lambda *row: request.config.stash.setdefault(_TRAINING_ROWS, []).append(row)


def pytest_terminal_summary(terminalreporter, config):
    if rows := config.stash.get(_ROWS, []):
        terminalreporter.section("difference from ONNX Runtime in relative norm, for the worst output")
        terminalreporter.line(f"{'model':<31}{'inputs':<36}{'as ONNX':>9}{'as .ndg':>9}")
        for model, inputs, imported, converted in rows:
            terminalreporter.line(f"{model:<31}{inputs:<36}{imported:>9.1e}{converted:>9.1e}")
    if rows := config.stash.get(_TRAINING_ROWS, []):
        terminalreporter.section("greatest difference from PyTorch's losses, and a step's median time")
        terminalreporter.line(f"{'model':<31}{'loss':>16}{'difference':>12}{'ndops':>12}{'PyTorch':>12}")
        for model, first, last, difference, *seconds in rows:
            times = "".join(f"{1000 * value:>9.1f} ms" for value in seconds)
            terminalreporter.line(f"{model:<31}{first:>7.3f} to {last:.3f}{difference:>12.1e}{times}")
