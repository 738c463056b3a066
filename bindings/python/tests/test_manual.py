import re
import runpy

import ndops
import pytest
from support import ROOT

MANUAL = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
EXTRACTOR = runpy.run_path(str(ROOT / "tools" / "doc_samples.py"))
SAMPLES = [sample for sample in EXTRACTOR["all_samples"]() if sample.language == "python"]
NOT_RUN = EXTRACTOR["not_run"]()


@pytest.mark.parametrize("page", sorted({sample.page.name for sample in SAMPLES} | {"python.md"}))
def test_a_pages_samples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples = [sample for sample in SAMPLES if sample.page.name == page]
    assert samples
    names = {}
    for sample in samples:
        code = compile("\n" * (sample.line - 1) + sample.code, sample.page, "exec")
        if sample.name not in NOT_RUN:
            exec(code, names)
    if skipped := [f"{sample.name} {NOT_RUN[sample.name]}" for sample in samples if sample.name in NOT_RUN]:
        pytest.skip(f"only compiled: {skipped}")


def test_the_manual_mentions_every_function():
    functions = [name for name in ndops.__all__ if name.islower()]
    assert [name for name in functions if not re.search(rf"\b{name}\b", MANUAL)] == []
