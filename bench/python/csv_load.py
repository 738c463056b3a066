"""Loads numeric CSV files of 100 MB with ndops and with pandas, and compares the time and the peak memory.

Each load is a process of its own. ndops's time is that of all of `ndops data`; pandas's is that of `read_csv` alone. A
child's peak starts at its parent's, so this process imports nothing large.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

MB = 1e6
PANDAS = (
    "import sys, time, pandas; t = time.perf_counter(); pandas.read_csv(sys.argv[1]); print(time.perf_counter() - t)"
)
FILES: dict[str, tuple[int, Callable[[], str]]] = {
    "20 columns, 6 decimals": (20, lambda: f"{random.gauss(0, 1):.6f}"),
    "20 columns, all 17 digits": (20, lambda: repr(random.gauss(0, 1))),
    "784 columns of pixels": (784, lambda: str(random.randrange(256) * random.randrange(2))),
}


def write_table(path: Path, columns: int, cell: Callable[[], str], size: float) -> int:
    """Returns the bytes of its numbers as float32."""
    lines = [",".join(cell() for _ in range(columns)) + "\n" for _ in range(20000 // columns)]
    rows = 0
    with path.open("w") as file:
        file.write(",".join(f"x{column}" for column in range(columns)) + "\n")
        while file.tell() < size:
            random.shuffle(lines)
            file.writelines(lines)
            rows += len(lines)
    return rows * columns * 4


def run(command: list[str]) -> tuple[float, float, str]:
    """The seconds, the peak resident bytes and the output."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024, output


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ndops", help="the ndops command")
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--runs", type=int, default=5, help="the fastest counts")
    arguments = parser.parse_args()

    random.seed(0)
    print("| File | ndops | pandas | Speed-up | Arrays | ndops's peak | Peak / arrays | pandas's peak |")
    print("|---|---|---|---|---|---|---|---|")
    meets_goals = True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, (columns, cell) in FILES.items():
            arrays = write_table(path, columns, cell, arguments.megabytes * MB)
            ours, theirs = [], []
            for _ in range(arguments.runs):
                ours.append(run([arguments.ndops, "data", str(path)]))
                theirs.append(run([sys.executable, "-c", PANDAS, str(path)]))
            seconds = min(result[0] for result in ours)
            their_seconds = min(float(result[2]) for result in theirs)
            peak, their_peak = (max(result[1] for result in results) for results in (ours, theirs))
            print(
                f"| {name} | {seconds:.2f} s | {their_seconds:.2f} s | {their_seconds / seconds:.1f} "
                f"| {arrays / MB:.0f} MB | {peak / MB:.0f} MB | {peak / arrays:.2f} | {their_peak / MB:.0f} MB |",
                flush=True,
            )
            meets_goals &= seconds <= their_seconds and peak < 2 * arrays
    if not meets_goals:
        print("ndops was slower than pandas, or took twice the arrays' size", file=sys.stderr)
    return 0 if meets_goals else 1


if __name__ == "__main__":
    sys.exit(main())
