"""Small calls and concurrent callers from Java and Python, and NumPy's small call, in alternating rounds."""

import argparse
import functools
import subprocess
from collections.abc import Callable
from pathlib import Path

import calls
import numpy as np


def java_round(java: "subprocess.Popen[str]", workload: str) -> float:
    """Nanoseconds per call, over all callers."""
    assert java.stdin is not None and java.stdout is not None
    print(workload, file=java.stdin, flush=True)
    return float(java.stdout.readline().split()[1])


def python_graph_ns(callers: int) -> float:
    return 1e9 / calls.graph_runs_per_second(callers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build_dir", type=Path)
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    folder = options.build_dir / "java"
    command = ["java", "-cp", f"{folder / 'ndops.jar'}:{folder / 'bench'}", "Bench", "--serve"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as java:
        assert java.stdout is not None
        workloads: dict[str, Callable[[], float]] = {
            "numpy": calls.numpy_add_ns,
            "python add": calls.ndops_add_ns,
            "python graph": functools.partial(python_graph_ns, 1),
            "python graph_two_callers": functools.partial(python_graph_ns, 2),
        }
        for name in java.stdout.readline().split()[1:]:
            workloads[f"java {name}"] = functools.partial(java_round, java, name)
        ns = dict(zip(workloads, calls.medians(options.rounds, *workloads.values()), strict=True))

    print(f"Medians of {options.rounds} rounds. A 4x4 float32 add takes NumPy {np.__version__} {ns['numpy']:.0f} ns.")
    for name in ("python add", "java add", "java typed_add"):
        print(f"{name:<16} {ns[name]:>9.0f} ns  {ns['numpy'] / ns[name]:.2f} times NumPy's speed")
    for name in ("python graph", "java graph", "java add"):
        ratio = ns[name] / ns[f"{name}_two_callers"]
        print(f"{name:<16} {ns[name]:>9.0f} ns  two callers give {ratio:.2f} times the throughput")


if __name__ == "__main__":
    main()
