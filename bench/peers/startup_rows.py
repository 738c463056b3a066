"""From the start of a process to its first result: ndops from .ndg and ONNX Runtime from .onnx, both in the page cache.

The programs are in first_result/.
"""

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from model_rows import Feeds, onnx_path, sample_feeds
from rows import Group, Row, Work, build_dir, thread_count


def startup_work(engine: str, model: Path, feeds: Feeds, in_python: bool) -> Work:
    # It goes with the scratch folder that main.py makes.
    folder = tempfile.mkdtemp()
    with Path(folder, "inputs.txt").open("w") as lines:
        for name, feed in feeds.items():
            print(name, feed.dtype, *feed.shape, file=lines)
            feed.tofile(Path(folder, name))
    # As after an installation, Python finds its modules compiled: by the run whose result is compared.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment["PYTHONPYCACHEPREFIX"] = str(Path(tempfile.gettempdir(), "bytecode"))
    if engine == "ndops":
        import ndops

        graph = ndops.load(model)
        model = Path(folder, "model.ndg")
        graph.save(model)
    else:
        import onnxruntime

        library = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
        environment["ONNXRUNTIME_LIBRARY"] = str(library)
    script = Path(__file__).parent / "first_result" / "in_python.py"
    program = [sys.executable, script, engine] if in_python else [build_dir() / "bin" / f"first_result_in_{engine}"]
    command = list(map(str, [*program, thread_count(), model, folder]))
    running: list[subprocess.Popen[bytes]] = []

    def call() -> None:
        running.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, env=environment))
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
        return np.fromfile(Path(folder, "result"), np.float32)

    return Work(call, result, finish)


def _row(title: str, model: str, tokens: int | None = None, in_python: bool = False) -> Row:
    def work(engine: str) -> Callable[[], Work]:
        return lambda: startup_work(engine, onnx_path(model), sample_feeds(model, 1, tokens), in_python)

    name = f"start {title}" + (f", {tokens} tokens" if tokens else "") + (", in Python" if in_python else "")
    contestants = {engine: work(engine) for engine in ("ndops", "onnxruntime")}
    return Row(name, contestants, fetch=functools.partial(onnx_path, model))


NATIVE = Group(
    "startup",
    "Start to first result, C++",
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
# Both engines wait for the interpreter and NumPy, which take longer than a small model.
IN_PYTHON = Group(
    "python-startup",
    "Start to first result, Python",
    [_row("MobileNetV2", "mobilenet", in_python=True), _row("MiniLM", "minilm", 16, in_python=True)],
)
