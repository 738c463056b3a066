"""From the same weights and batches, training gives PyTorch's losses.

In float32, ResNet-18 amplifies rounding so much that at a usual rate PyTorch's own losses part from its float64 ones by
0.1. So that rate is tested in float64. In float32 the rate is low, and a gain on the features lets the head learn fast.
"""

import itertools
import time

import export
import lenet
import ndops
import numpy as np
import onnx
import pytest
import support
import timm
import torch
import zoo
from feeds import sample_feeds
from ndops import ops
from torch.nn import functional

TOLERANCE = 1e-3
STEPS = 20
CLASSES = 4


@pytest.fixture
def compare(report_training):
    """Takes a name, a Trainer, PyTorch's step, and batches by the names of the inputs, with the target last."""

    def timed(step, batches):
        losses, seconds = [], []
        for batch in batches:
            start = time.perf_counter()
            losses.append(step(batch))
            seconds.append(time.perf_counter() - start)
        return np.array(losses), np.median(seconds)

    def check(name, trainer, pytorch_step, batches):
        actual, seconds = timed(lambda batch: trainer.step(batch).loss, batches)
        expected, pytorch_seconds = timed(lambda batch: pytorch_step(*batch.values()), batches)
        report_training(name, expected[0], expected[-1], abs(actual - expected).max(), seconds, pytorch_seconds)
        assert expected[0] - expected[-1] > 100 * TOLERANCE
        np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCE)
        return expected

    return check


@pytest.mark.parametrize(("column", "form"), list(enumerate(lenet.FORMS)))
def test_fifty_adam_steps_of_lenet(column, form, compare):
    weights, batches = lenet.weights_and_batches(form)
    activate, pool = (ops.relu, ops.maxpool2d) if form == "relu" else (ops.tanh, ops.avgpool2d)

    def network(layers, images):
        x = pool(activate(layers.conv("conv1", images, 6, 5, pad=2)), 2, 2, 2, 2)
        x = pool(activate(layers.conv("conv2", x, 16, 5)), 2, 2, 2, 2).reshape(-1, 400)
        x = activate(layers.dense("dense2", activate(layers.dense("dense1", x, 120)), 84))
        return layers.dense("dense3", x, 10)

    model = ndops.build_model(network, batches[0][0]).with_weights(weights)
    named = [{"images": images, "target": labels} for images, labels in batches]
    losses = compare(
        f"LeNet, {form}", ndops.Trainer(model, loss="cross_entropy"), lenet.pytorch_step(form, weights), named
    )
    np.testing.assert_allclose(np.loadtxt(lenet.LOSSES)[:, column], losses, rtol=0, atol=TOLERANCE / 10)


def with_new_head(features, inputs, module, pytorch_features, width, rate, gain=1, **options):
    """A Trainer and PyTorch's step, for SGD on all the parameters of a pretrained model and of a dense layer on top."""
    weight = np.random.default_rng(0).uniform(-1, 1, (width, CLASSES)) / width**0.5 / gain
    dtype = next(module.parameters()).detach().numpy().dtype
    head = {"head.weight": weight.astype(dtype), "head.bias": np.zeros(CLASSES, dtype)}
    ours = {name: ndops.asarray(array.copy()) for name, array in head.items()}
    model = ndops.trace(
        lambda *arrays: gain * features(*arrays) @ ours["head.weight"] + ours["head.bias"], inputs=inputs, weights=ours
    )
    theirs = [torch.tensor(array, requires_grad=True) for array in head.values()]
    optimizer = torch.optim.SGD([*module.parameters(), *theirs], rate)

    def step(*arrays):
        *feeds, labels = map(torch.from_numpy, arrays)
        loss = functional.cross_entropy(gain * pytorch_features(*feeds) @ theirs[0] + theirs[1], labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return ndops.Trainer(model, loss="cross_entropy", updater="sgd", learning_rate=rate, **options), step


def image_batches(rows, size, dtype=np.float32):
    """An image is its class's coarse pattern plus noise."""
    random = np.random.default_rng(1)
    patterns = random.standard_normal((CLASSES, 3, 8, 8), np.float32).repeat(size // 8, 2).repeat(size // 8, 3)
    labels = np.arange(rows) % CLASSES
    noise = 0.3 * random.standard_normal((STEPS, rows, 3, size, size), np.float32)
    return [{"images": (patterns[labels] + part).astype(dtype), "target": labels} for part in noise]


def resnet_with_new_head(path, module, rate, gain, **options):
    """The head takes the place of the model's last layer."""
    pooled = next(node.input[0] for node in onnx.load(path).graph.node if node.op_type == "Gemm")
    graph = ndops.load(path)
    module.reset_classifier(0)
    return with_new_head(
        lambda x: graph.run(x, pooled)[pooled], graph.inputs, module, module, 512, rate, gain, **options
    )


def pretrained_resnet():
    return timm.create_model(f"hf-hub:{zoo.MODELS['resnet18'].repository}", pretrained=True).eval()


def test_twenty_sgd_steps_of_resnet18_as_usually_exported(compare):
    """The exporter folds each batch norm into its convolution, which gives other parameters and so other steps."""
    module = pretrained_resnet()
    for parent in list(module.modules()):
        children = list(parent.named_children())
        for (name, child), (next_name, following) in itertools.pairwise(children):
            if isinstance(following, torch.nn.BatchNorm2d):
                setattr(parent, name, torch.nn.utils.fuse_conv_bn_eval(child, following))
                setattr(parent, next_name, torch.nn.Identity())
    trainer, step = resnet_with_new_head(zoo.onnx_path("resnet18"), module, 1e-5, 80)
    compare("ResNet-18, folded", trainer, step, image_batches(4, 224))


@pytest.mark.parametrize("mode", ["frozen", "training"])
@pytest.mark.parametrize(("dtype", "rate", "gain"), [("float32", 1e-5, 50), ("float64", 1e-2, 1)])
def test_twenty_sgd_steps_of_resnet18_with_batch_norm(mode, dtype, rate, gain, compare, tmp_path):
    batches = image_batches(8, 64, dtype)
    example = torch.from_numpy(batches[0]["images"])
    module, path = pretrained_resnet().to(example.dtype), tmp_path / "resnet18.onnx"
    export.export(
        module, {"images": example}, path, "torchscript", axes={}, outputs=["logits"], do_constant_folding=False
    )
    module.train(mode == "training")
    trainer, step = resnet_with_new_head(path, module, rate, gain, frozen_statistics=mode == "frozen")
    compare(f"ResNet-18, {mode}, {dtype}", trainer, step, batches)

    # ONNX holds the running statistics' momentum in float32.
    weights = trainer.model().weights
    for name, expected in module.state_dict().items():
        if expected.is_floating_point():
            assert support.relative_error(weights[name], expected.numpy()) <= (
                1e-6 if dtype == "float64" else TOLERANCE
            ), name


def test_twenty_sgd_steps_of_minilm(compare):
    from transformers import AutoModel

    graph = ndops.load(zoo.onnx_path("minilm"))
    # The file has no dropout.
    module = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").eval()
    feeds = sample_feeds("minilm", 8, 32)
    trainer, step = with_new_head(
        lambda *arrays: graph(*arrays)[:, 0],
        dict.fromkeys(feeds, (np.int64, (None, None))),
        module,
        lambda *arrays: module(**dict(zip(feeds, arrays, strict=True))).last_hidden_state[:, 0],
        384,
        2e-2,
    )
    halves = [
        {**{name: rows[k::2].copy() for name, rows in feeds.items()}, "target": np.arange(CLASSES)} for k in (0, 1)
    ]
    compare("MiniLM", trainer, step, halves * (STEPS // 2))
