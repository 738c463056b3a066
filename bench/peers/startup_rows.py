"""From the start of Python to a first result: ndops from .ndg and ONNX Runtime from .onnx, both in the page cache."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from model_rows import onnx_path, sample_feeds
from rows import Group, Row, Work, thread_count


def _work(engine: str, model: str, tokens: int | None) -> Work:
    folder = tempfile.TemporaryDirectory()
    feeds = sample_feeds(model, 1, tokens)
    for name, feed in feeds.items():
        np.save(Path(folder.name, f"{name}.npy"), feed)
    path = onnx_path(model)
    if engine == "ndops":
        import ndops

        graph = ndops.load(path)
        path = Path(folder.name, "model.ndg")
        graph.save(path)
    program = Path(__file__).with_name("first_result.py")
    command = [sys.executable, str(program), engine, str(thread_count()), str(path), folder.name, *feeds]
    running: list[subprocess.Popen[bytes]] = []

    def call() -> None:
        running.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0))
        assert process.stdout is not None
        process.stdout.readline()

    def finish() -> int:
        process = running.pop()
        peak, _ = process.communicate()
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, command)
        return int(peak)

    def result() -> object:
        call()
        finish()
        return np.load(Path(folder.name, "result.npy"))

    return Work(call, result, finish)


def _row(title: str, model: str, tokens: int | None = None) -> Row:
    contestants = {engine: functools.partial(_work, engine, model, tokens) for engine in ("ndops", "onnxruntime")}
    return Row(f"start {title}", contestants, fetch=functools.partial(onnx_path, model))


GROUP = Group(
    "startup",
    "Start of Python to first result",
    [
        _row("ResNet-18", "resnet18"),
        _row("ResNet-50", "resnet50"),
        _row("MobileNetV2", "mobilenet"),
        _row("MiniLM", "minilm", 16),
        _row("ViT-Base", "vit"),
        _row("distilgpt2", "distilgpt2", 16),
    ],
    each=2,
)
