"""LeNet in PyTorch, with weights and batches that tests_cpu/train/pytorch_test.cpp computes too. It needs no ndops.

Usage: python lenet.py rewrites the losses that that test expects.
"""

import math
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

LOSSES = Path(__file__).resolve().parents[1] / "tests_cpu" / "train" / "lenet_losses.txt"
STEPS = 50
ROWS = 16
# In ndops's layouts, which have the outputs last.
SHAPES = {"conv1": (5, 5, 1, 6), "conv2": (5, 5, 6, 16), "dense1": (400, 120), "dense2": (120, 84), "dense3": (84, 10)}

# With ReLU and max pooling in float32, PyTorch doesn't even agree with itself: rounding now and then flips one unit,
# and the losses part by 1e-2. So that form runs in float64, and the smooth, original one in float32.
FORMS = {"tanh": np.float32, "relu": np.float64}


class Numbers:
    """C++'s std::minstd_rand."""

    MODULUS = 2**31 - 1

    def __init__(self):
        self.state = 1

    def next(self):
        self.state = self.state * 48271 % self.MODULUS
        return self.state

    def uniform(self, shape, bound=1.0):
        values = [(2 * self.next() / self.MODULUS - 1) * bound for _ in range(math.prod(shape))]
        return np.array(values, np.float32).reshape(shape)


def weights_and_batches(form):
    """An image is its class's pattern plus noise."""
    numbers = Numbers()
    weights = {}
    for name, shape in SHAPES.items():
        bound = math.sqrt(3 / math.prod(shape[:-1]))
        weights[f"{name}.weight"] = numbers.uniform(shape, bound).astype(FORMS[form])
        weights[f"{name}.bias"] = numbers.uniform(shape[-1:], bound).astype(FORMS[form])
    patterns = numbers.uniform((10, 1, 28, 28))
    batches = []
    for _ in range(STEPS):
        labels = np.array([numbers.next() % 10 for _ in range(ROWS)])
        images = patterns[labels] + numbers.uniform((ROWS, 1, 28, 28))
        batches.append((images.astype(FORMS[form]), labels))
    return weights, batches


def pytorch_step(form, weights):
    """A function that does one Adam step on images and labels, and gives the loss before it."""
    parameters = {name: torch.tensor(array, requires_grad=True) for name, array in weights.items()}
    optimizer = torch.optim.Adam(parameters.values())
    activate, pool = (torch.relu, functional.max_pool2d) if form == "relu" else (torch.tanh, functional.avg_pool2d)

    def dense(name, x):
        return x @ parameters[f"{name}.weight"] + parameters[f"{name}.bias"]

    def step(images, labels):
        x = torch.from_numpy(images)
        for name, pad in (("conv1", 2), ("conv2", 0)):
            kernel = parameters[f"{name}.weight"].permute(3, 2, 0, 1)
            x = pool(activate(functional.conv2d(x, kernel, parameters[f"{name}.bias"], padding=pad)), 2)
        x = activate(dense("dense2", activate(dense("dense1", x.flatten(1)))))
        loss = functional.cross_entropy(dense("dense3", x), torch.from_numpy(labels))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


if __name__ == "__main__":
    columns = []
    for form in FORMS:
        weights, batches = weights_and_batches(form)
        step = pytorch_step(form, weights)
        columns.append([step(*batch) for batch in batches])
    header = f"PyTorch {torch.__version__}'s losses with {' and '.join(FORMS)}, written by tests_models/lenet.py"
    np.savetxt(LOSSES, np.transpose(columns), "%.7f", header=header)
