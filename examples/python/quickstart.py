"""Calls an op and its backprop op, then runs the demo's graph.

Usage: python quickstart.py FOLDER, where FOLDER holds the files that `make demo` leaves.
"""

import sys
from pathlib import Path

import ndops
import numpy as np


def main(folder: Path) -> int:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1, 3, 8, 8), dtype=np.float32)
    w = rng.standard_normal((3, 3, 3, 4), dtype=np.float32)
    y = ndops.ops.conv2d(x, w, padding="same")
    dx, dw = ndops.ops.conv2d_bp(x, w, None, ndops.ones_like(y), padding="same")
    print(f"conv2d gives {y.shape}, and conv2d_bp {dx.shape} and {dw.shape}")

    graph = ndops.load(folder / "digits.ndg")
    digits = np.asarray(graph.run({"images": np.load(folder / "images.npy")})["digits"])
    agrees = np.array_equal(digits, np.load(folder / "predicted.npy"))
    print(f"{graph}\nreads {digits[:10]}..., which {'agrees with' if agrees else 'differs from'} the trained network")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
