"""The cost of a small call from Python against NumPy's, and what a second calling thread adds.

Usage: PYTHONPATH=build/release/python python bench/python/calls.py [--rounds N]

Each workload is a function that times one round, so that another script can interleave them with its own.
"""

import argparse
import functools
import statistics
import threading
import time
import timeit
from collections.abc import Callable

import ndops
import numpy as np

ADDS = 200_000
RUNS = 200


def _nanoseconds_per_add(a: object, b: object, count: int) -> float:
    """Making the result and releasing it both count."""
    timer = timeit.Timer("a + b", setup="a, b = operands", globals={"operands": (a, b)})
    return timer.timeit(count) / count * 1e9


def numpy_add_ns(count: int = ADDS) -> float:
    """Nanoseconds for NumPy's `a + b` on 4x4 float32 arrays."""
    return _nanoseconds_per_add(np.ones((4, 4), np.float32), np.ones((4, 4), np.float32), count)


def ndops_add_ns(count: int = ADDS) -> float:
    """Nanoseconds for ndops's `a + b` on 4x4 float32 arrays."""
    return _nanoseconds_per_add(ndops.ones((4, 4)), ndops.ones((4, 4)), count)


@functools.cache
def _network() -> ndops.Graph:
    """A 256-512-512-10 perceptron."""
    widths = [(256, 512), (512, 512), (512, 10)]
    layers = [(ndops.ops.random_normal(stdev=0.05, shape=shape, seed=1), ndops.zeros(shape[1])) for shape in widths]

    def network(x: ndops.Array) -> ndops.Array:
        for weights, bias in layers[:-1]:
            x = ndops.ops.relu(x @ weights + bias)
        weights, bias = layers[-1]
        probabilities: ndops.Array = ndops.ops.softmax(x @ weights + bias)
        return probabilities

    return ndops.trace(network, ("float32", (None, 256)))


def graph_runs_per_second(callers: int, runs: int = RUNS) -> float:
    """The throughput of threads that each run one shared graph on batches of 32, with one compute thread a call."""
    graph = _network()
    feeds = {"x": ndops.ones((32, 256))}
    start = threading.Barrier(callers + 1)
    ends: list[float] = []

    def caller() -> None:
        start.wait()
        for _ in range(runs):
            graph.run(feeds)
        ends.append(time.perf_counter())

    budget = ndops.get_num_threads()
    ndops.set_num_threads(1)
    try:
        graph.run(feeds)  # makes the plan
        threads = [threading.Thread(target=caller) for _ in range(callers)]
        for thread in threads:
            thread.start()
        began = time.perf_counter()
        start.wait()
        for thread in threads:
            thread.join()
    finally:
        ndops.set_num_threads(budget)
    return len(ends) * runs / (max(ends) - began)


def medians(rounds: int, *workloads: Callable[[], float]) -> list[float]:
    """Runs them in turn, so that a change in the machine's speed reaches all alike. The first round warms up."""
    results = [[workload() for workload in workloads] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*results[1:], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description="Times small calls and concurrent callers from Python.")
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds

    print(f"{ndops.cpu_description()}; NumPy {np.__version__}; medians of {rounds} rounds")
    ours, theirs = medians(rounds, ndops_add_ns, numpy_add_ns)
    print(f"4x4 float32 a + b: ndops {ours:.0f} ns, NumPy {theirs:.0f} ns; {ours / theirs:.2f} of NumPy's time")
    one, two = medians(rounds, lambda: graph_runs_per_second(1), lambda: graph_runs_per_second(2))
    print(f"graph runs a second: one caller {one:.0f}, two callers {two:.0f}; {two / one:.2f} times the throughput")


if __name__ == "__main__":
    main()
