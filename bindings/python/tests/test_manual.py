import re

import ndops
from support import ROOT

MANUAL = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")


def test_the_manuals_samples_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples = list(re.finditer(r"^```python\n(.*?)^```", MANUAL, re.DOTALL | re.MULTILINE))
    assert samples
    names = {}
    for sample in samples:
        lines_before = "\n" * MANUAL.count("\n", 0, sample.start(1))
        exec(compile(lines_before + sample[1], ROOT / "docs" / "python.md", "exec"), names)


def test_the_manual_mentions_every_function():
    functions = [name for name in ndops.__all__ if name.islower()]
    assert [name for name in functions if not re.search(rf"\b{name}\b", MANUAL)] == []
