"""Times ndops beside PyTorch, NumPy and ONNX Runtime, and prints one table. Above a ratio of 1, ndops is faster.

It exits with 1 if a contestant fails or the results disagree. A missed target is only marked.
"""

import argparse
import contextlib
import os
import re
import signal
import sys
import tempfile
from pathlib import Path

import contest
import report
from engine import Engine, EngineError
from groups import GROUPS, ROWS
from rows import Group, engine_of

PEERS = ("torch", "numpy", "onnxruntime")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    """Also gives the keys of the chosen rows."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", metavar="REGEX", help="only the rows whose group/name matches one; see --list")
    add("--list", action="store_true", help="print the rows' names")
    add("--build", type=Path, default=Path("build/release"), help="has the targets ndops_python and ndops_peers built")
    add("--rounds", type=positive, default=7)
    add("--milliseconds", type=positive, default=40, help="of calls in each turn")
    add("--threads", type=positive, help="for every engine; by default, as many as ndops would take")
    add("--peers", default=",".join(PEERS), help="default: %(default)s")
    add("--keep-memory", action="store_true", help="have malloc keep large blocks, which spares the peers page faults")
    add("--markdown", type=Path, metavar="FILE", help="write the table there too")
    add("--chart", type=Path, metavar="FILE", help="write an SVG chart")
    options = parser.parse_intermixed_args()
    options.peers = [name for name in options.peers.split(",") if name]
    if unknown := set(options.peers) - set(PEERS):
        parser.error(f"there is no peer '{min(unknown)}'; the peers are {', '.join(PEERS)}")
    try:
        patterns = [re.compile(pattern, re.IGNORECASE) for pattern in options.filters or [""]]
    except re.error as error:
        parser.error(f"bad filter {error.pattern!r}: {error}")
    for pattern in patterns:
        if not any(map(pattern.search, ROWS)):
            parser.error(f"no row matches '{pattern.pattern}'; --list names them")
    options.build = options.build.resolve()
    if not options.list and not (options.build / "lib" / "ndops_limits.so").exists():
        parser.error(f"build the targets ndops_python and ndops_peers in {options.build}, as `make bench` does")
    return options, [key for key in ROWS if any(pattern.search(key) for pattern in patterns)]


def environment_for(options: argparse.Namespace, scratch: str) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    environment |= {
        "PYTHONPATH": str(options.build / "python"),
        "NDOPS_BUILD_DIR": str(options.build),
        "TMPDIR": scratch,
    }
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        environment[name] = str(options.threads)
    if options.keep_memory:
        environment["GLIBC_TUNABLES"] = f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={1 << 40}"
    return environment


def default_thread_count(build: Path) -> int:
    """ndops's own, which heeds a container's quota."""
    sys.path.insert(0, str(build / "python"))
    import ndops

    return ndops.get_num_threads()


def processor() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return name[1] if name else os.uname().machine


def run_rows(options: argparse.Namespace, keys: list[str], engines: dict[str, Engine]) -> bool:
    lines: list[str] = []

    def say(line: str | None) -> None:
        if line is not None:
            lines.append(line)
            print(line, flush=True)

    versions = [engine.ask("describe") for name, engine in engines.items() if name != "limit"]
    memory = ", malloc keeping its memory" if options.keep_memory else ""
    say(f"{processor()}, {options.threads} threads, float32, medians of {options.rounds} rounds{memory}.")
    say(f"{'; '.join(versions)}.\n\n{report.HEADER}")
    groups: list[tuple[Group, report.Results]] = []
    is_sound = True
    for group in GROUPS:
        chosen = [key for key in keys if key.startswith(f"{group.key}/")]
        if not chosen:
            continue
        say(report.title_line(group))
        results = []
        for key in chosen:
            try:
                outcome = contest.run(key, ROWS[key], engines, options.rounds, options.milliseconds / 1000)
            except EngineError as error:
                print(f"{key}: {error}", file=sys.stderr)
                say(report.failure_line(ROWS[key]))
                is_sound = False
                if any(engine.process.poll() is not None for engine in engines.values()):
                    return False
            else:
                results.append((ROWS[key], outcome))
                say(report.row_line(group, ROWS[key], outcome))
        say(report.mean_line(group, results))
        groups.append((group, results))
    if options.markdown:
        options.markdown.write_text(re.sub(" +", " ", "\n".join(lines)) + "\n")
    if options.chart:
        options.chart.write_text(report.chart(groups))
    return is_sound


def main() -> int:
    options, keys = parse_arguments()
    if options.list:
        print("\n".join(keys))
        return 0
    options.threads = options.threads or default_thread_count(options.build)
    entered = {engine_of(name) for key in keys for name in ROWS[key].contestants}
    # So that the scratch folder, which may hold a model, goes away.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with contextlib.ExitStack() as stack:
        environment = environment_for(options, stack.enter_context(tempfile.TemporaryDirectory()))
        names = ["ndops", *(peer for peer in options.peers if peer in entered), "limit"]
        engines = {name: stack.enter_context(contextlib.closing(Engine(name, environment))) for name in names}
        try:
            return 0 if run_rows(options, keys, engines) else 1
        except EngineError as error:
            print(error, file=sys.stderr)
            return 1


if __name__ == "__main__":
    sys.exit(main())
