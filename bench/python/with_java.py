"""Small calls and concurrent callers from Java and Python, and NumPy's small call, in alternating rounds.

Each ratio is the median of the rounds' own ratios, since a shared machine's speed changes between rounds. Two JVMs with
a caller each share nothing, and so show the most that a second caller could add.
"""

import argparse
import functools
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path

import calls
import numpy as np


class Java:
    """The Java benchmark, in a process that times one round on request."""

    def __init__(self, build_dir: Path) -> None:
        folder = build_dir / "java"
        command = ["java", "-cp", f"{folder / 'ndops.jar'}:{folder / 'bench'}", "Bench", "--serve"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.reply()  # once it is warm

    def start(self, workload: str) -> None:
        print(workload, file=self.process.stdin, flush=True)

    def reply(self) -> str:
        assert self.process.stdout is not None
        return self.process.stdout.readline().split()[1]


def java_ns(workload: str, *machines: Java) -> float:
    """Nanoseconds per call, over all callers of all the processes."""
    for java in machines:
        java.start(workload)
    return 1 / sum(1 / float(java.reply()) for java in machines)


def python_graph_ns(callers: int) -> float:
    return 1e9 / calls.graph_runs_per_second(callers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build_dir", type=Path)
    parser.add_argument("--rounds", type=int, default=41)
    options = parser.parse_args()
    first, second = Java(options.build_dir), Java(options.build_dir)
    workloads: dict[str, Callable[[], float]] = {
        "Python a + b": calls.ndops_add_ns,
        "NumPy a + b": calls.numpy_add_ns,
        "Java Ops.add": functools.partial(java_ns, "typed_add", first),
    }
    for name in ("add", "graph"):
        workloads[f"Java {name}"] = functools.partial(java_ns, name, first)
        workloads[f"Java {name}, two callers"] = functools.partial(java_ns, f"{name}_two_callers", first)
        workloads[f"Java {name}, two JVMs"] = functools.partial(java_ns, name, first, second)
    workloads["Python graph"] = functools.partial(python_graph_ns, 1)
    workloads["Python graph, two callers"] = functools.partial(python_graph_ns, 2)
    with first.process, second.process:
        rounds = [{name: workload() for name, workload in workloads.items()} for _ in range(options.rounds + 1)][1:]

    print(f"Medians of {options.rounds} rounds; NumPy {np.__version__}")
    for name in workloads:
        alone, _, together = name.partition(", ")
        line = f"{name:<26} {statistics.median(ns[name] for ns in rounds):>8.0f} ns"
        if together or not name.endswith(("graph", "NumPy a + b")):
            peer = alone if together else "NumPy a + b"
            line += f"  {statistics.median(ns[peer] / ns[name] for ns in rounds):.2f} times the speed of {peer}"
        print(line)


if __name__ == "__main__":
    main()
