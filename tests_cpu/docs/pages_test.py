#!/usr/bin/env python3
"""The pages as text: their links lead somewhere, and no code block is left out of the tests."""

import re
import subprocess
import unittest
from collections import Counter

from doc_samples import HEADING_OR_BLOCK, ROOT, all_samples, anchor, not_run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/**/*.md"))]
SAMPLES = {sample.name: sample for sample in all_samples()}
FOLDERS = {path.name for path in ROOT.iterdir() if path.is_dir()} - {"build"} | {"ndops"}


def anchors_of(page):
    headings = [match["heading"] for match in HEADING_OR_BLOCK.finditer(page.read_text(encoding="utf-8"))]
    counts = Counter(anchor(heading) for heading in headings if heading)
    return {name + (f"-{k}" if k else "") for name, count in counts.items() for k in range(count)}


def links_of(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in link]


def missing_paths(words):
    """Those that look like paths in the checkout, or like its headers' names, and are neither."""
    paths = [word for word in words if re.fullmatch(r"[\w.-]+/[\w./-]*", word) and word.split("/")[0] in FOLDERS]
    bases = [ROOT, ROOT / "include", ROOT / "include/ndops"]
    return [path for path in paths if not any((base / path).exists() for base in bases)]


class Pages(unittest.TestCase):
    maxDiff = None

    def test_every_link_leads_to_a_file_and_a_heading(self):
        anchors = {page: anchors_of(page) for page in PAGES}
        broken = []
        for page in PAGES:
            for link in links_of(page):
                name, _, heading = link.partition("#")
                target = (page.parent / name).resolve() if name else page
                if not target.exists() or (heading and heading not in anchors.get(target, ())):
                    broken.append(f"{page.relative_to(ROOT)}: {link}")
        self.assertEqual(broken, [])

    def test_every_source_file_that_is_named_exists(self):
        named = {page.name: re.findall(r"`([^`\n]+)`", page.read_text(encoding="utf-8")) for page in PAGES}
        self.assertEqual([f"{page}: {path}" for page, words in named.items() for path in missing_paths(words)], [])

    def test_the_readme_lists_every_page(self):
        listed = {link.partition("#")[0] for link in links_of(ROOT / "README.md")}
        self.assertEqual({f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} - listed, set())

    def test_the_readme_shows_its_examples_as_they_are(self):
        self.assertEqual(SAMPLES["README/the-demo.inc"].code, (ROOT / "examples/digits/digits.cpp").read_text())
        example = (ROOT / "examples/onnx/similarity.py").read_text()
        self.assertEqual(SAMPLES["README/a-model-from-download-to-answer.py"].code, example[example.index("import ") :])

    def test_every_sample_has_a_test_or_a_reason(self):
        tests = "".join(
            path.read_text()
            for pattern in ("tests_cpu/docs/*.c*", "tests_cpu/docs/*.py", "tests_install/checks/*.sh")
            for path in ROOT.glob(pattern)
        )
        # The bindings' tests run whatever Java and Python they find.
        names = {name for name, sample in SAMPLES.items() if sample.language not in ("java", "python", "text")}
        untested = sorted(name for name in names - not_run().keys() if name not in tests)
        self.assertEqual(untested, [], "see 'The manual' in docs/development.md")


class SamplesThatAreNotRun(unittest.TestCase):
    def test_they_parse_and_name_targets_and_files_that_exist(self):
        targets = re.search(r"^\.PHONY:((?:.*\\\n)*.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1].split()
        for name in not_run():
            sample = SAMPLES[name]
            self.assertIn(sample.language, ("python", "sh"), f"{name} can at least be compiled")
            if sample.language == "python":
                compile(sample.code, name, "exec")
                continue
            subprocess.run(["bash", "-n"], input=sample.code, text=True, check=True)
            self.assertLessEqual(set(re.findall(r"^make ([\w-]+)", sample.code, re.MULTILINE)), set(targets), name)
            self.assertEqual(missing_paths(re.findall(r"[\w./-]+", sample.code)), [], name)
        self.skipTest("; ".join(f"{name}: {reason}" for name, reason in not_run().items()))


if __name__ == "__main__":
    unittest.main()
