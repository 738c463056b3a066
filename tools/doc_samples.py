#!/usr/bin/env python3
"""Writes each code block of README.md and docs/*.md to a file of its own, for the tests to compile or run.

A block is named after its page and heading, as in graphs/tracing.inc. Further ones there are graphs/tracing-2.inc, ...
"""

import argparse
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# A block of any other language, or of none, is an error, so that none escapes the tests by its spelling.
SUFFIXES = {"cpp": "inc", "c": "inc", "java": "java", "python": "py", "sh": "sh", "cmake": "cmake", "text": "txt"}
HEADING_OR_BLOCK = re.compile(
    r"^#+ (?P<heading>[^\n]*)|^(?P<fence> *(?:```|~~~))(?P<language>[^\n]*)\n(?P<code>.*?)^(?P=fence)",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Sample:
    name: str
    language: str
    code: str
    page: Path
    line: int


def anchor(heading: str) -> str:
    """What a link to the heading has after its #."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def samples_of(page: Path) -> Iterator[Sample]:
    text = page.read_text(encoding="utf-8")
    section = ""
    seen: Counter[tuple[str, str]] = Counter()
    for match in HEADING_OR_BLOCK.finditer(text):
        if match["heading"] is not None:
            section = anchor(match["heading"])
            continue
        line = text.count("\n", 0, match.start("code")) + 1
        if match["fence"] != "```" or match["language"] not in SUFFIXES:
            raise ValueError(f"{page}:{line - 1}: start a block at the margin with ``` and one of {list(SUFFIXES)}")
        suffix = SUFFIXES[match["language"]]
        seen[section, suffix] += 1
        number = f"-{seen[section, suffix]}" if seen[section, suffix] > 1 else ""
        yield Sample(f"{page.stem}/{section}{number}.{suffix}", match["language"], match["code"], page, line)


def all_samples() -> list[Sample]:
    return [sample for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] for sample in samples_of(page)]


def not_run() -> dict[str, str]:
    """The names of the samples that no test runs, each with the reason."""
    lines = (ROOT / "tests_cpu/docs/not_run.tsv").read_text(encoding="utf-8").splitlines()
    return dict(line.split("\t") for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="its subfolder `samples` is replaced")
    folder = parser.parse_args().folder / "samples"
    samples = all_samples()
    shutil.rmtree(folder, ignore_errors=True)
    for sample in samples:
        path = folder / sample.name
        path.parent.mkdir(parents=True, exist_ok=True)
        # The compiler's messages then point into the page.
        place = f'#line {sample.line} "{sample.page.relative_to(ROOT)}"\n' if path.suffix == ".inc" else ""
        path.write_text(place + sample.code, encoding="utf-8")


if __name__ == "__main__":
    main()
