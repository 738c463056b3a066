"""Exports one of timm's architectures with seeded weights, which costs the same to run as with trained ones."""

import export
import timm
import torch


def untrained_classifier(architecture, path, exporter):
    torch.manual_seed(0)
    model = timm.create_model(architecture)
    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    with torch.no_grad():
        # Fresh statistics and zero gains would let the activations fade away, and a wrong layer go unnoticed.
        for norm in norms:
            norm.momentum = 1
            norm.weight.uniform_(0.5, 1)
            norm.bias.uniform_(0, 1)
        if norms:
            model.train()(torch.randn(4, 3, 224, 224))
    axes = {"images": {0: "batch"}, "logits": {0: "batch"}}
    export.export(model, {"images": torch.zeros(2, 3, 224, 224)}, path, exporter, axes=axes, outputs=["logits"])
