"""Runs a graph on one input, and prints a line "OUTPUT VALUE" for each element of its results."""

import sys

import ndops
import numpy as np

graph, input_name, file = sys.argv[1:]
for name, result in ndops.load(graph).run({input_name: np.load(file)}).items():
    for value in np.asarray(result).flat:
        print(name, value)
