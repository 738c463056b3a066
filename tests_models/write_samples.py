"""Rewrites bindings/python/tests/exported/, the few exports that `make test` checks without PyTorch.

Usage: $(tools/python_env.sh models) tests_models/write_samples.py
"""

import cases
import numpy as np
import onnx
import zoo

FOLDER = zoo.HERE.parent / "bindings/python/tests/exported"
SAMPLES = [
    ("residual", "torchscript", 13),
    ("gru", "torchscript", 14),
    ("scripted_loops", "torchscript", 17),
    ("attention", "dynamo", 18),
    ("depthwise", "dynamo", 22),
    ("cond", "dynamo", 18),
]
SIZES = [
    {"batch": 1, "length": 1, "height": 4, "width": 5},
    {"batch": 3, "length": 4, "height": 3, "width": 4},
]


def strip_notes(message):
    """Removes the stack traces, with their paths, that the exporters attach to nodes and values."""
    for field, value in message.ListFields():
        if field.name in ("doc_string", "metadata_props"):
            message.ClearField(field.name)
        elif field.message_type:
            for part in value if field.is_repeated else [value]:
                strip_notes(part)


def main():
    FOLDER.mkdir(exist_ok=True)
    for name, exporter, opset in SAMPLES:
        model = onnx.load(cases.onnx_path(name, exporter, opset))
        strip_notes(model)
        onnx.save(model, FOLDER / f"{name}.{exporter}.onnx")
        case, values = cases.CASES[name], {}
        for run, sizes in enumerate(SIZES):
            inputs = case.inputs(sizes)
            results = cases.as_tuple(case.module()(*inputs.values()))
            outputs = {output.name: result for output, result in zip(model.graph.output, results, strict=True)}
            values |= {f"{key}.{run}": tensor.detach().numpy() for key, tensor in (inputs | outputs).items()}
        np.savez_compressed(FOLDER / f"{name}.{exporter}.npz", **values)


if __name__ == "__main__":
    main()
