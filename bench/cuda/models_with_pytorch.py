"""Times models and training steps in PyTorch, and writes them into a folder for models.cpp to check and time.

Usage: models_with_pytorch.py FOLDER [--small]. It prints each row's name and seconds per call. The weights are random.
With --small the models are tiny and on the CPU, which only shows that every row runs.
"""

import copy
import itertools
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import torch
import torchvision
from torch import nn
from torch.nn import functional

SMALL = "--small" in sys.argv[2:]
DEVICE = "cpu" if SMALL else "cuda"
LARGE_BATCH = 2 if SMALL else 64
TOKENS = 128


class Encoder(nn.Module):  # type: ignore[misc]
    """BERT's architecture, with less Python in its way than Hugging Face's has. Token 0 is padding."""

    def __init__(self, words: int, width: int, layers: int, heads: int, classes: int = 0) -> None:
        super().__init__()
        self.heads, self.width = heads, width
        self.words, self.places, self.norm = (
            nn.Embedding(words, width),
            nn.Embedding(TOKENS, width),
            nn.LayerNorm(width),
        )
        sizes = [(width, width)] * 4 + [(width, 4 * width), (4 * width, width)]
        self.layers = nn.ModuleList(
            nn.ModuleList([*(nn.Linear(*size) for size in sizes), nn.LayerNorm(width), nn.LayerNorm(width)])
            for _ in range(layers)
        )
        self.head = nn.Linear(width, classes) if classes else None

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        mask = (ids == 0).float()[:, None, None, :] * -1e9
        x = self.norm(self.words(ids) + self.places.weight)
        split = (-1, TOKENS, self.heads, self.width // self.heads)
        for query, key, value, mix, widen, narrow, first_norm, second_norm in self.layers:
            q, k, v = (part(x).reshape(split).transpose(1, 2) for part in (query, key, value))
            heads = functional.scaled_dot_product_attention(q, k, v, mask)
            x = first_norm(x + mix(heads.transpose(1, 2).reshape(-1, TOKENS, self.width)))
            x = second_norm(x + narrow(functional.gelu(widen(x))))
        return x if self.head is None else self.head(x.mean(1))


def resnet50() -> nn.Module:
    model = torchvision.models.resnet50()
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            # Equal weights would be exported as one, and without the scaling the features would grow in each layer.
            nn.init.uniform_(module.weight, 0.4, 0.8)
            nn.init.normal_(module.bias, 0, 0.1)
    return model


def lenet() -> nn.Module:
    features = [
        nn.Conv2d(1, 6, 5, padding=2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(6, 16, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
    ]
    return nn.Sequential(*features, nn.Flatten(), *perceptron(400, 120, 84, 10))


def perceptron(*widths: int) -> nn.Module:
    layers = [layer for size in itertools.pairwise(widths) for layer in (nn.Linear(*size), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def sentences(count: int, words: int) -> torch.Tensor:
    ids = torch.randint(1, words, (count, TOKENS))
    ids[:, -9:] = 0
    return ids


def seconds_per_call(work: Callable[..., object], *arguments: Any) -> float:
    """The median of calls that each wait for their result."""
    times = []
    for _ in range(1 if SMALL else 30):
        start = time.perf_counter()
        work(*arguments)
        if not SMALL:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[len(times) // 3 :])


def allow_tf32(allow: bool) -> None:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = allow


def export(model: nn.Module, x: torch.Tensor, path: Path) -> None:
    names = {"input_names": ["x"], "output_names": ["y"], "dynamic_axes": {"x": {0: "batch"}, "y": {0: "batch"}}}
    torch.onnx.export(model.eval(), (x[:2],), path, opset_version=17, dynamo=False, **names)


def time_inference(folder: Path, name: str, model: nn.Module, x: torch.Tensor) -> None:
    export(model, x, folder / f"{name}.onnx")
    forms = [(model.to(DEVICE), x.to(DEVICE))]
    if x.dim() == 4:
        forms.append(tuple(copy.deepcopy(each).to(memory_format=torch.channels_last) for each in forms[0]))
    with torch.inference_mode():
        allow_tf32(False)
        numpy.savez(folder / f"{name}.npz", x=x.numpy(), y=model(forms[0][1]).cpu().numpy())
        for tf32 in (False, True):
            allow_tf32(tf32)
            for label, batch in (("1", 1), ("64", LARGE_BATCH)):
                seconds = min(seconds_per_call(form, inputs[:batch]) for form, inputs in forms)
                print(f"{name} batch {label} {'tf32' if tf32 else 'float32'}\t{seconds:g}", flush=True)


def time_training(folder: Path, name: str, model: nn.Module, x: torch.Tensor, target: torch.Tensor) -> None:
    # Equal weights would be exported as one parameter.
    for parameter in model.parameters():
        parameter.data += 0.01 * torch.randn_like(parameter)
    export(model, x, folder / f"{name}.onnx")
    loss_of = functional.mse_loss if target.is_floating_point() else functional.cross_entropy
    model.to(DEVICE).train()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4, fused=True)
    batch = x.to(DEVICE), target.to(DEVICE)

    def step() -> float:
        optimizer.zero_grad()
        loss = loss_of(model(batch[0]), batch[1])
        loss.backward()
        optimizer.step()
        return float(loss.item())

    allow_tf32(False)
    numpy.savez(folder / f"{name}.npz", x=x.numpy(), target=target.numpy(), y=[step() for _ in range(3)])
    print(f"train {name} float32\t{seconds_per_call(step):g}", flush=True)


def main() -> None:
    if not SMALL and not torch.cuda.is_available():
        sys.exit(77)  # skipped
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    side = 32 if SMALL else 224
    time_inference(folder, "resnet50", resnet50(), torch.randn(LARGE_BATCH, 3, side, side))
    time_inference(folder, "minilm", Encoder(30522, 384, 6, 12), sentences(LARGE_BATCH, 30522))
    rows = 16 * LARGE_BATCH
    time_training(folder, "mlp", perceptron(28, 1024, 1024, 1), torch.randn(rows, 28), torch.randn(rows, 1))
    labels = torch.randint(10, (LARGE_BATCH,))
    time_training(folder, "lenet", lenet(), torch.randn(LARGE_BATCH, 1, 28, 28), labels)
    time_training(folder, "transformer", Encoder(1000, 256, 2, 4, classes=10), sentences(LARGE_BATCH, 1000), labels)


if __name__ == "__main__":
    main()
