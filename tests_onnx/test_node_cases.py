"""The node tests of the onnx package."""

import pytest
from node_cases import FAULTS, known_failures, run_cases


@pytest.fixture(scope="module")
def results():
    return list(run_cases())


def test_every_case_passes_or_is_refused_or_is_listed(results):
    faults = [f"{result.name} {result.outcome} {result.detail}" for result in results if result.outcome in FAULTS]
    assert not faults, "\n".join(faults)


def test_only_failing_cases_are_listed_and_each_with_a_reason(results):
    assert all(known_failures().values())
    assert set(known_failures()) == {result.name for result in results if result.outcome == "listed"}


def test_at_least_1300_of_the_1442_plain_cases_pass(results):
    plain = [result.outcome for result in results if result.is_plain]
    assert len(plain) == 1442
    assert plain.count("passed") >= 1300
