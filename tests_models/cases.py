"""The small models: their inputs, how they are exported, and their files."""

import hashlib
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import networks
import torch
import zoo
from export import export
from torch import nn

# This PyTorch no longer has the name torch.jit.script, but files that were made with it are everywhere.
from torch.jit._script import script

EXPORT_SIZES = {"batch": 2, "length": 5, "other_length": 7, "height": 12, "width": 10}
RUN_SIZES = (
    {"batch": 1, "length": 1, "other_length": 4, "height": 8, "width": 8},
    {"batch": 3, "length": 9, "other_length": 2, "height": 13, "width": 18},
    {"batch": 5, "length": 40, "other_length": 33, "height": 32, "width": 21},
)
IMAGES = {"x": ("batch", 3, "height", "width")}
SEQUENCES = {"x": ("batch", "length", 8)}
TOKENS = {"tokens": ("batch", "length")}
PADDING = {"padding": ("batch", "length")}


@dataclass(frozen=True)
class Case:
    make: Callable[[], nn.Module]
    # The shape of each input. An axis with a name may vary.
    shapes: dict
    # The opsets at which each exporter writes it.
    torchscript: tuple = ()
    dynamo: tuple = ()
    # Ops that the file must hold, lest a new exporter turn the case into a test of something else.
    ops: tuple = ()
    scripted: bool = False
    sizes: Sequence[dict] = RUN_SIZES
    options: dict = field(default_factory=dict)

    def module(self):
        torch.manual_seed(0)
        module = self.make().eval()
        # Fresh normalisations are the identity, which would hide a mix-up of their weights.
        with torch.no_grad():
            for weight in module.state_dict().values():
                if weight.is_floating_point() and weight.ndim == 1:
                    weight += torch.rand_like(weight) / 2
        return module

    def inputs(self, sizes):
        generator = torch.Generator().manual_seed(1)
        inputs = {}
        for name, axes in self.shapes.items():
            shape = [sizes.get(axis, axis) for axis in axes]
            if name == "tokens":
                inputs[name] = torch.randint(50, shape, generator=generator)
            elif name == "padding":
                lengths = torch.randint(1, shape[1] + 1, (shape[0], 1), generator=generator)
                lengths[0] = shape[1]
                inputs[name] = torch.arange(shape[1]) >= lengths
            else:
                inputs[name] = torch.randn(shape, generator=generator)
                # The conditional models branch on this sign, and RUN_SIZES then takes both ways.
                inputs[name].view(-1)[0] = 0.75 if shape[0] % 3 else -0.75
        return inputs


CASES = {
    "residual": Case(networks.Residual, IMAGES, (9, 13, 20), (18, 23), ("BatchNormalization", "Conv")),
    "depthwise": Case(networks.Depthwise, IMAGES, (9, 11, 17), (18, 22), ("Conv", "Pad")),
    "transposed": Case(networks.transposed, IMAGES, (11, 18), (18, 21), ("ConvTranspose",)),
    "upsampling": Case(networks.Upsampling, IMAGES, (11, 13, 19), (18, 21), ("Resize",)),
    "old_upsampling": Case(networks.OldUpsampling, IMAGES, (9, 10)),
    "pooling": Case(networks.Pooling, IMAGES, (11, 19), (18, 22), ("MaxPool", "AveragePool")),
    "lstm": Case(
        partial(networks.Recurrent, nn.LSTM, num_layers=2, bidirectional=True), SEQUENCES, (9, 14), (18,), ("LSTM",)
    ),
    "gru": Case(partial(networks.Recurrent, nn.GRU, num_layers=2), SEQUENCES, (9, 14), (18,), ("GRU",)),
    "rnn": Case(partial(networks.Recurrent, nn.RNN, nonlinearity="relu"), SEQUENCES, (9, 14), (), ("RNN",)),
    "packed_lstm": Case(networks.Packed, SEQUENCES | PADDING, (11, 17), (), ("LSTM",)),
    "attention": Case(networks.Attention, SEQUENCES | PADDING, (14, 20), (18, 23)),
    "encoder": Case(networks.Encoder, SEQUENCES | PADDING, (), (18, 23)),
    "decoder": Case(networks.Decoder, SEQUENCES | {"memory": ("batch", "other_length", 8)}, (), (18, 23)),
    # Tracing PyTorch's own attention layer writes the example's sizes into the file, whatever the inputs declare.
    "traced_encoder": Case(networks.Encoder, SEQUENCES | PADDING, (14, 17), sizes=[EXPORT_SIZES]),
    "traced_decoder": Case(
        networks.Decoder, SEQUENCES | {"memory": ("batch", "other_length", 8)}, (14, 20), sizes=[EXPORT_SIZES]
    ),
    "embeddings": Case(networks.Embeddings, TOKENS | PADDING, (12, 18), (18, 21), ("Gather", "CumSum")),
    "bags": Case(networks.Bags, TOKENS, (11, 18), (18,), ("Loop",)),
    "scripted_if": Case(networks.ScriptedIf, SEQUENCES, (11, 17), (), ("If",), scripted=True),
    "scripted_loops": Case(networks.ScriptedLoops, SEQUENCES, (11, 17), (), ("Loop",), scripted=True),
    "scripted_list": Case(networks.ScriptedList, SEQUENCES, (13, 17), (), ("Loop", "SequenceInsert"), scripted=True),
    "cond": Case(networks.Cond, SEQUENCES, (), (18, 21), ("If",)),
    "indexing": Case(networks.Indexing, SEQUENCES | TOKENS, (11, 13, 18), (18, 21), ("GatherElements", "ScatterND")),
    "masking": Case(networks.Masking, SEQUENCES | PADDING, (11, 18), (18, 21), ("NonZero", "Where")),
    "ranking": Case(networks.Ranking, SEQUENCES, (11, 18), (18,), ("TopK",)),
    "arithmetic": Case(networks.Arithmetic, SEQUENCES | TOKENS, (12, 20), (18, 22), ("Einsum",)),
    "functions": Case(
        networks.blocks, SEQUENCES, (15, 18), (), ("Sequential",), options={"export_modules_as_functions": True}
    ),
    "weights_as_inputs": Case(networks.Residual, IMAGES, (13,), options={"keep_initializers_as_inputs": True}),
    "external_data": Case(networks.wide, SEQUENCES, (), (18,), options={"external_data": True}),
    "fixed_batch": Case(networks.Flattening, {"x": (1, 2, 4)}, (17,), (18,), sizes=[{}]),
}


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


class Loss(nn.Module):
    """Sums a sine of the results, so that each element has a gradient of its own."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *inputs):
        return sum(y.sin().sum() for y in as_tuple(self.model(*inputs)) if y.is_floating_point())


class ScriptableLoss(Loss):
    def forward(self, x):
        return self.model(x).sin().sum()


def onnx_path(name, exporter, opset, *, with_loss=False):
    """The case's file. With the loss it is left unoptimised, so that its weights are those of the module."""
    sources = b"".join(Path(file).read_bytes() for file in (__file__, networks.__file__))
    cache = zoo.export_folder() / hashlib.sha256(sources).hexdigest()[:12]
    folder = cache / f"{name}.{exporter}.{opset}{'.loss' if with_loss else ''}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as unfinished:
            _write(CASES[name], Path(unfinished) / "model.onnx", exporter, opset, with_loss)
            Path(unfinished).rename(folder)
    return folder / "model.onnx"


def _write(case, path, exporter, opset, with_loss):
    module, inputs, options = case.module(), case.inputs(EXPORT_SIZES), dict(case.options)
    outputs = [f"y{index}" for index in range(len(as_tuple(module(*inputs.values()))))]
    if with_loss:
        module, outputs = (ScriptableLoss if case.scripted else Loss)(module), ["loss"]
        options["optimize" if exporter == "dynamo" else "do_constant_folding"] = False
    if case.scripted:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            module = script(module)
    axes = {
        name: {index: axis for index, axis in enumerate(shape) if isinstance(axis, str)}
        for name, shape in case.shapes.items()
    }
    export(module, inputs, path, exporter, axes=axes, outputs=outputs, opset=opset, **options)
