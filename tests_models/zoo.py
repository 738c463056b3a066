"""Models as ONNX files, fetched from Hugging Face or built from a seed, and exported on first use. It needs no ndops.

Usage: python zoo.py [NAME...] prints the path of each model's file.
"""

import hashlib
import importlib
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ndops" / "models"


@dataclass(frozen=True)
class Model:
    # On Hugging Face, or timm's name for the architecture of an untrained model.
    repository: str
    # The function that writes the file, as module.name, and with which exporter. None if the repository has the file.
    recipe: str | None = None
    exporter: str | None = None


MODELS = {
    "resnet18": Model("timm/resnet18.a1_in1k", "export.timm_classifier", "torchscript"),
    "resnet50": Model("timm/resnet50.a1_in1k", "export.timm_classifier", "dynamo"),
    "minilm": Model("Xenova/all-MiniLM-L6-v2"),
    "vit": Model("google/vit-base-patch16-224", "export.transformers_classifier", "torchscript"),
    "distilgpt2": Model("distilbert/distilgpt2", "export.language_model", "dynamo"),
    "mobilenet": Model("mobilenetv2_100", "untrained.untrained_classifier", "torchscript"),
}
# The benchmark measures these too, and no kernel is tuned on them.
HELD_OUT = {
    name: Model(name, "untrained.untrained_classifier", "torchscript")
    for name in ("efficientnet_b0", "regnetx_008", "convnext_atto", "deit_tiny_patch16_224")
}


def digest(*file_names):
    return hashlib.sha256(b"".join((HERE / name).read_bytes() for name in file_names)).hexdigest()[:12]


def export_folder(module="export"):
    """Other recipes or other versions of the packages get another folder, so that no stale export is used."""
    folder = CACHE / digest("export.py", "requirements.txt")
    return folder if module == "export" else folder / digest(f"{module}.py")


def onnx_path(name, exporter=None):
    """The model's file. `exporter` overrides the usual one."""
    model = (MODELS | HELD_OUT)[name]
    if model.recipe is None:
        return Path(hf_hub_download(model.repository, "onnx/model.onnx"))
    exporter = exporter or model.exporter
    module, function = model.recipe.split(".")
    path = export_folder(module) / f"{name}.{exporter}.onnx"
    if not path.exists():
        # Importing PyTorch takes seconds, which those who find the file needn't pay.
        recipe = getattr(importlib.import_module(module), function)
        print(f"Exporting {model.repository} with the {exporter} exporter", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            unfinished = Path(folder) / path.name
            recipe(model.repository, unfinished, exporter)
            unfinished.replace(path)
    return path


def tokenizer(name):
    from tokenizers import Tokenizer

    return Tokenizer.from_file(hf_hub_download(MODELS[name].repository, "tokenizer.json"))


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - MODELS.keys() - HELD_OUT.keys():
        sys.exit(f"There is no model '{min(unknown)}'. The models are {', '.join(MODELS | HELD_OUT)}.")
    for name in sys.argv[1:] or MODELS:
        print(onnx_path(name), flush=True)
