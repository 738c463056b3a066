"""The node tests of the onnx package."""

import pytest
from node_cases import FAULTS, known_failures, run_cases
from onnx_support import MANUAL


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


def test_the_manual_has_the_figures(results):
    for is_plain in (True, False):
        outcomes = [result.outcome for result in results if result.is_plain == is_plain]
        counts = [len(outcomes), *map(outcomes.count, ("passed", "refused", "listed"))]
        assert "".join(f"| {count:,} " for count in counts) in MANUAL.read_text()


@pytest.mark.parametrize("suite", ["simple", "pytorch-converted", "pytorch-operator"])
def test_the_packages_small_models_pass_or_are_refused(suite):
    results = list(run_cases(suite=suite))
    assert [result for result in results if result.outcome not in ("passed", "refused")] == []
    assert any(result.outcome == "passed" for result in results)
