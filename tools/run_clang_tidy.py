#!/usr/bin/env python3
"""Runs clang-tidy on the project's C++ files in parallel, skipping those that passed before and haven't changed.

A pass is remembered under a hash of the file, the project headers that it includes, its flags, the configuration and
clang-tidy's version. The hash leaves out where the checkout and the build folder are, so clones share the cache.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# From version 22 on it skips the system headers, which halves its time.
CLANG_TIDY = "clang-tidy-22"
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
FOLDER_FLAGS = ("-I", "-isystem", "-iquote")
# Only flags that change how a file parses are passed on, which leaves out those that only GCC knows.
PARSING_FLAG = re.compile(
    r"-[DUO].*|-std=.*|-m(arch=|avx|sse|fma|f16c|bmi).*|-f(openmp|no-exceptions|no-rtti)|-pthread"
)
CUDA_SUFFIXES = (".cu", ".cuh")
CACHE_DAYS = 30


@dataclass(frozen=True)
class Unit:
    """A source file and how it is compiled."""

    source: Path
    flags: tuple[str, ...]
    folders: tuple[Path, ...]


def parse_unit(entry: dict[str, str]) -> Unit:
    directory = Path(entry["directory"])
    flags: list[str] = []
    folders: list[Path] = []
    words = iter(shlex.split(entry["command"]))
    for word in words:
        if flag := next((flag for flag in FOLDER_FLAGS if word.startswith(flag)), None):
            folders.append((directory / (word.removeprefix(flag) or next(words))).resolve())
            flags += [flag, str(folders[-1])]
        elif word == "-include":
            flags += [word, next(words)]
        elif PARSING_FLAG.fullmatch(word):
            flags.append(word)
    return Unit((directory / entry["file"]).resolve(), tuple(flags), tuple(folders))


def load_units(build_dir: Path) -> list[Unit]:
    """The project's own C++ sources in the build, each once."""
    database = build_dir / "compile_commands.json"
    if not database.is_file():
        sys.exit(f"{database} is missing; run 'make build' first, or pass --build-dir")
    units = {unit.source: unit for unit in map(parse_unit, json.loads(database.read_text()))}
    return [
        unit
        for source, unit in units.items()
        if source.suffix == ".cpp" and source.is_relative_to(ROOT) and not source.is_relative_to(build_dir)
    ]


@functools.cache
def contents(path: Path) -> bytes:
    return path.read_bytes()


@functools.cache
def direct_includes(path: Path, folders: tuple[Path, ...]) -> list[Path]:
    names = [name.decode() for name in INCLUDE.findall(contents(path))]
    candidates = (folder / name for name in names for folder in (path.parent, *folders))
    return [candidate.resolve() for candidate in candidates if candidate.is_file()]


def project_files(unit: Unit, build_dir: Path) -> set[Path]:
    """The source and the project headers that it may reach. Reading past #if can only add some."""
    folders = tuple(
        folder for folder in unit.folders if folder.is_relative_to(ROOT) or folder.is_relative_to(build_dir)
    )
    found: set[Path] = set()
    pending = [unit.source]
    while pending:
        if (path := pending.pop()) not in found:
            found.add(path)
            pending += direct_includes(path, folders)
    return found


def cache_key(unit: Unit, build_dir: Path, version: str) -> str:
    def portable(text: object) -> str:
        return str(text).replace(str(build_dir), "<build>").replace(str(ROOT), "<root>")

    files = project_files(unit, build_dir)
    configs = {folder / ".clang-tidy" for file in files for folder in file.parents if folder.is_relative_to(ROOT)}
    files |= {config for config in configs if config.is_file()}
    digests = sorted((portable(file), hashlib.sha256(contents(file)).hexdigest()) for file in files)
    facts = [version, portable(unit.source), [portable(flag) for flag in unit.flags], digests]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def select(units: list[Unit], files: list[Path], build_dir: Path) -> list[Unit]:
    """The units of those files. A header is checked through the smallest source that includes it."""
    chosen: dict[Path, Unit] = {}
    for file in (file.resolve() for file in files):
        if file.suffix in CUDA_SUFFIXES:
            print(f"skipped {file}: clang-tidy can't parse CUDA sources")
            continue
        users = [unit for unit in units if file in project_files(unit, build_dir)]
        if not users:
            sys.exit(f"{file} is not part of the build in {build_dir}")
        unit = min(users, key=lambda user: (user.source != file, len(contents(user.source))))
        chosen[unit.source] = unit
    return list(chosen.values())


@functools.cache
def openmp_flags() -> tuple[str, str]:
    """Where GCC's omp.h is. Only one version of LLVM's can be installed, and the sanitizers need another."""
    return "-idirafter", subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()


def run(unit: Unit) -> tuple[bool, str]:
    """Whether the unit passed, and what there is to say about it."""
    start = time.monotonic()
    command = [CLANG_TIDY, "--quiet", str(unit.source), "--", *unit.flags, *openmp_flags()]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    passed = result.returncode == 0
    summary = f"{'ok' if passed else 'FAILED':6} {unit.source.relative_to(ROOT)} ({time.monotonic() - start:.0f} s)"
    return passed, summary if passed else f"{summary}\n{result.stdout}{result.stderr}"


def open_cache() -> Path:
    """The folder of passes, without those that no run has used for a while."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ndops" / "clang-tidy"
    cache.mkdir(parents=True, exist_ok=True)
    for entry in cache.iterdir():
        if entry.stat().st_mtime < time.time() - CACHE_DAYS * 24 * 3600:
            entry.unlink(missing_ok=True)
    return cache


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, help="sources or headers (default: all that the build compiles)")
    parser.add_argument("-p", "--build-dir", type=Path, default=ROOT / "build/release", help="default: build/release")
    parser.add_argument(
        "-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)), help="default: one for each CPU"
    )
    args = parser.parse_args()
    if shutil.which(CLANG_TIDY) is None:
        sys.exit(f"{CLANG_TIDY} is missing; run 'tools/install_packages.sh lint'")

    build_dir = args.build_dir.resolve()
    units = load_units(build_dir)
    if not units:
        sys.exit(f"the build in {build_dir} compiles no file of {ROOT}")
    if args.files:
        units = select(units, args.files, build_dir)
    # The later lines name the host's processor.
    version = subprocess.check_output([CLANG_TIDY, "--version"], text=True).strip().splitlines()[0]
    cache = open_cache()

    pending: dict[Unit, Path] = {}
    # Starting with the largest files keeps every job busy until the end.
    for unit in sorted(units, key=lambda unit: -len(contents(unit.source))):
        record = cache / cache_key(unit, build_dir, version)
        if record.exists():
            record.touch()
        else:
            pending[unit] = record

    failures = 0
    pool = ThreadPoolExecutor(max(args.jobs, 1))
    try:
        futures = {pool.submit(run, unit): unit for unit in pending}
        for future in as_completed(futures):
            unit = futures[future]
            passed, report = future.result()
            print(report, flush=True)
            failures += not passed
            # After an edit during the run, the pass may not be for the text that was hashed.
            if passed and all(file.read_bytes() == contents(file) for file in project_files(unit, build_dir)):
                pending[unit].touch()
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"clang-tidy: {len(units)} files, {len(units) - len(pending)} unchanged since they passed, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
