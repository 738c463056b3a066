#!/usr/bin/env python3
"""Fuzzes each parser, starting from the files that the tests have left in the folder NDOPS_FUZZ_SEEDS.

BUILD_DIR/fuzz keeps the logs, the findings, and the corpus of a long run for the next one.
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# How many inputs each target tries in a brief run, which takes about ten seconds.
BRIEF_RUNS = {
    "checkpoint": 4000,
    "csv": 3000,
    "idx": 30000,
    "ndg": 12000,
    "npy": 15000,
    "onnx": 6000,
    "samediff": 12000,
}
BRIEF_SEEDS = 400
LARGEST_INPUT = 16 << 10
# What `use_csv` takes after a file.
CSV_SETTINGS = (b"", b"\1label=-1\1missing=mean", b"\1responses=1\1missing=drop\1repeat=30", b"\1target=-1")
MODEL_TEXT = re.compile(rb'\{[ -~\s]*"(?:updater|features)"[ -~\s]*\}')
TIMING = re.compile(rb'("seconds\w*":)[-+.e0-9]+')


def seeds_in(file: bytes) -> Iterator[tuple[str, bytes]]:
    """Each with its target. None holds a measured time, which would make one run differ from the next."""
    for text in MODEL_TEXT.findall(file):
        yield "checkpoint", TIMING.sub(rb"\g<1>1", text)
    if file[4:8] == b"NDG1":
        if not TIMING.search(file):
            yield "checkpoint" if b'"first_step"' in file else "ndg", file
    elif file.startswith(b"\x93NUMPY") or (file.startswith(b"PK") and b".npy" in file):
        yield "npy", file
    elif file.startswith(b"\x1f\x8b") or (file.startswith(b"\0\0") and file[2:3] in b"\x08\x09\x0b\x0c\x0d\x0e"):
        yield "idx", file
    elif file.startswith((b"PK", b"SDNB")) or file[2:4] == b"\0\0":
        yield "samediff", file
    elif file.startswith(b"\x08"):
        yield "onnx", file
    elif not TIMING.search(file) and b"seconds_waiting" not in file:
        yield from (("csv", file + settings) for settings in CSV_SETTINGS)


def gather_seeds(folders: list[Path]) -> dict[str, dict[str, bytes]]:
    """For each target, by their digests."""
    seeds: dict[str, dict[str, bytes]] = {target: {} for target in BRIEF_RUNS}
    for file in (file for folder in folders for file in folder.iterdir()):
        if file.is_file() and file.stat().st_size <= LARGEST_INPUT:
            for target, seed in seeds_in(file.read_bytes()):
                seeds[target][hashlib.sha1(seed).hexdigest()] = seed
    return seeds


def fuzz(target: str, seeds: dict[str, bytes], build_dir: Path, seconds: int | None) -> bool:
    """Whether the target came through without a finding. Without `seconds`, the run is a brief one."""
    program, findings = build_dir / "bin/ndops_fuzz", build_dir / "fuzz/findings"
    findings.mkdir(parents=True, exist_ok=True)
    log = build_dir / f"fuzz/{target}.log"
    # Saving a model waits for the disk, unless that is memory.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as scratch:
        corpus = build_dir / "fuzz/corpus" / target if seconds else Path(scratch, "corpus")
        corpus.mkdir(parents=True, exist_ok=True)
        for name in sorted(seeds)[: None if seconds else BRIEF_SEEDS]:
            (corpus / name).write_bytes(seeds[name])
        options = {
            "artifact_prefix": f"{findings}/{target}-",
            "max_len": LARGEST_INPUT,
            "malloc_limit_mb": 256,
            "timeout": 0,  # the program has a limit of its own, on processor time
            "close_fd_mask": 1,  # a model may print
            "print_funcs": 0,
        }
        if seconds:
            options |= {"max_total_time": seconds, "entropic_scale_per_exec_time": 1}
        else:
            options |= {"runs": BRIEF_RUNS[target], "seed": 1, "reload": 0, "max_total_time": 30}
        if (words := ROOT / f"fuzz/{target}.dict").exists():
            options["dict"] = words
        settings = {"NDOPS_FUZZ_TARGET": target, "TMPDIR": scratch, "UBSAN_OPTIONS": "print_stacktrace=1"}
        with log.open("w") as output:
            command = [str(program), *(f"-{name}={value}" for name, value in options.items()), str(corpus)]
            process = subprocess.Popen(command, stderr=output, env=os.environ | settings)
            _, status, usage = os.wait4(process.pid, 0)

    text = log.read_text(errors="replace")
    done = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", text)
    if status != 0 or done is None:
        report = "\n".join(line for line in text.splitlines() if not re.match(r"#\d+\t", line))
        print(f"{report}\n{target}: FAILED; to replay: NDOPS_FUZZ_TARGET={target} {program} FILE", flush=True)
        return False
    spent = usage.ru_utime + usage.ru_stime
    print(f"{target}: {len(seeds)} seeds, {done[1]} inputs in {spent:.0f} s of CPU, {done[2]} edges", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build_dir", type=Path, help="one in which ndops_fuzz has been built")
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(BRIEF_RUNS)} (default: all)")
    parser.add_argument("--seconds", type=int, help="for each target (default: a brief run, with a fixed seed)")
    parser.add_argument(
        "-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)), help="default: one for each CPU"
    )
    args = parser.parse_args()
    if "NDOPS_FUZZ_SEEDS" not in os.environ:
        parser.error("NDOPS_FUZZ_SEEDS isn't set; 'make fuzz' fills such a folder")

    seeds = gather_seeds([Path(os.environ["NDOPS_FUZZ_SEEDS"]), ROOT / "tests_cpu/array/numpy_files"])
    targets = args.targets or list(BRIEF_RUNS)
    for target in targets:
        if not seeds.get(target):
            parser.error(f"the tests have left no file for '{target}'" if target in seeds else f"no target '{target}'")
    with ThreadPoolExecutor(max(args.jobs, 1)) as pool:
        passed = list(pool.map(lambda name: fuzz(name, seeds[name], args.build_dir.resolve(), args.seconds), targets))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
