"""Training steps against PyTorch eager with fused Adam. Both start from the same weights, and read each step's loss."""

import functools
import itertools
import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rows import Group, Row, Work, normal

BATCHES = 8
COMPARED_STEPS = 5
# Forward, and backward for the input and for the weights, at two operations for each term.
FLOPS_PER_WEIGHT_USE = 6

Batch = tuple[NDArray[Any], NDArray[Any]]
# The parameters, and the function from a batch's input to the output.
TorchModel = tuple[list[Any], Callable[[Any], Any]]


@dataclass(frozen=True)
class Task:
    batch: Callable[[int], Batch]
    in_ndops: Callable[[Any, Any], Any]
    loss: str = "cross_entropy"


def first_weights(name: str, *shape: int) -> NDArray[np.float32]:
    """By ndops's name for them and in its layout, which has the outputs last."""
    scale = 0.1 if len(shape) == 1 else 1 / math.sqrt(math.prod(shape[:-1]))
    is_gain = len(shape) == 1 and name.endswith(".weight")
    return normal(*shape, seed=zlib.crc32(name.encode())) * np.float32(scale) + np.float32(is_gain)


def classes(count: int, *shape: int, seed: int) -> NDArray[np.int64]:
    return np.random.default_rng(seed).integers(count, size=shape)


def _work(step: Callable[[Any, Any], float], batches: Sequence[tuple[Any, Any]]) -> Work:
    upcoming = itertools.cycle(batches)
    # On one batch the loss falls fast, which shows a wrong gradient.
    return Work(lambda: step(*next(upcoming)), lambda: np.array([step(*batches[0]) for _ in range(COMPARED_STEPS)]))


def ndops_model(task: Task) -> Any:
    import ndops

    x = task.batch(0)[0]
    model = ndops.build_model(task.in_ndops, inputs={"x": (x.dtype.name, (None, *x.shape[1:]))})
    names = [name for name, info in model.weight_infos.items() if info.role == "parameter"]
    return model.with_weights({name: first_weights(name, *model.weights[name].shape) for name in names})


def _in_ndops(task: Task) -> Work:
    import ndops

    trainer = ndops.Trainer(ndops_model(task), loss=task.loss, updater="adam", learning_rate=1e-3)
    batches = [(ndops.array(x), ndops.array(target)) for x, target in map(task.batch, range(BATCHES))]
    return _work(lambda x, target: trainer.step(x=x, target=target).loss, batches)


def _in_torch(task: Task, make: Callable[[], TorchModel]) -> Work:
    import torch
    from torch.nn import functional

    parameters, forward = make()
    optimizer = torch.optim.Adam(parameters, lr=1e-3, fused=True)

    def step(x: Any, target: Any) -> float:
        optimizer.zero_grad()
        y = forward(x)
        loss: Any = (
            functional.mse_loss(y, target)
            if task.loss == "mse"
            else functional.cross_entropy(y.flatten(0, -2), target.flatten())
        )
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return _work(step, [(torch.tensor(x), torch.tensor(target)) for x, target in map(task.batch, range(BATCHES))])


class TorchLayers:
    """Layers with `first_weights` in PyTorch's own layouts. They are functions, which cost less than modules."""

    def __init__(self) -> None:
        self.parameters: list[Any] = []

    def parameter(self, values: NDArray[np.float32]) -> Any:
        import torch

        self.parameters.append(torch.tensor(values.copy(order="C"), requires_grad=True))
        return self.parameters[-1]

    def dense(self, names: Sequence[str], inputs: int, outputs: int) -> Callable[[Any], Any]:
        """The layers of these names side by side, as one product."""
        from torch.nn import functional

        weight = np.concatenate([first_weights(f"{name}.weight", inputs, outputs).T for name in names])
        bias = np.concatenate([first_weights(f"{name}.bias", outputs) for name in names])
        return functools.partial(functional.linear, weight=self.parameter(weight), bias=self.parameter(bias))

    def layer_norm(self, name: str, features: int) -> Callable[[Any], Any]:
        from torch.nn import functional

        gain, bias = (self.parameter(first_weights(f"{name}.{part}", features)) for part in ("weight", "bias"))
        return lambda x: functional.layer_norm(x, (features,), gain, bias)

    def perceptron(self, widths: Sequence[int]) -> Callable[[Any], Any]:
        stack = [self.dense([f"dense{k}"], *pair) for k, pair in enumerate(itertools.pairwise(widths))]
        return lambda x: stack[-1](functools.reduce(lambda y, layer: layer(y).relu_(), stack[:-1], x))


def _perceptron(layers: Any, x: Any, widths: Sequence[int]) -> Any:
    import ndops

    for k, width in enumerate(widths[1:]):
        x = layers.dense(f"dense{k}", ndops.ops.relu(x) if k > 0 else x, width)
    return x


def _weight_count(widths: Sequence[int]) -> int:
    return sum(inputs * outputs for inputs, outputs in itertools.pairwise(widths))


def _row(name: str, task: Task, peers: dict[str, Callable[[], TorchModel]], weight_uses: float) -> Row:
    """`weight_uses` counts the forward pass's multiplications. Those of a layer on the data count two thirds."""
    contestants: dict[str, Callable[[], Work]] = {"ndops": functools.partial(_in_ndops, task)}
    contestants |= {peer: functools.partial(_in_torch, task, make) for peer, make in peers.items()}
    return Row(name, contestants, flops=FLOPS_PER_WEIGHT_USE * weight_uses)


def mlp_row(widths: Sequence[int], batch: int) -> Row:
    """One output is a regression's, and more are classes' scores."""

    def data(seed: int) -> Batch:
        target = normal(batch, 1, seed=seed) if widths[-1] == 1 else classes(widths[-1], batch, seed=seed)
        return normal(batch, widths[0], seed=seed), target

    def in_torch() -> TorchModel:
        layers = TorchLayers()
        return layers.parameters, layers.perceptron(widths)

    task = Task(data, lambda layers, x: _perceptron(layers, x, widths), "mse" if widths[-1] == 1 else "cross_entropy")
    uses = batch * (_weight_count(widths) - _weight_count(widths[:2]) / 3)
    return _row(f"MLP {'-'.join(map(str, widths))}, batch {batch}", task, {"torch": in_torch}, uses)


def lenet_row(batch: int) -> Row:
    convolutions = (("conv0", 1, 6, 2), ("conv1", 6, 16, 0))
    widths = (400, 120, 84, 10)

    def in_ndops(layers: Any, x: Any) -> Any:
        import ndops

        for name, _, outputs, pad in convolutions:
            x = ndops.ops.maxpool2d(ndops.ops.relu(layers.conv(name, x, outputs, 5, pad=pad)), 2, 2, 2, 2)
        return _perceptron(layers, x.reshape(-1, widths[0]), widths)

    def in_torch(channels_last: bool) -> TorchModel:
        import torch
        from torch.nn import functional

        layers = TorchLayers()
        order = torch.channels_last if channels_last else torch.contiguous_format
        stack = []
        for name, inputs, outputs, pad in convolutions:
            weight = layers.parameter(first_weights(f"{name}.weight", 5, 5, inputs, outputs).transpose(3, 2, 0, 1))
            weight.data = weight.data.to(memory_format=order)
            stack.append((weight, layers.parameter(first_weights(f"{name}.bias", outputs)), pad))
        head = layers.perceptron(widths)

        def forward(x: Any) -> Any:
            for weight, bias, pad in stack:
                x = functional.max_pool2d(functional.conv2d(x, weight, bias, padding=pad).relu_(), 2)
            return head(x.flatten(1))

        return layers.parameters, forward

    task = Task(lambda seed: (normal(batch, 1, 28, 28, seed=seed), classes(10, batch, seed=seed)), in_ndops)
    peers = {"torch": lambda: in_torch(False), "torch channels-last": lambda: in_torch(True)}
    uses = batch * (28 * 28 * 25 * 6 * 2 / 3 + 10 * 10 * 25 * 6 * 16 + _weight_count(widths))
    return _row(f"LeNet, batch {batch}", task, peers, uses)


def lstm_row(features: int, units: int, steps: int, batch: int) -> Row:
    """Classifies a sequence by its last state."""

    def in_torch() -> TorchModel:
        import torch

        layers = TorchLayers()
        lstm: Any = torch.nn.LSTM(features, units, batch_first=True)
        lstm.weight_ih_l0.data.copy_(torch.tensor(first_weights("lstm.weight", features, 4 * units).T))
        lstm.weight_hh_l0.data.copy_(torch.tensor(first_weights("lstm.recurrent_weight", units, 4 * units).T))
        lstm.bias_ih_l0.data.copy_(torch.tensor(first_weights("lstm.bias", 4 * units)))
        lstm.bias_hh_l0.requires_grad_(False).zero_()  # ndops has one bias
        layers.parameters += [lstm.weight_ih_l0, lstm.weight_hh_l0, lstm.bias_ih_l0]
        head = layers.dense(["head"], units, 10)
        return layers.parameters, lambda x: head(lstm(x)[1][0][0])

    task = Task(
        lambda seed: (normal(batch, steps, features, seed=seed), classes(10, batch, seed=seed)),
        lambda layers, x: layers.dense("head", layers.lstm("lstm", x, units)[1], 10),
    )
    uses = batch * steps * 4 * units * (features * 2 / 3 + units)
    return _row(f"LSTM {features}-{units}, {steps} steps, batch {batch}", task, {"torch": in_torch}, uses)


def transformer_row(features: int, heads: int, tokens: int, batch: int, words: int) -> Row:
    """A causal language model of two layers, with layer norm first and GELU."""
    names = ("first", "second")

    def in_ndops(layers: Any, ids: Any) -> Any:
        import ndops

        x = layers.embedding("words", ids, words, features) + layers.parameter("places", (tokens, features), "zeros")
        for name in names:
            x = x + layers.attention(f"{name}.attention", layers.layer_norm(f"{name}.norm0", x), heads, is_causal=True)
            hidden = ndops.ops.gelu(layers.dense(f"{name}.up", layers.layer_norm(f"{name}.norm1", x), 4 * features))
            x = x + layers.dense(f"{name}.down", hidden, features)
        return layers.dense("head", layers.layer_norm("norm", x), words)

    def block_in_torch(layers: TorchLayers, name: str) -> Callable[[Any], Any]:
        from torch.nn import functional

        norm0, norm1 = (layers.layer_norm(f"{name}.norm{k}", features) for k in range(2))
        project = layers.dense([f"{name}.attention.{part}" for part in ("query", "key", "value")], features, features)
        output = layers.dense([f"{name}.attention.output"], features, features)
        up = layers.dense([f"{name}.up"], features, 4 * features)
        down = layers.dense([f"{name}.down"], 4 * features, features)

        def forward(x: Any) -> Any:
            parts = project(norm0(x)).split(features, 2)
            query, key, value = (part.view(batch, tokens, heads, -1).transpose(1, 2) for part in parts)
            mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
            x = x + output(mixed.transpose(1, 2).flatten(2))
            return x + down(functional.gelu(up(norm1(x))))

        return forward

    def in_torch() -> TorchModel:
        from torch.nn import functional

        layers = TorchLayers()
        table = layers.parameter(first_weights("words.weight", words, features))
        places = layers.parameter(first_weights("places", tokens, features))
        first, second = (block_in_torch(layers, name) for name in names)
        norm, head = layers.layer_norm("norm", features), layers.dense(["head"], features, words)
        return layers.parameters, lambda ids: head(norm(second(first(functional.embedding(ids, table) + places))))

    def data(seed: int) -> Batch:
        text = classes(words, batch, tokens + 1, seed=seed)
        return text[:, :-1].copy(), text[:, 1:].copy()

    uses = batch * tokens * features * (len(names) * (12 * features + tokens) + words)
    name = f"Transformer 2x{features}, {words} words, {tokens} tokens, batch {batch}"
    return _row(name, Task(data, in_ndops), {"torch": in_torch}, uses)


GROUP = Group(
    "training",
    "Training steps",
    [
        mlp_row((784, 256, 10), batch=64),
        mlp_row((28, 1024, 1024, 1), batch=1024),
        lenet_row(batch=64),
        lstm_row(features=128, units=256, steps=50, batch=32),
        transformer_row(features=128, heads=4, tokens=64, batch=32, words=1000),
    ],
    each=1.1,
    mean=1.5,
)
HELD_OUT = [
    mlp_row((300, 500, 200, 37), batch=200),
    lstm_row(features=40, units=100, steps=120, batch=12),
    transformer_row(features=192, heads=3, tokens=200, batch=5, words=3000),
]
