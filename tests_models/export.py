"""Exports PyTorch modules to ONNX with either exporter, and the published models that have no ONNX file."""

import warnings

import torch
from torch.export import Dim

EXPORTERS = ("torchscript", "dynamo")


def export(module, inputs, path, exporter, *, axes, outputs, opset=None, **options):
    """Writes the module to `path`.

    `inputs` holds an example of each input by name. `axes` names the axes that may vary, as {value: {axis: name}}.
    """
    examples = tuple(inputs.values())
    if exporter == "dynamo":
        shapes = torch.export.ShapesCollection()
        for name, example in inputs.items():
            shapes[example] = dict.fromkeys(axes.get(name, {}), Dim.DYNAMIC)
        options = {"dynamic_shapes": shapes.dynamic_shapes(module, examples), "external_data": False, **options}
    else:
        options = {"dynamic_axes": axes, **options}
    with warnings.catch_warnings():
        # The TorchScript exporter warns that it is deprecated, and about each Python branch that it traces.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            examples,
            str(path),
            dynamo=exporter == "dynamo",
            input_names=list(inputs),
            output_names=outputs,
            opset_version=opset,
            verbose=False,
            **options,
        )


def _image_classifier(module, path, exporter):
    axes = {"images": {0: "batch"}, "logits": {0: "batch"}}
    export(module, {"images": torch.zeros(2, 3, 224, 224)}, path, exporter, axes=axes, outputs=["logits"])


def timm_classifier(repository, path, exporter):
    import timm

    _image_classifier(timm.create_model(f"hf-hub:{repository}", pretrained=True), path, exporter)


class _Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, images):
        return self.model(pixel_values=images).logits


def transformers_classifier(repository, path, exporter):
    from transformers import AutoModelForImageClassification

    _image_classifier(_Logits(AutoModelForImageClassification.from_pretrained(repository)), path, exporter)


class _Step(torch.nn.Module):
    """A language model whose key-value cache goes in and out as plain tensors."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask, position_ids, *past):
        from transformers import DynamicCache

        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.model(
            input_ids=input_ids, attention_mask=attention_mask, position_ids=position_ids, past_key_values=cache
        ).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def language_model(repository, path, exporter):
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(repository)
    heads = model.config.num_attention_heads
    # The exporters take an extent of 1 for a constant, and equal extents for one.
    batch, length, past = 2, 3, 4
    inputs = {
        "input_ids": torch.zeros(batch, length, dtype=torch.int64),
        "attention_mask": torch.ones(batch, past + length, dtype=torch.int64),
        "position_ids": torch.arange(past, past + length).repeat(batch, 1),
    }
    axes = {name: {0: "batch", 1: "length"} for name in ("input_ids", "position_ids", "logits")}
    axes["attention_mask"] = {0: "batch", 1: "total_length"}
    outputs = ["logits"]
    for layer in range(model.config.num_hidden_layers):
        for part in (f"{layer}.key", f"{layer}.value"):
            inputs[f"past.{part}"] = torch.zeros(batch, heads, past, model.config.hidden_size // heads)
            axes[f"past.{part}"] = {0: "batch", 2: "past_length"}
            axes[f"present.{part}"] = {0: "batch", 2: "total_length"}
            outputs.append(f"present.{part}")
    export(_Step(model), inputs, path, exporter, axes=axes, outputs=outputs)
